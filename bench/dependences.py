"""What dependence profiling costs, and what each of its techniques saves."""
import functools
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from bench import inputs, speedup_programs
from bench.figures import Figure, print_table, rounded
from bench.session import PROGRAMS, NotMeasured, Session, Usage

TECHNIQUES = ["filter", "classes", "strides", "inlining"]
REPEATS = 2
SCRIPT = PROGRAMS / "mixed.lua"
MEMORY_ALLOWANCE_MB = 32


@dataclass(frozen=True)
class Job:
    name: str
    program: str
    small: str  # arguments for the hash table's sake
    usual: str
    tenfold: str
    loop: str  # the outermost that a programmer would hope to run in parallel

    def is_affine(self) -> bool:
        return self.program == "affine"


def kernel(name: str, size: int, growth: float, first_loop: str) -> Job:
    lines = (PROGRAMS / "affine.c").read_text().splitlines()
    start = next(number for number, line in enumerate(lines) if f" {first_loop}(" in line)
    line = next(number for number in range(start, len(lines)) if "for (int i" in lines[number]) + 1
    return Job(name, "affine", f"{name} 120", f"{name} {size}", f"{name} {round(size * growth)}",
               f"affine.c:{line}")


CUBIC, SQUARE = 10 ** (1 / 3), 10 ** (1 / 2)
# It hashes addresses, which can differ between slices, and then they are refused.
UNSLICED = "Lua"
JOBS = [
    kernel("gemm", 600, CUBIC, "gemm"),
    kernel("columns", 500, CUBIC, "columns"),
    kernel("jacobi", 1000, SQUARE, "smooth"),
    kernel("seidel", 1000, SQUARE, "seidel"),
    kernel("atax", 1000, SQUARE, "atax"),
    Job("bzip2", "bzip2", "-c small.txt", "-c usual.txt", "-c tenfold.txt", "blocksort.c:868"),
    Job("Lua", "lua", f"{SCRIPT} 4", f"{SCRIPT} 200", f"{SCRIPT} 2000", "lvm.c:1165"),
    Job("gsm", "gsm", "-l -c small.raw", "-l -c usual.raw", "-l -c tenfold.raw", "long_term.c:203"),
]


@functools.cache
def recipes(session: Session) -> dict[str, list[object]]:
    for name, scale in (("small", 0.1), ("usual", 1), ("tenfold", 10)):
        inputs.write_text(session.folder / f"{name}.txt", int(1_000_000 * scale), 1)
        inputs.write_speech(session.folder / f"{name}.raw", int(60 * scale), 1)
    found: dict[str, list[object]] = {
        program.name: [*program.flags, *program.sources]
        for program in speedup_programs.programs(session)}
    # Or else it seeds its hashes from the clock, and no two runs agree.
    found["lua"].append("-Dluai_makeseed(L)=1")
    return found | {name: [PROGRAMS / f"{name}.c"] for name in ("affine", "separable")}


@functools.cache
def built(session: Session, program: str, *flags: str) -> Path:
    path = session.folder / f"{program}-{next(session.serials)}"
    session.run("gcc", "-w", *flags, *recipes(session)[program], "-lm", "-o", path)
    return path


@functools.cache
def instrumented(session: Session, program: str, *without: str, level: str = "-O2") -> Path:
    path = session.folder / f"{program}-{next(session.serials)}"
    session.run(session.pathprof, "cc", "--deps", "gcc", "-w", level,
                f"-fplugin-arg-pathprof-deps-without={','.join(without)}",
                *recipes(session)[program], "-lm", "-o", path)
    return path


def hooks(session: Session, program: str, *without: str) -> tuple[int, int]:
    """Reads and writes of up to 8 bytes that are checked, in code that nothing has copied."""
    code = session.output("objdump", "-d",
                          instrumented(session, program, "strides", *without, level="-O0"))
    kinds = re.findall(r"call .*<pathprof_(read|write|update)\d", code)
    return kinds.count("read"), len(kinds) - kinds.count("read")


def least(session: Session, commands: Sequence[Sequence[object]], repeats: int) -> list[Usage]:
    """In turns, so that all meet the same noise."""
    runs = [[session.measure(*command) for command in commands] for _ in range(repeats)]
    return [min(usages, key=lambda usage: usage.cpu_seconds) for usages in zip(*runs)]


def profiler(session: Session, database: Path, *options: object) -> list[object]:
    return [session.pathprof, "deps", "--db", database, *options, "--"]


def digest(session: Session, *command: object) -> str:
    return session.output("sh", "-c", '"$@" | sha256sum', "sh", *command)


def cost(session: Session) -> Iterator[Figure]:
    """All loops at once, and one loop, beside native code and ThreadSanitizer."""
    rows = []
    for job in JOBS:
        native = built(session, job.program, "-O2")
        program = instrumented(session, job.program)
        modes: list[list[str]] = [[], ["--exhaustive"], ["--loop", job.loop],
                                  ["--loop", job.loop, "--exhaustive"]]
        usual, database = job.usual.split(), session.new_database()
        # ThreadSanitizer cannot cope with today's randomization of addresses.
        plain, slow, sanitized, default, exhaustive, one, whole_one = least(session, [
            [native, *usual],
            [built(session, job.program, "-O0"), *usual],
            ["setarch", "-R", built(session, job.program, "-O2", "-fsanitize=thread"), *usual],
            *([*profiler(session, database, *options), program, *usual] for options in modes),
        ], REPEATS)
        large_plain, large = least(session, [
            [native, *job.tenfold.split()],
            [*profiler(session, database), program, *job.tenfold.split()]], 1)
        rows.append([job.name, f"{plain.cpu_seconds:.2f}", *(
            rounded(usage.cpu_seconds / plain.cpu_seconds)
            for usage in (slow, sanitized, default, exhaustive, one, whole_one)),
            rounded(large.cpu_seconds / large_plain.cpu_seconds),
            f"{plain.peak_mb:.0f}, {default.peak_mb:.0f}, {exhaustive.peak_mb:.0f}",
            f"{large_plain.peak_mb:.0f}, {large.peak_mb:.0f}"])
        yield Figure(f"{job.name}: outputs that profiling changed",
                     digest(session, native, *job.small.split())
                     != digest(session, *profiler(session, database), program, *job.small.split()),
                     at_most=0)
        yield Figure(f"{job.name}: all loops over ThreadSanitizer",
                     default.cpu_seconds / sanitized.cpu_seconds, "x",
                     at_most=0.5 if job.name in ("bzip2", "Lua") else 1.5)
        if job.is_affine():
            yield Figure(f"{job.name}: all loops over -O2", default.cpu_seconds / plain.cpu_seconds,
                         "x", at_most=5)
        yield Figure(f"{job.name}: one loop over -O0", one.cpu_seconds / slow.cpu_seconds, "x",
                     at_most=3)
        for size, alone, profiled in (("", plain, default), (", tenfold", large_plain, large)):
            yield Figure(f"{job.name}: peak memory{size}", profiled.peak_mb, "MB",
                         at_most=5 * alone.peak_mb + MEMORY_ALLOWANCE_MB)
    print_table(["", "-O2, s", "-O0", "TSan", "all loops", "exhaustive", "one loop",
                 "one, exhaustive", "all, tenfold", "MB: native, all, exhaustive",
                 "MB, tenfold"], rows)


def verdicts(session: Session, database: Path) -> dict[tuple[str, int, int], str]:
    return {(loop["path"], loop["line"], loop["column"]): loop["verdict"]
            for loop in session.query("loops", database)["loops"]}


def pairs(reads: int, writes: int) -> str:
    """Ordered pairs of sites of which one writes: the edges that no analysis has ruled out."""
    return f"{writes * (writes + 2 * reads):,}"


def techniques(session: Session) -> Iterator[Figure]:
    """One more technique at a time; each must give the hash table's verdicts."""
    steps: list[tuple[str, list[str], list[str]]] = [
        ("hash table", TECHNIQUES, ["--tracker", "hash"]),
        ("tags", TECHNIQUES, ["--exhaustive"]),
        *((f"+ {name}", TECHNIQUES[number + 1:], ["--exhaustive"])
          for number, name in enumerate(TECHNIQUES)),
        ("+ settling", [], []),
        ("+ 2 slices", [], ["--jobs", "2"]),
    ]
    rows, edges = [], []
    for job in JOBS:
        cells, found = [], []
        for _, without, options in steps:
            if job.name == UNSLICED and "--jobs" in options:
                cells.append("")
                continue
            database = session.new_database()
            usage = session.measure(*profiler(session, database, *options),
                                    instrumented(session, job.program, *without),
                                    *job.small.split())
            cells.append(f"{usage.cpu_seconds:.2f} ({usage.peak_mb:.0f})")
            found.append(verdicts(session, database))
        if not found[0]:
            raise NotMeasured(f"no loop of {job.name} was profiled")
        rows.append([job.name, str(len(found[0])), *cells])
        changed = {loop for other in found for loop, _ in other.items() ^ found[0].items()}
        yield Figure(f"{job.name}: verdicts that a technique changed", len(changed), at_most=0)
    for program in dict.fromkeys(job.program for job in JOBS):
        counts = [hooks(session, program, *without.split())
                  for without in ("filter classes", "classes", "")]
        edges.append([program, *(f"{reads + writes:,}; {pairs(reads, writes)}"
                                 for reads, writes in counts)])
    print_table(["CPU s (MB)", "loops", *(name for name, _, _ in steps)], rows)
    print_table(["checks; edges", "in the code", "filtered", "in classes"], edges)


def slices(session: Session) -> Iterator[Figure]:
    """The classes that a survey finds, and two jobs beside one. It needs two idle CPUs."""
    rows = []
    cases = [("separable", "separable", "18"),
             *((job.name, job.program, job.small) for job in JOBS
               if not job.is_affine() and job.name != UNSLICED)]
    for name, program, arguments in cases:
        build, database = instrumented(session, program), session.new_database()
        command = [build, *arguments.split()]
        plan = session.folder / f"{name}.plan"
        one, two = least(session, [[*profiler(session, database, "--exhaustive", "--jobs", jobs),
                                    *command] for jobs in (1, 2)], REPEATS)
        survey = session.measure(*profiler(session, database, "--plan", plan, "--slices", 1),
                                 *command)
        listed = session.output(session.pathprof, "deps", "--plan", plan, "--list").replace(",", "")
        accesses, classes = map(int, re.findall(r"(?:accesses|classes): (\d+)", listed))
        sliced = two.seconds - survey.seconds
        rows.append([name, f"{sum(hooks(session, program)):,}", f"{accesses:,}", str(classes),
                     rounded(accesses / classes), f"{one.seconds:.2f}", f"{survey.seconds:.2f}",
                     f"{sliced:.2f}", f"{one.seconds / sliced / 2:.0%}",
                     f"{one.peak_mb:.0f}, {two.peak_mb:.0f}"])
        if name == "separable":
            yield Figure("two jobs' speed over one's, with the survey", one.seconds / two.seconds,
                         "x", at_least=1.5)
            yield Figure("the same once there is a plan", one.seconds / sliced, "x")
    print_table(["", "checks in the code", "executed", "classes", "mean class", "one job, s",
                 "survey, s", "two slices, s", "efficiency", "MB: one, two"], rows)
