"""Builds programs with `cc --deps`, runs them, and reads their loops."""
import json
import re
from pathlib import Path

from harness import BUILD, PROGRAMS

SOURCES = PROGRAMS / "deps"
COMPILERS = {".c": "gcc", ".cc": "g++", ".f90": "gfortran"}
TECHNIQUES = ["filter", "classes", "strides", "inlining"]
CHECKED_RUNTIME = BUILD / "checked" / "libpathprof-deps.so"


def without(*techniques):
    return f"-fplugin-arg-pathprof-deps-without={','.join(techniques)}"


def instrument(pathprof, source, *flags, name="program"):
    source = SOURCES / source
    pathprof.run("cc", "--deps", COMPILERS[source.suffix], "-fchecking", source, *flags, "-o", name)
    return f"./{name}"


def profile(pathprof, *command, options=(), status=0, db=None, checked=False, **limits):
    """The loops, by line. Without `db`, they are those of this run alone.

    The checked build of the run-time asserts its invariants, and takes the `limits` that
    runtime/limits.c names.
    """
    if checked or limits:
        assert CHECKED_RUNTIME.exists()
        command = ("env", f"LD_PRELOAD={CHECKED_RUNTIME}",
                   *(f"{name}={value}" for name, value in limits.items()), *command)
    if not db:
        db = f"{len(list(Path(pathprof.folder).glob('*.db')))}.db"
    pathprof.run("deps", "--db", db, *options, "--", *command, status=status)
    loops = json.loads(pathprof.run("loops", "--json", "--db", db).stdout)["loops"]
    return {loop["line"]: loop for loop in loops if not loop["path"].startswith("/usr/")}


def line_of(source, text):
    lines = (SOURCES / source).read_text().splitlines()
    (number,) = (number for number, line in enumerate(lines, 1) if text in line)
    return number


def mismatches(source, loops, all_clauses=True):
    """Between the loops and the comments in their source: see verdicts.c."""
    found = []
    for number, line in enumerate((SOURCES / source).read_text().splitlines(), 1):
        if not (comment := re.search(r"(?://|!) is ((?:parallel|dependent|unknown).*)", line)):
            continue
        verdict, *words = comment[1].split()
        loop = loops.get(number, {"verdict": "missing", "clauses": []})
        clauses = sorted(word for word in words if word[0] != "~")
        reason = loop.get("reason", "")
        has_clauses = verdict.startswith("parallel") or (all_clauses and verdict == "dependent")
        clauses_agree = not has_clauses or sorted(loop["clauses"]) == clauses
        reason_agrees = all(re.search(rf"\b{word[1:]}\b", reason)
                            for word in words if word[0] == "~")
        if loop["verdict"] != verdict or not clauses_agree or not reason_agrees:
            found.append(f"{number}: {line.strip()}: {loop['verdict']} {loop['clauses']} {reason}")
    return found
