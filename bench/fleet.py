"""Merging a fleet's databases, and comparing profiles."""
import itertools
import json
import shutil
import sqlite3
import statistics
import uuid
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path

from bench.figures import Figure
from bench.session import Session, Usage
from bench.workloads import INTERPRETER, command, exact_profile

HOSTS = 1000
BYTES_PER_MB = 1 << 20
HOUR_NS = 3600 * 10**9


def megabytes(database: Path) -> float:
    return database.stat().st_size / BYTES_PER_MB


def make_hosts(session: Session) -> list[Path]:
    """Copies of two real recordings, as two hours of 1970 with ids and a host name of their own."""
    model = session.new_database()
    for name in (INTERPRETER, "xz"):
        session.run(*session.recorder("lookahead", model, "--overhead", 20),
                    *command(session, name))
    hosts = [session.new_database() for _ in range(HOSTS)]
    for number, host in enumerate(hosts):
        shutil.copy(model, host)
        with closing(sqlite3.connect(host)) as connection, connection:
            connection.execute("PRAGMA synchronous = OFF")
            connection.create_function("new_uuid", 0, lambda: str(uuid.uuid4()))
            connection.execute(
                "UPDATE segment SET uuid = new_uuid(), host = :host, start_ns = id * :hour,"
                " end_ns = (id + 1) * :hour - 1", {"host": f"host{number}", "hour": HOUR_NS})
    return hosts


def growth(what: str, tenths: list[Usage], full: Usage, most_time: float) -> Iterator[Figure]:
    """Against the mean of all ten tenths, because one alone is too short to time well."""
    yield Figure(f"{what}, CPU time for {HOSTS:,} hosts", full.cpu_seconds, "s")
    yield Figure("  over that for a tenth",
                 full.cpu_seconds / statistics.mean(each.cpu_seconds for each in tenths), "x",
                 at_most=most_time)
    yield Figure("  peak memory", full.peak_mb, "MB", at_most=256)
    yield Figure("  over that for a tenth", full.peak_mb / max(each.peak_mb for each in tenths),
                 "x", at_most=1.25)


def merge(session: Session) -> Iterator[Figure]:
    """merging 100 and 1,000 host databases, and asking about the result"""
    hosts = make_hosts(session)
    edges = session.query("status", hosts[0])["edges"]
    yield Figure("edges in a host's database", edges)
    yield Figure("its size", megabytes(hosts[0]), "MB")
    tenths, full = [session.new_database() for _ in range(10)], session.new_database()
    merging = [session.pathprof, "merge", "-o"]
    yield from growth("merge", [session.measure(*merging, tenth, *hosts[number::10])
                                for number, tenth in enumerate(tenths)],
                      session.measure(*merging, full, *hosts), most_time=11)
    yield Figure("size of the result", megabytes(full), "MB")
    yield Figure("merging them all again, CPU time",
                 session.measure(*merging, full, *hosts).cpu_seconds, "s")
    asking = [session.pathprof, "paths", "--db"]
    yield from growth("paths", [session.measure(*asking, tenth) for tenth in tenths],
                      session.measure(*asking, full), most_time=3)
    pruning = [session.pathprof, "prune", "--sum-hosts", "--db"]
    yield from growth("prune --sum-hosts", [session.measure(*pruning, tenth) for tenth in tenths],
                      session.measure(*pruning, full), most_time=11)
    yield Figure("size of the sum", megabytes(full), "MB")
    yield Figure("its edges, over those of one host",
                 session.query("status", full)["edges"] / edges, "x", HOSTS, HOSTS)


def noise(session: Session) -> Iterator[Figure]:
    """diff between different samples of one run, in which nothing moved"""
    for name in ("gsm", INTERPRETER):
        exact = exact_profile(session, name)
        databases = [session.new_database() for _ in range(5)]
        for seed, (database, samples) in enumerate(zip(databases, (100, 300, 300, 1000, 3000))):
            session.run(session.pathprof, "simulate", "--exact", exact, "--unit", "edges",
                        "--depth", 200, "--samples", samples, "--seed", seed + 1, "--db", database)
        answers = [json.loads(session.output(session.pathprof, "diff", "--json", a, b))
                   for a, b in itertools.combinations(databases, 2)]
        moved = sum(answer["rose"] + answer["fell"] for answer in answers)
        compared = moved + sum(answer["noise"] for answer in answers)
        yield Figure(f"{name}: paths compared in {len(answers)} diffs", compared)
        yield Figure(f"{name}: of 10,000, those said to have moved", 1e4 * moved / compared,
                     at_most=1, may_be_zero=True)
