"""What the sampling sources see of real programs, and what they cost."""
import contextlib
import json
import os
import re
import subprocess
import time
from collections.abc import Iterator
from pathlib import Path
from statistics import median

from bench.estimation import score
from bench.figures import Figure
from bench.session import KB_PER_MB, Session, check_messages
from bench.workloads import repeated

REPEATS = 5
# The macro and the further arguments of lost_time.c.
LOADS: dict[str, tuple[str, list[int]]] = {
    "a busy thread": ("-DINTEGERS", []),
    "floating point": ("-DFLOATS", []),
    "20,000 switches a second": ("-DINTEGERS", [20_000]),
}
COMPRESSOR_LIBRARIES = {"bzip2": "libbz2", "xz": "liblzma"}


def library_of(session: Session, program: str, name: str) -> Path:
    listing = session.output("ldd", f"/usr/bin/{program}")
    return Path(re.findall(rf"=> (\S*/{name}\S*)", listing)[0]).resolve()


def timed(session: Session, recorder: list[object], command: list[str]) -> tuple[float, float]:
    """The elapsed and CPU seconds of the command itself, as a shell inside the recording sees."""
    report = session.run(*recorder, "bash", "-c",
                         'LC_NUMERIC=C TIMEFORMAT="timed %R %U %S"; time "$@"', "bash", *command)
    elapsed, user, system = map(float, re.findall(r"timed (\S+) (\S+) (\S+)", report)[0])
    return elapsed, user + system


def coverage(session: Session) -> Iterator[Figure]:
    """the top 1000 paths of length 20, from 4 s of a compressor at the default overhead"""
    for name, library in COMPRESSOR_LIBRARIES.items():
        command = repeated(session, name, 4)
        for source in session.sources:
            database = session.new_database()
            session.run(*session.recorder(source, database), *command)
            scores = score(session, name, database, "--binary", library_of(session, name, library))
            yield Figure(f"{source}: coverage of {name}", scores[1000]["coverage"],
                         at_least=0.97 if source == "lookahead" else 0.95)


def lost_share(session: Session, *command: object) -> float:
    return float(json.loads(session.output(*command))["lost_share"])


def measured_overheads(session: Session, source: str, percent: float,
                       command: list[object]) -> list[float]:
    """In percent of the time that lost_time would have taken, from each of a few pairs of runs."""
    recorder = session.recorder(source, session.new_database(), "--overhead", percent)
    return [100 * ((1 - lost_share(session, *command))
                   / (1 - lost_share(session, *recorder, *command)) - 1) for _ in range(REPEATS)]


def overhead(session: Session) -> Iterator[Figure]:
    """the overhead that the program itself measures, beside that asked for"""
    session.require_lookahead()
    cases = [("stop", 1.0, "a busy thread")]
    cases += [("lookahead", percent, load) for load in LOADS for percent in (0.5, 1, 5)]
    for source, percent, load in cases:
        macro, arguments = LOADS[load]
        program = session.compile("lost_time", "-pthread", macro)
        found = sorted(measured_overheads(session, source, percent, [program, 2, *arguments]))
        noise = (found[-2] - found[1]) / 2
        margin = max(percent / 3, noise)
        yield Figure(f"{source} at {percent:g}%, {load} (noise {noise:.2f})", median(found), "%",
                     at_least=percent - margin, at_most=percent + margin)


def latency(session: Session) -> Iterator[Figure]:
    """the time that record adds before and after 1 s of xz, into a new database"""
    command = repeated(session, "xz", 1)
    for source in session.sources:
        added = []
        for _ in range(REPEATS):
            start = time.monotonic()
            elapsed, _ = timed(session, session.recorder(source, session.new_database()), command)
            added.append(time.monotonic() - start - elapsed)
        yield Figure(f"{source}: start and finish", median(added), "s", at_most=0.5)


def peaks_of_our_processes(pid: int, program: Path) -> Iterator[tuple[int, int]]:
    """The id and peak resident kB of each process, from `pid` down, that runs `program`."""
    with contextlib.suppress(FileNotFoundError, ProcessLookupError):
        folder = Path(f"/proc/{pid}")
        status = (folder / "status").read_text()
        # Workers let no ordinary user read their `exe`, so the command line tells them.
        words = (folder / "cmdline").read_bytes().split(b"\0")
        if os.fsencode(program) in words[:1] or b"__worker" in words:
            yield from ((pid, int(peak)) for peak in re.findall(r"VmHWM:\s*(\d+)", status))
            for children in folder.glob("task/*/children"):
                for child in children.read_text().split():
                    yield from peaks_of_our_processes(int(child), program)


def memory(session: Session) -> Iterator[Figure]:
    """recording clang as it compiles stb_image"""
    yield Figure("size of libLLVM", library_of(session, "clang", "libLLVM").stat().st_size / 1e6,
                 "MB", at_least=100)
    command = ["clang", "-O2", "-c", "-DSTB_IMAGE_IMPLEMENTATION", "-xc",
               "/usr/include/stb/stb_image.h", "-o", "stb_image.o"]
    for source in session.sources:
        words = list(map(str, [*session.recorder(source, session.new_database()), *command]))
        largest = 0
        log = session.folder / "memory.log"
        with log.open("w") as errors, subprocess.Popen(words, cwd=session.folder,
                                                       stderr=errors) as recorder:
            while recorder.poll() is None:
                peaks = dict(peaks_of_our_processes(recorder.pid, session.pathprof))
                largest = max(largest, sum(peaks.values()))
                time.sleep(0.005)
        if recorder.returncode:
            raise subprocess.CalledProcessError(recorder.returncode, words, stderr=log.read_text())
        check_messages(log.read_text())
        yield Figure(f"{source}: peak memory of record and its workers", largest / KB_PER_MB, "MB",
                     at_most=150)


def minute(session: Session) -> Iterator[Figure]:
    """a query of a minute of xz"""
    database = session.new_database()
    session.run(*session.recorder("lookahead", database), *repeated(session, "xz", 60))
    yield Figure("edges observed", session.query("status", database)["edges"])
    yield Figure("size of the database", database.stat().st_size / 1e6, "MB")
    usages = [session.measure(session.pathprof, "paths", "--db", database) for _ in range(REPEATS)]
    yield Figure("time of paths", median(usage.seconds for usage in usages), "s", at_most=1)
    yield Figure("its CPU time", median(usage.cpu_seconds for usage in usages), "s")
