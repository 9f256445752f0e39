"""Whom the stop source finds, how it weighs them, and what it says when it cannot."""
import collections
import errno
import re
import shlex
import shutil
import subprocess

import pytest

from bench.rig import build_id
from harness import SANITIZED, TIMEOUT_SECONDS, beside_a_busy_shell, build, until_enough
from retries import by_chance
from skips import skip_for_missing_feature
from users import ordinary_user


@pytest.fixture
def user():
    with ordinary_user(SANITIZED / "pathprof") as user:
        yield user


@pytest.fixture(scope="module")
def built_habits(tmp_path_factory):
    return build(tmp_path_factory.mktemp("habits"), "habits.c", "-fno-ipa-icf")


@pytest.fixture
def habits(user, built_habits):
    return shutil.copy(built_habits, user.folder)


def weights(user, *arguments):
    """By function, without the suffixes that the compiler adds."""
    result = collections.defaultdict(float)
    for branch in user.query("branches", *arguments)["branches"]:
        result[branch["from_position"].get("function", "").split(".")[0]] += branch["weight"]
    return result


def test_an_ordinary_user_gets_the_stop_source(user, habits):
    result = user.record_until(lambda: user.query("status")["cpu_ns"] > 600e6,
                               "--", habits, "echo", input="text", status=42)
    assert result.stdout == "text"
    status = user.query("status")
    assert status["sources"] == ["stop"]
    used_ns = 1e6 * int(re.search(r"(\d+) ms, to standard error", result.stderr)[1])
    assert 0.75 * used_ns < status["cpu_ns"] < 1.1 * used_ns
    assert status["overhead_ns"] > 0
    assert "pathprof" not in [module["path"].split("/")[-1] for module in status["modules"]]
    assert weights(user)["work"] > 0


def test_threads_weigh_as_much_as_they_run(user, habits):
    user.run("record", "--overhead", "30", "--", habits, "crowd")
    found = weights(user)
    assert found["work"] > 0 and found["work_aside"] > 0
    with by_chance():
        assert 2 < found["work"] / found["work_aside"] < 4.5


def test_a_pool_of_idle_threads_is_sampled_as_it_runs(user, habits):
    user.record_until(lambda: user.query("status")["samples"] >= 10,
                      "--overhead", "20", "--", habits, "pool")
    assert weights(user)["work_now_and_then"] > 0


@pytest.mark.parametrize("addressee", ["first", "second", "resize"])
def test_an_ignored_signal_ends_no_other_threads_wait(user, habits, addressee):
    result = user.record_until(
        lambda: user.lost("would_disturb") > 50 and weights(user)["work_aside"] > 0,
        "--overhead", "50", "--", habits, "strays", addressee)
    assert result.stdout == "0 waits ended\n"
    assert result.stderr.count("another thread's wait; record as root") == 1


def test_a_waiting_thread_that_blocks_signals_keeps_nobody_from_samples(user, habits):
    result = user.record_until(lambda: weights(user)["work"] > 0,
                               "--overhead", "50", "--", habits, "strays", "blocked")
    assert result.stdout == "0 waits ended\n"


@pytest.mark.parametrize("alarm, sampled", [("open", "work_aside"), ("blocked", "work"),
                                            ("unused", "work")])
def test_a_handled_signal_goes_to_no_other_thread(user, habits, alarm, sampled):
    result = user.record_until(lambda: weights(user)[sampled] > 0,
                               "--overhead", "50", "--", habits, "alarms", alarm)
    assert result.stdout == "0 waits ended\n"


def test_a_thread_that_often_sleeps_in_safe_calls_is_sampled(user, habits):
    user.record_until(lambda: weights(user)["work"] > 0, "--", habits, "naps")


def test_work_that_is_too_brief_to_stop_is_counted(user, habits):
    user.record_until(lambda: user.lost("too_brief") > 0,
                      "--overhead", "50", "--", *beside_a_busy_shell(habits, "blinks"))


def test_the_recorder_leaves_itself_out(pathprof, built_habits):
    record = shlex.join(pathprof.command("record", "--source", "stop", "--overhead", "30"))
    # The recorder outlives the shell, and holds its output open until it has finished.
    script = f'{record} --pid $$ & until [ -e pathprof.db ]; do "$0" echo; done; "$0" echo'
    result = subprocess.run(["sh", "-c", script, built_habits], cwd=pathprof.folder, input="",
                            capture_output=True, text=True, timeout=TIMEOUT_SECONDS)
    assert "not sampling" not in result.stderr
    assert pathprof.query("status")["lost_by"]["untraceable"] == 0
    result = subprocess.run(["sh", "-c", f"exec {record} --pid $$"], cwd=pathprof.folder,
                            capture_output=True, text=True, timeout=TIMEOUT_SECONDS)
    assert result.returncode == 1 and "is the recorder itself" in result.stderr


@pytest.mark.parametrize("habit", ["orphan", "vfork"])
def test_awkward_families(user, habits, habit):
    user.record_until(lambda: weights(user)["work_aside"] > 0,
                      "--overhead", "30", "--", habits, habit)


@pytest.mark.parametrize("refused", ["nothing", "map_query"])
def test_libraries_that_share_an_address_are_never_confused(user, habits, refused):
    user.refused = refused
    libraries = {name: build(user.folder, "swapped.c", "-shared", "-fPIC", *flags, name=name)
                 for name, flags in [("even.so", ["-DEVEN=runs", "-DODD=never"]),
                                     ("odd.so", ["-DEVEN=never", "-DODD=runs"])]}

    def has_seen_both():
        return set(libraries) <= {module["path"].split("/")[-1]
                                  for module in user.query("status")["modules"]
                                  if module["edges"] >= 1000}

    user.record_until(has_seen_both, "--overhead", "50", "--", habits, "swap", *libraries.values())
    for library in libraries.values():
        found = weights(user, "--binary", library)
        assert "never" not in found and "runs" in found


def test_a_program_rewritten_in_place_is_a_new_module(user, habits):
    other = build(user.folder, "habits.c", "-O1", name="other")
    script = until_enough('for version; do cat $version > p; chmod +x p; ENOUGH=/ ./p echo; done')

    def builds():
        return {module["build_id"] for module in user.query("status")["modules"]
                if module["path"].endswith("/p")}

    user.record_until(lambda: len(builds()) > 1, "--overhead", "30", "--", "sh", "-c",
                      f"exec </dev/null; {script}; true", "sh", habits, other)
    assert builds() == {build_id(habits), build_id(other)}


def test_a_deleted_program_is_still_read(user, habits):
    script = 'exec 3< "$0"; rm "$0"; exec /proc/self/fd/3 echo'
    user.record_until(lambda: weights(user)["work"] > 0, "--", "sh", "-c", script, habits,
                      status=42)
    assert str(habits) in [module["path"] for module in user.query("status")["modules"]]


def test_32_bit_code_is_counted(user):
    program = build(user.folder, "spin32.s", "-m32", "-nostdlib", "-static")
    try:
        subprocess.run([program], check=True)
    except OSError as failure:
        if failure.errno != errno.ENOEXEC:
            raise
        skip_for_missing_feature("32-bit programs")
    script = until_enough('"$0" || true')  # the user's seccomp filter kills it as it exits
    result = user.record_until(lambda: user.lost("not_64_bit") > 0,
                               "--", *beside_a_busy_shell("sh", "-c", script, program))
    assert result.stderr.count("runs 32-bit code") == 1


def test_refused_ptrace_is_explained_before_the_command_runs(user):
    user.refused = "ptrace"
    # LeakSanitizer needs ptrace too.
    result = user.run("record", "--", "touch", "ran", status=1,
                      env={"ASAN_OPTIONS": "detect_leaks=0", "PATH": "/usr/bin:/bin"})
    assert "ptrace" in result.stderr
    assert not (user.folder / "ran").exists()


def test_a_traced_process_is_explained(pathprof):
    script = "import ctypes, sys; ctypes.CDLL(None).ptrace(0, 0, 0, 0); print(); sys.stdin.read()"
    with subprocess.Popen(["/usr/bin/python3", "-uc", script], stdin=subprocess.PIPE,
                          stdout=subprocess.PIPE) as traced:
        traced.stdout.readline()
        result = pathprof.run("record", "--source", "stop", "--pid", traced.pid, status=1)
    assert "already traced" in result.stderr
