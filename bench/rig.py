"""Runs pathprofd on processes and cgroups of our own, for its benchmarks and its tests."""
import contextlib
import json
import os
import random
import re
import signal
import sqlite3
import subprocess
import time
import uuid
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

PATIENCE_SECONDS = 60
T = TypeVar("T")


def wait_for(condition: Callable[[], T | None]) -> T:
    deadline = time.monotonic() + PATIENCE_SECONDS
    while not (result := condition()):
        if time.monotonic() > deadline:
            raise TimeoutError("the condition never held")
        time.sleep(0.03)
    return result


def cgroup_root() -> Path | None:
    """None unless we may make cgroups."""
    found = re.search(r"^\S+ (\S+) cgroup2 ", Path("/proc/self/mounts").read_text(), re.M)
    return Path(found[1]) if found and os.access(found[1], os.W_OK) else None


def entering(cgroup: Path) -> list[object]:
    """The prefix that runs a command in the cgroup."""
    return ["sh", "-c", 'echo $$ >"$0/cgroup.procs" && exec "$@"', cgroup]


@dataclass(frozen=True)
class CpuSeconds:
    user: float
    total: float


def cpu_seconds(cgroup: Path) -> CpuSeconds:
    """By the kernel's count, which owes nothing to the profiler."""
    times = dict(map(str.split, (cgroup / "cpu.stat").read_text().splitlines()))
    return CpuSeconds(int(times["user_usec"]) / 1e6, int(times["usage_usec"]) / 1e6)


class Rig(contextlib.ExitStack):
    """A daemon with its files in `folder`. Whatever it starts or makes ends with it."""

    def __init__(self, programs: Path, folder: Path) -> None:
        super().__init__()
        self.programs = programs
        self.folder = folder
        self.database = folder / "daemon.db"
        self.config = folder / "pathprof.conf"
        self.name = f"pathprof-test-{uuid.uuid4().hex[:8]}"
        self.cgroups: list[Path] = []
        self.callback(self.remove_cgroups)

    def cgroup(self, path: str = "") -> Path:
        """In a slice of our own."""
        root = cgroup_root()
        assert root
        made = root / f"{self.name}.slice" / path
        made.mkdir(parents=True, exist_ok=True)
        self.cgroups = [root / f"{self.name}.slice"]
        return made

    def remove_cgroups(self) -> None:
        for top in self.cgroups:
            for folder, _, _ in os.walk(top, topdown=False):
                wait_for(lambda: "populated 0" in Path(folder, "cgroup.events").read_text())
                os.rmdir(folder)

    def spawn(self, *command: object, cgroup: Path | None = None,
              **options: Any) -> "subprocess.Popen[bytes]":
        enter = entering(cgroup) if cgroup else []
        process = self.enter_context(
            subprocess.Popen(list(map(str, [*enter, *command])), **options))
        self.callback(process.kill)
        return process

    def serve(self, *command: object, cgroup: Path | None = None) -> "subprocess.Popen[bytes]":
        """For tests/programs/server.c. finish() ends it."""
        server = self.spawn(*command, cgroup=cgroup, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        assert server.stdout and server.stdout.readline() == b"ready\n"
        return server

    def configure(self, *lines: str) -> None:
        self.config.write_text("\n".join([f"database = {self.database}", *lines, ""]))

    def launch(self, *options: object, **more: Any) -> None:
        with open(self.folder / "log", "ab") as log:
            self.daemon = self.spawn(self.programs / "pathprofd", "--config", self.config,
                                     *options, stderr=log, **more)

    def start(self, *options: object, **more: Any) -> None:
        self.launch(*options, **more)
        self.until(lambda health: health["pid"] == self.daemon.pid)

    def stop(self) -> int:
        self.daemon.terminate()
        return self.daemon.wait(PATIENCE_SECONDS)

    def log(self) -> str:
        return (self.folder / "log").read_text()

    def health(self) -> Any:
        """Straight from the file, which is cheaper than `pathprof status`."""
        try:
            return json.loads(Path(f"{self.database}-daemon").read_bytes())
        except (OSError, ValueError):
            return None

    def until(self, condition: Callable[[Any], object]) -> Any:
        def look() -> Any:
            health = self.health()
            if health and condition(health):
                return health
            assert self.daemon.poll() is None, self.log()
            return None
        return wait_for(look)

    def until_more(self, key: str, amount: float) -> Any:
        goal = self.until(bool)[key] + amount
        return self.until(lambda health: health[key] >= goal)

    def query(self, command: str, *arguments: object) -> Any:
        return json.loads(subprocess.check_output(list(map(str, [
            self.programs / "pathprof", command, "--json", "--db", self.database, *arguments]))))

    def processes(self) -> list[int]:
        """The daemon, and then its workers and exports."""
        children: list[int] = []
        for listing in Path(f"/proc/{self.daemon.pid}/task").glob("*/children"):
            with contextlib.suppress(OSError):
                children += map(int, listing.read_text().split())
        return [self.daemon.pid, *children]

    def resident_mb(self) -> float:
        """Of all those processes. Pages that they share count once."""
        resident_kb = 0
        for pid in self.processes():
            with contextlib.suppress(OSError, IndexError):
                usage = Path(f"/proc/{pid}/smaps_rollup").read_text()
                resident_kb += int(usage.split("\nPss:")[1].split()[0])
        return resident_kb / 2**10

    def kernel_mb(self) -> float:
        """Of the daemon's BPF maps and programs, with the maps that it has in its memory too."""
        sizes = {}
        for descriptor in Path(f"/proc/{self.daemon.pid}/fdinfo").iterdir():
            with contextlib.suppress(OSError):
                if found := re.search(r"^memlock:\s*(\d+)\n((?:map|prog)_id:.*)",
                                      descriptor.read_text(), re.M):
                    sizes[found[2]] = int(found[1])
        return sum(sizes.values()) / 2**20

    def kill_at_random(self, times: int, flush_seconds: float) -> Iterator[float]:
        """Checks the database after each SIGKILL, and yields the seconds of work that it lacks."""
        moments = random.Random(1)
        stored = oldest_ns = 0
        for turn in range(times):
            started_ns = time.time_ns()
            # Some are killed as they start, the first of them while it creates the database.
            if turn % 5 == 0:
                self.launch()
                time.sleep(moments.uniform(0, 0.1))
            else:
                self.start()
                self.until(lambda health: health["commits"] > 0)
                time.sleep(moments.uniform(0, 2 * flush_seconds))
            self.daemon.send_signal(signal.SIGKILL)
            killed_ns = time.time_ns()
            self.daemon.wait()
            if turn == 0:
                continue
            status, health = self.query("status"), self.health()
            reported = health["samples"] if health["pid"] == self.daemon.pid else 0
            recordings = status["recordings"]
            first_ns = min((each["start_ns"] for each in recordings), default=0)
            if oldest_ns and first_ns > oldest_ns:  # the size limit has removed the oldest
                stored = sum(each["samples"] for each in recordings if each["end_ns"] < started_ns)
            assert status["samples"] >= stored + reported, "a commit was lost"
            oldest_ns = first_ns
            stored = status["samples"]
            with contextlib.closing(sqlite3.connect(f"file:{self.database}?mode=ro",
                                                    uri=True)) as connection:
                assert connection.execute("PRAGMA integrity_check").fetchall() == [("ok",)]
            if turn % 5:
                yield (killed_ns - max(each["end_ns"] for each in status["recordings"])) / 1e9


def finish(server: "subprocess.Popen[bytes]") -> int:
    """0 if it noticed nothing."""
    server.communicate(timeout=PATIENCE_SECONDS)
    return server.returncode


def build_id(program: Path) -> str:
    notes = subprocess.check_output(["readelf", "-n", program], text=True)
    return str(re.findall(r"Build ID: (\w+)", notes)[0])


def other_builds(program: Path) -> Iterator[bytes]:
    """Copies of the program without end, each with a build id of its own."""
    contents, identity = program.read_bytes(), bytes.fromhex(build_id(program))
    while True:
        yield contents.replace(identity, os.urandom(len(identity)))
