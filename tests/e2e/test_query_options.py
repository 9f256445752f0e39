"""How queries choose their database, recordings, binary and function, and what they refuse."""
import os
import shutil
import subprocess

import pytest

from harness import SANITIZED, build
from made_profile import AGAIN, CALL_CHECK, CHECK_RETURNS, SPIN, SPUN, record, turn
from skips import need_mount_namespace
from users import ordinary_user

QUERIES = ["status", "branches", "paths"]


def refusal(pathprof, *arguments, status=1):
    result = pathprof.run(*arguments, status=status)
    assert result.stdout == "" and result.stderr.count("\n") == 1, result
    return result.stderr


@pytest.mark.parametrize("query", QUERIES)
def test_help_has_an_example(pathprof, query):
    assert f"Example:\n  pathprof {query}" in pathprof.run(query, "--help").stdout
    assert pathprof.run("help", query).stdout == pathprof.run(query, "--help").stdout


@pytest.mark.parametrize("arguments,remedy", [
    ("paths --length 0", "from 1 to 64"),
    ("paths --length 65", "from 1 to 64"),
    ("paths --top -1", "from 1 to 100000"),
    ("paths --scope loop", "program or function"),
    ("paths --method best", "context, join-min or edge"),
    ("paths --function=", "empty value"),
    ("branches --top 1e3", "whole number"),
    ("branches --binary=", "empty value"),
    ("record --db= true", "--db was given an empty value"),
    ("import --db= -", "--db was given an empty value"),
    ("help nonsense", "no command 'nonsense'"),
    ("status --weighting size", "time or count"),
    ("status other.db", "--help"),
])
def test_wrong_use_names_the_remedy(pathprof, arguments, remedy):
    assert remedy in refusal(pathprof, *arguments.split(), status=2)


@pytest.mark.parametrize("query", QUERIES)
def test_a_missing_or_foreign_database_is_left_alone(pathprof, query):
    assert "gone.db" in refusal(pathprof, query, "--db", "gone.db")
    (pathprof.folder / "pathprof.db").write_text("notes\n" * 100)
    assert "pathprof.db" in refusal(pathprof, query)
    assert os.listdir(pathprof.folder) == ["pathprof.db"]


def test_the_daemons_database_stands_in_for_a_missing_one(pathprof):
    """/var/lib is replaced, in a mount namespace, by a folder of the test's."""
    def run(*arguments):
        return subprocess.run(
            ["unshare", "-m" if os.geteuid() == 0 else "-rm", "sh", "-c",
             'mount --bind lib /var/lib && exec "$@"', "sh", *arguments],
            cwd=pathprof.folder, capture_output=True, text=True)

    (pathprof.folder / "lib" / "pathprof").mkdir(parents=True)
    if run("true").returncode != 0:
        pytest.skip("this user may not make a mount namespace")
    assert "run 'pathprof record" in run(*pathprof.command("status")).stderr

    record(pathprof.folder / "lib" / "pathprof", [turn()], source="lbr")
    result = run(*pathprof.command("status"))
    assert "lbr" in result.stdout and "/var/lib/pathprof/pathprof.db" in result.stderr
    assert run(*pathprof.command("status", "--db", "pathprof.db")).returncode == 1

    record(pathprof.folder, [turn()], source="stop")
    result = run(*pathprof.command("status"))
    assert "stop" in result.stdout and result.stderr == ""


def test_a_database_that_is_roots_names_the_remedy():
    if os.geteuid() != 0:
        pytest.skip("it needs root")
    need_mount_namespace()
    with ordinary_user(SANITIZED / "pathprof") as user:
        (user.folder / "lib/pathprof").mkdir(0o750, parents=True)
        result = subprocess.run(
            ["unshare", "--mount", "sh", "-c", 'mount --bind lib /var/lib && exec "$@"', "sh",
             *user.command("paths")], cwd=user.folder, capture_output=True, text=True)
        assert "'pathprof record -- COMMAND' first, or join the group pathprof" in result.stderr
        (user.folder / "pathprof.db").touch(0o600)
        assert "belongs to root; use sudo" in refusal(user, "paths")


@pytest.mark.parametrize("counters,cause", [
    ({"cpu_ns": 2_000_000}, "2.0 ms of CPU time"),
    ({"no_file": 90, "warm_up": 3}, "93 samples were lost (90: in code with no file"),
    ({"samples": 5, "system_call": 5}, "a system call"),
])
def test_an_empty_profile_names_its_cause(pathprof, counters, cause):
    record(pathprof.folder, [], counters=counters)
    assert cause in refusal(pathprof, "paths")
    assert cause in refusal(pathprof, "branches", "--json")
    assert cause in pathprof.run("status").stdout
    assert pathprof.query("status")["edges"] == 0


def test_heavy_loss_is_mentioned_beside_the_answer(pathprof):
    record(pathprof.folder, [turn()] * 19, counters={"no_file": 1})
    assert pathprof.run("branches").stderr == ""
    record(pathprof.folder, [], counters={"no_file": 80})
    assert "81.0% of the samples were lost" in pathprof.run("paths", "--length", 2).stderr


def test_an_empty_answer_names_its_cause(pathprof):
    record(pathprof.folder, [turn()], complete=True)
    assert "smaller --length" in refusal(pathprof, "paths")
    assert "within demo" in refusal(pathprof, "paths", "--binary", "demo", "--length", 8)


def test_weightings_are_never_mixed(pathprof):
    record(pathprof.folder, [[SPIN] * 30], complete=True)
    record(pathprof.folder, [[SPIN] * 40], source="lookahead")
    record(pathprof.folder, [[SPIN] * 50], source="stop")
    for query in "branches", "paths":
        assert "--source exact" in refusal(pathprof, query)
    for option, count in ("--source=exact", 30), ("--source=stop", 50), ("--weighting=time", 90):
        assert pathprof.query("branches", option)["branches"][0]["count"] == count
    assert "--source lookahead" in refusal(pathprof, "status", "--source", "lbr")


def test_an_unknown_function_gets_suggestions(pathprof):
    record(pathprof.folder, [[SPUN, CALL_CHECK, CHECK_RETURNS, AGAIN]], check="Box::check")
    assert "did you mean Box::check?" in refusal(pathprof, "paths", "--function", "chek")
    assert "never sampled" in refusal(pathprof, "paths", "--function", "unheard_of")
    assert "no conditional or indirect branch" in refusal(pathprof, "paths", "--function", "check")


def test_builds_of_one_name_are_told_apart(pathprof):
    record(pathprof.folder, [[SPIN] * 3], program=["/opt/demo", "aa" * 20, "01"])
    record(pathprof.folder, [[SPIN] * 4], program=["/opt/demo", "bb" * 20, "02"])
    assert "--binary bbbbbbbbbbbb" in refusal(pathprof, "branches", "--binary", "demo")
    assert pathprof.query("branches", "--binary", "b" * 12)["branches"][0]["count"] == 4
    assert "which holds demo" in refusal(pathprof, "branches", "--binary", "other")


def test_a_wrapper_script_stands_for_the_program_of_its_name(pathprof):
    (pathprof.folder / ".libs").mkdir()
    program = build(pathprof.folder / ".libs", "views_demo.cc", compiler="g++", name="demo")
    pathprof.run("record", "--source", "exact", "--", program, 200)
    for name in "demo", "other":
        (pathprof.folder / name).write_text(f'#!/bin/sh\nexec .libs/{name} "$@"\n')
    by_script, by_program = (
        pathprof.run("export", "--binary", name, "--format", "llvm", "-o", "-").stdout
        for name in ("./demo", program))
    assert by_script == by_program and "main:" in by_script
    assert "which holds demo" in refusal(pathprof, "paths", "--binary", "./other")


def test_binary_is_known_by_its_contents_and_then_by_its_name(pathprof):
    program = build(pathprof.folder, "views_demo.cc", compiler="g++", name="demo")
    pathprof.run("record", "--source", "exact", "--", program, 200)

    def branches(binary):
        return pathprof.query("branches", "--binary", binary)["branches"]

    own = branches(program)
    assert {each[end] for each in own for end in ("from_module", "to_module")} == {str(program)}
    shutil.move(program, pathprof.folder / "renamed")
    for name in "renamed", "demo", "./demo", program:
        assert branches(name) == own

    build(pathprof.folder, "views_demo.cc", "-O1", compiler="g++", name="demo")
    assert "different build" in refusal(pathprof, "paths", "--binary", program)
    assert "is not in the profile" in refusal(pathprof, "paths", "--binary", shutil.which("xz"))
    assert "ELF" in refusal(pathprof, "paths", "--binary", "pathprof.db")

    shown = pathprof.run("paths", "--function", "Sieve::strike(int)", "--top", 1).stdout
    assert "strike" in shown and "multiple += prime" in shown
