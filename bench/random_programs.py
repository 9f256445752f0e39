"""Builds Csmith's programs with true and invented profiles, which must not change a checksum."""
import collections
import json
import os
import re
import shutil
import subprocess
from collections.abc import Iterator
from pathlib import Path

from bench.false_profiles import with_even_branches, with_invented_paths, with_invented_stalls
from bench.figures import Figure
from bench.session import NotMeasured, Session

PROGRAMS = 2000
# Volatile accesses would keep most code from being touched.
CSMITH = ["csmith", "--max-funcs", "3", "--max-block-depth", "4", "--max-expr-complexity", "5",
          "--no-volatiles", "--no-volatile-pointers", "--concise"]
COMPILER = ["gcc", "-O2", "-w", "-I/usr/include/csmith", "app.c"]
MOST_SECONDS = 0.2  # some of its programs never end
REPORTS = {"superblocks": "superblock of", "branches removed": "replaced by conditional moves",
           "prefetches": "pathprof: prefetching"}


def checksum(binary: Path, seconds: float) -> tuple[int, bytes] | None:
    try:
        result = subprocess.run([binary], capture_output=True, timeout=seconds)
    except subprocess.TimeoutExpired:
        return None
    return result.returncode, result.stdout


def try_program(session: Session, seed: int, tally: collections.Counter[str]) -> None:
    folder = session.folder
    (folder / "app.c").write_text(session.output(*CSMITH, "--seed", seed))
    session.run(session.pathprof, "cc", "--mark", *COMPILER, "-o", "plain")
    expected = checksum(folder / "plain", MOST_SECONDS)
    if not expected or expected[0] != 0:
        return
    database = session.new_database()
    session.run(*session.recorder("exact", database), "./plain")
    true = session.output(session.pathprof, "export", "--db", database, "--binary", "plain",
                          "--format", "json", "--force", "-o", "-")
    for file in folder.glob(f"{database.name}*"):
        file.unlink()
    # Prefetches need the long loops of the true counts, and the others need hot branches.
    invented = with_invented_stalls(json.loads(true), seed, 0.3 if seed % 3 else 1)
    if seed % 3:
        invented = with_even_branches(invented)
    if seed % 3 == 2:
        invented = with_invented_paths(invented, seed)
    tally["programs"] += 1
    for text in true, json.dumps(invented):
        (folder / "app.json").write_text(text)
        messages = session.run("env", f"XDG_CACHE_HOME={folder}/cache", session.pathprof, "cc",
                               "--profile", "app.json", *COMPILER, "-fchecking",
                               "-fopt-info-ipa", "-o", "better")
        tally.update({name: messages.count(words) for name, words in REPORTS.items()})
        if re.search("crashed", messages) or checksum(folder / "better", 30) != expected:
            print(f"  the program of seed {seed} fails", flush=True)
            tally["failures"] += 1


def csmith(session: Session) -> Iterator[Figure]:
    """random programs, with profiles that force each transformation (seeds: CSMITH=1-50)"""
    if not shutil.which("csmith"):
        raise NotMeasured("it needs the packages csmith and libcsmith-dev")
    chosen = os.environ.get("CSMITH")
    first, last = map(int, chosen.split("-")) if chosen else (1, 10 * PROGRAMS)
    tally: collections.Counter[str] = collections.Counter()
    for seed in range(first, last + 1):
        if tally["programs"] < PROGRAMS:
            try_program(session, seed, tally)
    yield Figure("programs that end, and were built both ways", tally["programs"])
    for name in REPORTS:
        yield Figure(name, tally[name])
    yield Figure("builds that crash GCC or change the checksum", tally["failures"], at_most=0)
