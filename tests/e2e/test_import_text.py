"""The text of perf script: out through record --dump, and in through import."""
import re
import shutil
import subprocess
from types import SimpleNamespace

import pytest

from harness import Pathprof, build
from stacks import branch_counts, counters, dump_exactly

TRUTH_STATUS = 7


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    """A sampled dump, and what importing it gives in the program's own code."""
    folder = tmp_path_factory.mktemp("dump")
    pathprof = Pathprof(folder)
    program = build(folder, "truth.c")
    dump = dump_exactly(pathprof, [program, "alone", 2], "--depth", 16, "--period", 200)
    pathprof.run("import", dump.path)
    return SimpleNamespace(program=program, dump=dump, text=dump.path.read_text(),
                           other=build(folder, "truth.c", "-DVARIANT=1", "-O1", name="other"),
                           expected=own_branches(pathprof, program))


def own_branches(pathprof, program):
    return {key[1:]: count for key, count in branch_counts(pathprof, "--binary", program).items()}


def without_ids(text):
    return re.sub(r"<\w+>", "08:01 1234 0", text)


def without_mappings(text):
    return re.sub(r".*PERF_RECORD.*\n", "", text)


def moved(text):
    return re.sub(r"r-xp /.*/truth", "r-xp /nowhere/truth", text)


@pytest.mark.parametrize("flags", [["-no-pie"], ["-fuse-ld=lld"], ["-fuse-ld=mold"]])
def test_a_whole_run_survives_the_round_trip(pathprof, flags):
    dump = dump_exactly(pathprof, [build(pathprof.folder, "truth.c", *flags), "alone", 2])
    pathprof.run("import", dump.path)
    assert branch_counts(pathprof) == branch_counts(pathprof, "--db", "exact.db")
    assert counters(pathprof)["bad_range"] == 0


def test_samples_keep_their_weights(pathprof, source):
    program = build(pathprof.folder, "truth.c")
    pathprof.run("record", "--source", source, "--db", "live.db", "--dump", "dump.txt", "--",
                 program, "threads", 16000, status=TRUTH_STATUS)
    with open(pathprof.folder / "dump.txt") as text:
        pathprof.run("import", "-", stdin=text)
    assert branch_counts(pathprof) == branch_counts(pathprof, "--db", "live.db")
    assert branch_counts(pathprof, field="weight") == pytest.approx(
        branch_counts(pathprof, "--db", "live.db", field="weight"), rel=1e-4)
    assert pathprof.query("branches")["weighting"] == "time"


def test_depth_and_period_are_in_taken_branches(run):
    taken = sum(branch_counts(Pathprof(run.dump.path.parent), "--db", "exact.db").values())
    assert {len(stack) for stack in run.dump.stacks} == {16}
    assert len(run.dump.stacks) == pytest.approx(taken / 200, rel=0.1)


def test_llvm_profgen_reads_the_dump(run, tmp_path):
    tool = shutil.which("llvm-profgen-19")
    if not tool:
        pytest.skip("llvm-profgen is not installed")
    result = subprocess.run([tool, f"--binary={run.program}", f"--perfscript={run.dump.path}",
                             "--format=text", f"--output={tmp_path}/profile"],
                            capture_output=True, text=True, check=True)
    assert "Invalid" not in result.stderr and "mmap" not in result.stderr
    assert re.search(r"^work_switch:[1-9]", (tmp_path / "profile").read_text(), re.M)


def with_head(head):
    return lambda text: re.sub(r"^ 0x", head + " 0x", text, flags=re.M)


FORMS = {
    "pid": with_head("    1"),
    "all fields": with_head("my prog 2     1/1  [003] 12.5: 1009 branches:u: 4011d6 f+0x6 (/a b)"),
    "call chains": with_head("truth 1 12.5: 1009 branches:u:\n\t4011d6 main (/bin/x)\n"),
    "dso": lambda text: re.sub(r"(0x\w+)/(0x\w+)/", r"\1(/a b/c (deleted))/\2([x])/", text),
    "spaced dso": lambda text: re.sub(r"(0x\w+)/(0x\w+)/", r"\1 (/a b)/\2 ([x])/", text),
    "old entries": lambda text: text.replace("/-/-/-/0/", "/P/-/-"),
    "new entries": lambda text: text.replace("/-/-/-/0/", "/P/-/-/3/COND/NON_SPEC_CORRECT_PATH"),
    "old mappings": lambda text: re.sub(r"MMAP2(.*) <\w+>\]: r-xp", r"MMAP\1]: x", text),
    "windows": lambda text: "\ufeff# header\r\n" + text.replace("\n", "\r\n"),
    "no last newline": str.rstrip,
    "no build ids": without_ids,
    "moved": moved,
    "moved, no build ids": lambda text: moved(without_ids(text)),
    "no mappings": without_mappings,
}


@pytest.mark.parametrize("form", FORMS)
def test_every_form_gives_the_same_branches(pathprof, run, form):
    renamed = shutil.copy(run.program, pathprof.folder / "renamed")
    result = pathprof.run("import", "--binary", renamed, "-", input=FORMS[form](run.text))
    assert own_branches(pathprof, renamed) == run.expected
    assert "truncated" not in result.stderr


@pytest.mark.parametrize("form", [without_ids, without_mappings])
def test_stray_records_do_not_make_a_good_build_misfit(pathprof, run, form):
    start = next(each.start for each in run.dump.mappings if each.path == str(run.program))
    strays = "".join(f" {start + at:#x}/{start + at + 1:#x}/P/-/-/0/\n" for at in range(300))
    pathprof.run("import", "--binary", run.program, "-", input=form(run.text) + strays)
    assert counters(pathprof)["misfit_branch"] > 100


def test_the_event_and_its_period_set_the_weights(pathprof, run):
    text = re.sub(r".*pathprof:count.*\n", "", run.text)
    pathprof.run("import", "-", input=with_head("truth 1 12.5: 1600 cycles:u:")(text))
    answer = pathprof.query("branches")
    assert answer["weighting"] == "time"
    assert {branch["weight"] / branch["count"] for branch in answer["branches"]} == {100}


@pytest.mark.parametrize("event, weighting", [
    *((name, "count") for name in (
        "cpu_core/branches/u", "BR_INST_RETIRED.NEAR_TAKEN:upp", "ex_ret_brn_tkn:u", "r20c4:u",
        "cpu/event=196,umask=0x20/", "cpu/event=0xc2/", "raw 0x20c4:u",
        "amd64_fam19h_zen3::RETIRED_TAKEN_BRANCH_INSTRUCTIONS:u")),
    *((name, "time") for name in (
        "branch-misses:u", "br_misp_retired.near_taken", "ex_ret_brn_tkn_misp", "rc4d1",
        "branch-loads", "cpu/event=0x3c,period=0xc400/", "cpu/event=0xc2,umask=0x2/"))])
def test_only_events_that_count_executed_branches_weight_by_count(pathprof, event, weighting):
    pathprof.run("import", "-", input=f"truth 1 12.5: 1600 {event}: 0x1020/0x1000/P/-/-/0/\n")
    answer = pathprof.query("branches")
    assert (answer["weighting"], answer["branches"][0]["weight"]) == (weighting, 1600)


@pytest.mark.parametrize("form, cause", [(str, "build id"), (without_ids, "fit"),
                                         (without_mappings, "fit")])
@pytest.mark.parametrize("name", ["truth", "other"])
def test_another_build_is_refused(pathprof, run, form, cause, name):
    wrong = shutil.copy(run.other, pathprof.folder / name)
    result = pathprof.run("import", "--binary", wrong, "-", input=form(run.text), status=1)
    assert cause in result.stderr
    assert not pathprof.run("branches", status=None).stdout


@pytest.mark.parametrize("form", [str, without_ids])
def test_a_rebuilt_file_counts_as_missing(pathprof, run, form):
    text = form(run.text).replace(str(run.program), str(run.other))
    assert "another build" in pathprof.run("import", "-", input=text).stderr


def test_a_missing_file_keeps_its_branches_until_it_is_supplied(pathprof, run):
    result = pathprof.run("import", "-", input=moved(run.text))
    assert "/nowhere/truth" in result.stderr and "--binary" in result.stderr
    assert sum(branch_counts(pathprof).values()) == 16 * len(run.dump.stacks)

    result = pathprof.run("import", "--binary", run.program, "-", input=moved(run.text))
    assert "in place of" in result.stderr
    assert "already" in pathprof.run("import", "-", input=moved(run.text)).stderr
    assert own_branches(pathprof, run.program) == run.expected
    assert counters(pathprof)["samples"] == len(run.dump.stacks)


def test_queries_say_why_an_import_without_code_has_no_paths(pathprof):
    pathprof.run("import", "-", input=" 0x1020/0x1000/P/-/-/0/\n")
    assert [each["kind"] for each in pathprof.query("branches")["branches"]] == ["unknown"]
    assert "(missing)" in pathprof.run("status").stdout
    assert "--binary" in pathprof.run("paths", status=1).stderr


def test_a_cut_line_is_left_out(pathprof, run):
    assert "truncated" in pathprof.run("import", "-", input=run.text[:-15]).stderr
    assert counters(pathprof)["samples"] == len(run.dump.stacks) - 1


@pytest.mark.parametrize("text, message", [
    ("", "no branch stacks"),
    ("truth 1 12.5: 1 cycles: 4011d6 main\n", "brstack"),
    ("\n 0x1/0x2/P/-/-/0/ 0x3/0xzz/P/-/-/0/\n", "line 2"),
    ("PERF_RECORD_MMAP2 1/1: [what]\n", "line 1"),
    ("a\0b\n", "neither"),
    (" 0x1/0x2/P" * 70000 + "\n", "limit"),
], ids=range(6))
def test_bad_text_is_explained(pathprof, text, message):
    assert message in pathprof.run("import", "-", input=text, status=1).stderr


@pytest.mark.parametrize("options", [["--depth", 4], ["--dump", "pathprof.db"],
                                     ["--dump", "x", "--period", 9], ["--dump", "x", "--depth", 0]])
def test_wrong_dump_options(pathprof, options):
    pathprof.run("record", *options, "--", "true", status=2)
