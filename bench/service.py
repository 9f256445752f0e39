"""What pathprofd costs, and what it survives."""
import contextlib
import itertools
import json
import os
import subprocess
import tempfile
import time
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from statistics import median

from bench.figures import Figure
from bench.rig import Rig, cgroup_root, finish, other_builds
from bench.session import ROOT, NotMeasured, Session

KILLS = 200
SOAK_SECONDS = float(os.environ.get("SOAK_MINUTES", 20)) * 60
SOAK_LIMIT_MB = 8
BRIEF_PROCESSES_A_SECOND = 4
RUNS_OF_A_BUILD = 4


def new_rig(session: Session) -> Rig:
    session.require_lookahead()
    if not cgroup_root():
        raise NotMeasured("it cannot make cgroups, which needs root and a writable cgroup2 mount")
    return Rig(session.build, Path(tempfile.mkdtemp(dir=session.folder)))


def stop_and_check(rig: Rig) -> int:
    """Returns the daemon's exit status."""
    status = rig.stop()
    if not rig.health()["samples"]:
        raise NotMeasured(f"pathprofd took no sample\n{rig.log()}")
    return status


def compile_target(session: Session, name: str) -> Path:
    session.run("cc", "-O2", "-g", "-pthread", "-D_GNU_SOURCE",
                ROOT / f"tests/programs/{name}.c", "-o", name)
    return session.folder / name


def kills(session: Session) -> Iterator[Figure]:
    """pathprofd is killed 200 times, and the database is checked after each"""
    flush_seconds = 0.2
    with new_rig(session) as rig:
        target = rig.serve(compile_target(session, "server"), 2, 30, cgroup=rig.cgroup("target"))
        rig.configure(f"cgroup = /{rig.name}.slice", f"flush = {flush_seconds}s", "overhead = 5%",
                      "window = 1s", "max-size = 4M")
        lacking = [lag / flush_seconds for lag in rig.kill_at_random(KILLS, flush_seconds)]
        yield Figure("kills after which the database was whole", KILLS)
        yield Figure("flushes' worth of work lost, median", median(lacking))
        yield Figure("at most: the flush being written, and the next", max(lacking), at_most=2)
        yield Figure("targets that noticed", finish(target) != 0, at_most=0)


def budget(session: Session) -> Iterator[Figure]:
    """the time that pathprofd takes from a busy cgroup, as the program itself measures it"""
    program = session.compile("lost_time")
    with new_rig(session) as rig:
        def lost_share(seconds: float) -> float:
            run = rig.spawn(program, seconds, cgroup=rig.cgroup("target"), stdout=subprocess.PIPE)
            return float(json.loads(run.communicate()[0])["lost_share"])

        # Every task pays for ticks, so only a run without the daemon shows what is lost anyway.
        anyway = median(lost_share(3) for _ in range(3))
        rig.configure(f"cgroup = /{rig.name}.slice/target")
        rig.start()
        taken = median(lost_share(10) for _ in range(3)) - anyway
        stop_and_check(rig)
        health = rig.health()
        yield Figure("overhead, measured", 100 * taken, "%", at_most=1.2)
        yield Figure("overhead, as reported", 100 * health["overhead"], "%", at_most=1.02)


@dataclass(frozen=True)
class Footprint:
    descriptors: int
    resident_mb: float
    database_mb: float


def footprint(rig: Rig) -> Footprint:
    """Of the daemon with its workers and exports."""
    descriptors = 0
    for pid in rig.processes():
        with contextlib.suppress(OSError):
            descriptors += len(os.listdir(f"/proc/{pid}/fd"))
    size = sum(os.path.getsize(f"{rig.database}{suffix}") for suffix in ("", "-wal"))
    return Footprint(descriptors, rig.resident_mb(), size / 2**20)


def churn(rig: Rig, program: Path) -> Iterator[Footprint]:
    """Runs ever new builds for a moment each, and looks at the daemon after each."""
    cgroup, start = rig.cgroup("brief.service"), time.monotonic()
    builds, copy = other_builds(program), rig.folder / "brief"
    for serial in itertools.takewhile(lambda _: time.monotonic() < start + SOAK_SECONDS,
                                      itertools.count()):
        if serial % RUNS_OF_A_BUILD == 0:
            copy.unlink(missing_ok=True)
            copy.write_bytes(next(builds))
            copy.chmod(0o755)
        rig.spawn(copy, "plain", 30, cgroup=cgroup, stdout=subprocess.DEVNULL).wait()
        time.sleep(max(start + (serial + 1) / BRIEF_PROCESSES_A_SECOND - time.monotonic(), 0))
        yield footprint(rig)


def soak(session: Session) -> Iterator[Figure]:
    """20 minutes of pathprofd on 200 threads and thousands of short-lived processes"""
    server, brief = compile_target(session, "server"), compile_target(session, "busy")
    with new_rig(session) as rig:
        target = rig.serve(server, 200, os.environ.get("SOAK_BUSY_PERCENT", 100))
        rig.configure(f"executable = {server}", f"cgroup = /{rig.name}.slice", "window = 1min",
                      f"max-size = {SOAK_LIMIT_MB}M", f"profile-folder = {rig.folder}/profiles",
                      f"metrics-file = {rig.folder}/pathprof.prom")
        rig.start()
        start_ns = time.time_ns()
        looks = list(churn(rig, brief))
        stopped, health = stop_and_check(rig), rig.health()
        print("".join(f"  {line}\n" for line in itertools.islice(rig.log().splitlines(), 8)))
        wall_ns = time.time_ns() - start_ns
        first, second = looks[:len(looks) // 2], looks[len(looks) // 2:]
        yield Figure(f"short-lived processes, {RUNS_OF_A_BUILD} of each build", len(looks))
        yield Figure("busy cores profiled", health["cpu_ns"] / wall_ns)
        for name, field in ("descriptors", "descriptors"), ("resident memory", "resident_mb"):
            yield Figure(f"peak {name}, second half over first",
                         max(getattr(look, field) for look in second) /
                         max(getattr(look, field) for look in first), at_most=1.1)
        yield Figure("peak descriptors", max(look.descriptors for look in looks))
        yield Figure("peak resident memory", max(look.resident_mb for look in looks), "MB",
                     at_most=100)
        yield Figure("peak size of the database", max(look.database_mb for look in looks), "MB",
                     at_most=SOAK_LIMIT_MB)
        yield Figure("own CPU time, of one core", 100 * health["own_cpu_ns"] / wall_ns, "%")
        yield Figure("own CPU time, for each busy core",
                     100 * health["own_cpu_ns"] / health["cpu_ns"], "%", at_most=0.4)
        yield Figure("overhead, as reported", 100 * health["overhead_ns"] / health["cpu_ns"], "%",
                     at_most=1.02)
        yield Figure("samples lost", 100 * health["lost"] / (health["samples"] + health["lost"]),
                     "%", may_be_zero=True)
        yield Figure("failures of the daemon or the target", stopped + finish(target) +
                     health["failed_commits"] + health["decoder_failures"], at_most=0)
