"""Runs pathprof and other commands in one scratch folder."""
import itertools
import json
import re
import subprocess
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parent.parent
PROGRAMS = ROOT / "bench" / "programs"
KB_PER_MB = 1024


class NotMeasured(Exception):
    """Says why a benchmark has no figure."""


def check_messages(errors: str) -> None:
    """`record` passes on its command's status, even if it caught nothing."""
    if found := re.search("nothing was recorded.*", errors):
        raise NotMeasured(found[0])


@dataclass(frozen=True)
class Usage:
    seconds: float
    cpu_seconds: float
    peak_mb: float


class Session:
    def __init__(self, build: Path, folder: Path) -> None:
        self.build = build
        self.folder = folder
        self.pathprof = build / "pathprof"
        self.serials = itertools.count()
        self.has_lookahead = False

    def new_database(self) -> Path:
        return self.folder / f"{next(self.serials)}.db"

    def execute(self, command: tuple[object, ...],
                stdout: int) -> "subprocess.CompletedProcess[str]":
        result = subprocess.run(list(map(str, command)), cwd=self.folder, check=True, text=True,
                                stdout=stdout, stderr=subprocess.PIPE)
        check_messages(result.stderr)
        return result

    def output(self, *command: object) -> str:
        return self.execute(command, subprocess.PIPE).stdout

    def run(self, *command: object) -> str:
        """Discards the output, and returns the standard error."""
        return self.execute(command, subprocess.DEVNULL).stderr

    def measure(self, *command: object) -> Usage:
        """Through GNU time: a direct child would start out with this process's peak memory."""
        start = time.monotonic()
        report = self.run("/usr/bin/time", "--format=%U %S %M", *command)
        user, system, peak_kb = map(float, report.splitlines()[-1].split())
        return Usage(time.monotonic() - start, user + system, peak_kb / KB_PER_MB)

    def query(self, command: str, database: Path, *arguments: object) -> Any:
        return json.loads(self.output(self.pathprof, command, "--db", database, "--json",
                                      *arguments))

    def recorder(self, source: str, database: Path, *options: object) -> list[object]:
        """The prefix that records a command."""
        return [self.pathprof, "record", "--source", source, "--db", database, *options, "--"]

    def simulate(self, exact: Path, unit: str, depth: int, samples: int) -> Path:
        database = self.new_database()
        self.run(self.pathprof, "simulate", "--exact", exact, "--unit", unit, "--depth", depth,
                 "--samples", samples, "--db", database)
        return database

    def compile(self, name: str, *flags: object) -> Path:
        self.run("cc", "-O2", "-g", "-D_GNU_SOURCE", f"-I{ROOT}", PROGRAMS / f"{name}.c", *flags,
                 "-o", name)
        return self.folder / name

    def require_lookahead(self) -> None:
        """Before long preparations, so that a refusal comes at once."""
        if not self.has_lookahead:
            self.run(*self.recorder("lookahead", self.new_database()), "sh", "-c",
                     "i=0; while [ $i -lt 300000 ]; do i=$((i + 1)); done")
            self.has_lookahead = True

    @property
    def sources(self) -> list[str]:
        """The sampling sources that need no hardware. None is ever left out."""
        self.require_lookahead()
        return ["lookahead", "stop"]
