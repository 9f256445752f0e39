"""What a target of pathprofd loses by its own measure, and what other tasks lose.

Whole runs differ by several percent on a shared machine, so the loss is measured in two parts
(programs/twins.c). Two equal processes take turns of half a millisecond, and only one is a target:
their difference is all that a target pays beyond a bystander. They then swap roles, which cancels
any difference of their own. What a bystander pays is the gaps that timers make in its clock, less
those with no daemon. The target's loss is the sum.

LOSSES='forks pid' runs only those loads and kinds of target.
"""
import json
import math
import os
import subprocess
from collections.abc import Iterator
from dataclasses import dataclass
from statistics import fmean
from typing import Any

from bench.figures import Figure, print_table
from bench.rig import Rig
from bench.service import new_rig
from bench.session import NotMeasured, Session

LOADS = {"busy": "a busy loop", "prefork": "a pre-forking server", "switches": "switches",
         "forks": "forks", "threads": "threads"}
KINDS = ["pid", "cgroup"]
SETTLING_SECONDS, SECONDS, SECONDS_WITHOUT = 2, 9, 0.7


@dataclass(frozen=True)
class Loss:
    operations: float  # a second
    target: float
    error: float  # the standard error of that
    bystander: float
    anyway: float  # to timers with no daemon: next to nothing, unless another profiler runs
    left_out: float  # the share of rounds that another task or the host disturbed
    reported: float  # the overhead by the daemon's own count


def measure(rig: Rig, command: list[object], kind: str) -> Loss:
    twins = rig.spawn(*command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, bufsize=0)

    def run(seconds: float) -> Any:
        assert twins.stdin and twins.stdout
        twins.stdin.write(f"{seconds}\n".encode())
        return json.loads(twins.stdout.readline())

    assert twins.stdout
    pids = json.loads(twins.stdout.readline())
    for pid in pids:
        (rig.cgroup(str(pid)) / "cgroup.procs").write_text(str(pid))
    without, runs, healths = [run(SECONDS_WITHOUT)], [], []
    for pid in pids:
        rig.configure(*([f"cgroup = /{rig.name}.slice/{pid}"] if kind == "cgroup" else []))
        rig.start(*(["--pid", pid] if kind == "pid" else []))
        run(SETTLING_SECONDS)
        runs.append(run(SECONDS))
        rig.stop()
        healths.append(rig.health())
        # A load of forks is nearly all in the kernel, so it may pay for ticks and give no sample.
        if not healths[-1]["overhead_ns"]:
            raise NotMeasured(f"pathprofd did not see its target\n{rig.log()}")
        without.append(run(SECONDS_WITHOUT))
    anyway = fmean(each["gaps"] for each in without)
    bystander = fmean(each["gaps"] for each in runs) - anyway
    return Loss(fmean(each["operations"] for each in runs),
                (runs[0]["excess"] - runs[1]["excess"]) / 2 + bystander,
                math.hypot(*(each["error"] for each in runs)) / 2, bystander, anyway,
                fmean(each["left_out"] for each in runs),
                fmean(each["overhead_ns"] / each["cpu_ns"] for each in healths))


def losses(session: Session) -> Iterator[Figure]:
    """the time that pathprofd takes from programs that switch, fork and start threads"""
    chosen = os.environ.get("LOSSES", "").split()
    if not set(chosen) <= {*LOADS, *KINDS}:
        raise NotMeasured(f"LOSSES may name only {', '.join([*LOADS, *KINDS])}")
    program, found = session.compile("twins", "-pthread", "-lm"), {}
    for load in [each for each in LOADS if each in chosen] or LOADS:
        for kind in [each for each in KINDS if each in chosen] or KINDS:
            name = LOADS[load]
            with new_rig(session) as rig:
                loss = found[name, kind] = measure(rig, [program, load], kind)
            yield Figure(f"{name}, as a {kind} (error {100 * loss.error:.2f})", 100 * loss.target,
                         "%", at_most=1.2)
    print_table(["Load", "Target", "Operations a second", "The target loses", "As reported",
                 "A bystander loses", "Other timers", "Rounds left out"],
                [[*case, f"{round(loss.operations, -2):,.0f}",
                  f"{loss.target:.2%} ± {100 * loss.error:.2f}", f"{loss.reported:.2%}",
                  f"{loss.bystander:.2%}", f"{loss.anyway:.2%}", f"{loss.left_out:.1%}"]
                 for case, loss in found.items()])
    yield Figure("a bystander loses, at most", 100 * max(loss.bystander for loss in found.values()),
                 "%", at_most=0.8)
