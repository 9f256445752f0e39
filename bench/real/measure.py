"""Makes the builds of one program by one compiler, and times them."""
import json
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from statistics import fmean, geometric_mean

from bench.real.builds import Builder, profile_file
from bench.real.cache import Step
from bench.real.program import Program
from bench.speedup_timing import ROUNDS, median_speedups

FRESH, EDITED, RELEASE, BUILD = "fresh", "edited", "release", "build"


@dataclass(frozen=True)
class Case:
    """Builds of one source: without a profile, and with two of one age."""
    plain: list[Step]
    instrumented: Step
    sampled: Step
    profile: Step

    def builds(self) -> list[Step]:
        return [self.instrumented, self.sampled, *self.plain]


@dataclass(frozen=True)
class Speedup:
    instrumented: float
    sampled: float
    noise: float


def mean_of(speedups: Sequence[Speedup]) -> Speedup:
    return Speedup(geometric_mean(each.instrumented for each in speedups),
                   geometric_mean(each.sampled for each in speedups),
                   fmean(each.noise for each in speedups))


@dataclass(frozen=True)
class Result:
    program: Program
    compiler: str
    timed: dict[str, dict[str, Speedup]]  # by workload, and then by case
    untrained: dict[str, Speedup]
    applied: dict[str, float]  # by case
    build_time: float | None  # with the fresh profile, over that of the plain build

    @property
    def name(self) -> str:
        return f"{self.program.name}-{self.compiler}"

    def mean(self, case: str) -> Speedup:
        return mean_of([cases[case] for cases in self.timed.values()])


def build_cases(builder: Builder, names: Sequence[str]) -> dict[str, Case]:
    plain, counts, profile = builder.baselines(builder.plain), builder.counts, builder.profile
    fresh = Case(plain, builder.instrumented("instrumented", counts),
                 builder.sampled("sampled", profile), profile)
    cases = {FRESH: fresh}
    if EDITED in names:
        cases[EDITED] = Case(
            builder.baselines(builder.edited("edited-plain", builder.cc, builder.plain)),
            builder.edited("edited-instrumented", builder.instrumented_cc(counts),
                           fresh.instrumented),
            builder.edited("edited-sampled", builder.sampled_cc(profile), fresh.sampled), profile)
    if RELEASE in names and builder.program.old_suite:
        old = Builder(builder.program, builder.compiler, is_old=True)
        print(f"  the profile of {old.source.name} is applied to {builder.source.name}")
        cases[RELEASE] = Case(plain, builder.instrumented("release-instrumented", old.counts),
                              builder.sampled("release-sampled", old.profile), old.profile)
    return cases


def time_cases(builder: Builder, cases: dict[str, Case], workload: str) -> dict[str, Speedup]:
    """All in one race. The times are kept until one of the builds changes."""
    builds = list(dict.fromkeys(build for case in cases.values() for build in case.builds()))

    def run(folder: Path) -> None:
        trees = [build.folder for build in builds]
        (folder / "seconds").write_text(json.dumps(
            [builder.program.race(trees, workload) for _ in range(ROUNDS)]))
    step = builder.step(f"times-{workload.replace(' ', '-')}",
                        (builds, builder.program.describe(workload), ROUNDS), run)
    rounds = json.loads((step.folder / "seconds").read_text())

    def speedup(case: Case) -> Speedup:
        (instrumented, sampled, *_), noise = median_speedups(
            [[seconds[builds.index(build)] for build in case.builds()] for seconds in rounds],
            plain=slice(2, None))
        return Speedup(instrumented, sampled, noise)
    return {name: speedup(case) for name, case in cases.items()}


def applied_share(program: Program, case: Case) -> float:
    return float(json.loads(program.session.output(
        program.session.pathprof, "check", "--json", "--profile", profile_file(case.profile.folder),
        *program.modules(case.sampled.folder)))["applied"])


def measure(program: Program, compiler: str, names: Sequence[str]) -> Result:
    builder = Builder(program, compiler)
    cases = build_cases(builder, names)
    return Result(
        program, compiler, {name: time_cases(builder, cases, name) for name in program.timed},
        {name: time_cases(builder, {FRESH: cases[FRESH]}, name)[FRESH]
         for name in program.untrained},
        {name: applied_share(program, case) for name, case in cases.items()},
        builder.build_time(builder.profile) if BUILD in names else None)
