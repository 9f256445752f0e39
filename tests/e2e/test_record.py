"""What `record` and `doctor` do, and what they say when they cannot."""
import contextlib
import ctypes
import os
import pty
import re
import shutil
import signal
import sqlite3
import subprocess
import sys
import time
from pathlib import Path

import pytest

from bench.rig import wait_for
from harness import (TIMEOUT_SECONDS, Pathprof, await_state, beside_a_busy_shell, build, stolen_ns,
                     why_lookahead_is_missing)
from retries import by_chance

FOREVER = 100_000
PTRACE_SEIZE = 0x4206


@pytest.fixture(scope="module")
def busy(tmp_path_factory):
    return build(tmp_path_factory.mktemp("busy"), "busy.c")


@pytest.fixture(scope="module")
def database(tmp_path_factory, busy):
    recorder = Pathprof(tmp_path_factory.mktemp("recorded"))
    recorder.record_some(busy, "plain", 150)
    return recorder.folder / "pathprof.db"


@pytest.fixture
def earlier(pathprof, database):
    """The status of a recording that the test's database starts with."""
    for file in database.parent.glob("pathprof.db*"):
        shutil.copy(file, pathprof.folder)
    return pathprof.query("status")


def functions(pathprof):
    branches = pathprof.query("branches", "--top", 100_000)["branches"]
    return {branch["from_position"].get("function") for branch in branches}


def samples(pathprof, *options):
    return pathprof.query("status", *options)["samples"]


@contextlib.contextmanager
def started(command, **options):
    with subprocess.Popen(list(map(str, command)), stdout=subprocess.PIPE, text=True,
                          start_new_session=True, **options) as process:
        try:
            yield process
        finally:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)


def test_recordings_add_up_and_outlive_the_program(pathprof, source, busy, tmp_path):
    copy = shutil.copy(busy, tmp_path / "copy")
    result = pathprof.record_until(lambda: "first_work" in pathprof.run("paths").stdout,
                                   "--source", source, "--", copy, "plain", 300)
    assert result.stdout == "ready\ndone\n"
    assert f"the {source} source" in result.stderr
    first = samples(pathprof)
    assert pathprof.record_until(lambda: samples(pathprof) != first,
                                 "-q", "--source", source, copy, "plain", 300).stderr == ""
    os.remove(copy)
    each = [recording["samples"] for recording in pathprof.query("status")["recordings"]]
    assert len(each) == 2 and first in each and samples(pathprof) == sum(each) > first
    assert "first_work" in pathprof.run("paths").stdout
    assert (tmp_path / "pathprof.db").stat().st_mode & 0o777 == 0o600


def test_the_bounded_loop(pathprof, busy, tmp_path):
    if why_lookahead_is_missing():
        pytest.skip(why_lookahead_is_missing())
    older = {**os.environ, "OTHER_RELEASE": "6.1", "ASAN_OPTIONS": "verify_asan_link_order=0",
             "LD_PRELOAD": str(build(tmp_path, "other_release.c", "-shared", "-fPIC"))}
    assert "bounded loop" in pathprof.run("doctor", env=older).stdout
    pathprof.record_until(lambda: "first_work" in functions(pathprof),
                          "--source", "lookahead", busy, "plain", 300, env=older)


@pytest.mark.parametrize("mode", ["thread", "child"])
def test_a_running_process_with_what_it_has_started(pathprof, source, busy, mode):
    with started([busy, mode, FOREVER]) as target:
        target.stdout.readline()
        pathprof.record_until(lambda: {"first_work", "second_work"} <= functions(pathprof),
                              "--source", source, "--pid", target.pid)
        assert target.poll() is None


def test_a_duration_ends_the_recording_but_not_the_process(pathprof, source, busy):
    with started([busy, "plain", FOREVER]) as target:
        target.stdout.readline()
        pathprof.run("record", "--source", source, "--pid", target.pid, "--duration", "2.5")
        assert target.poll() is None
    assert "first_work" in functions(pathprof)


@pytest.mark.parametrize("mode,loss", [("generated", "no_file"), ("patched", "modified_code")])
def test_code_that_no_file_describes_is_counted(pathprof, source, busy, mode, loss):
    pathprof.record_until(lambda: pathprof.lost(loss) >= 5,
                          "--source", source, *beside_a_busy_shell(busy, mode, 400))
    assert "first_work" not in functions(pathprof)


@pytest.mark.parametrize("arguments,status,message", [
    (["no-such-command"], 127, "cannot run 'no-such-command': command not found"),
    (["/etc/passwd"], 126, "not an executable file"),
    (["--pid", 2**22 + 1], 1, "there is no process"),
    ([], 2, "give a command"),
    (["--pid", 1, "true"], 2, "not both"),
    (["--pid", "x"], 2, "one process id"),
    (["--duration", 1, "true"], 2, "goes with --pid"),
    (["--pid", 2**22 + 1, "--duration", "5m"], 1, "there is no process"),
    (["--pid", 2**22 + 1, "--duration", "0"], 2, "a time such as 5m"),
    (["--overhead", "0", "true"], 2, "percentage from"),
    (["--overhead", "nan", "true"], 2, "percentage from"),
    (["--source", "psychic", "true"], 2, "the choices are"),
])
def test_a_failure_is_explained_and_loses_nothing(pathprof, earlier, arguments, status, message):
    assert message in pathprof.run("record", *arguments, status=status).stderr
    assert pathprof.query("status")["recordings"] == earlier["recordings"]
    assert samples(pathprof) == earlier["samples"]


@pytest.mark.parametrize("command,status,message", [
    (["true"], 0, "too short to sample"),
    (["sh", "-c", "exit 7"], 7, "the program failed after"),
    (["sh", "-c", "kill $$"], -signal.SIGTERM, "a signal ended the program"),
])
def test_a_brief_command_is_explained_and_loses_nothing(pathprof, earlier, command, status,
                                                        message):
    errors = pathprof.run("record", "--overhead", 0.1, *command, status=status).stderr
    assert earlier["recordings"][0] in pathprof.query("status")["recordings"]
    assert (samples(pathprof) == earlier["samples"]) == ("nothing was recorded" in errors)
    with by_chance():  # a sample may land in it
        assert message in errors


def test_a_damaged_program_is_named(pathprof, source, busy, tmp_path):
    contents = bytearray(busy.read_bytes())
    contents[4:6] = b"\x07\x07"  # its class and byte order, which Linux does not check
    damaged = tmp_path / "damaged"
    damaged.write_bytes(contents)
    damaged.chmod(0o755)
    result = pathprof.record_until(lambda: pathprof.lost("bad_file") > 0,
                                   "--source", source, *beside_a_busy_shell(damaged, "plain", 300))
    assert result.stdout == "ready\ndone\n"
    assert str(damaged) in result.stderr and "its samples are lost" in result.stderr


@pytest.mark.parametrize("kind,message", [
    ("text", "not a"), ("foreign", "not a pathprof"), ("newer", "newer")])
def test_a_file_that_is_not_ours_is_refused_before_the_command_runs(pathprof, busy, kind, message):
    path = pathprof.folder / "pathprof.db"
    if kind == "text":
        path.write_text("my notes\n" * 100)
    else:
        if kind == "newer":
            pathprof.run("record", busy, "plain", 150)
        with contextlib.closing(sqlite3.connect(path)) as database:
            database.executescript("CREATE TABLE theirs (x); PRAGMA user_version = 999")
    before = path.read_bytes()
    result = pathprof.run("record", "echo", "ran", status=1)
    assert message in result.stderr and result.stdout == ""
    assert path.read_bytes() == before


def test_a_full_disk_stops_the_recording_but_not_the_command(pathprof, busy, earlier, tmp_path):
    unshare = ["unshare", "-m" if os.geteuid() == 0 else "-rm"]
    if subprocess.run([*unshare, "true"], capture_output=True).returncode:
        pytest.skip("a small disk needs a mount namespace")
    program = pathprof.program
    script = f"""mkdir disk && mount -t tmpfs -o size=1m none disk || exit
        {program} merge -o disk/p.db pathprof.db >/dev/null
        {program} record --db disk/p.db sh -c 'cat /dev/zero >disk/filler; {busy} plain 1500'
        echo status $?; rm disk/filler; cp disk/p.db* ."""
    result = subprocess.run([*unshare, "sh", "-c", script], cwd=tmp_path, capture_output=True,
                            text=True, timeout=TIMEOUT_SECONDS)
    assert result.stdout == "ready\ndone\nstatus 1\n", result.stderr
    assert "full" in result.stderr and "is kept" in result.stderr
    assert samples(pathprof, "--db", "p.db") >= earlier["samples"]


def test_the_samples_that_a_failed_decoder_held_are_counted_as_lost(pathprof, busy):
    with started(pathprof.command("record", busy, "plain", FOREVER),
                 cwd=pathprof.folder) as recorder:
        wait_for(pathprof.has_recording)
        children = Path(f"/proc/{recorder.pid}/task/{recorder.pid}/children").read_text().split()
        decoder, = [int(pid) for pid in children
                    if Path(f"/proc/{pid}/cmdline").read_bytes().endswith(b"decoder\0")]
        os.kill(decoder, signal.SIGKILL)
        wait_for(lambda: pathprof.query("status")["lost_by"]["decoder_failed"] > 0)
        recorder.terminate()


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_an_interrupted_command_keeps_its_samples(pathprof, source, busy, number):
    with started(pathprof.command("record", "--source", source, busy, "plain", FOREVER),
                 cwd=pathprof.folder, stderr=subprocess.PIPE) as recorder:
        wait_for(pathprof.has_recording)
        before = samples(pathprof)
        recorder.send_signal(number)
        assert recorder.wait(TIMEOUT_SECONDS) == -number
        assert "interrupted; stored" in recorder.stderr.read()
    assert samples(pathprof) >= before


def test_progress_and_ctrl_c_on_a_terminal(pathprof, busy):
    with started([busy, "plain", FOREVER]) as target:
        pid, terminal = pty.fork()
        if pid == 0:
            os.chdir(pathprof.folder)
            os.execv(pathprof.program, pathprof.command("record", "--pid", target.pid))
        shown = b""
        while b"edges" not in shown:
            shown += os.read(terminal, 1000)
        wait_for(pathprof.has_recording)
        os.write(terminal, b"\x03")
        with contextlib.suppress(OSError):
            while more := os.read(terminal, 1000):
                shown += more
        os.close(terminal)
        assert os.waitpid(pid, 0)[1] == 0
        assert target.poll() is None
    assert b"\rpathprof: recording for" in shown and b"interrupted; stored" in shown


def test_the_command_inherits_only_what_it_would_have(pathprof):
    show = "ls /proc/self/fd; grep -E '^Sig(Ign|Blk)' /proc/self/status; ulimit -n; env | sort"

    def output(*prefix):
        return subprocess.run(["sh", "-c", 'trap "" HUP; ulimit -Sn 200; "$@" <&-', "sh", *prefix,
                               "sh", "-c", show], cwd=pathprof.folder, capture_output=True).stdout

    assert output(*pathprof.command("record")) == output() != b""


def test_doctor_agrees_with_record(pathprof, busy):
    diagnosis = pathprof.query("doctor")
    assert diagnosis["automatic"] in pathprof.run("doctor").stdout.splitlines()[-1]
    pathprof.record_some(busy, "plain", 150)
    assert pathprof.query("status")["sources"] == [diagnosis["automatic"]]


def test_every_command_has_help_with_an_example(pathprof):
    listing = pathprof.run("--help").stdout.split("Commands:\n")[1].split("\n\n")[0]
    names = [line.split()[0] for line in listing.splitlines()]
    assert {"doctor", "record", "status", "branches", "paths"} <= set(names)
    for name in names:
        assert f"pathprof {name}" in pathprof.run(name, "--help").stdout.split("Example:")[1]


def test_an_idle_process_is_an_error(pathprof):
    with started(["sh", "-c", "echo; read line"], stdin=subprocess.PIPE) as target:
        target.stdout.readline()
        await_state(target.pid, "S")
        result = pathprof.run("record", "--pid", target.pid, "--duration", "200ms", status=1)
    assert "while it is busy" in result.stderr


@pytest.mark.parametrize("prefix", [[], ["timeout", 100]])
def test_a_thread_that_keeps_starting_others_is_sampled(pathprof, source, busy, prefix):
    pathprof.run("record", "--source", source, *prefix, busy, "spawning", 1500)
    weights = {"first_work": 0, "between_spawns": 0}
    for branch in pathprof.query("branches")["branches"]:
        if (name := branch["from_position"].get("function")) in weights:
            weights[name] += branch["weight"]
    assert weights["first_work"] > 0
    with by_chance():
        assert weights["between_spawns"] > weights["first_work"] / 8


@pytest.mark.parametrize("source", ["lookahead"], indirect=True)
@pytest.mark.parametrize("is_attached", [False, True])
def test_a_stranger_is_only_counted(pathprof, source, busy, is_attached):
    stranger = shutil.copy(busy, pathprof.folder / "stranger")
    with started([stranger, "thread", FOREVER]), started([busy, "plain", FOREVER]) as target:
        pathprof.record_until(lambda: pathprof.query("status")["other_ticks"] > 200, "--source",
                              source, *(["--pid", target.pid] if is_attached else target.args[:2]
                                        + [100]))
    status = pathprof.query("status")
    assert str(stranger) not in [module["path"] for module in status["modules"]]
    assert "second_work" not in functions(pathprof)
    assert status["other_overhead_ns"] > 0 and "were not recorded" in pathprof.run("status").stdout


@pytest.mark.parametrize("source", ["lookahead"], indirect=True)
def test_threads_that_are_far_briefer_than_a_period_are_sampled(pathprof, source, busy):
    pathprof.record_until(lambda: "work_briefly" in functions(pathprof),
                          "--source", source, "--overhead", 2, busy, "brief", 300)


@pytest.mark.parametrize("source", ["lookahead"], indirect=True)
def test_the_time_of_threads_that_switch_often_is_counted_once(pathprof, source, busy):
    stolen_before = stolen_ns()
    result = pathprof.record_until(lambda: samples(pathprof) >= 20,
                                   "--source", source, "--overhead", 2, busy, "switching", 1500)
    used_ns = 1e6 * int(result.stdout.split()[1])
    status = pathprof.query("status")
    counted_ns = status["cpu_ns"]
    assert used_ns / 3 < counted_ns < 1.5 * used_ns + stolen_ns() - stolen_before
    with by_chance():
        assert counted_ns > used_ns * 3 / 4
        assert 0.014 < status["overhead_ns"] / counted_ns < 0.023


@pytest.mark.parametrize("source", ["lookahead"], indirect=True)
def test_a_light_thread_is_sampled(pathprof, source, busy):
    pathprof.record_until(lambda: "work_lightly" in functions(pathprof),
                          "--source", source, "--overhead", 5, busy, "switching", 1500)


@pytest.mark.parametrize("source", ["lookahead"], indirect=True)
def test_threads_keep_their_shares(pathprof, source, tmp_path):
    result = pathprof.record_until(lambda: samples(pathprof) >= 1000, "--source", source,
                                   "--overhead", 10, build(tmp_path, "paced.c", "-fno-ipa-icf"))
    weights = {"busy_loop": 0, "helper_loop": 0}
    for branch in pathprof.query("branches")["branches"]:
        if (name := branch["from_position"].get("function")) in weights:
            weights[name] += branch["weight"]
    with by_chance():
        assert weights["helper_loop"] / sum(weights.values()) == pytest.approx(
            float(result.stdout), abs=0.07)


def count_preemptions(pathprof, target, least_samples):
    """Records a running process, and returns how often the recorder's preemptors were woken."""
    with started(pathprof.command("record", "--source", "lookahead", "--overhead", 20, "--pid",
                                  target.pid), cwd=pathprof.folder) as recorder:
        wait_for(lambda: pathprof.has_recording() and samples(pathprof) >= least_samples)
        threads = [path.read_text() for path in Path(f"/proc/{recorder.pid}/task").glob("*/status")]
        recorder.send_signal(signal.SIGINT)
        assert recorder.wait(TIMEOUT_SECONDS) == 0
    return sum(int(re.findall(r"\nvoluntary_ctxt_switches:\s*(\d+)", status)[0])
               for status in threads if status.startswith("Name:\tpreemptor"))


@pytest.mark.parametrize("source", ["lookahead"], indirect=True)
def test_few_samples_wait_for_a_debug_register_that_is_not_free(pathprof, source, busy):
    with started([busy, "breakpoints", FOREVER]) as target:
        target.stdout.readline()
        assert 0 < count_preemptions(pathprof, target, 1000) < samples(pathprof) / 10
    assert pathprof.lost("deferred") == 0


@pytest.mark.parametrize("source", ["lookahead"], indirect=True)
@pytest.mark.parametrize("kind", ["real_time", "debugged"])
def test_some_threads_are_never_given_a_breakpoint(pathprof, source, busy, kind):
    with started([busy, "breakpoints", FOREVER]) as target:
        target.stdout.readline()
        if kind == "debugged":
            assert ctypes.CDLL(None).ptrace(PTRACE_SEIZE, target.pid, None, None) == 0
        elif subprocess.run(["chrt", "--fifo", "--pid", "1", str(target.pid)]).returncode:
            pytest.skip("real-time scheduling is not allowed here")
        assert count_preemptions(pathprof, target, 200) == 0


@pytest.mark.parametrize("source", ["lookahead"], indirect=True)
def test_an_orphan_is_still_sampled(pathprof, source, busy):
    pathprof.record_until(lambda: "second_work" in functions(pathprof),
                          "--source", source, busy, "orphan", 1000)


def test_memory_that_is_mapped_twice_is_not_guessed(pathprof, source, busy):
    pathprof.record_until(lambda: pathprof.query("status")["ended_by"]["alias"] >= 5,
                          "--source", source, *beside_a_busy_shell(busy, "mirrored", 800))
    assert "never_runs" not in functions(pathprof)
    status = pathprof.query("status")
    blamed = next(each for each in status["ended_at"] if each["reason"] == "alias")
    assert 0 < blamed["samples"] <= status["ended_by"]["alias"]
    assert blamed["module"] == str(busy) and blamed["file"].endswith("busy.c")
    assert f"{blamed['instruction']} at busy+{blamed['address']}" in pathprof.run("status").stdout


COUNT_SIGNALS = ("import os, signal; wanted = {signal.SIGUSR1, signal.SIGUSR2}\n"
                 "signal.pthread_sigmask(signal.SIG_BLOCK, wanted); print(flush=True)\n"
                 "while signal.sigwait(wanted) == signal.SIGUSR1: print('got', flush=True)")


@pytest.mark.parametrize("send", [os.kill, os.killpg])
def test_a_signal_reaches_the_command_once(pathprof, send):
    with started(pathprof.command("record", "-q", sys.executable, "-c", COUNT_SIGNALS),
                 cwd=pathprof.folder) as recorder:
        recorder.stdout.readline()
        for _ in range(10):
            send(recorder.pid, signal.SIGUSR1)
            assert recorder.stdout.readline() == "got\n"
            time.sleep(0.1)
        recorder.send_signal(signal.SIGUSR2)
        assert recorder.stdout.read() == ""


def test_a_signal_to_us_and_then_to_the_group_as_from_timeout_arrives_once(pathprof):
    with started(pathprof.command("record", "-q", sys.executable, "-c", COUNT_SIGNALS),
                 cwd=pathprof.folder) as recorder:
        recorder.stdout.readline()
        far_apart = 0
        for _ in range(10):
            began = time.monotonic()
            os.kill(recorder.pid, signal.SIGUSR1)
            time.sleep(0.002)
            os.killpg(recorder.pid, signal.SIGUSR1)
            far_apart += time.monotonic() - began > 0.015
            assert recorder.stdout.readline() == "got\n"
            time.sleep(0.1)
        recorder.send_signal(signal.SIGUSR2)
        assert recorder.stdout.read().count("got") <= far_apart


def test_a_command_that_suspends_itself_gives_the_shell_back(pathprof):
    record = " ".join(pathprof.command("record", "-q"))
    script = f"set -m; {record} sh -c 'kill -TSTP $$; exit 3'; echo first $?; fg; echo then $?"
    pid, terminal = pty.fork()
    if pid == 0:
        os.chdir(pathprof.folder)
        os.execvp("timeout", ["timeout", "--foreground", "60", "bash", "-c", script])
    shown = b""
    with contextlib.suppress(OSError):
        while more := os.read(terminal, 1000):
            shown += more
    os.close(terminal)
    os.waitpid(pid, 0)
    assert b"first 148" in shown and b"then 3" in shown
