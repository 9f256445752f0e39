"""Generated loop nests: both trackers and every technique against a brute-force model."""
import os
import random

import pytest

import nests
from dependences import TECHNIQUES, instrument, profile, without
from harness import Pathprof

SEED = int(os.environ.get("NESTS_SEED", 1))
COUNT = int(os.environ.get("NESTS_COUNT", 120))


@pytest.fixture(scope="module")
def generated(tmp_path_factory):
    pathprof = Pathprof(tmp_path_factory.mktemp("nests"))
    made = nests.random_nests(SEED, COUNT)
    source = pathprof.folder / "nests.c"
    source.write_text(nests.source_of(made))
    instrument(pathprof, source, name="fast")
    instrument(pathprof, source, without(*TECHNIQUES), name="plain")
    return pathprof, made, profile(pathprof, "./fast")


def verdicts(loops):
    return {line: loop["verdict"] for line, loop in loops.items()}


def test_the_model_computes_what_the_program_does(generated):
    pathprof, made, _ = generated
    printed = pathprof.run("deps", "--", "./fast").stdout.split()
    assert printed == [str(nests.Machine(nest).checksum()) for nest in made]


def test_verdicts_are_those_of_the_model(generated):
    _, made, loops = generated
    seen = []
    for nest in made:
        machine = nests.Machine(nest)
        machine.checksum()
        for loop, trips in machine.entries.items():
            found = loops[loop.line]
            assert found["verdict"].split("-")[0] in nests.verdicts_of(machine, loop), found
            assert (found["entries"], found["iterations"]) == (len(trips), sum(trips))
            seen.append(found["verdict"])
    assert all(seen.count(verdict) >= COUNT // 20 for verdict in
               ("parallel", "parallel-with-clauses", "dependent", "unknown"))


def test_parallel_loops_give_the_same_result_in_any_order(generated):
    _, made, loops = generated
    chance = random.Random(SEED)
    orders = [reversed, *[lambda values: chance.sample(values, len(values))] * 3]
    for nest in made:
        expected = nests.Machine(nest).checksum()
        for loop in nests.loops_of(nest.loop):
            found = loops.get(loop.line)
            for order in orders if found and found["verdict"].startswith("parallel") else []:
                threads = nests.Threads(nest, loop, found["variables"], order)
                assert threads.checksum() == expected, found


@pytest.mark.parametrize("program, options, variables", [
    ("./plain", ["--tracker", "hash"], {}),
    ("./plain", [], {}),
    ("./fast", ["--tracker", "hash"], {}),
    ("./fast", ["--jobs", 3], {}),
    ("./plain", [], {"checked": True}),
    ("./fast", ["--tracker", "hash"], {"CLOCK_LIMIT": "5000"}),
    ("./fast", [], {"CLOCK_LIMIT": "50"}),
])
def test_no_technique_changes_a_verdict(generated, program, options, variables):
    pathprof, _, loops = generated
    assert verdicts(profile(pathprof, program, options=options, **variables)) == verdicts(loops)


def test_settling_at_once_errs_seldom_and_only_towards_safety(generated):
    """It may miss the reads after a loop that first reuses a variable in a later entry."""
    pathprof, _, loops = generated
    hasty = profile(pathprof, "./fast", CHECK_BUDGET="1")
    assert sum(loop["unwatched"] > 0 for loop in hasty.values()) > COUNT // 4
    changes = [(loop["verdict"], hasty[line]["verdict"]) for line, loop in loops.items()
               if loop["verdict"] != hasty[line]["verdict"]]
    assert set(changes) <= {("parallel-with-clauses", "unknown"), ("dependent", "unknown")}
    assert len(changes) <= len(loops) // 100
