"""diff, on exact profiles of a program whose branches are known, and on samples of them."""
import shutil
import sqlite3
import subprocess
from contextlib import closing

import pytest

from harness import PROGRAMS, Pathprof, build
from made_profile import record, turn

ROUNDS = 30000
SOURCE = (PROGRAMS / "moving.c").read_text()
RARE_LINE = SOURCE.splitlines().index("            rare(state);") + 1
MARKER = "/* A test adds lines here. */"


def rare_rounds(percent):
    state, count = 1, 0
    for _ in range(ROUNDS):
        state = (state * 1664525 + 1013904223) % 2**32
        count += (state >> 8) % 100 < percent
    return count


def rare_share(percent):
    """Every round has two edges, and one more in usual()."""
    return rare_rounds(percent) / (3 * ROUNDS - rare_rounds(percent))


def variant(folder, name, text):
    (folder / f"{name}-source").mkdir()
    source = folder / f"{name}-source" / "moving.c"
    source.write_text(text)
    return build(folder, source, name=name)


@pytest.fixture(scope="module")
def lab(tmp_path_factory):
    folder = tmp_path_factory.mktemp("diff")
    pathprof = Pathprof(folder)
    old = variant(folder, "old", SOURCE)
    moved = variant(folder, "moved", "\n" * 3 + SOURCE.replace(MARKER, "sink++;\n\n\n"))
    extra = variant(folder, "extra", SOURCE.replace(MARKER, "if (i % 7 == 0)\n rare(1);"))
    subprocess.run(["strip", moved, "-o", folder / "bare"], check=True)
    for name, program, percent in [("old10", old, 10), ("old40", old, 40), ("moved10", moved, 10),
                                   ("moved40", moved, 40), ("extra10", extra, 10),
                                   ("bare10", folder / "bare", 10)]:
        pathprof.run("record", "--source", "exact", "--db", name, "--", program, ROUNDS, percent)
    return pathprof


def builds(a, b):
    return ["--binary-a", a, "--binary-b", b]


def rare_edge(answer):
    [path] = [path for path in answer["paths"] if path["a"]["listed"]
              and path["a"]["edges"][0]["to_position"].get("line") == RARE_LINE]
    return path


@pytest.mark.parametrize("other, method", [("old", "by_address"), ("moved", "by_source")])
def test_a_move_has_its_true_size(lab, other, method):
    answer = lab.query("diff", "old10", f"{other}40", "--length", 1, *builds("old", other))
    path = rare_edge(answer)
    assert path["verdict"] == "rose" and path["error"] == 0
    assert path["a"]["share"] == pytest.approx(rare_share(10), rel=2e-3)
    assert path["change"] == pytest.approx(rare_share(40) - rare_share(10), rel=2e-3)
    assert answer["b"]["edges"][method] > 0.999


def test_shifted_lines_alone_move_nothing(lab):
    answer = lab.query("diff", "old10", "moved10", "--length", 6, *builds("old", "moved"))
    assert answer["a"]["compared"] > 0.99
    assert max(abs(path["change"]) for path in answer["paths"]) < 1e-4


def test_two_builds_in_one_database(lab):
    lab.run("merge", "-o", "both", "old10", "moved40")
    answer = lab.query("diff", "both", "--length", 1, *builds("old", "moved"))
    assert rare_edge(answer)["b"]["share"] == pytest.approx(rare_share(40), rel=2e-3)
    upgrade = lab.query("diff", "both", "moved10", "--length", 1)
    assert upgrade["a"]["compared"] > 0.99
    assert upgrade["a"]["edges"]["by_source"] > 0.3
    assert upgrade["paths"][0]["verdict"] == "fell"
    assert upgrade["paths"][0]["a"]["edges"][0]["to_position"]["line"] == RARE_LINE + 6


def test_what_has_no_match_is_named(lab):
    answer = lab.query("diff", "old10", "extra10", "--length", 1, *builds("old", "extra"))
    worst = answer["b"]["unmatched"][0]
    line = SOURCE[:SOURCE.index(MARKER)].count("\n") + 1
    assert (worst["function"], worst["line"], worst["reason"]) == ("work", line, "no_branch")
    assert answer["b"]["skipped"] > 0.2 and answer["a"]["skipped"] < 0.001
    result = lab.run("diff", "old10", "bare10", *builds("old", "bare"))
    assert "No path could be compared" in result.stdout and "no line information" in result.stdout
    assert "build both with -g" in result.stderr
    assert "smaller --length" in lab.run("diff", "old10", "extra10").stderr
    assert lab.run("diff", "old10", "moved40").stderr == ""


@pytest.mark.parametrize("options", [[], ["--json", "--length", 1]])
def test_builds_of_two_compilers_are_explained(lab, options):
    program = build(lab.folder, "moving.c", compiler="clang", name="clang")
    lab.run("record", "--source", "exact", "--db", "clang10", "--", program, ROUNDS, 10)
    assert "different compilers" in lab.run("diff", "old10", "clang10", *options).stderr


def test_two_times_of_one_database(lab):
    shutil.copy(lab.folder / "old10", lab.folder / "times")
    with closing(sqlite3.connect(lab.folder / "times")) as connection, connection:
        connection.execute("UPDATE segment SET start_ns = 1, end_ns = 2")
    lab.run("merge", "-o", "times", "old40")
    apart = lab.query("diff", "old10", "old40", "--length", 3)["paths"]
    assert lab.query("diff", "times", "--at", "1d", "--length", 3)["paths"] == apart
    result = lab.run("diff", "--db", "times", "--since-b", "1d", "--length", 1)
    assert "share 1 recording" in result.stderr
    assert "rare(state);" in lab.run("diff", "old10", "old40", "--length", 3).stdout


def test_noise_is_told_from_a_move(lab):
    for seed, (exact, samples) in enumerate([("old10", 400), ("old10", 400), ("old10", 25),
                                             ("old40", 400)]):
        lab.run("simulate", "--exact", exact, "--unit", "edges", "--depth", 30, "--samples",
                samples, "--seed", seed + 1, "--db", f"sampled{seed}")
    for other in ("sampled1", "sampled2", "old10"):
        answer = lab.query("diff", "sampled0", other, "--length", 6, "--binary", "old")
        assert (answer["rose"], answer["fell"]) == (0, 0)
        assert answer["noise"] > 20 and answer["paths"][0]["change"] != 0
    path = rare_edge(lab.query("diff", "sampled0", "sampled3", "--length", 1, "--binary", "old"))
    assert path["verdict"] == "rose"
    assert abs(path["change"] - (rare_share(40) - rare_share(10))) < 4 * path["error"]


def test_a_path_too_rare_to_be_sampled_has_not_moved(lab):
    for seed in range(1, 41):
        lab.run("simulate", "--exact", "old10", "--unit", "edges", "--depth", 30, "--samples", 400,
                "--seed", seed, "--db", f"seed{seed}")
        answer = lab.query("diff", f"seed{seed}", "old10", "--length", 6, "--binary", "old")
        assert (answer["rose"], answer["fell"]) == (0, 0), seed


def test_wrong_use_is_explained(lab):
    record(lab.folder, [turn() * 8])
    for arguments, status, words in [
            (["old10"], 2, "--at TIME"), (["old10", "old40", "old10"], 2, "two databases"),
            (["old10", "--at", "noon"], 2, "--at takes a time"),
            (["old10", "--since-b", "x"], 2, "--since-b takes a time"),
            (["old10", "absent"], 1, "B: absent does not exist"),
            (["old10", "pathprof.db"], 1, "A is weighted by count and B by time")]:
        assert words in lab.run("diff", *arguments, status=status).stderr
