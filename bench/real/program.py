"""What the benchmark needs to know of a program."""
import abc
import contextlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from bench.session import Session
from bench.speedup_timing import race

TRAINING = "training"


@dataclass(frozen=True)
class Constant:
    """An edit of a hot function that does not change what the workloads compute."""
    file: str
    old: str
    new: str


class Program(abc.ABC):
    name: str
    package: str
    suite = "bookworm"
    old_suite = ""  # has an earlier release
    compilers: Sequence[str] = ("gcc", "clang")
    is_held_out = False
    configure: str  # both scripts run at the top of the source, with CC in the environment
    build: str
    binary: str
    libraries = ""  # a pattern
    constant: Constant
    timed: Sequence[str]
    untrained: Sequence[str]

    def __init__(self, session: Session) -> None:
        self.session = session

    def modules(self, tree: Path) -> list[Path]:
        return [tree / self.binary, *(sorted(tree.glob(self.libraries)) if self.libraries else [])]

    @abc.abstractmethod
    def describe(self, workload: str) -> object:
        """Changes whenever the work does."""

    @abc.abstractmethod
    def train(self, tree: Path, *prefix: object) -> None:
        """For a few seconds. The prefix goes before the program, and not before its client."""

    @abc.abstractmethod
    def race(self, trees: Sequence[Path], workload: str) -> list[float]:
        """The CPU seconds of each build. Fails unless their results are equal."""


class Command(Program):
    """A program that does its work and ends."""
    varying = b""

    @abc.abstractmethod
    def command(self, tree: Path, workload: str) -> list[object]:
        pass

    @contextlib.contextmanager
    def prepared(self, tree: Path, workload: str) -> Iterator[list[object]]:
        yield self.command(tree, workload)

    def train(self, tree: Path, *prefix: object) -> None:
        with self.prepared(tree, TRAINING) as command:
            self.session.run(*prefix, *command)

    def race(self, trees: Sequence[Path], workload: str) -> list[float]:
        with contextlib.ExitStack() as stack:
            commands = [stack.enter_context(self.prepared(tree, workload)) for tree in trees]
            seconds = race(self.session.folder, [list(map(str, each)) for each in commands],
                           self.varying)
        return seconds
