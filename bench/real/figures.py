"""What fresh and stale profiles from pathprofd gain on large programs.

REAL='sqlite-gcc redis' runs only those, each with one compiler or with all.
REAL_CASES picks from fresh, edited, release and build. The first is always run.
"""
import math
import os
from collections.abc import Iterator, Sequence

from bench.figures import Figure, print_table
from bench.real.cpython import CPython
from bench.real.measure import BUILD, EDITED, FRESH, RELEASE, Result, Speedup, mean_of, measure
from bench.real.postgresql import PostgreSQL
from bench.real.redis import Redis
from bench.real.sqlite import SQLite
from bench.session import NotMeasured, Session

MEAN_SHARE, PROGRAM_SHARE, STALE_SHARE = 0.95, 0.85, 0.85
UNTRAINED_SPEED, BUILD_TIME = 0.97, 1.1


def chosen(variable: str, known: Sequence[str]) -> list[str]:
    names = os.environ.get(variable, "").split()
    if not set(names) <= set(known):
        raise NotMeasured(f"{variable} may name only {', '.join(known)}")
    return names or list(known)


def cells(speedup: Speedup) -> list[str]:
    return [f"{speedup.instrumented:.3f}", f"{speedup.sampled:.3f}", f"±{speedup.noise:.3f}"]


def print_results(title: str, results: Sequence[Result]) -> None:
    heading = ["Instrumented", "pathprof", "Noise"]
    print_table([title, "Workload", "Profile", *heading], [
        [result.name, workload, case, *cells(speedup)] for result in results
        for workload, cases in result.timed.items() for case, speedup in cases.items()])
    print_table([f"{title}, means", "Profile", *heading, "Applied"], [
        [result.name, case, *cells(result.mean(case)), f"{applied:.1%}"] for result in results
        for case, applied in result.applied.items()])
    print_table([f"{title}, untrained", "Workload", *heading], [
        [result.name, workload, *cells(speedup)] for result in results
        for workload, speedup in result.untrained.items()])


def share(name: str, speedup: float, whole: float, noise: float, target: float | None) -> Figure:
    """A gain that is within the noise has no shares."""
    if whole - 1 <= noise:
        return Figure(f"{name}: ratio, as that gain is noise", speedup / whole, "×",
                      at_least=1 - noise if target else -math.inf)
    return Figure(name, 100 * (speedup - 1) / (whole - 1), "%",
                  at_least=100 * target if target else -math.inf, may_be_zero=True)


def fresh_share(name: str, speedup: Speedup, target: float) -> Figure:
    return share(f"{name}: of the instrumented gain", speedup.sampled, speedup.instrumented,
                 speedup.noise, target)


def figures_of(result: Result) -> Iterator[Figure]:
    fresh = result.mean(FRESH)
    yield fresh_share(result.name, fresh, PROGRAM_SHARE)
    for case in list(result.applied)[1:]:
        stale = result.mean(case)
        yield share(f"  {case}: of the fresh gain", stale.sampled, fresh.sampled, fresh.noise,
                    STALE_SHARE)
        yield share("    the same for instrumented", stale.instrumented, fresh.instrumented,
                    fresh.noise, None)
    yield Figure("  slowest untrained workload, against -O2",
                 min(each.sampled for each in result.untrained.values()), "×",
                 at_least=UNTRAINED_SPEED)
    if result.build_time is not None:
        yield Figure("  CPU time of the build, against -O2", result.build_time, "×",
                     at_most=BUILD_TIME)


def means(title: str, results: Sequence[Result]) -> Iterator[Figure]:
    for compiler in dict.fromkeys(result.compiler for result in results):
        speedups = [result.mean(FRESH) for result in results if result.compiler == compiler]
        if len(speedups) > 1:
            yield fresh_share(f"{title}, {compiler}, mean of {len(speedups)}", mean_of(speedups),
                              MEAN_SHARE)


def real(session: Session) -> Iterator[Figure]:
    """fresh and stale profiles from pathprofd on SQLite, CPython, Redis and PostgreSQL"""
    programs = [SQLite(session), CPython(session), Redis(session), PostgreSQL(session)]
    pairs = {f"{program.name}-{compiler}": (program, compiler)
             for program in programs for compiler in program.compilers}
    names = chosen("REAL", [*(program.name for program in programs), *pairs])
    cases = chosen("REAL_CASES", [FRESH, EDITED, RELEASE, BUILD])
    results = [measure(program, compiler, cases) for name, (program, compiler) in pairs.items()
               if name in names or program.name in names]
    for title, is_held_out in ("Tuned on", False), ("Held out", True):
        if group := [result for result in results if result.program.is_held_out == is_held_out]:
            print_results(title, group)
            for result in group:
                yield from figures_of(result)
            yield from means(title, group)
    if len({result.program.is_held_out for result in results}) > 1:
        yield from means("All", results)
