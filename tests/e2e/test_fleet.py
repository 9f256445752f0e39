"""merge, prune, and the choice of recordings by time."""
import os
import sqlite3
import time
from contextlib import closing

import pytest

from harness import build
from made_profile import record, turn

HOUR = 3600
MARCH = 1_614_556_800  # 2021-03-01, a Monday, at 00:00 UTC
UTC = {**os.environ, "TZ": "UTC"}


def execute(database, statement, *arguments):
    with closing(sqlite3.connect(database)) as connection, connection:
        return connection.execute(statement, arguments).fetchall()


def add_window(folder, start, samples, host="box", seconds=HOUR):
    folder.mkdir(exist_ok=True)
    record(folder, [turn() * 8] * samples, host=host, file="demo.c")
    execute(folder / "pathprof.db",
            "UPDATE segment SET start_ns = ?, end_ns = ? WHERE id = (SELECT max(id) FROM segment)",
            start * 10**9, (start + seconds) * 10**9 - 1)
    return folder / "pathprof.db"


@pytest.fixture
def hours(pathprof):
    """Three windows of 1, 2 and 4 samples."""
    for hour in range(3):
        database = add_window(pathprof.folder, MARCH + hour * HOUR, 1 << hour)
    return database


def test_times_select_whole_windows(pathprof, hours):
    for options, samples in [
            (["--since", "2021-03-01T01:00Z"], 6), (["--until", "2021-03-01T01:00Z"], 1),
            (["--since", f"@{MARCH + HOUR}", "--until", "2021-03-01 04:00+02:00"], 2)]:
        assert pathprof.query("status", *options)["samples"] == samples
        assert pathprof.query("paths", *options)["samples"] == samples
        assert pathprof.query("branches", *options)["branches"][0]["count"] == 24 * samples
        assert pathprof.run("status", *options).stderr == ""


def test_relative_times_count_back_from_now(pathprof):
    now = int(time.time())
    add_window(pathprof.folder, now - 5 * HOUR, 1)
    add_window(pathprof.folder, now - HOUR, 2)
    assert pathprof.query("status", "--since", "2h")["samples"] == 2
    assert pathprof.query("status", "--until", "2 hours ago")["samples"] == 1


@pytest.mark.parametrize("command", ["status", "paths", "branches"])
def test_a_window_that_is_partly_outside_is_named_once(pathprof, hours, command):
    result = pathprof.run(command, "--since", "2021-03-01 01:30", env=UTC)
    assert result.stderr.count("1 recording in pathprof.db lies only partly within") == 1
    assert "covers 2021-03-01 01:00:00 to 2021-03-01 02:59:59" in result.stderr


def test_wrong_times_are_explained(pathprof, hours):
    assert "they run from 2021-03-01 00:00:00 to" in pathprof.run(
        "paths", "--since", "1h", status=1, env=UTC).stderr
    assert "--until takes a time" in pathprof.run("paths", "--until", "soon", status=2).stderr
    assert "must be earlier" in pathprof.run("paths", "--since=1h", "--until=2h", status=2).stderr


def test_export_takes_times(pathprof):
    program = build(pathprof.folder, "moving.c")
    export = ["export", "--binary", program, "--format", "bolt", "-o"]
    pathprof.run("record", "--source", "exact", "--db", "new.db", "--", program, 1000, 10)
    pathprof.run("record", "--source", "exact", "--", program, 500, 90)
    execute(pathprof.folder / "pathprof.db", "UPDATE segment SET start_ns = 1, end_ns = 2")
    pathprof.run("merge", "-o", "pathprof.db", "new.db")
    for options in (["alone", "--db", "new.db"], ["recent", "--since", "1h"], ["all"]):
        pathprof.run(*export, *options)
    alone, recent, both = ((pathprof.folder / name).read_text()
                           for name in ("alone", "recent", "all"))
    assert alone == recent != both


def test_merge_adds_once_and_skips_what_is_bad(pathprof):
    folder = pathprof.folder
    east, west = add_window(folder / "east", MARCH, 1), add_window(folder / "west", MARCH, 2)
    (folder / "text").write_text("not a database")
    (folder / "cut").write_bytes(west.read_bytes()[:20000])
    assert pathprof.run("merge", "-o", "out.db", "text", status=1)
    assert not (folder / "out.db").exists()

    errors = pathprof.run("merge", "-o", "out.db", "cut", east, "text", "absent", status=1).stderr
    assert errors.count("skipped: ") == 3 and "--db" not in errors
    assert pathprof.query("status", "--db", "out.db")["samples"] == 1
    errors = pathprof.run("merge", "-o", "out.db", *folder.glob("*/pathprof.db*"), "out.db").stderr
    assert "added 1 recording from 3 databases to out.db; it held 3 already" in errors
    assert pathprof.query("status", "--db", "out.db")["samples"] == 3
    assert (folder / "out.db").stat().st_mode & 0o777 == 0o600

    assert "not a pathprof database" in pathprof.run("merge", "-o", "text", east, status=1).stderr
    assert (folder / "text").read_text() == "not a database"
    pathprof.run("merge", east, west, status=2)


def test_prune_keeps_answers_and_remembers_inputs(pathprof, hours):
    other = add_window(pathprof.folder / "other", MARCH, 8, host="other")
    pathprof.run("merge", "-o", "all.db", hours, other)
    before = pathprof.query("paths", "--db", "all.db")
    for option, expected in [("--trust-clock", {("box", 3), ("other", 0)}),
                             ("--sum-hosts", {("*", 4)})]:
        pathprof.run("prune", "--db", "all.db", option)
        pathprof.run("merge", "-o", "all.db", hours, other)
        recordings = pathprof.query("status", "--db", "all.db")["recordings"]
        assert {(each["host"], each["rolled_up"]) for each in recordings} == expected
        assert pathprof.query("paths", "--db", "all.db") == before
    assert "a roll-up of 4" in pathprof.run("status", "--db", "all.db").stdout


def test_overlapping_roll_ups_are_reported(pathprof, hours):
    pathprof.run("merge", "-o", "early.db", "--until", f"@{MARCH + 2 * HOUR}", hours)
    pathprof.run("merge", "-o", "late.db", "--since", f"@{MARCH + HOUR}", hours)
    for name in ("early.db", "late.db"):
        pathprof.run("prune", "--trust-clock", "--db", name)
    assert "leave out 1 recording" in pathprof.run("merge", "-o", "early.db", "late.db").stderr
    assert "1 recording in early.db is left out" in pathprof.run("paths", "--db", "early.db").stderr
    assert pathprof.query("status", "--db", "early.db")["samples"] == 6


def test_prune_removes_only_what_it_is_told_to(pathprof, hours):
    add_window(pathprof.folder, int(time.time()) - HOUR, 8)
    for wrong in (["--max-age", "30"], ["--max-age", "0"], ["--max-size", "5k"]):
        pathprof.run("prune", *wrong, status=2)
    pathprof.run("prune", "--db", "absent.db", status=1)
    assert not (pathprof.folder / "absent.db").exists()
    limits = ["--max-age", "30d", "--max-size", "1G"]
    assert "3 more recordings would be removed" in pathprof.run("prune", *limits).stderr
    assert pathprof.query("status")["samples"] == 15
    assert "removed 3" in pathprof.run("prune", "--trust-clock", *limits).stderr
    assert pathprof.query("status")["samples"] == 8
