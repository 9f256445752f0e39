"""The daemon and the commands under a wall clock that is wrong."""
import os
import time

import pytest

from bench.rig import Rig
from harness import BUILD, SHELL_WORK, Pathprof, build, until_enough

DAY = 86400


class Clock:
    """Only what is started with `env` sees it."""

    def __init__(self, folder):
        self.file = folder / "clock"
        library = build(folder, "other_clock.c", "-shared", "-fPIC")
        self.env = {**os.environ, "LD_PRELOAD": str(library), "OTHER_CLOCK": str(self.file)}

    def set(self, wrong_by, passed=0):
        fresh = self.file.with_suffix(".new")
        fresh.write_text(f"{(wrong_by + passed) * DAY} {passed * DAY}")
        fresh.replace(self.file)


@pytest.fixture
def clock(tmp_path):
    return Clock(tmp_path)


@pytest.fixture
def daemon(tmp_path, server, clock):
    """Without sanitizers, which must be the first library."""
    with Rig(BUILD, tmp_path) as rig:
        (tmp_path / "profiles").mkdir()
        rig.configure("source = stop", "flush = 50ms", f"profile-folder = {tmp_path}/profiles")
        target = rig.serve(server, 1, 30)

        def run(wrong_by, passed=0, then=None):
            clock.set(wrong_by, passed)
            rig.start("--pid", target.pid, env=clock.env)
            rig.until_more("commits", 1)
            if then is not None:
                clock.set(then, passed)
                rig.until_more("commits", 3)
            assert rig.stop() == 0
            return {each["id"]: each for each in rig.query("status")["recordings"]}

        rig.run = run
        yield rig


def test_the_daemon_keeps_all_until_the_time_has_truly_passed(daemon):
    profile = daemon.folder / "profiles" / f"gone.{'a' * 40}.json"
    profile.touch()
    (notes := profile.with_name("notes.json")).touch()
    known = {}
    for wrong_by, then in (0, None), (0, 60), (60, None), (400, -60), (-60, 0):
        found = daemon.run(wrong_by, then=then)
        assert found.keys() > known.keys()
        known = found
    assert profile.exists() and "removed" not in daemon.log().replace("removes", "")
    assert "only the clock calls older" in daemon.log()
    assert sum(each["end_ns"] - each["start_ns"] for each in known.values()) > 10 * 50e6
    # A jump makes no window at a time that the clock never showed.
    days = {round((each["start_ns"] / 1e9 - time.time()) / DAY) for each in known.values()}
    assert days == {-60, 0, 60, 400}

    assert not daemon.run(0, passed=31).keys() & known.keys() and not profile.exists()
    assert notes.exists()
    removals = [line for line in daemon.log().splitlines() if "it is older than max-age" in line]
    for name in *known, profile.name:
        assert sum(name in line for line in removals) == 1


def test_a_recording_from_the_future_is_not_recent(daemon, clock):
    daemon.run(60)
    everything = daemon.run(0)
    pathprof = Pathprof(daemon.folder, BUILD / "pathprof")
    recent = ["--db", daemon.database, "--since", "1h"]
    found = pathprof.query("status", *recent)["recordings"]
    assert found and all(each["end_ns"] < time.time_ns() for each in found)
    assert len(pathprof.query("status", *recent, "--until", "2200-01-01")["recordings"]) == len(
        everything)
    clock.set(0, passed=18)
    later = pathprof.run("status", *recent, env=clock.env, status=1).stderr
    assert "dated in the future" in later and "no recording" in later
    copied = pathprof.run("merge", "-o", "copy.db", "--since", "1h", daemon.database).stderr
    assert "dated in the future" in copied


def test_a_jump_does_not_stretch_a_recording(tmp_path, clock):
    pathprof = Pathprof(tmp_path, BUILD / "pathprof")
    started = time.time_ns()
    pathprof.record_until(lambda: clock.set(60) or True, "--source", "stop", "--", "sh", "-c",
                          f"unset LD_PRELOAD; {until_enough(SHELL_WORK)}", env=clock.env)
    recording, = pathprof.query("status")["recordings"]
    assert started < recording["start_ns"] < recording["end_ns"] < time.time_ns()


def test_prune_believes_the_clock_only_when_told_to(daemon, clock):
    daemon.run(0)
    known = daemon.run(0)
    pathprof = Pathprof(daemon.folder, BUILD / "pathprof")
    prune = ["prune", "--db", daemon.database, "--max-age", "30d"]
    clock.set(60)
    assert "add --trust-clock" in pathprof.run(*prune, env=clock.env).stderr
    assert [each["id"] for each in daemon.query("status")["recordings"]] == list(known)
    edges = daemon.query("status")["edges"]
    pathprof.run(*prune, "--sum-hosts", env=clock.env)
    assert daemon.query("status")["edges"] == edges
    known = [each["id"] for each in daemon.query("status")["recordings"]]
    log = pathprof.run(*prune, "--trust-clock", env=clock.env).stderr
    assert all(name in log for name in known) and not daemon.query("status")["recordings"]
