"""What samples show of loads, branches and moves, and what the real compilers make of it."""
import json
import re

import pytest

import fenced
import rare_code
from bench.false_profiles import with_even_branches, with_invented_stalls
from harness import PROGRAMS
from marked import MarkedCycle

WAITING = PROGRAMS / "waiting.c"


def by_name(pathprof):
    """The busiest instruction of each list on each line that has a name."""
    names = {number: found[1] for number, line in enumerate(WAITING.read_text().splitlines(), 1)
             if (found := re.search(r"\S +/\* (\w+) \*/$", line))}
    answer = pathprof.query("stalls")
    return {(kind, names.get(each["position"].get("line"))): each
            for kind in ("loads", "branches", "moves") for each in reversed(answer[kind])}


def record_waiting(pathprof, source, program, *wanted):
    def is_enough():
        found = by_name(pathprof)
        return all(found.get(each, {}).get("runs", 0) > 1000 for each in wanted)

    pathprof.record_until(is_enough, "--source", source, "--overhead", 30, "--", program)
    pathprof.run("export", "--binary", program, "--format", "json", "--force", "-o", "app.json")
    return by_name(pathprof)


def rebuild(pathprof, *options):
    return pathprof.run("cc", "--profile", "app.json", *options, "gcc", "-O2", "-g", "-fchecking",
                        "-fopt-info-ipa", WAITING, "-o", "better").stderr


def test_samples_tell_what_waits_and_a_build_keeps_its_prefetch(pathprof, source):
    pathprof.run("cc", "--mark", "gcc", "-O2", WAITING, "-o", "plain")
    stalled, tossed, moved = ("loads", "scattered"), ("branches", "scattered"), ("moves", "moved")
    found = record_waiting(pathprof, source, "./plain", stalled, tossed, moved)
    assert found[stalled]["verdict"] == "stalls" and found[stalled]["time"] > 0.1
    assert 2 ** 25 <= found[stalled]["spread"] <= 2 ** 26
    assert found.get(("loads", "cached"), {"verdict": "cached"})["verdict"] == "cached"
    assert found[tossed]["missed"] == pytest.approx(0.5, abs=0.06)
    assert ("branches", "periodic") not in found
    assert found[moved]["held"] == pytest.approx(0.25, abs=0.06)
    assert re.search(r"stalls +waiting\.c:\d+ +probe", pathprof.run("stalls").stdout)

    text = (pathprof.folder / "app.json").read_text()
    assert (4, False) in {(each["stride"], each["descends"])
                          for each in json.loads(text)["instructions"] if each["kind"] == "load"}
    again = pathprof.run("export", "--from", "app.json", "--format", "json", "--force", "-o", "-")
    assert json.loads(again.stdout)["instructions"] == json.loads(text)["instructions"]

    assert "prefetching" not in rebuild(pathprof, "--without", "prefetch")
    assert "rounds ahead" in rebuild(pathprof)
    for file in pathprof.folder.glob("pathprof.db*"):
        file.unlink()
    record_waiting(pathprof, source, "./better", stalled)
    profile = json.loads((pathprof.folder / "app.json").read_text())
    profile["instructions"] = [each for each in profile["instructions"] if each["kind"] != "load"]
    (pathprof.folder / "app.json").write_text(json.dumps(profile))
    assert "rounds ahead" in rebuild(pathprof)


SEARCH = r"""
#include <algorithm>
#include <cstdio>
#include <cstdlib>
int sorted[512];
int main(int argc, char **)
{
    for (int i = 0; i < 512; i++)
        sorted[i] = 2 * i;
    long sum = 0;
    for (int i = 0; i < 3000; i++)
        sum += std::lower_bound(sorted, sorted + 512, argc > 1 ? i / 3 : rand() % 1024) - sorted;
    printf("%ld\n", sum);
}
"""


@pytest.fixture(scope="module")
def search(tmp_path_factory):
    folder = tmp_path_factory.mktemp("search")
    (folder / "search.cc").write_text(SEARCH)
    return MarkedCycle(folder, ["search.cc"], compiler="g++")


@pytest.mark.parametrize("flags", [[], ["-flto"]], ids=["plain", "lto"])
def test_a_search_for_random_keys_loses_its_branch(search, flags):
    assert "branch replaced by conditional moves" in search.rebuild(*flags)
    assert search.output("./better") == search.output("./plain")
    assert "cmov" in search.output("objdump", "-d", "better")
    assert "conditional moves" not in search.rebuild(
        *flags, "-fplugin-arg-pathprof-no-branch-free")


def test_a_branch_that_picks_a_stalled_load_stays(search):
    (search.folder / "large.json").write_text(
        json.dumps(with_invented_stalls(search.profile(), 1, stalling=1)))
    assert "picks the address of a load that stalls" in search.rebuild(profile="large.json")


def test_a_search_for_ordered_keys_keeps_its_branch(tmp_path):
    (tmp_path / "search.cc").write_text(SEARCH)
    cycle = MarkedCycle(tmp_path, ["search.cc"], "ordered", compiler="g++")
    assert "conditional moves" not in cycle.rebuild()


# The asm keeps the branch, which Clang would remove from so small a program.
OWN_SEARCH = """
static const int *search(const int *first, const int *end, int key)
{
    for (long count = end - first; count > 0;) {
        long half = count / 2;
        if (first[half] < key) {
            __asm__ volatile("");
            first += half + 1, count -= half + 1;
        } else {
            count = half;
        }
    }
    return first;
}
"""


@pytest.mark.parametrize("arguments,is_told", [([], True), (["ordered"], False)])
def test_clang_keeps_its_moves_only_for_a_coin_toss(tmp_path, arguments, is_told):
    (tmp_path / "search.cc").write_text(OWN_SEARCH + SEARCH.replace("std::lower_bound", "search"))
    cycle = MarkedCycle(tmp_path, ["search.cc"], *arguments, compiler="clang++-19")
    for options, expected in ([], is_told), (["--without", "branch-free"], False):
        said = cycle.pathprof.run("cc", "--profile", "app.json", *options, "clang++-19", "-O2",
                                  "-###", "-c", "search.cc").stderr
        assert ("-x86-cmov-converter=false" in said) == expected


def test_gcc_learns_how_a_conditional_move_went(tmp_path):
    (tmp_path / "app.c").write_text("""
        __attribute__((noipa)) int pick(int x, int a, int b)
        {
            return x > 100 ? a * 3 : b + 7;
        }
        int main(void) { for (int i = 0; i < 1000; i++) pick(i, 1, 2); }""")
    cycle = MarkedCycle(tmp_path, ["app.c"])
    assert "cmov" in cycle.output("objdump", "-d", "--disassemble=pick", "plain")
    profile = cycle.profile()
    profile["instructions"] = [{"address": "0x0", "kind": "move-if-less", "runs": 999, "held": 0.1,
                                "missed": 0, "places": [{"function": "pick", "offset": 2}]}]
    (tmp_path / "told.json").write_text(json.dumps(profile))
    cycle.rebuild("-fdump-ipa-all", profile="told.json")
    dump = next(tmp_path.glob("*pathprof-counts")).read_text()
    assert re.search(r"> 100\)\n +goto <bb \d+>; \[90\.0\d%\]", dump)


@pytest.mark.parametrize("seed", [1, 2])
def test_no_profile_makes_a_program_touch_what_its_source_does_not(tmp_path, seed):
    (tmp_path / "app.c").write_text(fenced.program(seed, 24))
    cycle = MarkedCycle(tmp_path, ["app.c"], 200, flags=["-w", f"-O{1 + seed}"])
    lengths = 1, 2, 9, 33, 64, 65, 100, 1023, 1024, 2500
    said = ""
    for profile in (with_invented_stalls(cycle.profile(), seed, stalling=1),
                    with_invented_stalls(with_even_branches(cycle.profile()), seed, stalling=0.2)):
        (tmp_path / "false.json").write_text(json.dumps(profile))
        said += cycle.rebuild(profile="false.json")
        assert cycle.output("./better", *lengths) == cycle.output("./plain", *lengths)
    for words in "rounds ahead", "strides ahead", "conditional moves", "later rounds may not":
        assert words in said


@pytest.mark.parametrize("name", rare_code.CASES)
def test_rare_code_survives_a_false_profile(tmp_path, name):
    case = rare_code.CASES[name]
    (tmp_path / case.file).write_text(rare_code.PRELUDE + case.text)
    cycle = MarkedCycle(tmp_path, [case.file], compiler=case.compiler, flags=["-w", *case.flags])
    (tmp_path / "false.json").write_text(json.dumps(rare_code.falsified(cycle.profile(), case)))
    assert case.remark in cycle.rebuild(profile="false.json")
    assert cycle.output("./better", "long") == cycle.output("./plain", "long")


def test_sanitizers_get_no_reads_ahead(tmp_path):
    (tmp_path / "app.c").write_text(fenced.program(1, 2))
    cycle = MarkedCycle(tmp_path, ["app.c"], 200, flags=["-w"])
    (tmp_path / "false.json").write_text(json.dumps(with_invented_stalls(cycle.profile(), 1, 1)))
    assert "prefetching" in cycle.rebuild(profile="false.json")
    assert "prefetching" not in cycle.rebuild("-fsanitize=address", profile="false.json")


def test_an_exact_recording_says_that_it_knows_no_loads(search):
    assert "Only the sources lookahead and stop" in search.pathprof.run("stalls").stdout


@pytest.mark.parametrize("arguments,complaint", [
    (["--mark", "--without", "prefetch"], "goes with --profile"),
    (["--profile", "app.json", "--without", "loops"], "branch-free")])
def test_mistakes_are_explained(pathprof, arguments, complaint):
    assert complaint in pathprof.run("cc", *arguments, "gcc", status=2).stderr
