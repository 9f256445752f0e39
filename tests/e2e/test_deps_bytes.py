"""Accesses of mixed widths to one buffer, against a model that looks at each byte."""
import itertools
import random
from dataclasses import dataclass

import pytest

from dependences import instrument, profile
from harness import Pathprof

COUNT = 250
HEAD = """#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#define AT(bits, at) ((struct __attribute__((packed, may_alias)) { uint##bits##_t x; } *)(at))->x
"""


@dataclass
class Access:
    writes: bool
    size: int
    start: int
    row: int
    stride: int

    def statement(self):
        at = f"buffer + {self.start} + {self.row} * i + {self.stride} * j"
        if self.size > 8:
            return f"memset({at}, j, {self.size});"
        item = f"AT({8 * self.size}, {at})"
        return f"{item} = j;" if self.writes else f"seen[i][j] ^= {item};"

    def bytes(self, i, j):
        first = self.start + self.row * i + self.stride * j
        return range(first, first + self.size)


def random_nest(chance):
    stride = chance.choice([1, 2, 4, 8, 8, 12, 16, 24, 264])
    trips = chance.choice([2, 3, 5, 40])
    row = stride * trips + chance.choice([0, 0, 0, 8, 256, -1, -4, -8])
    accesses = []
    for _ in range(chance.randint(1, 3)):
        size = chance.choice([size for size in (1, 2, 4, 8, 8, 256) if size <= stride])
        offset = chance.choice([0, size * chance.randrange(8), chance.randrange(16)])
        accesses.append(Access(size > 8 or chance.random() < 0.5, size, 64 + offset, row, stride))
    return trips, accesses


def conflict(accesses, iterations):
    """Each iteration is a list of pairs of the counters."""
    touched, written = {}, set()
    for number, points in enumerate(iterations):
        for access, point in itertools.product(accesses, points):
            for byte in access.bytes(*point):
                touched.setdefault(byte, set()).add(number)
                written.update([byte] * access.writes)
    return any(len(touched[byte]) > 1 for byte in written)


@pytest.fixture(scope="module")
def generated(tmp_path_factory):
    pathprof = Pathprof(tmp_path_factory.mktemp("bytes"))
    chance, expected = random.Random(1), {}
    lines = [*HEAD.splitlines(), "char *buffer; long seen[3][40];"]
    for number in range(COUNT):
        trips, accesses = random_nest(chance)
        rows = [[(i, j) for j in range(trips)] for i in range(3)]
        lines.append(f"static void nest{number}(void) {{ for (int i = 0; i < 3; i++)")
        expected[len(lines)] = conflict(accesses, rows)
        body = " ".join(access.statement() for access in accesses)
        lines.append(f"for (int j = 0; j < {trips}; j++) {{ {body} }} }}")
        expected[len(lines)] = any(conflict(accesses, [[point] for point in row]) for row in rows)
    renew = "free(buffer); buffer = aligned_alloc(256, 1 << 16);"
    calls = (f"{renew * (number % 40 == 0)} nest{number}();" for number in range(COUNT))
    source = pathprof.folder / "bytes.c"
    source.write_text("\n".join([*lines, "int main(void) {", *calls, "}"]))
    instrument(pathprof, source)
    return pathprof, expected


@pytest.mark.parametrize("options, variables", [
    ([], {}),
    ([], {"checked": True}),
    (["--tracker", "hash"], {}),
    ([], {"CLOCK_LIMIT": "50"}),
    ([], {"CHECK_BUDGET": "1"}),
])
def test_a_loop_is_dependent_just_if_its_iterations_share_a_byte(generated, options, variables):
    pathprof, expected = generated
    assert 0.2 < sum(expected.values()) / len(expected) < 0.8
    loops = profile(pathprof, "./program", options=options, **variables)
    assert {line: loop["verdict"] for line, loop in loops.items()} == {
        line: "dependent" if shares else "parallel" for line, shares in expected.items()}
