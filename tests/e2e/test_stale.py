"""Last release's profile on today's source, and work that was not recorded, with the real GCC."""
import json
import re

import pytest

from bench.false_profiles import with_nonsense
from gcc_dumps import functions_in
from harness import PROGRAMS
from marked import COUNTS_DUMP, MarkedCycle

ROUNDS = 2000
SOURCE = PROGRAMS / "marked.c"
TRUE_SHARES = {"in_macro": {"tenth": 0.1, "even": 0.4, "odd": 0.5},
               "in_switch": {"tenth": 1 / 8, "even": 3 / 8, "odd": 4 / 8}}
NEW_TEST = 'if (i == -7)\nputs("new");\n'
EDITS = {
    "a new statement": [("case 5:", "case 5:\nsink = 2;")],
    "other constants": [("% 10 == 0", "% 11 == 0"), ("i % 8", "i % 9")],
    "new tests": [("    SORT(i);", NEW_TEST + "SORT(i);"), ("  even();", NEW_TEST + "even();")],
    "a new case": [("default:", 'case 7:\nputs("new");\nbreak;\ndefault:')],
    "a case is gone": [("    default:\n        sink--;\n", "")],
    "a test is turned round": [("% 2 == 0 ? even() : odd()", "% 2 ? odd() : even()")],
    "another variable": [("sink", "drain"), ("i % 8", "i % 9")],
}


@pytest.fixture(scope="module")
def cycle(tmp_path_factory):
    return MarkedCycle(tmp_path_factory.mktemp("stale"), [SOURCE], ROUNDS)


def build(cycle, folder, edits, name=SOURCE.name, **options):
    text = SOURCE.read_text()
    for old, new in edits:
        assert old in text
        text = text.replace(old, new)
    (folder / name).write_text("\n\n" + text)
    source = folder / name
    report = cycle.cc(COUNTS_DUMP, "-c", source, "-o", source.with_suffix(".o"), **options)
    return report, functions_in(folder, name, "pathprof-counts")


def check_shares(function, expected):
    assert {callee: function.share(callee) for callee in expected} == pytest.approx(expected,
                                                                                    abs=0.005)


def save(folder, profile):
    (folder / "other.json").write_text(json.dumps(profile))
    return folder / "other.json"


@pytest.mark.parametrize("edit", EDITS)
def test_an_edited_function_keeps_its_counts(cycle, tmp_path, edit):
    report, functions = build(cycle, tmp_path, EDITS[edit])
    assert re.search(r"has changed .* gets \d+% of its counts by blocks", report)
    for name, expected in TRUE_SHARES.items():
        check_shares(functions[name], expected)


def test_only_what_changed_is_said_to_have(cycle, tmp_path):
    report, _ = build(cycle, tmp_path, EDITS["a new statement"])
    assert re.findall(r"(\w+) has changed", report) == ["in_switch"]


@pytest.mark.parametrize("more", [[], EDITS["a new statement"]], ids=["alone", "edited"])
def test_a_renamed_function_keeps_its_counts(cycle, tmp_path, more):
    report, functions = build(cycle, tmp_path, [("in_switch", "by_cases"), *more])
    assert re.findall(r"(\w+) was renamed or moved", report) == ["by_cases"]
    check_shares(functions["by_cases"], TRUE_SHARES["in_switch"])


def test_a_function_keeps_its_counts_in_a_new_file_and_with_another_linkage(cycle, tmp_path):
    text = SOURCE.read_text()
    rest = text[text.index("OPAQUE static void vectorized"):]
    _, functions = build(cycle, tmp_path, [(rest, ""), ("static void in_", "void in_")],
                         name="moved.c")
    for name, expected in TRUE_SHARES.items():
        check_shares(functions[name], expected)


@pytest.mark.parametrize("body", ["for (int c; (c = getchar()) != EOF;) putchar(c);",
                                  'puts("a");\n' * 12])
def test_other_code_under_an_old_name_gets_no_counts(cycle, tmp_path, body):
    old = "for (int i = 0; i < LENGTH; i++)\n        numbers[i] += step;"
    report, functions = build(cycle, tmp_path, [(old, body)])
    assert "vectorized" not in functions and re.search("vectorized has changed.* no counts", report)


def test_a_copy_does_not_take_the_counts_of_a_function_that_is_still_there(cycle, tmp_path):
    copy = "void copy(long i) { SORT(i); sink++; }\nint main("
    _, functions = build(cycle, tmp_path, [("int main(", copy)])
    assert "in_macro" in functions and "copy" not in functions


def test_marks_without_signatures_fall_back_on_lines_that_follow_the_calls(cycle, tmp_path):
    profile = cycle.profile()
    del profile["unsampled"]
    for function in profile["marks"]:
        for key in ("names", "hashes", "edges", "call_sites"):
            del function[key]
    report, functions = build(cycle, tmp_path, [("    case 1:", "\n\n\ncase 1:"), ("% 8", "% 9")],
                              profile=save(tmp_path, profile))
    assert re.search(r"in_switch has changed .* by lines", report)
    check_shares(functions["in_switch"], TRUE_SHARES["in_switch"])


def test_two_releases_add_up(cycle, tmp_path):
    (tmp_path / SOURCE.name).write_text(SOURCE.read_text().replace("% 10 == 0", "% 4 == 0"))
    later = MarkedCycle(tmp_path, [SOURCE.name], ROUNDS)
    later.pathprof.run("export", "--from", "app.json", "--from", cycle.folder / "app.json",
                       "--format", "json", "-o", "both.json")
    later.rebuild(COUNTS_DUMP, profile="both.json")
    check_shares(later.functions(SOURCE.name)["in_macro"], {"tenth": (0.1 + 0.25) / 2, "odd": 0.5})


@pytest.mark.parametrize("seed", [1, 2])
def test_false_signatures_change_no_result(cycle, tmp_path, seed):
    profile = save(tmp_path, with_nonsense(cycle.profile(), seed))
    build(cycle, tmp_path, [*EDITS["new tests"], ("vectorized", "wide")], profile=profile)
    cycle.output("gcc", tmp_path / "marked.o", "-o", tmp_path / "better")
    assert cycle.output(tmp_path / "better", 777) == cycle.output("./plain", 777)


@pytest.mark.parametrize("flags", [[], ["-flto"]], ids=["alone", "lto"])
def test_code_that_never_ran_is_still_optimized_for_speed(tmp_path, flags):
    cycle = MarkedCycle(tmp_path, [PROGRAMS / "untrained.c"], flags=flags)
    cycle.rebuild()
    assert cycle.output("./better", 1) == cycle.output("./plain", 1)
    plain, better = (cycle.output("objdump", "-d", name) for name in ("plain", "better"))
    assert not re.search(r"\ti?div", better)
    assert better.count("fldcw") <= plain.count("fldcw")


def test_a_rare_path_does_not_keep_a_hot_loop_from_being_vectorized(tmp_path):
    (tmp_path / "peak.c").write_text("""
        short samples[160] = {-5, 7};
        __attribute__((noipa)) static short peak(const short *all)
        {
            short most = 0;
            for (int i = 0; i < 160; i++) {
                short size = all[i] < 0 ? (all[i] == -32768 ? 32767 : -all[i]) : all[i];
                if (size > most)
                    most = size;
            }
            return most;
        }
        int main(void)
        {
            for (int i = 0; i < 160; i++)
                samples[i] = i % 2 ? i : -i;
            for (int i = 0; i < 100; i++)
                samples[0] += peak(samples) & 1;
        }""")
    cycle = MarkedCycle(tmp_path, ["peak.c"])
    cycle.rebuild()
    assert "pmaxsw" in cycle.output("objdump", "--disassemble=peak", "better")
