"""`cc --deps` and its run-time, on programs whose dependences are known."""
import json
import re
import signal
import subprocess

import pytest

from dependences import (SOURCES, TECHNIQUES, instrument, line_of, mismatches, profile, without)
from harness import BUILD, Pathprof


@pytest.fixture(scope="module")
def shared(tmp_path_factory):
    pathprof = Pathprof(tmp_path_factory.mktemp("deps"))
    for name in ("verdicts", "details", "endings"):
        instrument(pathprof, f"{name}.c", "-O1", "-pthread", "-lm", name=name)
    return pathprof


@pytest.mark.parametrize("options, variables", [
    ([], {}),
    (["--tracker", "hash"], {}),
    (["--jobs", 4], {}),
    (["--jobs", 4], {"checked": True}),
    ([], {"CLOCK_LIMIT": "100"}),
    ([], {"CHECK_BUDGET": "8"}),
])
def test_verdicts_in_c(shared, options, variables):
    loops = profile(shared, "./verdicts", options=options, **variables)
    assert mismatches("verdicts.c", loops, "CHECK_BUDGET" not in variables) == []


@pytest.mark.parametrize("source, flags", [
    ("verdicts.c", ["-O0", "-g", "-no-pie", without(*TECHNIQUES)]),
    ("verdicts.c", ["-O3", "-flto", "-D_FORTIFY_SOURCE=2"]),
    ("verdicts.cc", ["-O2", "-flto"]),
    ("verdicts.f90", ["-O2"]),
    ("verdicts.f90", ["-O0", "-flto"]),
])
def test_verdicts_in_any_language_and_at_any_level(pathprof, source, flags):
    assert mismatches(source, profile(pathprof, instrument(pathprof, source, *flags, "-lm"))) == []


def test_the_loops_of_containers_can_take_a_pragma(pathprof):
    loops = profile(pathprof, instrument(pathprof, "verdicts.cc"))
    assert mismatches("verdicts.cc", loops) == []
    for text in ("i = 0; i < a.size()", "item : a", "at != a.end()"):
        assert "no_pragma" not in loops[line_of("verdicts.cc", text)]


def test_array_syntax_makes_no_loops_of_its_own(pathprof):
    lines = (SOURCES / "verdicts.f90").read_text().splitlines()
    written = {number for number, line in enumerate(lines, 1) if line.split()[:1] == ["do"]}
    assert set(profile(pathprof, instrument(pathprof, "verdicts.f90", "-O1"))) == written


def test_inlined_searches_neither_add_loops_nor_block_them(pathprof):
    loops = profile(pathprof, instrument(pathprof, "searches.f90", "-O2"))
    assert mismatches("searches.f90", loops) == [] and len(loops) == 3
    # Before GCC 15 this one calls the library.
    assert loops[line_of("searches.f90", "two dimensions")]["verdict"] != "dependent"


@pytest.mark.parametrize("level", ["-O0", "-O2"])
def test_forced_tail_calls_stay_tail_calls(pathprof, level):
    loops = profile(pathprof, instrument(pathprof, "tail_calls.c", level))
    assert mismatches("tail_calls.c", loops) == []
    assert loops[line_of("tail_calls.c", "/* indirect */")]["verdict"] in ("dependent", "unknown")


def test_a_settled_loop_suggests_no_clause_that_its_end_would_refute(shared):
    line = line_of("details.c", "/* late */")
    assert profile(shared, "./details", options=["--exhaustive"])[line]["clauses"] == [
        "lastprivate(latest)"]
    settled = profile(shared, "./details", CHECK_BUDGET="8")[line]
    assert (settled["verdict"], settled["clauses"]) == ("dependent", [])


def test_settling_waits_for_a_second_iteration_and_reaches_short_loops(shared):
    loops = profile(shared, "./details", CHECK_BUDGET="64")
    seldom, short = (loops[line_of("details.c", f"/* {name} */")] for name in ("seldom", "short"))
    assert seldom["verdict"] == "dependent" and seldom["unwatched"] > 0
    assert short["unwatched"] > 0.9 * short["iterations"]


@pytest.mark.parametrize("jobs", [1, 2])
def test_a_chosen_loop_gets_the_verdict_that_it_has_among_all(shared, jobs):
    everything = profile(shared, "./verdicts")
    lines = [line_of("verdicts.c", text) for text in
             ("private(lent)", "lastprivate(kept)", "~stale", "~last", "reduction(+:histogram)")]
    choices = [f"--loop=verdicts.c:{line}" for line in lines]
    chosen = profile(shared, "./verdicts", options=["--jobs", jobs, *choices])
    assert {line: (loop["verdict"], loop["clauses"]) for line, loop in chosen.items()} == {
        line: (everything[line]["verdict"], everything[line]["clauses"]) for line in lines}


@pytest.mark.parametrize("tracker", ["tags", "hash"])
def test_dependences_have_kind_distance_count_and_places(shared, tracker):
    loops = profile(shared, "./details", options=["--tracker", tracker])

    def found(comment, carried=True):
        line = line_of("details.c", comment)
        return sorted((item["kind"], item["variable"], item["distance"], item["count"],
                       item["source"]["line"] - line, item["sink"]["line"] - line)
                      for item in loops[line]["dependences"] if item["carried"] == carried)

    assert found("/* far */") == [("flow", "a", 5000, 1000, 1, 1)]
    assert found("/* nearest */")[0] == ("anti", "a", 3, 97, 1, 1)
    assert found("/* within */", carried=False) == [("flow", "a", 0, 100, 1, 2)]
    assert found("/* twice */") == [("output", "b", 2, 98, 2, 1)]
    assert found("/* uneven */") == [
        ("flow", "rows", 70, sum(1 + i % 8 for i in range(140, 200)), 2, 2)]
    line = line_of("details.c", "/* calls */")
    assert found("/* calls */") == [("flow", "b", 2, 96, line_of("details.c", "*place =") - line,
                                     line_of("details.c", "return *place") - line)]
    assert loops[line_of("details.c", "/* far */")]["doacross"]


def test_equivalent_accesses_share_one_check(pathprof):
    def sites(*flags):
        code = pathprof.run("cc", "--deps", "gcc", "-O0", "-S", "-o", "-", SOURCES / "details.c",
                            *flags).stdout
        body = re.search(r"^viterbi:.*?\.size", code, re.M | re.S)[0]
        return len(re.findall(r"pathprof_(?:write|update)", body))

    # Of mc[k] and dc[k], only the first store is left.
    assert sites() == 2
    assert sites(without("classes")) == 8


@pytest.mark.parametrize("flags, verdict, zptr", [
    ([], "parallel-with-clauses", "private(zptr)"),
    (["-DON_HEAP"], "dependent", "private(zptr[:])"),
])
def test_the_tables_of_a_block_sort_are_privatizable(pathprof, flags, verdict, zptr):
    loops = profile(pathprof, instrument(pathprof, "block_sort.c", *flags))
    outer = loops[line_of("block_sort.c", "while (")]
    assert (outer["verdict"], outer["column"]) == (verdict, 5)
    assert set(outer["clauses"]) == {zptr, *(f"private({name})"
                                             for name in ("ftab", "i", "j", "c1", "c2"))}
    assert not any(item["carried"] and item["kind"] == "flow" for item in outer["dependences"])
    for inner in ("/* counts */", "/* places */", "i = 1; i <= 65536"):
        assert loops[line_of("block_sort.c", inner)]["verdict"] == "dependent"


def test_every_clause_compiles_and_keeps_the_result(shared):
    """OpenMP is the judge of the clauses' form, scope and meaning."""
    lines = (SOURCES / "verdicts.c").read_text().splitlines()
    patched = 0
    for number, loop in profile(shared, "./verdicts").items():
        if loop["verdict"].startswith("parallel") and "no_pragma" not in loop:
            pragma = json.dumps(" ".join(["omp parallel for", *loop["clauses"]]))
            lines[number - 1] = f"_Pragma({pragma}) {lines[number - 1]}"
            patched += 1
    assert patched > 40
    (shared.folder / "patched.c").write_text("\n".join(lines))
    subprocess.run(["gcc", "-fopenmp", "patched.c", "-lm", "-o", "patched"], cwd=shared.folder,
                   check=True)
    outputs = [subprocess.run([program], cwd=shared.folder, capture_output=True, check=True,
                              env={"OMP_NUM_THREADS": "3", "OMP_WAIT_POLICY": "passive"}).stdout
               for program in ("./patched", "./verdicts")]
    assert outputs[0] == outputs[1]


def ending(loops, comment):
    return loops[line_of("endings.c", f"/* {comment} */")]


@pytest.mark.parametrize("how, status", [
    ("exit", 3), ("abort", -signal.SIGABRT), ("crash", -signal.SIGSEGV), ("kill", -signal.SIGKILL)])
def test_the_profile_survives_any_end(shared, how, status):
    loops = profile(shared, "./endings", how, status=status)
    assert ending(loops, "first")["verdict"] == "parallel"
    last = ending(loops, "last")
    assert not last["verdict"].startswith("parallel")
    assert (last["iterations"], last["dependences"][0]["count"]) == (50, 49)


def test_a_child_adds_its_loops_and_repeats_none(shared):
    loops = profile(shared, "./endings", "fork")
    assert ending(loops, "in a child")["verdict"] == "dependent"
    assert ending(loops, "first")["iterations"] == 99


def test_loops_among_threads_are_unknown(shared):
    loops = profile(shared, "./endings", "threads")
    assert ending(loops, "first")["verdict"] == "parallel"
    for comment in ("in a thread", "beside a thread"):
        assert "threads" in ending(loops, comment)["reason"]


@pytest.mark.parametrize("checked", [False, True])
def test_deep_recursion_neither_stalls_nor_misleads(shared, checked):
    loops = profile(shared, "./endings", "recurse", checked=checked)
    assert ending(loops, "recursive")["entries"] == 30002
    assert ending(loops, "at the bottom")["verdict"] == "parallel"
    assert not ending(loops, "deep conflict")["verdict"].startswith("parallel")


def test_a_dependence_seen_once_stays(shared):
    verdicts = [ending(profile(shared, "./endings", how, db="sum.db"), "first")["verdict"]
                for how in ("", "shift", "")]
    assert verdicts == ["parallel", "dependent", "dependent"]


@pytest.mark.parametrize("prefix", ["ulimit -s $(ulimit -Hs);", "setarch -L", "setarch -R"])
def test_any_layout_of_the_address_space(shared, prefix):
    if subprocess.run(f"{prefix} true", shell=True).returncode:
        pytest.skip(f"this machine refuses `{prefix}`")
    assert mismatches("verdicts.c", profile(shared, "sh", "-c", f"{prefix} ./verdicts")) == []


def test_an_instrumented_program_runs_by_itself_and_leaves_nothing(shared, tmp_path):
    subprocess.run([shared.folder / "endings", "threads"], cwd=tmp_path, check=True)
    assert list(tmp_path.iterdir()) == []


@pytest.mark.parametrize("instrumented, library, flags", [
    (True, ["-c"], []),
    (True, ["-c"], ["-static"]),
    (True, ["-shared", "-fPIC"], ["-no-pie", "-fno-pie"]),
    (False, ["-c"], []),
    (False, ["-shared", "-fPIC"], []),
])
def test_other_units_are_followed_or_distrusted(pathprof, instrumented, library, flags):
    path = pathprof.folder / "library"
    command = pathprof.command("cc", "--deps") if instrumented else []
    subprocess.run([*command, "gcc", "-O2", *library, SOURCES / "library.c", "-o", path],
                   check=True)
    loops = profile(pathprof, instrument(pathprof, "library_user.c", "-O2", path, *flags))
    assert [loops[line]["verdict"] for line in sorted(loops)] == (
        ["parallel", "dependent", "parallel", "dependent"] if instrumented else ["unknown"] * 4)


def test_the_shipped_runtime_has_the_released_symbols_and_never_aborts():
    symbols = subprocess.check_output(
        ["nm", "-Dj", BUILD / "lib/pathprof/libpathprof-deps.so"], text=True).split()
    assert {f"pathprof_{name}" for name in ("birth", "misfit", "lend", "end_loans")} <= set(symbols)
    assert not [name for name in symbols if re.match("pp_|__assert|abort", name)]


def test_clang_is_refused_with_the_remedy(pathprof):
    assert "build with gcc" in pathprof.run("cc", "--deps", "clang", "-c", SOURCES / "library.c",
                                            status=1).stderr
