"""No way of importing the same samples again counts them twice."""
import contextlib
import re
import sqlite3
import subprocess
import time
from types import SimpleNamespace

import pytest

from bench.rig import wait_for
from harness import TIMEOUT_SECONDS, Pathprof, build
from perf_files import plain_file
from stacks import counters, dump_exactly


@pytest.fixture(scope="module")
def program(tmp_path_factory):
    return build(tmp_path_factory.mktemp("program"), "truth.c")


def recording(tmp_path_factory, program, *options):
    pathprof = Pathprof(tmp_path_factory.mktemp("recording"))
    dump = dump_exactly(pathprof, [program, "alone", 2], *options)
    return SimpleNamespace(dump=dump, text=dump.path.read_text(),
                           database=pathprof.folder / "exact.db",
                           counters=counters(pathprof, "--db", "exact.db"))


@pytest.fixture(scope="module")
def first(tmp_path_factory, program):
    return recording(tmp_path_factory, program, "--depth", 16)


@pytest.fixture(scope="module")
def overlapping(tmp_path_factory, program):
    """Its dump has more edges than it has itself."""
    return recording(tmp_path_factory, program, "--depth", 32, "--period", 8)


@pytest.mark.parametrize("which", ["first", "overlapping"])
def test_a_dump_and_its_recording_count_once_in_either_order(pathprof, request, which):
    run = request.getfixturevalue(which)
    pathprof.run("merge", "-o", "pathprof.db", run.database)
    assert "already" in pathprof.run("import", run.dump.path).stderr
    pathprof.run("import", "--db", "dump.db", run.dump.path)
    pathprof.run("merge", "-o", "pathprof.db", "dump.db")
    pathprof.run("merge", "-o", "dump.db", run.database)
    assert counters(pathprof) == counters(pathprof, "--db", "dump.db") == run.counters


def test_a_live_recording_knows_its_dump_even_when_rolled_up(pathprof, program, source):
    for dump in "a.txt", "b.txt":
        pathprof.run("record", "--source", source, "--dump", dump, "--", program, "alone", 6000,
                     status=None)
    before = counters(pathprof)
    assert "already" in pathprof.run("import", "a.txt").stderr
    hours_ago = (int(time.time()) // 3600 - 5) * 3600 * 10**9
    with contextlib.closing(sqlite3.connect(pathprof.folder / "pathprof.db")) as database, database:
        database.execute("UPDATE segment SET start_ns = ?1, end_ns = ?1 + 9", [hours_ago])
    pathprof.run("prune", "--trust-clock")
    assert len(pathprof.query("status")["recordings"]) == 1
    assert "already" in pathprof.run("import", "b.txt").stderr
    assert counters(pathprof) == before


def test_joined_dumps_add_only_what_is_new(pathprof, first, overlapping):
    pathprof.run("import", first.dump.path)
    joined = first.text + overlapping.text + first.text
    assert "already held 2" in pathprof.run("import", "-", input=joined).stderr
    assert "nothing was added" in pathprof.run("import", overlapping.dump.path).stderr
    assert counters(pathprof)["samples"] == len(first.dump.stacks) + len(overlapping.dump.stacks)


def test_a_failure_takes_back_every_joined_dump(pathprof, first, overlapping):
    pathprof.run("import", "-", input=first.text + overlapping.text + " 0x1/0xz/\n", status=1)
    assert counters(pathprof)["samples"] == 0


def test_a_whole_dump_replaces_a_truncated_copy(pathprof, first):
    pathprof.run("import", "-", input=first.text[:len(first.text) // 2])
    assert "in place of" in pathprof.run("import", first.dump.path).stderr
    assert counters(pathprof)["samples"] == len(first.dump.stacks)


def test_the_pieces_of_a_split_dump_all_count(pathprof, first):
    head = "".join(re.findall(r"PERF_RECORD.*\n", first.text))
    stacks = re.findall(r"^ 0x.*\n", first.text, re.M)
    for piece in stacks[:100], stacks[100:]:
        pathprof.run("import", "-", input=head + "".join(piece))
    assert counters(pathprof)["samples"] == len(stacks)


def test_a_file_counts_once_through_a_pipe_and_a_merge(pathprof, first):
    data = plain_file(first.dump)
    (pathprof.folder / "perf.data").write_bytes(data)
    pathprof.run("import", "perf.data")
    assert b"already" in pathprof.run("import", "-", input=data, text=False).stderr
    pathprof.run("import", "--db", "other.db", "-", input=data, text=False)
    pathprof.run("merge", "-o", "pathprof.db", "other.db")
    assert counters(pathprof)["samples"] == len(first.dump.stacks)


def test_two_imports_at_once_count_once(pathprof, first):
    head = "".join(re.findall(r"PERF_RECORD.*\n", first.text))
    stacks = re.findall(r"^ 0x.*\n", first.text, re.M)
    copies = 20_000_000 // len(first.text) + 1
    text = head + "".join(stacks) * copies
    with subprocess.Popen(pathprof.command("import", "-"), cwd=pathprof.folder, text=True,
                          stdin=subprocess.PIPE) as slow:
        slow.stdin.write(text)
        slow.stdin.flush()
        wait_for(pathprof.has_recording)
        second = pathprof.run("import", "-", input=text, status=None)
        slow.communicate(timeout=TIMEOUT_SECONDS)
    assert counters(pathprof)["samples"] == len(stacks) * copies
    assert (slow.returncode, second.returncode) == (0, 1) and "another import" in second.stderr
