"""What prefetching, branch-free code and superblocks for modes gain over GCC's instrumented PGO."""
from collections.abc import Iterator

from bench.figures import Figure, print_table
from bench.session import PROGRAMS, Session
from bench.speedup import measure
from bench.speedup_builds import Builder, Builds
from bench.speedup_programs import TIMING_SEED, TRAINING_SEED, Program

NO_LOSS = 0
# Each kernel of programs/stalls.c with its size, its work for about a second, and its target.
KERNELS = {"probe of a large hash table": ("probe", 24, 30, 1.4),
           "hash table with chains": ("chains", 23, 15, 1.1),
           "merge sort of random keys": ("mergesort", 20, 8, 1.1),
           "quicksort of random keys": ("quicksort", 20, 12, 1.1),
           "binary search": ("search", 14, 12, 1.1),
           "heap": ("heap", 12, 15, 1.1),
           "PageRank, in the cache": ("pagerank", 15, 1200, NO_LOSS),
           "PageRank, large": ("pagerank", 22, 200, NO_LOSS),
           "binary search, ordered keys": ("ordered", 14, 50, NO_LOSS),
           "binary search, large": ("search", 26, 2, NO_LOSS),
           "heap, large": ("heap", 24, 5, NO_LOSS)}


def cases() -> Iterator[tuple[str, Program, float]]:
    for name, (kernel, bits, millions, target) in KERNELS.items():
        training, timed = ([kernel, str(bits), str(work), str(seed)] for work, seed in
                           ((2 * millions, TRAINING_SEED), (millions, TIMING_SEED)))
        yield name, Program(f"{kernel}{bits}", [PROGRAMS / "stalls.c"], [], training,
                            {name: timed}), target
    name = "tests of a word with three modes"
    yield name, Program("modes", [PROGRAMS / "modes.c"], [], ["1", "30000"],
                        {name: ["2", "15000"]}), 1.4


def kernels(session: Session) -> Iterator[Figure]:
    """kernels that stall or mispredict, and inputs on which they do not, beside -fprofile-use"""
    session.require_lookahead()
    rows, figures = [], []
    for name, program, target in cases():
        builder = Builder(session, program, "stalls", "gcc")
        plain = builder.plain()
        sampled = builder.with_profile("sampled", builder.sample(plain[0], "json"))
        result = measure(session, name, Builds(plain, builder.instrumented(), sampled),
                         program.timed[name])
        gain = result.sampled / result.instrumented
        rows.append([name, f"{result.instrumented:.2f}", f"{result.sampled:.2f}",
                     f"±{result.noise:.2f}", f"{gain:.2f}"])
        figures.append(Figure(f"{name}: against instrumented", gain, "×",
                              at_least=target or 1 - result.noise))
    print_table(["Speed-up over -O2", "Instrumented", "pathprof", "Noise", "Their ratio"], rows)
    yield from figures
