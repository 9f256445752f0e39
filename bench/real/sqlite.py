"""SQLite's library under its own benchmark, speedtest1."""
from pathlib import Path

from bench.real.program import TRAINING, Command, Constant

OPTIONS = {
    TRAINING: "--size 25",
    "larger tables": "--size 40 --pagesize 2048 --notnull",
    "without rowid": "--size 20 --without-rowid --reprepare",
    "orm": "--testset orm --size 100",
    "fp": "--testset fp --size 40",
    "cte": "--testset cte --size 50",
}


class SQLite(Command):
    name, package, old_suite = "sqlite", "sqlite3", "bullseye"
    configure = """./configure --disable-shared --disable-tcl --disable-readline CFLAGS=-O2
                   make sqlite3.c"""
    build = """make CC="$CC" libsqlite3.la
               $CC -O2 -I. -c test/speedtest1.c
               $CC speedtest1.o .libs/libsqlite3.a -lm -o speedtest1"""
    binary = "speedtest1"
    constant = Constant("sqlite3.c", "}else{\n    nProgressLimit = LARGEST_UINT64;",
                        "}else{\n    nProgressLimit = LARGEST_INT64;")
    timed = ("larger tables", "without rowid")
    untrained = ("orm", "fp", "cte")
    varying = rb" *\d+\.\d{3}s"

    def describe(self, workload: str) -> object:
        return OPTIONS[workload]

    def command(self, tree: Path, workload: str) -> list[object]:
        return [tree / self.binary, "--memdb", "--verify", *OPTIONS[workload].split()]
