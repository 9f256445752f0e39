"""The cost of an export beside llvm-profgen's, and how true its counts are."""
import json
import re
from collections.abc import Iterator
from pathlib import Path

from bench.figures import Figure
from bench.session import PROGRAMS, Session, Usage
from bench.workloads import command

LLVM = Path("/usr/lib/llvm-19/bin")
ROUNDS = 5
BYTES_PER_MB = 1 << 20
DEBUG_MB = 500
RECORDED_SECONDS = 3


def build_decoder(session: Session, name: str, *objects: Path) -> list[str]:
    """stb_image's decoders, compiled by Clang. Returns the command that runs them."""
    session.run(LLVM / "clang", "-O2", "-g", "-fdebug-info-for-profiling",
                "-DSTB_IMAGE_IMPLEMENTATION", "-include", "stb/stb_image.h",
                PROGRAMS / "decode_images.c", *objects, "-lm", "-lstdc++", "-o", name)
    return [f"./{name}", *command(session, "stb_image")[1:]]


def best_of(session: Session, *arguments: object) -> Usage:
    return min((session.measure(*arguments) for _ in range(ROUNDS)), key=lambda use: use.seconds)


def beside_profgen(session: Session, program: list[str], period: int) -> Iterator[Figure]:
    name = program[0]
    session.run(*session.recorder("exact", session.new_database(), "--dump", "stacks.txt",
                                  "--depth", 32, "--period", period), *program)
    database = session.new_database()
    reading = session.measure(session.pathprof, "import", "--db", database, "stacks.txt")
    ours = best_of(session, session.pathprof, "export", "--db", database, "--binary", name,
                   "--format", "llvm", "-o", "ours.prof")
    peer = best_of(session, LLVM / "llvm-profgen", f"--binary={name}", "--perfscript=stacks.txt",
                   "--output=peer.prof")
    report = session.output(LLVM / "llvm-profdata", "overlap", "--sample", "peer.prof", "ours.prof")
    yield Figure("stacks of 32 branches", session.query("status", database)["samples"])
    yield Figure("time of the export", ours.seconds, "s")
    yield Figure("llvm-profgen's time over ours", peer.seconds / ours.seconds, "x", at_least=3)
    yield Figure("the same, with our import of the text added",
                 peer.seconds / (ours.seconds + reading.seconds), "x")
    yield Figure("our peak memory over llvm-profgen's", ours.peak_mb / peer.peak_mb, "x", at_most=1)
    for measure, percent in re.findall(r"Whole program ([a-z ]+): ([0-9.]+)%", report):
        yield Figure(f"{measure} with llvm-profgen", float(percent), "%", at_least=95)


def speed(session: Session) -> Iterator[Figure]:
    """export and llvm-profgen on the same stacks of stb_image, at sizes ten times apart"""
    program = build_decoder(session, "decoder")
    for period in (2003, 199):
        yield from beside_profgen(session, program, period)


def large(session: Session) -> Iterator[Figure]:
    """the same, with 500 MB of debug information in units that never run"""
    (session.folder / "unused.cc").write_text(
        "#include <bits/stdc++.h>\n[[gnu::used]] static int unused() { return 1; }\n")
    session.run("c++", "-O1", "-g", "-std=c++20", "-femit-class-debug-always",
                "-fno-eliminate-unused-debug-types", "-c", "unused.cc")
    unit = session.folder / "unused.o"
    sections = session.output("size", "-A", unit).split()
    copies = DEBUG_MB * BYTES_PER_MB // int(sections[sections.index(".debug_info") + 1]) + 1
    program = build_decoder(session, "large", *[unit] * copies)
    file = session.folder / "large"
    yield Figure("size of the program", file.stat().st_size / BYTES_PER_MB, "MB", at_least=DEBUG_MB)
    yield from beside_profgen(session, program, 2003)
    file.unlink()


def shares(session: Session, database: Path, program: str) -> dict[int, float]:
    """Each byte of code's share of all the bytes that ran."""
    profile = json.loads(session.output(session.pathprof, "export", "--db", database, "--binary",
                                        program, "--format", "json", "-o", "-"))
    by_byte = {address: block["count"] for block in profile["ranges"]
               for address in range(int(block["start"], 16), int(block["end"], 16))}
    total = sum(by_byte.values())
    return {address: count / total for address, count in by_byte.items()}


def counts(session: Session) -> Iterator[Figure]:
    """the overlap of exported counts with exact ones"""
    session.compile("export_misses")
    for module, program in (("lua5.4", command(session, "lua")),
                            ("decoder", build_decoder(session, "decoder")),
                            ("export_misses", ["./export_misses", "1000"])):
        exact = session.new_database()
        session.run(*session.recorder("exact", exact), *program)
        truth = shares(session, exact, module)
        runs = round(RECORDED_SECONDS / session.measure(*program).cpu_seconds) + 1
        for source in session.sources:
            database = session.new_database()
            session.run(*session.recorder(source, database), "sh", "-c",
                        f'for run in $(seq {runs}); do "$@"; done', "sh", *program)
            found = shares(session, database, module)
            yield Figure(f"{module}, {source}: overlap",
                         sum(min(share, truth.get(at, 0)) for at, share in found.items()))
            yield Figure("  share of the code that ran that has a count",
                         len(found.keys() & truth.keys()) / len(truth))
