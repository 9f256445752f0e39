"""Falsifies marked profiles, with which a program must still behave as it does without."""
import json
import random
import subprocess
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from bench.figures import Figure
from bench.session import Session
from bench.speedup_builds import Builder
from bench.speedup_programs import Program, programs

FACTS = ("blocks", "passages", "calls", "steps", "hashes", "edges", "call_sites")


def with_invented_paths(profile: Any, seed: int) -> Any:
    """Claims that every edge is hot, and that random walks along them are always completed."""
    generator = random.Random(seed)
    for function in profile["marks"]:
        onward: dict[int, list[int]] = {}
        for fact in function["blocks"] + function["passages"]:
            fact["count"] = 10 ** 6
        for passage in function["passages"]:
            onward.setdefault(passage["from"], []).append(passage["to"])
        function["steps"] = []
        for walk in range(12 if onward else 0):
            block = generator.choice(list(onward))
            for step in range(80):
                function["steps"].append({"superblock": walk, "step": step, "block": block,
                                          "count": 10 ** 4})
                block = generator.choice(onward.get(block, [0]))
    return profile


def functions_within(instances: Any) -> Iterator[Any]:
    for instance in instances:
        yield instance
        yield from functions_within(instance["inlined"])


def with_even_branches(profile: Any) -> Any:
    """Claims that every edge is taken equally often."""
    for function in profile["marks"]:
        function["blocks"] = [{"block": each["block"], "count": 10 ** 6}
                              for each in function["hashes"] if each["block"] > 1]
        function["passages"] = [{"from": edge["from"], "to": edge["to"], "count": 10 ** 6}
                                for edge in function["edges"]]
    return profile


def with_invented_stalls(profile: Any, seed: int, stalling: float = 0.3) -> Any:
    """Claims that history predicts no branch, and that many loads have strides.

    On the share `stalling` of the lines, loads stall.
    """
    generator = random.Random(seed)
    lengths: dict[str, int] = {}
    for function in functions_within(profile["functions"]):
        last = max((line["line"] - function["line"] for line in function["lines"]), default=0)
        lengths[function["name"]] = max(last, lengths.get(function["name"], 0))
    load = {"kind": "load", "size": 4, "time": 0.5, "spread": 2 ** 30, "fresh": 1, "stride": 0,
            "descends": False, "strided": 0}
    profile["instructions"] = []
    for name, offset in ((name, at) for name, last in lengths.items() for at in range(last + 1)):
        claims = [{"kind": "branch", "taken": 0.5, "missed": 0.5}]
        claims += [load] * (generator.random() < stalling)
        claims += [{**load, "size": size, "strided": 1, "descends": generator.random() < 0.3,
                    "stride": generator.choice((1, size, size, 24))}
                   for size in (1, 2, 4, 8) if generator.random() < 0.5]
        profile["instructions"] += [
            {"address": "0x0", "runs": 10 ** 4, "places": [{"function": name, "offset": offset}],
             **claim} for claim in claims]
    return profile


def with_nonsense(profile: Any, seed: int) -> Any:
    """Replaces a fifth of the numbers in its marks."""
    generator = random.Random(seed)
    for function in profile["marks"]:
        for fact in (fact for kind in FACTS
                     for fact in function[kind]):
            for key in fact:
                if generator.random() < 0.2:
                    largest = 2 ** (64 if key == "count" else 32) - 1
                    fact[key] = generator.choice([0, 1, generator.randrange(40), largest])
    return profile


FALSIFIERS: list[Callable[[Any, int], Any]] = [with_invented_paths, with_invented_stalls,
                                               with_nonsense]


def outputs(session: Session, program: Program, binary: Path) -> list[bytes]:
    return [subprocess.check_output([str(binary), *arguments], cwd=session.folder)
            for arguments in program.timed.values()]


def real_programs(session: Session) -> Iterator[Figure]:
    """Lua, bzip2 and gsm, built with false profiles under GCC's internal checks"""
    for program in (each for each in programs(session) if not each.is_cxx()):
        builder = Builder(session, program, "false", "gcc")
        plain = builder.marked()
        true_profile = builder.sample(plain, "json").read_text()
        expected, changed = outputs(session, program, plain), 0
        for falsify in FALSIFIERS:
            profile = builder.folder / f"{falsify.__name__}.json"
            profile.write_text(json.dumps(falsify(json.loads(true_profile), 1)))
            binary = builder.with_profile(falsify.__name__, profile, "-fchecking")
            changed += outputs(session, program, binary) != expected
        yield Figure(f"{program.name}: false profiles, of 3, that change its output", changed,
                     at_most=0)
