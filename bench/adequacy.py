"""How true the verdict of `pathprof check` is, against exact profiles."""
import json
import math
import statistics
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from bench import inputs
from bench.figures import Figure
from bench.session import PROGRAMS, Session
from bench.speedup_programs import write_records

TRUSTED_OBSERVATIONS = 10
MOST_ROUNDS = 6
# Simulated stacks of so many branches, and so many of them; or look-ahead, over so many runs.
STARTS = [(16, 40), (16, 600), (256, 15), (256, 60), (0, 3)]
Counts = dict[tuple[str, str, str], float]


@dataclass(frozen=True)
class Trial:
    verdict: Any
    true_thin_share: float
    overlap: float


def observations(session: Session, database: Path, module: str) -> Counts:
    session.run(session.pathprof, "export", "--db", database, "--binary", module, "--force",
                "--low-memory", "--format", "json", "-o", "judged.json")
    profile = json.loads((session.folder / "judged.json").read_text())
    return {(each["from"], each["to"], each["kind"]): each["count"] / profile["scale"]
            for each in profile["edges"] + profile["branches"] if each["from"]}


def judge(session: Session, database: Path, module: str, truth: Counts) -> Trial:
    seen = observations(session, database, module)
    ran, observed = sum(truth.values()), sum(seen.values())
    return Trial(
        json.loads(session.output(session.pathprof, "check", "--profile", "judged.json", "--json")),
        sum(count for branch, count in truth.items()
            if round(seen.get(branch, 0)) < TRUSTED_OBSERVATIONS) / ran,
        sum(min(count / ran, seen.get(branch, 0) / observed) for branch, count in truth.items()))


def follow_advice(session: Session, module: str, command: list[str]) -> Iterator[list[Trial]]:
    """From each start, records as much longer as `check` says, until it is content."""
    exact = session.new_database()
    session.run(*session.recorder("exact", exact), *command)
    truth = observations(session, exact, module)
    for depth, length in STARTS:
        trials: list[Trial] = []
        while len(trials) < MOST_ROUNDS and not (trials and trials[-1].verdict["enough"]):
            if depth:
                database = session.simulate(exact, "branches", depth, length)
            else:
                database = session.new_database()
                session.run(*session.recorder("lookahead", database), "sh", "-c",
                            f'for run in $(seq {length}); do "$@"; done', "sh", *command)
            trials.append(judge(session, database, module, truth))
            length = math.ceil(length * trials[-1].verdict.get("record_factor", 1))
        yield trials


def programs(session: Session) -> dict[str, list[str]]:
    inputs.write_text(session.folder / "judged.txt", 300_000)
    write_records(session.folder / "records.json", 600, 1)
    session.run("c++", "-O2", PROGRAMS / "rewrite_json.cc", "-o", "rewrite_json")
    inputs.write_wave(session.folder / "judged.wav", 2)
    return {
        "lua5.4": ["lua5.4", str(PROGRAMS / "mixed.lua"), "10"],
        "libbz2.so.1.0.4": ["bzip2", "-c", "judged.txt"],
        "rewrite_json": ["./rewrite_json", "records.json", "4"],
        "libsqlite3.so.0.8.6": ["sqlite3", ":memory:", f".read {PROGRAMS}/queries.sql"],
        # These two had no part in choosing the constants.
        "liblzma.so.5.4.1": ["xz", "-T1", "-1", "-c", "judged.txt"],
        "libmp3lame.so.0.0.0": ["lame", "--quiet", "judged.wav", "-"],
    }


def against_exact(session: Session) -> Iterator[Figure]:
    """the verdict of check on sampled profiles, and its advice, against exact profiles"""
    session.require_lookahead()
    for module, command in programs(session).items():
        series = list(follow_advice(session, module, command))
        trials = [trial for each in series for trial in each]
        passed = [trial for trial in trials if trial.verdict["enough"]]
        yield Figure(f"{module}: mean error of the thin share", 100 * statistics.mean(
            abs(trial.verdict["thin_share"] - trial.true_thin_share) for trial in trials), "%")
        yield Figure("  greatest true thin share that passed",
                     100 * max(trial.true_thin_share for trial in passed), "%", at_most=10)
        yield Figure("  least overlap that passed", min(trial.overlap for trial in passed))
        advised = [each for each in series if len(each) > 1]
        yield Figure("  first profiles that did not pass", len(advised))
        yield Figure("  of those, passed after following the advice once",
                     sum(len(each) == 2 for each in advised), may_be_zero=True)
        yield Figure("  most rounds of advice", max(len(each) - 1 for each in series), at_most=3)
