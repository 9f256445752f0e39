"""`pathprof deps` and `pathprof loops`: running, adding up, slicing, and where the loops go."""
import json
import os
import shutil
import signal
import subprocess

import jsonschema
import pytest

from bench.rig import wait_for
from harness import PROGRAMS, ROOT, TIMEOUT_SECONDS, Pathprof
from loop_project import (instrument, line_of, loops_by_mark, profile, shell, verdicts, write)
from releases import read_sample

SOURCE = r"""
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>
int a[4000], b[4000], c[4000], d[4000];
static void in_child(void) {
    for (int i = 0; i < 50; i++) b[i] = i; // child
}
__attribute__((noinline)) void chain(int n) {
    for (int i = 2; i < n; i++) c[i * 7 % n] = c[(i - 2) * 7 % n] + d[i * 3 % n]; // chain
}
int main(int argc, char **argv) {
    const char *mode = argc > 1 ? argv[1] : "";
    int shift = !strcmp(mode, "shift"), n = 3001, sum = 0;
    if (!strcmp(mode, "read") && scanf("%d", &n) != 1) return 9;
    if (!strcmp(mode, "grow")) {
        FILE *file = fopen("runs", "a");
        fputc('x', file);
        n = 100 + ftell(file);
        fclose(file);
    }
    for (int i = 0; i < n; i++) a[i + shift] = a[i] + b[i * 5 % n] + 1; // shift
    for (int k = 0; k < 3; k++) chain(n); // caller
    for (int i = 0; i < n; i++) sum += a[i]; // sum
    for (int i = 0; i < 2; i++) printf("%d\n", sum); // print
    fflush(stdout);
    if (!strcmp(mode, "abort")) abort();
    if (!strcmp(mode, "crash")) *(volatile int *)0 = 1;
    if (!strcmp(mode, "wait")) pause();
    if (!strcmp(mode, "fork") && fork() == 0) { in_child(); _exit(0); }
    wait(NULL);
    return !strcmp(mode, "fail") ? 3 : 0;
}
"""
VERDICTS = {"shift": "parallel", "chain": "dependent", "caller": "dependent",
            "sum": "parallel-with-clauses", "print": "unknown"}


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    pathprof = Pathprof(tmp_path_factory.mktemp("built"))
    instrument(pathprof, {"app.c": SOURCE})
    shell(pathprof, "gcc -O1 -g app.c -o production")
    return pathprof.folder


@pytest.fixture
def app(pathprof, built, monkeypatch):
    """A copy of the built tree, whose temporary files must all be gone afterwards."""
    shutil.copytree(built, pathprof.folder, dirs_exist_ok=True)
    (pathprof.folder / "tmp").mkdir()
    monkeypatch.setenv("TMPDIR", str(pathprof.folder / "tmp"))
    yield pathprof
    assert not os.listdir(pathprof.folder / "tmp")


def validate(document, name):
    jsonschema.validate(document, json.loads((ROOT / f"schemas/{name}.schema.json").read_text()))


def test_the_verdicts_as_json_and_as_text(app):
    assert app.run("deps", "--", "./app", "read", input="10").stdout == "10\n10\n"
    assert verdicts(app) == VERDICTS
    loops = loops_by_mark(app)
    assert loops["sum"]["clauses"] == ["reduction(+:sum)"]
    assert (loops["chain"]["entries"], loops["chain"]["iterations"]) == (3, 24)
    assert [place["line"] for place in loops["chain"]["parents"]] == [line_of(SOURCE, "caller")]

    line = line_of(SOURCE, "chain")
    text = app.run("loops").stdout
    assert f"flow: c is written at line {line} and read at line {line}, 2 iterations later" in text
    assert "reduction(+:sum)" in text and "I/O" in text and "inputs that were profiled" in text
    assert "blocks the loop" in app.run("loops", "--loop", f"app.c:{line}").stdout
    assert f"nearest is at line {line}" in app.run("loops", "--loop", f"app.c:{line + 1}",
                                                   status=1).stderr


@pytest.mark.parametrize("mode, status", [("fail", 3), ("abort", -signal.SIGABRT),
                                          ("crash", -signal.SIGSEGV), ("fork", 0)])
def test_the_profile_survives_any_ending(app, mode, status):
    app.run("deps", "--", "./app", mode, status=status)
    assert verdicts(app) == VERDICTS | ({"child": "parallel"} if mode == "fork" else {})
    assert loops_by_mark(app)["sum"]["iterations"] == 3001


def test_a_child_does_not_count_the_checks_of_its_parent_again(pathprof):
    instrument(pathprof, {"a.c": """#include <sys/wait.h>
        #include <unistd.h>
        int a[1000];
        int main(int argc, char **argv) {
            for (int i = 0; i < 1000; i++) a[i * 7 % 1000] = i;
            if (argc > 1 && fork()) wait(0);
        }"""})
    pathprof.run("deps", "--", "./app")
    pathprof.run("deps", "--", "./app", "fork")
    alone, forked = pathprof.query("status")["loop_runs"]
    assert (alone["processes"], forked["processes"]) == (1, 2)
    assert 1000 <= alone["checks"] <= forked["checks"] < 1100


def test_a_signal_is_passed_on(app):
    with subprocess.Popen(app.command("deps", "--", "./app", "wait"), cwd=app.folder,
                          stdout=subprocess.PIPE) as process:
        assert process.stdout and process.stdout.readline()
        process.terminate()
        assert process.wait(TIMEOUT_SECONDS) == -signal.SIGTERM
    assert verdicts(app) == VERDICTS


def test_failures_name_their_cause(app):
    assert "cc --deps" in app.run("deps", "--", "./production", status=1).stderr
    assert "holds no loops" in app.run("loops", status=1).stderr
    assert "not found" in app.run("deps", "--", "./absent", status=127).stderr
    assert "permissions" in app.run("deps", "--", "./app.c", status=126).stderr
    assert app.run("deps", "--db", "app.c", "--", "./app", status=1).stdout == ""
    assert "samples" in app.run("deps", "--hot", "--", "./app", status=1).stderr
    assert "not a plan" in app.run("deps", "--plan", "app.c", "--list", status=1).stderr
    for misuse in ("", "--loop app.c ./app", "--jobs 0 ./app", "--slice 1 ./app",
                   "--plan app --slices 2 ./app", "--plan p --slice 1 --hot ./app"):
        app.run("deps", *misuse.split(), status=2)


def test_runs_add_up_in_any_order_and_a_dependence_stays(app):
    app.run("deps", "--db", "one.db", "--", "./app", "shift")
    app.run("deps", "--db", "two.db", "--tracker", "hash", "--", "./app")
    assert verdicts(app, "--db", "two.db") == VERDICTS
    app.run("merge", "-o", "forth.db", "one.db", "two.db", "one.db")
    app.run("merge", "-o", "pathprof.db", "two.db", "forth.db")
    app.run("prune", "--max-age", "1ms")
    assert app.query("loops") == app.query("loops", "--db", "forth.db")
    loop = loops_by_mark(app)["shift"]
    assert (loop["verdict"], loop["runs"], loop["iterations"]) == ("dependent", 2, 6002)
    assert [run["tracker"] for run in app.query("status")["loop_runs"]] == ["tags", "hash"]
    assert "holds loops" in app.run("paths", status=1).stderr


def test_a_changed_file_starts_afresh(pathprof):
    profile(pathprof, {"app.c": SOURCE}, "shift")
    write(pathprof, "app.c", SOURCE + "\n")
    assert pathprof.query("loops")["changed_files"] == ["app.c"]
    assert verdicts(pathprof) == {}
    assert "app.c has changed" in pathprof.run("parallelize").stderr
    profile(pathprof, {"app.c": SOURCE + "\n"})
    assert verdicts(pathprof) == VERDICTS


def test_a_changed_callee_changes_the_verdict_of_its_caller(pathprof):
    main = """int a[99], step(int);
        int main(void) {
            for (int i = 0; i < 99; i++) a[i] = step(i); // calls
            for (int i = 0; i < 99; i++) a[i]++; // leaf
        }"""
    stateful = "int step(int i) { static int last; return last = last * 3 % 7 + i; }"
    profile(pathprof, {"main.c": main, "step.c": stateful})
    assert verdicts(pathprof) == {"calls": "dependent", "leaf": "parallel"}
    profile(pathprof, {"main.c": main, "step.c": "int step(int i) { return i; }"})
    assert verdicts(pathprof) == {"calls": "parallel", "leaf": "parallel"}
    write(pathprof, "step.c", stateful + "\n")
    assert verdicts(pathprof) == {"calls": "unknown", "leaf": "parallel"}


def test_chosen_and_hot_loops(app):
    app.run("deps", "--db", "one.db", "--loop", f"app.c:{line_of(SOURCE, 'sum')}", "--", "./app")
    assert verdicts(app, "--db", "one.db") == {"sum": VERDICTS["sum"]}
    assert "app.c:1" in app.run("deps", "--db", "one.db", "--loop", "app.c:1", "--", "./app",
                                status=1).stderr

    app.run("record", "--source", "exact", "--", "./production")
    app.run("deps", "--hot", "--", "./app")
    hot = verdicts(app)
    assert "print" not in hot and hot.keys() >= {"chain", "caller"}


def essence(pathprof, *options):
    keys = ("verdict", "clauses", "runs", "entries", "iterations", "work")
    return {mark: [loop[key] for key in keys]
            for mark, loop in loops_by_mark(pathprof, *options).items()}


@pytest.mark.parametrize("is_piped", [True, False])
def test_jobs_find_what_one_run_does_and_read_the_same_input(app, is_piped):
    app.run("deps", "--db", "whole.db", "--", "./app", "read", input="1009")
    write(app, "input", "1009")
    with open(app.folder / "input") as file:
        result = app.run("deps", "--jobs", 2, "--slices", 4, "--", "./app", "read",
                         **({"input": "1009"} if is_piped else {"stdin": file}))
    assert result.stdout == "1009\n1009\n" and "slices" in result.stderr
    assert essence(app) == essence(app, "--db", "whole.db")


def test_diverging_runs_are_refused(app):
    assert "diverged" in app.run("deps", "-j2", "--", "./app", "grow", status=1).stderr
    assert app.query("status")["loop_runs"] == []


def test_a_program_that_hashes_addresses_can_be_sliced(pathprof):
    if subprocess.run(["setarch", "-R", "true"]).returncode:
        pytest.skip("this machine insists on random addresses")
    instrument(pathprof, {"a.c": """int a[1000]; int main(void) {
        for (int i = 0; i < 2 + (unsigned long)a / 4096 % 997; i++) a[i] = i; // hashed
    }"""})
    pathprof.run("deps", "-j2", "--", "./app")
    assert verdicts(pathprof) == {"hashed": "parallel"}


def test_slices_run_one_by_one_count_once_all_are_merged(app):
    app.run("deps", "--db", "whole.db", "--", "./app")
    app.run("deps", "--plan", "plan.json", "--slices", 2, "--", "./app")
    validate(json.loads((app.folder / "plan.json").read_text()), "slices")
    listed = app.run("deps", "--plan", "plan.json", "--list").stdout
    assert [line.split()[0] for line in listed.splitlines()] == ["1", "2"]

    def run_slice(number, database, *arguments, **options):
        return app.run("deps", "--plan", "plan.json", "--slice", number, "--db", database, "--",
                       "./app", *arguments, **options)

    run_slice(1, "pathprof.db")
    assert verdicts(app) == {}
    assert app.query("status")["loop_runs"][0]["missing_slices"] == [2]
    assert "diverged" in run_slice(2, "other.db", "grow", status=1).stderr
    assert "no slice 3" in run_slice(3, "other.db", status=1).stderr
    run_slice(2, "other.db")
    run_slice(1, "other.db")
    app.run("merge", "-o", "pathprof.db", "other.db")
    assert essence(app) == essence(app, "--db", "whole.db")


def test_a_released_plan_of_slices_opens(pathprof):
    (pathprof.folder / "plan.json").write_bytes(read_sample("plan-1.json"))
    assert pathprof.run("deps", "--plan", "plan.json", "--list").stdout.splitlines() == [
        "1  checks: 3,001  accesses: 2  classes: 1", "2  checks: 1,181  accesses: 1  classes: 1"]


def test_loops_join_the_profile_of_the_production_build(pathprof):
    def exported(*source):
        text = pathprof.run("export", *(source or ("--binary", "production")), "--format", "json",
                            "-o", "-").stdout
        write(pathprof, "profile.json", text)
        validate(json.loads(text), "profile")
        return {(loop["line"], loop["verdict"]) for loop in json.loads(text).get("loops", [])}

    expected = {(line_of(SOURCE, mark), verdict) for mark, verdict in VERDICTS.items()}
    profile(pathprof, {"instrumented/src/app.c": SOURCE})
    write(pathprof, "release/src/app.c", SOURCE)
    shell(pathprof, "gcc -O2 -g release/src/app.c -o production")
    assert exported() == expected

    profile(pathprof, {"other.c": "int a[9]; int main() { for (int i = 0; i < 9; i++) a[i]++; }"})
    pathprof.run("record", "--source", "exact", "--", "./production")
    assert exported() == exported("--from", "profile.json") == expected
    write(pathprof, "release/src/app.c", SOURCE + "\n")
    assert exported() == set()
    shell(pathprof, "rm -r release instrumented")
    assert exported() == expected


def test_the_daemon_publishes_loops_that_were_merged_into_its_database(rig, pathprof, server):
    pathprof.run("cc", "--deps", "gcc", "-O1", "-pthread", PROGRAMS / "server.c", "-o", "app")
    pathprof.run("deps", "--", "./app", 2, 1, input="")
    expected = {loop["line"] for loop in pathprof.query("loops")["loops"]}

    rig.serve(server, 1, 50)
    rig.configure(f"executable = {server}", f"profile-folder = {rig.folder}/profiles",
                  "profile-interval = 1s", "flush = 100ms", "overhead = 10%")
    rig.start()
    published = rig.folder / "profiles" / "server.json"
    wait_for(published.exists)
    pathprof.run("merge", "-o", rig.database, "pathprof.db")
    loops = wait_for(lambda: json.loads(published.read_text()).get("loops"))
    assert {loop["line"] for loop in loops} == expected
