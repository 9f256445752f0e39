"""What pathprofd learns, with its defaults, from servers and large programs, and at what cost.

SERVICES='redis nginx' runs only the daemon, on those programs, and prints its status after each.
SERVICE_FLUSHES is the length of a run, in the daemon's flushes of 10 s.
"""
import functools
import os
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from statistics import median

from bench import servers
from bench.figures import Figure, print_table, rounded
from bench.rig import Rig, cpu_seconds
from bench.servers import Workload, running
from bench.service import new_rig, stop_and_check
from bench.session import NotMeasured, Session
from bench.survey import SURVEYED, Recording, affordable_perf_frequency, lasting, perf_recorder

FLUSHES = max(2, int(os.environ.get("SERVICE_FLUSHES", 2)))
CLANG_SECONDS, RECORD_SECONDS, PERF_SECONDS = 15, 5, 1
LOOK_SECONDS = 0.2


def surveyed(name: str, session: Session, rig: Rig) -> Workload:
    return servers.endless(*lasting(session, SURVEYED[name], 30))


WORKLOADS: dict[str, Callable[[Session, Rig], Workload]] = {
    "redis": servers.redis, "postgresql": servers.postgresql, "nginx": servers.nginx,
    "clang": servers.clang,
    **{name.replace(", ", "-"): functools.partial(surveyed, name) for name in SURVEYED}}


class Watch:
    """Follows the daemon's memory, and notes its CPU time and the target's at each commit."""

    def __init__(self, rig: Rig, daemon: Path, target: Path) -> None:
        self.rig, self.cgroups = rig, (daemon, target)
        self.resident_mb = self.kernel_mb = 0.0
        self.commits = 0
        self.times = [self.read_times()]

    def read_times(self) -> list[float]:
        return [cpu_seconds(cgroup).total for cgroup in self.cgroups]

    def look(self) -> None:
        time.sleep(LOOK_SECONDS)
        if self.rig.daemon.poll() is not None:
            raise NotMeasured(f"pathprofd ended\n{self.rig.log()}")
        self.resident_mb = max(self.resident_mb, self.rig.resident_mb())
        health = self.rig.health()
        if health and health["commits"] > self.commits:
            self.commits = health["commits"]
            self.kernel_mb = max(self.kernel_mb, self.rig.kernel_mb())
            self.times.append(self.read_times())

    def own_share(self, first: int, last: int) -> float:
        """The daemon's CPU time over the target's, between those commits. 0 is the start."""
        own, target = (end - start for start, end in zip(self.times[first], self.times[last]))
        return own / target


@dataclass(frozen=True)
class DaemonRun:
    recording: Recording  # its seconds are those of user time
    user_share: float
    overhead: float
    first_own_share: float  # until the first commit, while all code is new
    own_share: float
    resident_mb: float
    kernel_mb: float

    def undecoded_share(self) -> float:
        return self.recording.share(self.recording.status["ended_by"].get("not_decoded", 0))

    def short_share(self) -> float:
        return 1 - self.recording.share(self.recording.status["long_samples"])


def under_daemon(session: Session, rig: Rig, workload: Workload, seconds: float) -> DaemonRun:
    """For so many CPU-seconds, or with 0 until the last flush."""
    target, daemon = rig.cgroup("target"), rig.cgroup("daemon")
    # The packaged configuration names these two files.
    rig.configure(f"cgroup = /{rig.name}.slice/target", f"profile-folder = {rig.folder}/profiles",
                  f"metrics-file = {rig.folder}/pathprof.prom")
    rig.start(cgroup=daemon)
    watch = Watch(rig, daemon, target)
    with running(session, rig, workload, target) as check:
        while cpu_seconds(target).total < seconds if seconds else watch.commits < FLUSHES:
            check()
            watch.look()
    while len(watch.times) <= 2:
        watch.look()
    stop_and_check(rig)
    status, used = rig.query("status"), cpu_seconds(target)
    return DaemonRun(Recording(rig.database, status, used.user), used.user / used.total,
                     status["overhead_ns"] / 1e9 / used.total, watch.own_share(0, 1),
                     watch.own_share(1, -1), watch.resident_mb, watch.kernel_mb)


def user_seconds_under(session: Session, rig: Rig, workload: Workload, seconds: float,
                       recorder: list[object]) -> float:
    cgroup = rig.cgroup(Path(str(recorder[0])).name)
    with running(session, rig, workload, cgroup, *recorder) as check:
        while check() and cpu_seconds(cgroup).total < seconds:
            time.sleep(LOOK_SECONDS)
    return cpu_seconds(cgroup).user


def record_edges(session: Session, rig: Rig, workload: Workload) -> float:
    """For each second of user time."""
    database = session.new_database()
    seconds = user_seconds_under(session, rig, workload, RECORD_SECONDS,
                                 session.recorder("lookahead", database))
    return Recording(database, session.query("status", database), seconds).edges_per_second()


def perf_addresses(session: Session, rig: Rig, workload: Workload) -> float:
    """Those in user code, for each second of user time. It sees no edge."""
    seconds = user_seconds_under(session, rig, workload, PERF_SECONDS,
                                 perf_recorder(affordable_perf_frequency(session)))
    addresses = session.output("perf", "script", "-i", "perf.data", "-F", "ip").split()
    return sum(int(address, 16) < 2**63 for address in addresses) / seconds


def thousands(value: float) -> str:
    return rounded(round(value, -3))


def print_runs(runs: dict[str, DaemonRun], rivals: dict[str, list[str]]) -> None:
    print_table(["Program", "User time", "Edges a user second",
                 *(["`record` at 5%", "`perf record`, addresses"] if rivals else []), "Lost",
                 "End at undecoded code", "Under 100 µs", "Overhead"],
                [[name, f"{run.user_share:.0%}", thousands(run.recording.edges_per_second()),
                  *rivals.get(name, []), f"{run.recording.lost_share():.1%}",
                  f"{run.undecoded_share():.1%}", f"{run.short_share():.1%}", f"{run.overhead:.2%}"]
                 for name, run in runs.items()])
    print_table(["Program", "Daemon's CPU, first 10 s", "Later", "Memory, MB", "Kernel's, MB"],
                [[name, f"{run.first_own_share:.2%}", f"{run.own_share:.2%}",
                  f"{run.resident_mb:.0f}", f"{run.kernel_mb:.0f}"] for name, run in runs.items()])


def figures(runs: dict[str, DaemonRun]) -> Iterator[Figure]:
    all_runs = runs.values()
    yields = [run.recording.edges_per_second() for run in all_runs]
    yield Figure("median edges a second of user time", median(yields), at_least=100_000)
    yield Figure("lowest", min(yields), at_least=40_000)
    yield Figure("samples under 100 µs, lowest share",
                 100 * min(run.short_share() for run in all_runs), "%", at_least=99)
    yield Figure("overhead, as reported, highest", 100 * max(run.overhead for run in all_runs), "%",
                 at_most=1.05)
    yield Figure("daemon's CPU for each busy core, first 10 s, highest",
                 100 * max(run.first_own_share for run in all_runs), "%")
    yield Figure("later, highest", 100 * max(run.own_share for run in all_runs), "%", at_most=0.4)
    yield Figure("daemon's peak memory", max(run.resident_mb for run in all_runs), "MB",
                 at_most=100)
    yield Figure("kernel's memory for BPF", max(run.kernel_mb for run in all_runs), "MB")
    if clang := runs.get("clang"):
        yield Figure("clang: samples lost", 100 * clang.recording.lost_share(), "%", at_most=3,
                     may_be_zero=True)
        yield Figure("clang: samples that ended at undecoded code", 100 * clang.undecoded_share(),
                     "%", at_most=10, may_be_zero=True)


def services(session: Session) -> Iterator[Figure]:
    """pathprofd with its defaults, for 20 s on each of many servers and programs"""
    chosen = os.environ.get("SERVICES", "").split()
    if not set(chosen) <= set(WORKLOADS):
        raise NotMeasured(f"SERVICES may name only {', '.join(WORKLOADS)}")
    runs, rivals = {}, {}
    for name in chosen or WORKLOADS:
        with new_rig(session) as rig:
            workload = WORKLOADS[name](session, rig)
            runs[name] = under_daemon(session, rig, workload,
                                      CLANG_SECONDS if name == "clang" else 0)
            if chosen:
                print(session.output(session.pathprof, "status", "--db", rig.database))
            else:
                rivals[name] = [thousands(record_edges(session, rig, workload)),
                                rounded(round(perf_addresses(session, rig, workload), -2))]
    print_runs(runs, rivals)
    yield from figures(runs)
