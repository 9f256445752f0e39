"""What `cc --profile` adds to the compilation of one file, with profiles of two sizes."""
import json
import shutil
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from bench.figures import Figure
from bench.session import Session

# CPython's profile has about 3,000 functions.
SIZES = {"1x": 300, "10x": 3000}
FUNCTIONS_IN_FILE = 10
BRANCHES_IN_FUNCTION = 16
FILES_IN_MODULE = 100
ROUNDS = 9
SETTLING_SECONDS = 3
BYTES_PER_MB = 1 << 20


def source_text(prefix: str) -> str:
    """Every file has a static `helper`, so that each needs its namesakes hidden."""
    tests = "".join(f"    if (n % {k + 2} == 0)\n        sink += {'helper' * (k == 0)}(n + {k});\n"
                    for k in range(BRANCHES_IN_FUNCTION))
    return ("#include <stdio.h>\n#include <stdlib.h>\nextern volatile unsigned sink;\n"
            "__attribute__((noinline)) static unsigned helper(unsigned n)\n"
            "{\n    return n % 7 ? n : sink;\n}\n" +
            "".join(f"void {prefix}_{i}(unsigned n)\n{{\n{tests}}}\n"
                    for i in range(FUNCTIONS_IN_FILE - 1)))


def seed_profile(session: Session, compiler: str) -> dict[str, Any]:
    """A real profile of one file, part0.c."""
    names = [f"part0_{i}" for i in range(FUNCTIONS_IN_FILE - 1)]
    (session.folder / "part0.c").write_text(source_text("part0"))
    (session.folder / "seed.c").write_text(
        "volatile unsigned sink;\n" + "".join(f"void {name}(unsigned);\n" for name in names) +
        "int main(void) { for (unsigned n = 0; n < 2000; n++) {" +
        "".join(f" {name}(n);" for name in names) + " } }\n")
    session.run(session.pathprof, "cc", "--mark", compiler, "-O2", "part0.c", "seed.c",
                "-o", "seed")
    database = session.new_database()
    session.run(*session.recorder("exact", database), "./seed")
    return json.loads(session.output(session.pathprof, "export", "--db", database, "--binary",
                                     "seed", "--format", "json", "-o", "-"))


def module_text(seed: dict[str, Any], first: int) -> str:
    """The seed's file, copied under other names, hashes and addresses."""
    def copies(key: str, change: Callable[[Any, int], Any]) -> list[Any]:
        return [change(item, number) for number in range(first, first + FILES_IN_MODULE)
                for item in seed.get(key, []) if item.get("name") != "main"]

    def renamed(item: Any, number: int) -> Any:
        return json.loads(json.dumps(item).replace("part0", f"part{number}"))

    def rehashed(item: Any, number: int) -> Any:
        return {**item, "name_hash": item["name_hash"] ^ (number << 8),
                "checksum": item["checksum"] ^ number}

    def moved(item: Any, number: int) -> Any:
        return {key: hex(int(value, 16) + (number << 20)) if str(value)[:2] == "0x" else value
                for key, value in item.items()}

    changes = {"functions": renamed, "probes": renamed, "marks": rehashed, "edges": moved,
               "branches": moved, "ranges": moved}
    return json.dumps({**seed, "module": {**seed["module"], "path": f"/lib/lib{first:x}x.so"},
                       **{key: copies(key, changes[key]) for key in changes if key in seed}},
                      separators=(",", ":"))


def write_large_profile(seed: dict[str, Any], files: int, path: Path) -> None:
    with path.open("w") as output:
        output.write('{"format":"pathprof-profile","version":2,"modules":[')
        for first in range(0, files, FILES_IN_MODULE):
            output.write("," * (first > 0) + module_text(seed, first))
        output.write("]}")


def with_compiler(session: Session, compiler: str) -> Iterator[Figure]:
    seed = seed_profile(session, compiler)
    cache, profile = session.folder / "build-cache", session.folder / "large.json"
    plain = [compiler, "-O2", "-g", "-c", "part0.c"]
    times = []
    prefix = ["env", f"XDG_CACHE_HOME={cache}", session.pathprof, "cc", "--profile", profile]
    for size, files in SIZES.items():
        write_large_profile(seed, files, profile)
        time.sleep(SETTLING_SECONDS)
        first = session.measure(*prefix, *plain)
        yield Figure(f"{compiler}, {size}: size of the profile",
                     profile.stat().st_size / BYTES_PER_MB, "MB")
        yield Figure("  the first file, which converts it", first.cpu_seconds, "s")
        yield Figure("  its peak memory", first.peak_mb, "MB")
        rounds = []
        for _ in range(ROUNDS):
            shutil.rmtree(cache / "pathprof" / "cc-parts", ignore_errors=True)
            rounds.append((session.measure(*prefix, *plain).seconds,
                           session.measure(*plain).seconds))
        ours, alone = min(each[0] for each in rounds), min(each[1] for each in rounds)
        times.append(ours)
        yield Figure("  a later file, with the optimizations that counts bring", ours, "s")
        yield Figure("  the same without pathprof", alone, "s")
    yield Figure("  a later file, over its time at 1x", times[1] / times[0], "x", at_most=1.1)
    profile.unlink()
    shutil.rmtree(cache)


def files(session: Session) -> Iterator[Figure]:
    """one file's compilation, with a profile as large as CPython's and one of ten times that"""
    for compiler in ("gcc", "clang-19"):
        yield from with_compiler(session, compiler)
