"""Runs benchmarks, and fails each that misses a target or measures nothing."""
import subprocess
import traceback
from collections.abc import Callable, Iterator, Mapping

from bench.figures import Figure
from bench.session import NotMeasured, Session

Benchmark = Callable[[Session], Iterator[Figure]]


def cause_of(failure: Exception) -> str:
    if isinstance(failure, NotMeasured):
        return str(failure)
    if isinstance(failure, subprocess.CalledProcessError):
        command = " ".join(map(str, failure.cmd[:12]))
        return f"{command} ended with status {failure.returncode}\n{failure.stderr or ''}".strip()
    if isinstance(failure, FileNotFoundError):
        return f"{failure.filename} is missing"
    traceback.print_exception(failure)
    return f"{type(failure).__name__}: {failure}"


def run_one(session: Session, benchmark: Benchmark) -> list[Figure]:
    figures = []
    for figure in benchmark(session):
        if not figure.is_measured():
            raise NotMeasured(f"'{figure.name.strip()}' came out as {figure.value}")
        print(figure, flush=True)
        figures.append(figure)
    if not figures:
        raise NotMeasured("it gave no figure")
    return figures


def run_all(session: Session, benchmarks: Mapping[str, Benchmark]) -> bool:
    """Goes on after a failure. Returns whether all was measured, and met its target."""
    figures, causes = [], {}
    for name, benchmark in benchmarks.items():
        print(f"\n{name}: {benchmark.__doc__}", flush=True)
        try:
            figures += run_one(session, benchmark)
        except Exception as failure:
            causes[name] = cause_of(failure)
            print(f"  FAILED: {causes[name]}", flush=True)
    verdicts = [figure.is_met() for figure in figures if figure.has_target()]
    print(f"\n{sum(verdicts)} of {len(verdicts)} targets met")
    if causes:
        print(f"{len(causes)} of {len(benchmarks)} benchmarks failed: {', '.join(causes)}")
    return all(verdicts) and not causes
