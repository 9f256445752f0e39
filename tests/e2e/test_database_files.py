"""Databases of an earlier release, and databases on a file system that hosts share."""
import json
import os
import shutil
import signal
import sqlite3
import subprocess
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing

import pytest

from bench.rig import wait_for
from harness import SHELL_WORK, until_enough
from made_profile import record, turn
from releases import assert_holds, read_sample
from skips import need_mount_namespace, skip_for_missing_feature

# What release 0.1.0 answered of the database that it had recorded.
ANSWERS = json.loads(read_sample("database-1.json"))
OLD_FILE = read_sample("database-1.db")
OLD_SAMPLES = ANSWERS["status"]["samples"]


def assert_answers(pathprof, database):
    for command, old in ANSWERS.items():
        # A loop's `file` is relative to the working folder.
        assert_holds(pathprof.query(*command.split(), "--db", database), old,
                     but=["database", "bytes", "changed_files", *["file"] * (command == "loops")])


def samples(pathprof, database):
    return pathprof.query("status", "--db", database)["samples"]


def new_recording(folder):
    """A database of one sample."""
    folder.mkdir()
    record(folder, [turn() * 200], file="demo.c")
    return folder / "pathprof.db"


@pytest.fixture
def old(pathprof):
    (pathprof.folder / "old.db").write_bytes(OLD_FILE)
    return pathprof.folder / "old.db"


def test_the_first_release_gets_its_answers_before_and_after_the_upgrade(pathprof, old):
    assert_answers(pathprof, old)
    pathprof.run("merge", "-o", "copy.db", old)
    assert samples(pathprof, "copy.db") == OLD_SAMPLES and old.read_bytes() == OLD_FILE
    pathprof.run("merge", "-o", old, old)
    pathprof.run("prune", "--db", old, "--max-age", "1h")
    assert old.read_bytes() != OLD_FILE
    assert_answers(pathprof, old)


def test_an_older_writer_keeps_its_format_until_it_ends(pathprof, old):
    with closing(sqlite3.connect(old)) as older:
        older.execute("UPDATE counter SET value = value + 1 WHERE name = 'samples' AND segment = "
                      "(SELECT min(id) FROM segment)")
        older.commit()
        assert samples(pathprof, old) == OLD_SAMPLES + 1
        assert "older pathprofd" in pathprof.run("prune", "--db", old, status=1).stderr
        assert older.execute("PRAGMA user_version").fetchone() == (1,)
    pathprof.run("prune", "--db", old)
    assert samples(pathprof, old) == OLD_SAMPLES + 1


@pytest.fixture
def hosts(tmp_path):
    """A server's folder and two FUSE mounts of it. Like hosts, they share no lock and no cache."""
    need_mount_namespace()
    if not os.path.exists("/dev/fuse"):
        skip_for_missing_feature("FUSE")
    folders = [tmp_path / name for name in ("server", "east", "west")]
    with ExitStack() as stack:
        folders[0].mkdir()
        for folder in folders[1:]:
            folder.mkdir()
            mount = stack.enter_context(subprocess.Popen(
                ["bindfs", "-f", "-o", "kernel_cache,attr_timeout=60", folders[0], folder]))
            stack.callback(mount.terminate)
            wait_for(folder.is_mount)
        yield folders


def test_hosts_write_and_read_at_once(pathprof, hosts):
    inputs = [new_recording(pathprof.folder / f"in{i}") for i in range(12)]
    pathprof.run("merge", "-o", hosts[1] / "all.db", inputs[0])

    def work(number):
        database, seen = hosts[number] / "all.db", 0
        for start in 0, 6:
            pathprof.run("merge", "-o", database, *inputs[start + number:start + 6:3])
            assert (now := samples(pathprof, database)) > seen
            seen = now
            pathprof.run("prune", "--db", database)

    with ThreadPoolExecutor(3) as pool:
        list(pool.map(work, range(3)))
    assert [samples(pathprof, host / "all.db") for host in hosts] == [len(inputs)] * 3
    with closing(sqlite3.connect(hosts[0] / "all.db")) as connection:
        assert connection.execute("PRAGMA integrity_check").fetchall() == [("ok",)]
    pathprof.run("merge", "-o", "copy.db", *hosts[2].iterdir())


def test_a_recording_goes_on_while_another_host_adds(pathprof, hosts):
    one = new_recording(pathprof.folder / "in")
    (pathprof.folder / "pathprof.db").symlink_to(hosts[1] / "live.db")

    pathprof.record_until(lambda: pathprof.run("merge", "-o", hosts[2] / "live.db", one),
                          "--source", "stop", "--", "sh", "-c", until_enough(SHELL_WORK))
    assert len(pathprof.query("status", "--db", hosts[0] / "live.db")["recordings"]) == 2


def test_a_database_in_wal_mode_is_read_as_it_is_and_converted_by_a_writer(pathprof, old, hosts):
    shutil.copy(old, hosts[0])
    assert_answers(pathprof, hosts[1] / "old.db")
    assert [path.read_bytes() for path in hosts[0].iterdir()] == [OLD_FILE]

    with closing(sqlite3.connect(hosts[0] / "old.db")) as live:
        live.execute("UPDATE counter SET value = 1 WHERE name = 'samples'")
        live.commit()
        assert samples(pathprof, hosts[1] / "old.db") == 2
        assert "merge -o" in pathprof.run("prune", "--db", hosts[1] / "old.db", status=1).stderr
    pathprof.run("prune", "--db", hosts[1] / "old.db")
    assert not (hosts[0] / "old.db-wal").exists() and not (hosts[0] / "old.db-shm").exists()
    assert samples(pathprof, hosts[2] / "old.db") == 2


def test_a_killed_writer_is_recovered_and_its_lock_is_taken_only_on_its_host(pathprof, hosts):
    inputs = [new_recording(pathprof.folder / f"in{i}") for i in range(2)]
    database, holder = hosts[1] / "all.db", hosts[0] / "all.db-lock" / "holder"
    pathprof.run("merge", "-o", database, inputs[0])
    with subprocess.Popen(pathprof.command("merge", "-o", database, *inputs[:1] * 5000)) as writer:
        def stop_in_a_transaction():
            writer.send_signal(signal.SIGSTOP)
            os.waitpid(writer.pid, os.WUNTRACED)
            journal = hosts[0] / "all.db-journal"
            return journal.stat().st_size > 0 or writer.send_signal(signal.SIGCONT)
        wait_for(stop_in_a_transaction)
        writer.kill()
    assert samples(pathprof, hosts[2] / "all.db") == 1

    own = holder.read_text()
    holder.write_text("elsewhere\nmachine\nboot\n" + own.split("\n", 3)[3])
    with subprocess.Popen(pathprof.command("merge", "-o", database, inputs[1])) as waiter:
        with pytest.raises(subprocess.TimeoutExpired):
            waiter.wait(1)
        holder.write_text(own)
    assert waiter.returncode == 0 and samples(pathprof, hosts[2] / "all.db") == 2
