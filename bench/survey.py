"""Look-ahead on many kinds of program: its yield, why its samples end, and its accuracy."""
import functools
import json
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from statistics import median
from typing import Any

from bench.figures import Figure, print_table, rounded
from bench.recording import library_of, lost_share, timed
from bench.session import PROGRAMS, Session
from bench.speedup_programs import fetch_sources, write_records
from bench.workloads import COMMANDS, write_inputs, write_texts

SECONDS = 10
BOUNDED_LOOP = ["setarch", "--uname-2.6"]  # the kernel's release chooses the loop
Command = Callable[[int], list[str]]  # of the number of rounds


def naming_files(command: list[str], files: int = 1) -> Command:
    return lambda rounds: command[:-files] + command[-files:] * rounds


def counting(*command: object, scale: int = 1) -> Command:
    return lambda rounds: [*map(str, command), str(rounds * scale)]


def starting_again(command: list[str]) -> Command:
    return lambda rounds: ["sh", "-c", f'for run in $(seq {rounds}); do "$@"; done', "sh", *command]


@functools.cache
def write_words(session: Session) -> None:
    write_texts(session)
    words = (session.folder / "long.txt").read_text().split()
    (session.folder / "words.txt").write_text(
        "".join(f"{first} {second}\n" for gap in (1, 2, 3)
                for first, second in zip(words, words[gap:])))


@functools.cache
def build_json(session: Session) -> None:
    write_records(session.folder / "records.json", 1500, 1)
    session.run("c++", "-O2", "-g", PROGRAMS / "rewrite_json.cc", "-o", "rewrite_json")


@functools.cache
def build_lua(session: Session) -> None:
    """Debian's build seeds its hashes from the clock, so no two runs take the same paths."""
    lua = next(fetch_sources(session).glob("lua-*/src"))
    session.run("cc", "-O2", "-DLUA_USE_POSIX", "-Dluai_makeseed(L)=1", "-o", "lua",
                *sorted(set(lua.glob("*.c")) - {lua / "luac.c"}), "-lm")


@functools.cache
def build_server(session: Session) -> None:
    session.compile("web_server", "-pthread")


@dataclass(frozen=True)
class Program:
    command: Command
    module: str  # in which paths are scored, since Valgrind changes the C library's routines
    library_of: str = ""  # the program that loads it, if it is a library
    is_integer: bool = True
    is_deterministic: bool = True
    scope: str = "program"
    exact_rounds: int = 2  # the second holds the paths that only a later round runs
    prepare: Callable[[Session], None] = write_texts


PLAIN = ["env", "LC_ALL=C", "PYTHONHASHSEED=0"]
SURVEYED = {
    "bzip2": Program(naming_files(COMMANDS["bzip2"]), "libbz2", "bzip2", exact_rounds=1),
    "xz": Program(naming_files(COMMANDS["xz"]), "liblzma", "xz", exact_rounds=1),
    "gsm": Program(naming_files(COMMANDS["gsm"]), "libgsm", "toast", is_integer=False,
                   prepare=write_inputs),
    "stb_image": Program(naming_files(COMMANDS["stb_image"], 3), "libstb.so.0.0", exact_rounds=1,
                         prepare=write_inputs),
    # Given /dev/null, grep stops at the first match.
    "grep": Program(naming_files([*PLAIN, "sh", "-c", 'exec grep "$@" >matches.txt', "sh", "-Ein",
                                  r"\<(t|s)[a-z]+ e[a-z]*[nt]\>", "long.txt"]),
                    "grep", exact_rounds=4),
    "awk": Program(naming_files([*PLAIN, "mawk", "FNR == 1 { delete seen } "
                                 "{ for (i = 1; i <= NF; i++) seen[tolower($i)]++ }", "long.txt"]),
                   "mawk", exact_rounds=4),
    "sort": Program(starting_again([*PLAIN, "sort", "--parallel=1", "-S100M", "words.txt"]), "sort",
                    exact_rounds=1, prepare=write_words,
                    scope="function"),  # nearly every path calls memcmp
    "sqlite": Program(naming_files(["sqlite3", ":memory:", f".read {PROGRAMS}/queries.sql"]),
                      "libsqlite3", "sqlite3", exact_rounds=4),
    "lua": Program(counting("./lua", PROGRAMS / "mixed.lua", scale=10), "lua",
                   is_deterministic=False, prepare=build_lua),
    "lua, strings": Program(counting("./lua", PROGRAMS / "strings.lua", scale=10), "lua",
                            is_deterministic=False, exact_rounds=1, prepare=build_lua),
    "python": Program(counting(*PLAIN, "/usr/bin/python3", "-S", PROGRAMS / "word_index.py",
                               "short.txt"), "python3.11", is_deterministic=False, exact_rounds=4),
    "json": Program(counting("./rewrite_json", "records.json", scale=2), "rewrite_json",
                    prepare=build_json),
    "server": Program(counting("./web_server", scale=50), "web_server", is_deterministic=False,
                      prepare=build_server),
    "lame": Program(starting_again(COMMANDS["lame"]), "libmp3lame", "lame", is_integer=False,
                    exact_rounds=1, prepare=write_inputs),
    "vorbis": Program(starting_again(COMMANDS["vorbis"]), "libvorbis.so", "oggenc",
                      is_integer=False, exact_rounds=1, prepare=write_inputs),
}


def lasting(session: Session, program: Program, seconds: float) -> list[str]:
    program.prepare(session)
    rounds = 1
    while (took := session.measure(*program.command(rounds)).cpu_seconds) < 0.2:
        rounds *= 3
    return program.command(max(1, round(rounds * seconds / took)))


@functools.cache
def exact_profile(session: Session, name: str) -> Path:
    database, program = session.new_database(), SURVEYED[name]
    program.prepare(session)
    session.run(*session.recorder("exact", database), *program.command(program.exact_rounds))
    return database


def accuracy(session: Session, name: str, database: Path) -> dict[str, float]:
    program = SURVEYED[name]
    module = (library_of(session, program.library_of, program.module) if program.library_of
              else program.module)
    scores: list[dict[str, float]] = session.query(
        "accuracy", database, "--exact", exact_profile(session, name), "--top", 1000,
        "--binary", module, "--scope", program.scope)["scores"]
    return scores[0]


@dataclass(frozen=True)
class Recording:
    database: Path
    status: Any
    cpu_seconds: float

    def edges_per_second(self) -> float:
        return float(self.status["edges"] / self.cpu_seconds)

    def share(self, count: int) -> float:
        """Of all the samples that were taken, lost ones too."""
        return float(count / (self.status["samples"] + self.status["lost"]))

    def full_share(self) -> float:
        return self.share(self.status["ended_by"]["budget"])

    def lost_share(self) -> float:
        return self.share(self.status["lost"])

    def main_obstacle(self) -> str:
        others = {**self.status["ended_by"], **self.status["lost_by"], "budget": 0}
        reason = max(others, key=others.__getitem__)
        return f"{reason} {self.share(others[reason]):.1%}" if others[reason] else ""


def record(session: Session, command: list[str], *prefix: str) -> Recording:
    database = session.new_database()
    _, cpu_seconds = timed(
        session, [*prefix, *session.recorder("lookahead", database, "--overhead", 1)], command)
    return Recording(database, session.query("status", database), cpu_seconds)


def survey(session: Session) -> Iterator[Figure]:
    """look-ahead at 1% overhead, for 10 s on each of many programs"""
    session.require_lookahead()
    fast, slow, scores = {}, {}, {}
    for name, program in SURVEYED.items():
        fast[name] = record(session, lasting(session, program, SECONDS))
        slow[name] = record(session, lasting(session, program, 3), *BOUNDED_LOOP)
        scores[name] = accuracy(session, name, fast[name].database)
    print_table(["Program", "Edges a CPU-second", "Bounded loop", "Reach the budget",
                 "Next reason", "Coverage", "Overlap", "Phantom"],
                [[name, rounded(round(run.edges_per_second(), -3)),
                  rounded(round(slow[name].edges_per_second(), -3)), f"{run.full_share():.1%}",
                  run.main_obstacle(), f"{scores[name]['coverage']:.3f}",
                  f"{scores[name]['overlap']:.2f}", f"{scores[name]['phantom']:.2%}"]
                 for name, run in fast.items()])
    yield Figure("median edges a CPU-second",
                 median(run.edges_per_second() for run in fast.values()), at_least=60_000)
    yield Figure("the same with the bounded loop",
                 median(run.edges_per_second() for run in slow.values()))
    yield Figure("lowest share that reach the budget, integer programs",
                 100 * min(run.full_share() for name, run in fast.items()
                           if SURVEYED[name].is_integer), "%", at_least=80)
    coverages = [each["coverage"] for each in scores.values()]
    yield Figure("lowest coverage, top 1000", min(coverages), at_least=0.95)
    yield Figure("median coverage, top 1000", median(coverages), at_least=0.98)
    yield Figure("median overlap, top 1000", median(each["overlap"] for each in scores.values()))
    yield Figure("highest phantom share, deterministic programs",
                 100 * max(each["phantom"] for name, each in scores.items()
                           if SURVEYED[name].is_deterministic), "%", at_most=0.1,
                 may_be_zero=True)
    totals = [run.status for run in fast.values()]
    yield Figure("samples that held interrupts off for under 100 µs",
                 100 - 100 * sum(each["long_samples"] for each in totals)
                 / sum(each["samples"] + each["lost"] for each in totals), "%", at_least=99)


def perf_recorder(frequency: int) -> list[object]:
    """The prefix that records a command in perf.data."""
    return ["perf", "record", "-q", "-N", "-e", "cpu-clock", "-F", frequency, "-o", "perf.data",
            "--"]


@functools.cache
def affordable_perf_frequency(session: Session) -> int:
    """At which perf takes 1% from a busy thread."""
    program, frequency = session.compile("lost_time", "-pthread"), 2000
    loss = median(lost_share(session, *perf_recorder(frequency), program, 1)
                  - lost_share(session, program, 1) for _ in range(3))
    return round(frequency * 0.01 / loss)


def rivals(session: Session) -> Iterator[Figure]:
    """what look-ahead and its rivals see of bzip2 in a CPU-second, at 1% overhead"""
    session.require_lookahead()
    command = lasting(session, SURVEYED["bzip2"], 4)
    yield Figure("look-ahead: edges", record(session, command).edges_per_second())
    rates = json.loads(session.output(session.compile("traps", "-lZydis"), *command))
    yield Figure("single-stepping: edges", rates["stepping"] / 100)
    yield Figure("hardware breakpoints: edges, at most", rates["breakpoints"] / 100)
    yield Figure("perf record -e cpu-clock: addresses, and no edge",
                 affordable_perf_frequency(session))
