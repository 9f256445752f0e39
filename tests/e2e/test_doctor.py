"""What `doctor` says of one source, and of a BPF program that is refused."""
import errno
import json
import subprocess

import pytest

from harness import ROOT, TIMEOUT_SECONDS, build

needs_bpf = pytest.mark.parametrize("source", ["lookahead"], indirect=True)


def test_one_source_is_tried_alone(pathprof, source):
    diagnosis = pathprof.query("doctor", "--source", source, "--self-test")
    state, = diagnosis["sources"]
    assert state["name"] == source and state["self_test"]["passed"]
    assert ("verified_instructions" in state) == (source == "lookahead")
    assert "automatic" not in diagnosis
    assert "pathprof record" not in pathprof.run("doctor", "--source", source).stdout


@pytest.mark.parametrize("options, expected", [
    (["--source", "guess"], "the choices are auto, lbr, lookahead"),
    (["--event", "r20c4"], "--event goes with --source"),
    (["--source", "stop", "--event", "r20c4"], "--event goes with --source"),
])
def test_wrong_use(pathprof, options, expected):
    assert expected in pathprof.run("doctor", *options, status=2).stderr


@needs_bpf
def test_an_event_that_does_not_exist_is_not_replaced_by_the_timer(pathprof, source):
    said = pathprof.run("doctor", "--source", source, "--event", "no-such-event", status=1).stdout
    assert "does not work" in said and "no-such-event" in said


@needs_bpf
@pytest.mark.parametrize("number, cause", [
    (errno.ENOMEM, "no memory for the BPF maps"),
    (errno.EPERM, "a security module or seccomp filter"),
    (errno.EMFILE, "raise ulimit -n"),
    (errno.EIO, "Input/output error"),
])
def test_a_refusal_names_its_cause(pathprof, tmp_path, source, number, cause):
    result = subprocess.run([build(tmp_path, "refuse_maps.c", "-lseccomp"), str(number),
                             *pathprof.command("doctor", "--source", source, "--json")],
                            capture_output=True, text=True, timeout=TIMEOUT_SECONDS)
    state, = json.loads(result.stdout)["sources"]
    assert (result.returncode, state["works"]) == (1, False) and cause in state["detail"]


def test_only_a_breakpoint_is_made_good_for_one_hit():
    """On a clock, that call hangs some kernels, which a test on the host must not find out."""
    assert [path.name for path in (ROOT / "collector").rglob("*.[ch]")
            if "PERF_EVENT_IOC_REFRESH" in path.read_text()] == ["preemptors.c"]
