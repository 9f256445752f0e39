"""Superblocks as `pathprof superblocks` lists them, and as the real GCC and Clang form them."""
import json
import re
import signal
import subprocess

import pytest

import branchy
from bench.false_profiles import with_invented_paths, with_nonsense
from harness import PROGRAMS, ROOT
from marked import MarkedCycle

KERNELS = ROOT / "bench" / "programs"


def branches_run(cycle, program, *arguments):
    """The conditional branches and indirect jumps that the CPU decides in it."""
    cycle.pathprof.run("record", "--source", "exact", "--db", f"{program}.db", "--", f"./{program}",
                       *arguments)
    profile = cycle.pathprof.run("export", "--db", f"{program}.db", "--binary", program, "--format",
                                 "json", "-o", "-").stdout
    return sum(edge["count"] for edge in json.loads(profile)["edges"])


@pytest.fixture(scope="module")
def chain(tmp_path_factory):
    return MarkedCycle(tmp_path_factory.mktemp("chain"), [KERNELS / "correlated.c"], 1, 2)


def test_each_usual_way_through_the_chain_is_a_superblock(chain):
    listed = chain.pathprof.query("superblocks", "--binary", "plain", "--function", "classify")
    long = [each for each in listed["superblocks"] if len(each["blocks"]) >= 29]
    first, second = [each for each in long if each["trace_length"] > 0][:2]
    assert {each["function"] for each in long} == {"classify"}
    assert first["blocks"][0]["count"] == 2 * 4096
    assert 0.3 < first["completion"] < 0.7 and second["completion"] > 0.9
    assert second["copied_bytes"] > 0


def test_the_export_has_the_superblocks_that_are_listed(chain):
    def blocks(document):
        return [[(block["start"], block["end"]) for block in each["blocks"]]
                for each in document["superblocks"]]

    listed = chain.pathprof.query("superblocks", "--binary", "plain", "--growth", 500)
    assert blocks(listed) == blocks(chain.profile())


def test_the_text_and_the_budget(chain):
    text = chain.pathprof.run("superblocks", "--binary", "plain", "--top", 1, "--blocks").stdout
    assert re.search(r"entries +completes.*\n +100.0% .*correlated\.c:\d+", text)
    assert "#2" in text and "lists them all" in text
    sizes = [chain.pathprof.query("superblocks", "--binary", "plain", "--growth", growth)[
        "copied_bytes"] for growth in (0, 10, 100)]
    assert 0 == sizes[0] < sizes[1] <= 409 < sizes[2] <= 4096


@pytest.mark.parametrize("arguments,status,complaint", [
    (["--growth", "-1"], 2, "--growth"), (["--function", ""], 2, "empty value"),
    (["--function", "absent"], 1, "absent"), (["--db", "none.db"], 1, "none.db")])
def test_mistakes_are_explained(chain, arguments, status, complaint):
    assert complaint in chain.pathprof.run("superblocks", *arguments, status=status).stderr


@pytest.mark.parametrize("flags", [[], ["-DIMPLIED"]], ids=["data", "implied"])
def test_one_guard_replaces_the_chain(tmp_path, flags):
    cycle = MarkedCycle(tmp_path, [KERNELS / "correlated.c"], 1, 2, flags=flags)
    folded = re.findall(r"with (\d+) branches folded and 1 guarded", cycle.rebuild())
    assert min(map(int, folded[:2])) >= 27
    assert cycle.output("./better", 5, 3) == cycle.output("./plain", 5, 3)
    assert branches_run(cycle, "better", 5, 3) < branches_run(cycle, "plain", 5, 3) / 2
    assert "superblock of" not in cycle.rebuild("-fplugin-arg-pathprof-growth=0")


@pytest.mark.parametrize("modes", ["0x00b6d5,0x00f3b7,0x0092c1", "0x00000f,0x000f0f,0x0f0f0f"])
def test_each_common_mode_gets_a_whole_superblock(tmp_path, modes):
    cycle = MarkedCycle(tmp_path, [KERNELS / "modes.c"], 1, 2, flags=[f"-DMODES={modes}"])
    folded = re.findall(r"with (\d+) branches folded and 1 guarded", cycle.rebuild())
    assert [int(count) >= 20 for count in folded[:3]] == [True] * 3
    assert cycle.output("./better", 5, 3) == cycle.output("./plain", 5, 3)
    assert branches_run(cycle, "better", 5, 9) < branches_run(cycle, "plain", 5, 9) / 3


def test_a_loop_is_unrolled_along_its_period(tmp_path):
    cycle = MarkedCycle(tmp_path, [KERNELS / "period.c"], 4)
    assert "superblock of" in cycle.rebuild()
    assert cycle.output("./better", 7) == cycle.output("./plain", 7)
    assert branches_run(cycle, "better", 20) < branches_run(cycle, "plain", 20) * 0.6


def test_each_hot_handler_of_an_interpreter_gets_its_own_jump(tmp_path):
    cycle = MarkedCycle(tmp_path, [KERNELS / "stack_machine.c"], 30)
    threaded = int(re.findall(r"dispatch threaded into (\d+) handlers", cycle.rebuild())[0])
    assert cycle.output("./better", 500) == cycle.output("./plain", 500)
    assert len(re.findall(r"jmp +\*%r", cycle.output("objdump", "-d", "better"))) > threaded >= 6


def test_an_inner_loop_loses_its_bound_when_a_copy_joins_it_to_the_outer(tmp_path):
    cycle = MarkedCycle(tmp_path, [PROGRAMS / "bounded_handler.c"], 1)
    assert "dispatch threaded" in cycle.rebuild()
    assert cycle.output("./better", 50) == cycle.output("./plain", 50)


def test_restrict_holds_within_one_inlined_call_and_not_across_rounds(tmp_path):
    cycle = MarkedCycle(tmp_path, [PROGRAMS / "restricted_rounds.c"])
    assert "superblock of" in cycle.rebuild()
    x, y = 1, 2
    for _ in range(5000):
        x = (3 * y + 1) % 2 ** 32
        y = (3 * x + 1) % 2 ** 32
    assert cycle.output("./better") == f"{x} {y}\n"


def test_a_question_whether_a_value_is_constant_is_not_copied(tmp_path):
    cycle = MarkedCycle(tmp_path, [PROGRAMS / "constant_operand.c"])
    cycle.rebuild()
    assert cycle.output("./better") == f"{1800 * (3 + 5 + 7 + 9 + 11)}\n"


def test_a_sum_still_traps_when_the_chain_that_tests_it_is_guarded(tmp_path):
    cycle = MarkedCycle(tmp_path, [PROGRAMS / "trapping_chain.c"], 127, flags=["-ftrapv"])
    assert "superblock of" in cycle.rebuild()
    assert cycle.output("./better", 127) == cycle.output("./plain", 127)
    assert subprocess.run([tmp_path / "better", str(2 ** 31 - 1)]).returncode == -signal.SIGABRT


@pytest.mark.parametrize("option", ["growth=abc", "growth=", "growth=-5", "grwth=0"])
def test_a_wrong_option_of_the_plugin_is_refused(chain, option):
    result = chain.pathprof.run("cc", "--mark", "gcc", f"-fplugin-arg-pathprof-{option}", "-S",
                                "-xc", "/dev/null", status=1)
    assert option.split("=")[0] in result.stderr


def test_a_loop_that_can_be_vectorized_is_left_to_the_vectorizer(tmp_path):
    cycle = MarkedCycle(tmp_path, [PROGRAMS / "saturate.c"], 3)
    report = cycle.rebuild()
    assert "the loop may be vectorized" in report and "superblock of" not in report
    assert "pcmpeq" in cycle.output("objdump", "-d", "better")


@pytest.mark.parametrize("seed", [1, 2])
def test_no_profile_changes_what_a_program_does(tmp_path, seed):
    (tmp_path / "app.c").write_text(branchy.program(seed, 10))
    cycle = MarkedCycle(tmp_path, ["app.c"], "usual", 64, flags=["-fwrapv", "-w"])
    cycle.output("gcc", "-O0", "-fwrapv", "-w", "app.c", "-o", "reference")
    expected = [cycle.output("./reference", kind, 20000) for kind in ("usual", "any")]
    cycle.pathprof.run("record", "--source", "exact", "--db", "any.db", "--", "./plain", "any", 200)
    wide = cycle.pathprof.run("export", "--db", "any.db", "--binary", "plain", "--format", "json",
                              "-o", "-").stdout
    for profile, least in ((cycle.profile(), 5),
                           (with_invented_paths(json.loads(wide), seed), 5),
                           (with_nonsense(cycle.profile(), seed), 0)):
        (tmp_path / "false.json").write_text(json.dumps(profile))
        assert cycle.rebuild(profile="false.json").count("superblock of") >= least
        assert [cycle.output("./better", kind, 20000) for kind in ("usual", "any")] == expected


def test_exceptions_leave_a_copy_as_they_would_the_original(tmp_path):
    cycle = MarkedCycle(tmp_path, [PROGRAMS / "throwing_chain.cc"], 0, compiler="g++", flags=["-g"])
    assert "superblock of" in cycle.rebuild()
    assert cycle.output("./better", 1) == cycle.output("./plain", 1) != cycle.output("./plain", 0)


def test_clang_takes_the_layout_and_clones_the_second_way(pathprof):
    def clang(*flags):
        return subprocess.run(["clang-19", "-O2", "-DKEEP_BRANCHES", KERNELS / "correlated.c",
                               *flags], text=True, cwd=pathprof.folder, capture_output=True,
                              check=True).stderr

    def run(program):
        printed = pathprof.run("record", "--source", "exact", "--db", f"{program}.db", "--",
                               f"./{program}", 1, 2).stdout
        taken = pathprof.query("branches", "--db", f"{program}.db", "--binary", program)["branches"]
        return printed, sum(branch["count"] for branch in taken)

    clang("-fbasic-block-address-map", "-o", "mapped")
    expected, before = run("mapped")
    export = ["export", "--db", "mapped.db", "--binary", "mapped", "--format"]
    layout = pathprof.run(*export, "propeller", "-o", "-").stdout
    assert re.search(r"^f classify\n(p[ \d]+\n)+c 0 .* \d+\.1", layout, re.M)
    pathprof.run(*export, "json", "-o", "app.json")
    again = ["export", "--from", "app.json", "--format", "propeller", "-o", "layout"]
    assert "--binary" in pathprof.run(*again, status=1).stderr
    pathprof.run(*again, "--binary", "mapped")
    assert (pathprof.folder / "layout").read_text() == layout

    assert clang("-fbasic-block-sections=list=layout", "-o", "better") == ""
    printed, after = run("better")
    assert printed == expected and after < before / 3


def test_a_layout_needs_clangs_list_of_blocks(chain):
    result = chain.pathprof.run("export", "--binary", "plain", "--format", "propeller", "-o", "x",
                                status=1)
    assert "-fbasic-block-address-map" in result.stderr and not (chain.folder / "x").exists()
