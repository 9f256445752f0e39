"""Whether programs that run in turn get their true share of the weight."""
import subprocess
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from bench.figures import Figure
from bench.rig import Rig, cpu_seconds, other_builds
from bench.service import compile_target, new_rig, stop_and_check
from bench.session import Session

ROUNDS = 5
TURNS_BETWEEN_RESTARTS = 7  # so that each restart comes before another program


@dataclass(frozen=True)
class Turn:
    milliseconds: int
    in_a_row: int = 1
    at_once: int = 1


# All run the same code, so equal user time deserves equal weight.
TURNS = {"long": Turn(3000), "short": Turn(1000), "brief": Turn(30, in_a_row=50),
         "parallel": Turn(1000, at_once=2)}


def take_turn(rig: Rig, name: str) -> None:
    turn = TURNS[name]
    for _ in range(turn.in_a_row):
        for process in [rig.spawn(rig.folder / name, "plain", turn.milliseconds,
                                  cgroup=rig.cgroup(name), stdout=subprocess.DEVNULL)
                        for _ in range(turn.at_once)]:
            process.wait()


def shares(session: Session) -> Iterator[Figure]:
    """the weights of four programs that run in turn, across exports and restarts of pathprofd"""
    with new_rig(session) as rig:
        for name, build in zip(TURNS, other_builds(compile_target(session, "busy"))):
            (rig.folder / name).write_bytes(build)
            (rig.folder / name).chmod(0o755)
            rig.cgroup(name)
        rig.configure(f"cgroup = /{rig.name}.slice", "flush = 2s", "profile-interval = 2s",
                      f"profile-folder = {rig.folder}/profiles")
        turns, exports = list(TURNS) * ROUNDS, 0
        starts = range(0, len(turns), TURNS_BETWEEN_RESTARTS)
        for first in starts:
            rig.start()
            for name in turns[first:first + TURNS_BETWEEN_RESTARTS]:
                take_turn(rig, name)
            stop_and_check(rig)
            exports += rig.health()["profiles"]
        weights = Counter({Path(module["path"]).name: module["share"]
                           for module in rig.query("status")["modules"]})
        seconds = {name: cpu_seconds(rig.cgroup(name)).user for name in TURNS}
    yield Figure("restarts", len(starts) - 1)
    yield Figure("exports", exports, at_least=len(starts))
    for name, own in seconds.items():
        true_share = own / sum(seconds.values())
        yield Figure(f"{name}: its share of the weight over its {true_share:.0%} of the time",
                     weights[name] / true_share, at_least=0.9, at_most=1.1)
