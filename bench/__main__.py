"""python -m bench [NAME...]: measures each figure, and prints it beside its target."""
import argparse
import os
import sys
import tempfile
from pathlib import Path

from bench import estimation, export, fleet, importing, recording, scaling, service, speedup
from bench import dependences, false_profiles, losses, parallel, report, services, shares
from bench import adequacy, build_cost, random_programs, stalls, superblocks, survey
from bench.real.figures import real
from bench.runner import Benchmark, run_all
from bench.session import Session
from bench.workloads import missing_packages

BENCHMARKS: dict[str, Benchmark] = {
    "figure5": estimation.figure5,
    "stacks": estimation.stacks,
    "model": scaling.model,
    "million": scaling.million,
    "exact": scaling.exact,
    "merge": fleet.merge,
    "noise": fleet.noise,
    "coverage": recording.coverage,
    "survey": survey.survey,
    "rivals": survey.rivals,
    "overhead": recording.overhead,
    "latency": recording.latency,
    "memory": recording.memory,
    "minute": recording.minute,
    "services": services.services,
    "losses": losses.losses,
    "shares": shares.shares,
    "budget": service.budget,
    "kills": service.kills,
    "soak": service.soak,
    "import": importing.gigabyte,
    "report": report.opening,
    "export": export.speed,
    "large": export.large,
    "counts": export.counts,
    "cc": build_cost.files,
    "check": adequacy.against_exact,
    "deps": dependences.cost,
    "techniques": dependences.techniques,
    "slices": dependences.slices,
    "gcc": speedup.gcc,
    "gcc-lines": speedup.gcc_lines,
    "figure3": superblocks.figure3,
    "figure6": superblocks.figure6,
    "stalls": stalls.kernels,
    "false": false_profiles.real_programs,
    "csmith": random_programs.csmith,
    "propeller": superblocks.propeller,
    "clang": speedup.clang,
    "bolt": speedup.bolt,
    "real": real,
    "openmp": parallel.openmp,
}


def parse_names() -> list[str]:
    parser = argparse.ArgumentParser(
        prog="python -m bench", formatter_class=argparse.RawDescriptionHelpFormatter,
        epilog="\n".join(f"{name:10}{run.__doc__}" for name, run in BENCHMARKS.items()))
    parser.add_argument("names", nargs="*", metavar="NAME", help="a benchmark (default: all)")
    names: list[str] = parser.parse_args().names
    for name in names:
        if name not in BENCHMARKS:
            parser.error(f"there is no benchmark '{name}'; choose from {', '.join(BENCHMARKS)}")
    return names or list(BENCHMARKS)


def main() -> int:
    names = parse_names()
    if missing := missing_packages():
        sys.exit(f"bench: first run: apt-get install {' '.join(missing)}")
    build = Path(os.environ.get("PATHPROF_BUILD", "build")).resolve()
    if not (build / "pathprof").exists():
        sys.exit(f"bench: {build}/pathprof is missing; run make")
    with tempfile.TemporaryDirectory(prefix="bench-", dir=build) as folder:
        chosen = {name: BENCHMARKS[name] for name in names}
        return 0 if run_all(Session(build, Path(folder)), chosen) else 1


if __name__ == "__main__":
    sys.exit(main())
