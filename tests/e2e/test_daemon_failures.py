"""Whatever happens to pathprofd, what it committed stays, and its targets notice nothing."""
import contextlib
import ctypes
import os
import shutil
import signal
import sqlite3
import struct
import subprocess
import time
from pathlib import Path

import pytest

from bench.rig import build_id, finish, wait_for
from harness import BUILD, build

FAST = ["flush = 50ms", "overhead = 10%"]
PTRACE_DETACH, PTRACE_SEIZE, PTRACE_O_TRACEEXIT = 17, 0x4206, 0x40


@pytest.fixture
def target(rig, server):
    """It is named in the configuration, and must end well."""
    program = shutil.copy(server, rig.folder)
    rig.configure(f"executable = {rig.folder}/server*", *FAST)
    process = rig.serve(program, 2, 40)
    yield process
    assert finish(process) == 0


def assert_nothing_was_lost(rig):
    assert rig.stop() == 0
    assert rig.query("status")["samples"] == rig.health()["samples"] > 0
    assert rig.query("paths")["paths"]


def test_kills(rig, target):
    assert len(list(rig.kill_at_random(6, 0.05))) == 4
    assert rig.query("paths")["paths"]


def test_a_second_daemon_a_lock_and_queries(rig, target):
    rig.start()
    (rig.folder / "alias.db").symlink_to(rig.database)
    second = subprocess.run([rig.programs / "pathprofd", "--config", rig.config, "--db",
                             rig.folder / "alias.db"], capture_output=True, text=True, timeout=60)
    assert second.returncode == 1
    assert f"another pathprofd, process {rig.daemon.pid}, is writing" in second.stderr

    committed = rig.until(lambda health: health["samples"] > 0)["samples"]
    with contextlib.closing(sqlite3.connect(rig.database, timeout=60)) as connection:
        connection.execute("BEGIN IMMEDIATE")
        health = rig.until(lambda health: health["waiting_flushes"] > 3)
        assert "locked" in health["problems"][0]
        assert committed <= rig.query("status")["samples"]
    rig.until(lambda health: health["healthy"])
    assert_nothing_was_lost(rig)


def test_a_full_disk(rig, target):
    disk = rig.folder / "disk"
    disk.mkdir()
    if subprocess.run(["mount", "-t", "tmpfs", "-o", "size=8M", "none", disk]).returncode:
        pytest.skip("a small disk needs the right to mount")
    rig.callback(subprocess.run, ["umount", "--lazy", disk], check=True)
    rig.database = disk / "daemon.db"
    rig.start("--db", rig.database)
    committed = rig.until(lambda health: health["samples"] > 0)["samples"]
    with pytest.raises(OSError):
        (disk / "filler").write_bytes(bytes(9 << 20))
    rig.until(lambda health: health["waiting_flushes"] > 3)
    status = rig.query("status")
    assert "the disk is full" in status["daemon"]["problems"][0]
    assert status["samples"] >= committed
    (disk / "filler").unlink()
    rig.until(lambda health: health["healthy"])
    assert_nothing_was_lost(rig)


def test_a_deleted_database_starts_again_with_names(rig, target):
    rig.start()
    rig.until(lambda health: health["samples"] > 20)
    rig.database.unlink()
    rig.until_more("commits", 2)
    rig.until_more("samples", 50)
    assert "handle_request" in str(rig.query("paths"))


def test_the_lock_file_comes_back(rig, target):
    rig.start()
    Path(f"{rig.database}-daemon").unlink()
    rig.until(lambda health: health["healthy"])
    second = subprocess.run([rig.programs / "pathprofd", "--config", rig.config],
                            capture_output=True, text=True, timeout=60)
    assert f"another pathprofd, process {rig.daemon.pid}, is writing" in second.stderr


def test_a_stop_waits_for_a_brief_lock(rig, target):
    rig.start()
    rig.until(lambda health: health["samples"] > 20)
    with contextlib.closing(sqlite3.connect(rig.database, timeout=60)) as connection:
        connection.execute("BEGIN IMMEDIATE")
        rig.until(lambda health: health["waiting_flushes"] > 0)
        rig.daemon.terminate()
        time.sleep(2)
    assert rig.daemon.wait(60) == 0
    assert rig.query("status")["samples"] == rig.health()["samples"]


def test_a_failed_export_is_tried_again_after_the_program_has_ended(rig, server):
    program, profiles = shutil.copy(server, rig.folder / "shop"), rig.folder / "profiles"
    profiles.touch()
    rig.configure(f"executable = {program}", *FAST, f"profile-folder = {profiles}",
                  "profile-interval = 2s")
    process = rig.serve(program, 1, 50)
    rig.start()
    rig.until(lambda health: health["samples"] > 20)
    assert finish(process) == 0
    rig.until(lambda health: health["targets"][0]["matches"] == 0)
    rig.until_more("failed_profiles", 1)
    profiles.unlink()
    wait_for((profiles / "shop.json").exists)


def configure_profiles(rig):
    """Returns the path of the target's profile."""
    profiles = rig.folder / "profiles"
    profiles.mkdir()
    rig.configure(f"executable = {rig.folder}/server*", *FAST, f"profile-folder = {profiles}",
                  "profile-interval = 1s")
    return profiles / f"server.{build_id(rig.folder / 'server')}.json"


def test_an_export_tells_why_it_failed_and_needs_no_other_program(rig, target):
    output = configure_profiles(rig)
    output.mkdir()
    (rig.folder / "bin").mkdir()
    rig.programs = Path(shutil.copy(rig.programs / "pathprofd", rig.folder / "bin")).parent
    rig.start()
    wait_for(lambda: f"the profile of {rig.folder}/server: cannot write {output}" in rig.log())
    output.rmdir()
    wait_for(output.with_name("server.json").exists)


def test_exports_go_on_after_the_daemon_is_replaced(rig, target):
    configure_profiles(rig)
    (rig.folder / "bin").mkdir()
    program = Path(shutil.copy(rig.programs / "pathprofd", rig.folder / "bin"))
    rig.programs = program.parent
    rig.start()
    program.unlink()
    program.symlink_to("/bin/false")
    assert rig.until_more("profiles", 2)["failed_profiles"] == 0


def test_an_export_that_cannot_start_is_not_called_out_of_memory(rig, target):
    configure_profiles(rig)
    rig.start(env={**os.environ, "LD_LIBRARY_PATH": str(rig.folder)})
    (rig.folder / "libglib-2.0.so.0").write_text("spoilt by an upgrade")
    wait_for(lambda: "cannot write the profile" in rig.log())
    assert "it could not start" in rig.log()


def test_an_export_does_not_replace_a_program_through_a_link(rig, target, server):
    program = Path(shutil.copy(server, rig.folder / "kept"))
    configure_profiles(rig).symlink_to(program)
    rig.start()
    rig.until(lambda health: health["profiles"] or health["failed_profiles"])
    assert program.read_bytes() == server.read_bytes()


def waiting_export(rig):
    """Its id, once it waits for a reader of the pipe that it writes to."""
    for pid in Path(f"/proc/{rig.daemon.pid}/task/{rig.daemon.pid}/children").read_text().split():
        with contextlib.suppress(OSError):
            if Path(f"/proc/{pid}/wchan").read_text() in ("wait_for_partner", "fifo_open"):
                return int(pid)
    return None


def test_a_late_export_is_killed_and_its_end_is_not_waited_for(rig, target):
    os.mkfifo(configure_profiles(rig))
    later = rig.folder / "later"
    rig.programs = BUILD  # the sanitizer's library allows no other to be preloaded
    rig.start(env={**os.environ, "LATER_CLOCK": str(later),
                   "LD_PRELOAD": str(build(rig.folder, "later_clock.c", "-shared", "-fPIC"))})
    export = wait_for(lambda: waiting_export(rig))
    # A tracer can hold a killed process, as a file system that hangs would.
    ptrace = ctypes.CDLL(None).ptrace
    assert ptrace(PTRACE_SEIZE, export, None, PTRACE_O_TRACEEXIT) == 0
    try:
        later.touch()
        assert os.WIFSTOPPED(os.waitpid(export, 0)[1])
        assert rig.until_more("updated_ns", 5e8)["failed_profiles"] == 0
    finally:
        ptrace(PTRACE_DETACH, export, None, None)
    wait_for(lambda: "it was killed, or took too long" in rig.log())


def test_with_closed_streams_the_log_does_not_go_to_the_health_file(rig, target):
    rig.daemon = rig.spawn("sh", "-c", 'exec "$@" <&- >&- 2>&-', "-", rig.programs / "pathprofd",
                           "--db", rig.database, "--pid", target.pid, "--flush", "50ms")
    rig.until(lambda health: health["samples"] > 0)
    assert os.readlink(f"/proc/{rig.daemon.pid}/fd/2") == "/dev/null"


def test_a_reload_without_profiles_ends_their_problem(rig, target):
    plain = rig.config.read_text()
    rig.config.write_text(f"{plain}profile-folder = {rig.config}\nprofile-interval = 1s\n")
    rig.start()
    rig.until(lambda health: not health["healthy"])
    rig.config.write_text(plain)
    rig.daemon.send_signal(signal.SIGHUP)
    rig.until(lambda health: health["healthy"])


def test_metrics_that_cannot_be_put_in_place_leave_no_file(rig, target):
    metrics = rig.folder / "pathprof.prom"
    metrics.mkdir()
    rig.configure(f"executable = {rig.folder}/server*", *FAST, f"metrics-file = {metrics}")
    rig.start()
    assert rig.stop() == 0
    assert f"there are no metrics: cannot write {metrics}" in rig.log()
    assert not Path(f"{metrics}.new").exists()


def decoder_of(rig):
    for pid in rig.processes():
        with contextlib.suppress(OSError):
            if Path(f"/proc/{pid}/cmdline").read_bytes().endswith(b"decoder\0"):
                return pid
    return None


def with_endless_code(program, path):
    """It runs as before, but a note has become 3 GiB of code, which takes long to read."""
    contents = bytearray(program.read_bytes())
    table, = struct.unpack_from("<Q", contents, 32)
    entries = [table + 56 * i for i in range(struct.unpack_from("<H", contents, 56)[0])]
    note = next(at for at in entries if struct.unpack_from("<I", contents, at) == (4,))
    struct.pack_into("<IIQQQQQQ", contents, note, 1, 5, 1 << 20, 1 << 20, 0, 3 << 30, 3 << 30, 4096)
    path.write_bytes(contents)
    os.truncate(path, 4 << 30)
    path.chmod(0o755)
    return path


def holds(pid, path):
    with contextlib.suppress(OSError):
        return any(fd.readlink() == path for fd in Path(f"/proc/{pid}/fd").iterdir())


def test_a_file_that_stops_the_decoder_is_skipped(rig, target, server, next_server):
    rig.start()
    decoder = wait_for(lambda: decoder_of(rig))
    hostile = with_endless_code(next_server, rig.folder / "server-hostile")
    rig.serve(hostile, 1, 30)
    wait_for(lambda: holds(decoder, hostile))
    os.kill(decoder, signal.SIGKILL)
    rig.until(lambda health: health["lost_by"]["bad_file"] > 0)
    health = rig.until_more("samples", 20)
    assert (health["decoder_failures"], health["skipped_files"], health["healthy"]) == (1, 1, True)
    assert health["lost_by"]["decoder_failed"] > 0
    assert f"it was reading {hostile}, which is skipped" in rig.log()

    # A decoder that dies between files has no file to blame.
    os.kill(decoder_of(rig), signal.SIGKILL)
    rig.until(lambda health: health["decoder_failures"] == 2)
    assert rig.until_more("samples", 20)["skipped_files"] == 1
    assert build_id(server) in {each["build_id"] for each in rig.query("status")["modules"]}
    assert_nothing_was_lost(rig)
