"""What a profile from pathprof gains, beside the toolchain's own instrumentation."""
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from statistics import fmean, geometric_mean

from bench.figures import Figure, print_table
from bench.session import Session
from bench.speedup_builds import Builds, with_bolt, with_clang, with_gcc, with_gcc_lines
from bench.speedup_programs import Program, programs
from bench.speedup_timing import ROUNDS, median_speedups, race


@dataclass(frozen=True)
class Result:
    """Speed-ups over the mean of the plain builds."""
    name: str
    instrumented: float
    sampled: float
    noise: float
    counts_only: float


def measure(session: Session, name: str, builds: Builds, arguments: list[str]) -> Result:
    binaries = [builds.instrumented, builds.sampled, *builds.plain]
    binaries += [builds.without_superblocks] if builds.without_superblocks else []
    speedups, noise = median_speedups(
        [race(session.folder, [[str(binary), *arguments] for binary in binaries])
         for _ in range(ROUNDS)], slice(2, 2 + len(builds.plain)))
    return Result(name, speedups[0], speedups[1], noise,
                  speedups[-1 if builds.without_superblocks else 1])


def mean_of(name: str, results: Sequence[Result]) -> Result:
    return Result(name, geometric_mean(result.instrumented for result in results),
                  geometric_mean(result.sampled for result in results),
                  fmean(result.noise for result in results),
                  geometric_mean(result.counts_only for result in results))


def verdict(toolchain: str, result: Result, share: float) -> Figure:
    if result.instrumented - 1 <= result.noise:
        return Figure(f"{toolchain}, {result.name}: against instrumented, whose gain is noise",
                      result.sampled / result.instrumented, at_least=1 - result.noise)
    return Figure(f"{toolchain}, {result.name}: share of the instrumented gain",
                  100 * (result.sampled - 1) / (result.instrumented - 1), "%", at_least=100 * share)


def compare(session: Session, build: Callable[[Session, Program], Builds]) -> list[Result]:
    """Prints the table, and returns the mean of everything, that of Lua, and then each result."""
    results = []
    for program in programs(session):
        builds = build(session, program)
        results += [measure(session, name, builds, arguments)
                    for name, arguments in program.timed.items()]
    means = [mean_of("mean", results),
             mean_of("mean of Lua", [result for result in results if "Lua" in result.name])]
    print_table(["Speed-up over -O2", "Instrumented", "pathprof", "Noise", "Verdict"], [
        [result.name, f"{result.instrumented:.3f}", f"{result.sampled:.3f}", f"±{result.noise:.3f}",
         "loss" if result.sampled < 1 - result.noise else ""] for result in results + means])
    return means + results


def gcc(session: Session) -> Iterator[Figure]:
    """the speed-up from pathprof cc with GCC and marks, beside -fprofile-use"""
    mean, lua, *results = compare(session, with_gcc)
    print_table(["Without superblocks", "pathprof"],
                [[result.name, f"{result.counts_only:.3f}"] for result in [*results, mean]])
    yield verdict("GCC", mean, 0.9)
    yield verdict("GCC", lua, 0.6)
    yield Figure("GCC, mean: against instrumented", mean.sampled / mean.instrumented, "×")
    for result in results:
        yield Figure(f"{result.name}: with superblocks against without",
                     result.sampled / result.counts_only, "×", at_least=1 - result.noise)


def gcc_lines(session: Session) -> Iterator[Figure]:
    """the same without marks, through -fauto-profile"""
    for result in compare(session, with_gcc_lines)[:2]:
        yield verdict("GCC by line", result, 0.6)


def clang(session: Session) -> Iterator[Figure]:
    """the speed-up from pathprof cc with Clang 19, beside -fprofile-use"""
    yield verdict("Clang", compare(session, with_clang)[0], 0.9)


def bolt(session: Session) -> Iterator[Figure]:
    """the speed-up from BOLT with an exported profile, beside its own instrumentation"""
    yield verdict("BOLT", compare(session, with_bolt)[0], 0.9)
