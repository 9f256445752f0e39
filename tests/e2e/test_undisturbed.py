"""A recorded program behaves as it does alone, with either source."""
import os
import pty
import re
import select
import shlex
import signal
import subprocess
import time

import pytest

from bench.rig import wait_for
from harness import SHELL_WORK, TIMEOUT_SECONDS, await_state, build, until_enough
from users import ordinary_user

CALLS = ["epoll_wait", "pipe_write", "pipe_writev", "recv_all", "sigtimedwait", "read_zero"]


@pytest.fixture(scope="module")
def habits(tmp_path_factory):
    return build(tmp_path_factory.mktemp("habits"), "habits.c")


@pytest.fixture(scope="module")
def blocking_calls(tmp_path_factory):
    return build(tmp_path_factory.mktemp("calls"), "blocking_calls.c")


def sampling_hard(source, *command):
    """So that any race is likely to be lost."""
    return ["--source", source, "--overhead", "50", "--", *command]


def record(source, *command):
    return ["record", *sampling_hard(source, *command)]


def test_streams_and_exit_status(pathprof, source, habits):
    result = pathprof.record_some(*sampling_hard(source, habits, "echo"), input="some\ninput",
                                  status=42)
    assert result.stdout == "some\ninput"
    assert "to standard error\n" in result.stderr


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGKILL, signal.SIGTRAP])
def test_death_by_signal(pathprof, source, habits, number):
    pathprof.record_some(*sampling_hard(source, habits, "die", int(number)), status=-number)
    assert pathprof.has_recording()


def test_each_signal_arrives_once_with_its_value(pathprof, source, habits):
    result = pathprof.run(*record(source, habits, "signals"))
    assert result.stdout == f"3000 {sum(range(3001))}\n"


@pytest.mark.parametrize("call", CALLS)
def test_blocking_call(pathprof, source, blocking_calls, call):
    # The shell's loop makes sure of a profile, however little the calls leave to sample.
    script = '"$@" && echo intact; i=0; while [ $i -lt 30000 ]; do i=$((i + 1)); done'
    result = pathprof.run(*record(source, "sh", "-c", script, "sh", blocking_calls, call, 400),
                          status=None)
    assert result.stdout == "intact\n", result.stderr


def test_time_limits_hold(pathprof, source, habits):
    pathprof.run(*record(source, habits, "time_out"))


def test_exec_from_a_second_thread(pathprof, source, habits):
    pathprof.run(*record(source, habits, "exec", 40), status=42)


def test_leak_sanitizer_still_reports(pathprof, source, tmp_path):
    program = build(tmp_path, "leaks.c", "-fsanitize=address", "-static-libasan")
    script = f'{until_enough(SHELL_WORK)} & for i in 1 2 3 4; do "$0"; done'
    result = pathprof.record_until(lambda: source != "stop" or pathprof.lost("untraceable") > 0,
                                   *sampling_hard(source, "sh", "-c", script, program), status=1)
    assert result.stderr.count("detected memory leaks") == 4, result.stderr
    assert result.stderr.count("uses LeakSanitizer") == (source == "stop")


def make_setuid(folder):
    if os.geteuid() != 0 or os.statvfs(folder).f_flag & os.ST_NOSUID:
        pytest.skip("making a setuid program needs root, and a folder that allows it")
    program = build(folder, "needs_root.c")
    program.chmod(0o4755)
    return program


# Most of the shell's time goes on exec, and the last program runs for long enough to be noticed.
SETUID_SCRIPT = """
for i in $(seq 40); do
    MILLISECONDS=0 sh -c 'i=0; while [ $i -lt 4000 ]; do i=$((i + 1)); done; exec "$0" argument' \
        "$0" || exit 9
done
MILLISECONDS=200 "$0" argument
"""


def test_setuid_under_a_privileged_recorder(pathprof, source):
    with ordinary_user(pathprof.program) as user:
        become = ["setpriv", "--reuid=65534", "--regid=65534", "--clear-groups"]
        pathprof.run(*record(source, *become, "sh", "-c", SETUID_SCRIPT, make_setuid(user.folder)))


def test_setuid_under_an_ordinary_recorder(pathprof):
    with ordinary_user(pathprof.program) as user:
        def has_refused_it():
            return "is setuid" in (user.folder / "record.stderr").read_text()

        result = user.record_until(lambda: has_refused_it() and user.lost("untraceable") > 0,
                                   *sampling_hard("auto", "sh", "-c", SETUID_SCRIPT,
                                                  make_setuid(user.folder)))
        assert result.stderr.count("is setuid") == 1


class Terminal:
    """An interactive shell on a terminal of its own."""

    def __init__(self, folder):
        self.seen = ""
        self.pid, self.fd = pty.fork()
        if self.pid == 0:
            os.chdir(folder)
            os.execvpe("bash", ["bash", "--norc", "--noediting", "+o", "history", "-i"],
                       {**os.environ, "LC_ALL": "C"})

    def type(self, keys):
        os.write(self.fd, keys.encode())

    def expect(self, pattern):
        while not (found := re.search(pattern, self.seen)):
            assert select.select([self.fd], [], [], TIMEOUT_SECONDS)[0], self.seen
            self.seen += os.read(self.fd, 4096).decode(errors="replace")
        self.seen = self.seen[:found.start()] + self.seen[found.end():]
        return found

    def close(self):
        os.close(self.fd)
        os.waitpid(self.pid, 0)


def test_job_control(pathprof, source, habits):
    terminal = Terminal(pathprof.folder)
    try:
        terminal.type(shlex.join(pathprof.command(*record(source, habits, "for_ever"))) + "\n")
        pid = int(terminal.expect(r"ready (\d+)\.")[1])
        for _ in range(8):
            terminal.type("\x1a")
            terminal.expect("Stopped")
            terminal.expect("suspending")
            await_state(pid, "T")
            terminal.type("fg\n")
            terminal.expect("continued")
            time.sleep(0.03)
        wait_for(pathprof.has_recording)
        terminal.type("\x03")
        terminal.type("echo status $?\n")
        assert terminal.expect(r"status (\d+)\s")[1] == str(128 + signal.SIGINT)
    finally:
        terminal.close()


@pytest.mark.parametrize("number", [signal.SIGKILL, signal.SIGTSTP])
def test_the_program_runs_on_without_its_recorder(pathprof, source, habits, number):
    with subprocess.Popen([habits, "for_ever"], stdout=subprocess.PIPE) as program:
        try:
            program.stdout.readline()
            command = pathprof.command("record", "--source", source, "--overhead", "50",
                                       "--pid", program.pid)
            # A group of its own is not orphaned, so SIGTSTP is sure to stop it.
            with subprocess.Popen(command, cwd=pathprof.folder, process_group=0) as recorder:
                time.sleep(0.4)
                recorder.send_signal(number)
                await_state(recorder.pid, "Z" if number == signal.SIGKILL else "T")
                await_state(program.pid, "R")
                recorder.kill()
        finally:
            program.kill()


def test_a_script_can_interrupt_its_background_recorder(pathprof, source, habits):
    """The shell starts such a job with SIGINT ignored."""
    with subprocess.Popen([habits, "for_ever"], stdout=subprocess.PIPE) as program:
        try:
            result = pathprof.record_some(
                "--source", source, "--pid", program.pid,
                preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_IGN))
            assert "interrupted" in result.stderr and program.poll() is None
        finally:
            program.kill()
