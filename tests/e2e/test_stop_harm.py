"""The stop source harms no program, whatever that calls, and whatever befalls the recorder."""
import contextlib
import os
import random
import re
import signal
import subprocess
import time
from pathlib import Path

import pytest

from bench.rig import wait_for
from harness import PROGRAMS, await_state, build
from skips import need_mount_namespace
from users import ordinary_user

ALL_CALLS = re.findall(r'^    \{"(\w+)",', (PROGRAMS / "blocking_calls.c").read_text(), re.M)
HARD = ["record", "--source", "stop", "--overhead", "50"]


@pytest.fixture(scope="module")
def programs(tmp_path_factory):
    folder = tmp_path_factory.mktemp("programs")
    build(folder, "habits.c")
    build(folder, "blocking_calls.c")
    build(folder, "sandboxed.c", "-lseccomp")
    return folder


def descendants(pid):
    found = []
    for children in Path(f"/proc/{pid}/task").glob("*/children"):
        with contextlib.suppress(OSError):
            for child in map(int, children.read_text().split()):
                found += [child, *descendants(child)]
    return found


def signal_all(pids, number):
    for pid in pids:
        with contextlib.suppress(ProcessLookupError):
            os.kill(pid, number)


def status_of(pid, field):
    return re.search(rf"^{field}:\t(\S+)", Path(f"/proc/{pid}/status").read_text(), re.M)[1]


def is_sampled(pid):
    """For a program that never sleeps by itself."""
    before = int(status_of(pid, "voluntary_ctxt_switches"))
    time.sleep(0.02)
    return int(status_of(pid, "voluntary_ctxt_switches")) > before


def test_no_call_is_disturbed(pathprof, programs):
    assert len(ALL_CALLS) > 20
    script = 'for call; do "$0" $call 100 || echo "$call is disturbed"; done'
    result = pathprof.run(*HARD, "--", "sh", "-c", script, programs / "blocking_calls", *ALL_CALLS)
    assert result.stdout == ""
    assert result.stderr.count("such as a blocking write; record as root") == 1


@pytest.mark.parametrize("call", ["epoll_wait", "pipe_write", "pipe_writev", "getrandom"])
def test_a_first_call_after_long_work_is_not_disturbed(pathprof, programs, call):
    script = 'for i in $(seq 30); do "$0" "$1" 5 25 || exit; done'
    pathprof.run(*HARD, "--", "sh", "-c", script, programs / "blocking_calls", call)
    assert pathprof.has_recording()


def test_a_sandboxed_program_is_left_alone(pathprof, programs):
    script = 'for i in $(seq 15); do "$0" 30 50 || exit; done'
    result = pathprof.run(*HARD, "--", "sh", "-c", script, programs / "sandboxed")
    assert result.stderr.count("has a seccomp filter of its own") == 1
    assert pathprof.has_recording() and pathprof.lost("untraceable") > 0


def test_a_filter_is_not_taken_for_ours_because_we_have_one_too(pathprof, programs, idle_rig):
    with ordinary_user(pathprof.program) as user:
        become = user.command()[2:-1]
        program = idle_rig.spawn(*become, build(user.folder, "sandboxed.c", "-lseccomp"), 0, 60000)
        wait_for(lambda: status_of(program.pid, "Seccomp") == "2")
        result = user.run(*HARD, "--pid", program.pid, status=1)
        assert "has a seccomp filter of its own" in result.stderr and program.poll() is None


def test_no_code_is_written(pathprof, programs, idle_rig):
    """A write would give the process a page of its own."""
    program = idle_rig.spawn(programs / "blocking_calls", "getrandom", 60000)
    pathprof.run(*HARD, "--pid", program.pid, "--duration", 1, status=None)
    assert program.poll() is None and int(status_of(program.pid, "voluntary_ctxt_switches")) > 0
    code = re.findall(r"^\S+ r-xp .*?^Anonymous: +(\d+)",
                      Path(f"/proc/{program.pid}/smaps").read_text(), re.M | re.S)
    assert set(code) == {"0"}


def freeze_often(rig, pathprof, programs, freeze, thaw, **options):
    program = rig.spawn(programs / "habits", "for_ever", stdout=subprocess.PIPE)
    program.stdout.readline()
    recorder = rig.spawn(*pathprof.command(*HARD, "--pid", program.pid), cwd=pathprof.folder,
                         **options)
    for _ in range(25):
        wait_for(lambda: is_sampled(program.pid))
        frozen = freeze(recorder.pid)
        try:
            time.sleep(0.005)
            wait_for(lambda: status_of(program.pid, "TracerPid") == "0")
            await_state(program.pid, "R")
        finally:
            thaw(frozen)
    wait_for(pathprof.has_recording)
    recorder.send_signal(signal.SIGINT)
    assert recorder.wait() == 0


@pytest.mark.parametrize("whom", [lambda pid: [pid], lambda pid: [pid, *descendants(pid)]],
                         ids=["alone", "with_its_children"])
def test_a_stopped_recorder_holds_no_thread(pathprof, programs, idle_rig, whom):
    def freeze(recorder):
        pids = whom(recorder)
        signal_all(pids, signal.SIGSTOP)
        return pids

    freeze_often(idle_rig, pathprof, programs, freeze,
                 lambda pids: signal_all(pids, signal.SIGCONT))


def test_a_recorder_in_a_frozen_cgroup_holds_no_thread(pathprof, programs, rig):
    switch = rig.cgroup("recorder") / "cgroup.freeze"
    freeze_often(rig, pathprof, programs, lambda _: switch.write_text("1"),
                 lambda _: switch.write_text("0"), cgroup=switch.parent)


def test_killing_the_recorder_and_its_children_disturbs_no_call(pathprof, programs, idle_rig):
    script = 'for call; do "$0" $call 60000 || echo "$call is disturbed" & done; wait'
    shell = idle_rig.spawn("sh", "-c", script, programs / "blocking_calls", "pipe_write",
                           "epoll_wait", stdout=subprocess.PIPE, start_new_session=True)
    idle_rig.callback(signal_all, [-shell.pid], signal.SIGKILL)
    delays = random.Random(1)
    for _ in range(30):
        recorder = idle_rig.spawn(*pathprof.command(*HARD, "--pid", shell.pid), cwd=pathprof.folder,
                                  stderr=subprocess.PIPE)
        assert b"recording with" in recorder.stderr.readline()
        time.sleep(delays.uniform(0.02, 0.06))
        signal_all([*descendants(recorder.pid), recorder.pid], signal.SIGKILL)
        recorder.wait()
    os.killpg(shell.pid, signal.SIGKILL)
    assert shell.stdout.read() == b""


@pytest.fixture
def under_yama(pathprof):
    """The user is told that only ancestors may trace. `make test-kernels` has the real thing."""
    need_mount_namespace()
    script = ("mount -t tmpfs none /proc/sys/kernel && mkdir /proc/sys/kernel/yama && "
              'echo 1 >/proc/sys/kernel/yama/ptrace_scope && exec "$@"')
    with ordinary_user(pathprof.program) as user:
        plain = user.command
        user.command = lambda *words: ["unshare", "--mount", "sh", "-c", script, "sh",
                                       *plain(*words)]
        build(user.folder, "habits.c")
        yield user


def test_under_yama_the_tracer_is_the_parent_and_passes_on_the_status(under_yama):
    result = under_yama.record_some("--", "sh", "-c", "cat /proc/$PPID/comm; ./habits echo",
                                    input="text", status=42)
    assert result.stdout == "pp-tracer\ntext"
    under_yama.record_some("--", "./habits", "die", int(signal.SIGTERM), status=-signal.SIGTERM)
    under_yama.run("record", "--", "./habits", "exec", 10, status=42)


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGKILL])
def test_under_yama_a_signal_is_passed_on_and_a_kill_is_not(under_yama, idle_rig, number):
    recorder = idle_rig.spawn(*under_yama.command(*HARD, "--", "./habits", "for_ever"),
                              cwd=under_yama.folder, stdout=subprocess.PIPE)
    pid = int(re.search(rb"\d+", recorder.stdout.readline())[0])
    wait_for(lambda: is_sampled(pid))
    recorder.send_signal(number)
    assert recorder.wait() == -number
    if number == signal.SIGKILL:
        await_state(pid, "R")
        os.kill(pid, signal.SIGKILL)
    wait_for(lambda: not Path(f"/proc/{pid}").exists())
