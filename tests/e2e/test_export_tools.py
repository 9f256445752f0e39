"""The real Clang, llvm-profgen, BOLT and pprof read the exports."""
import re

import pytest

from exports import LLVM, ROUNDS, build_feedback, export, line_of, record_exactly, tool
from harness import PROGRAMS, build

FOR_PROFILING = "-fdebug-info-for-profiling"


def test_clang_applies_the_counts(pathprof):
    folder = pathprof.folder
    tool(folder, "clang-19", "--version")
    build_feedback(folder, FOR_PROFILING, compiler="clang-19")
    record_exactly(pathprof)
    profile = export(pathprof, "llvm", "--binary", "app")
    printed = tool(folder, "clang-19", "-O2", "-g", FOR_PROFILING, "-S", "-emit-llvm", "-o", "-",
                   f"-fprofile-sample-use={profile}", "-Rpass-analysis=sample-profile",
                   "-Rpass=pgo-icall-prom", PROGRAMS / "feedback.c")
    applied = {(int(line), int(count)) for line, count in
               re.findall(r"feedback\.c:(\d+):\d+: remark: Applied (\d+) samples", printed)}
    assert {(line_of("inner-eighth"), ROUNDS / 8), (line_of("inner-always"), ROUNDS / 2),
            (line_of("calls-complain"), ROUNDS / 100), (line_of("never"), 0),
            (line_of("main-loop"), ROUNDS), (line_of("count-down"), 5 * ROUNDS)} <= applied
    assert f"indirect call to often with count {ROUNDS * 3 // 4} out of {ROUNDS}" in printed
    assert f'"function_entry_count", i64 {2 * ROUNDS + 1}' in printed


@pytest.mark.parametrize("flags", ["", "-flto", "-gsplit-dwarf"])
def test_gcc_applies_the_counts_of_lambdas(pathprof, flags):
    folder = pathprof.folder
    build(folder, "feedback_lambdas.cc", *flags.split(), compiler="g++", name="app")
    record_exactly(pathprof)
    profile = export(pathprof, "gcc", "--binary", "app")
    tool(folder, "g++", "-O2", f"-fauto-profile={profile}", "-fdump-ipa-afdo=dump", "-c",
         PROGRAMS / "feedback_lambdas.cc")
    counts = set(map(int, re.findall(r"> \[count: (\d+)\]", (folder / "dump").read_text())))
    assert {ROUNDS // 8, ROUNDS // 5} <= counts


@pytest.mark.parametrize("source, flags", [
    ("feedback.c", [PROGRAMS / "feedback_other.c", "-funique-internal-linkage-names"]),
    ("feedback_containers.cc", ["-O3"]),
])
def test_llvm_profgen_agrees_on_the_same_stacks(pathprof, source, flags):
    folder = pathprof.folder
    compiler = LLVM / ("clang" if source.endswith(".c") else "clang++")
    tool(folder, compiler, "--version")
    build(folder, source, FOR_PROFILING, *flags, compiler=compiler, name="app")
    record_exactly(pathprof, "--dump", "stacks.txt", "--depth", 32, "--period", 101)
    pathprof.run("import", "--db", "stacks.db", "stacks.txt")
    ours = export(pathprof, "llvm", "--db", "stacks.db", "--binary", "app")
    tool(folder, LLVM / "llvm-profgen", "--binary=app", "--perfscript=stacks.txt", "--output=peer")
    report = tool(folder, LLVM / "llvm-profdata", "overlap", "--sample", "peer", ours)
    for measure in ("profile similarity", "sample overlap"):
        assert float(re.search(f"Whole program {measure}: ([0-9.]+)%", report)[1]) >= 95, report


def test_bolt_applies_the_counts(pathprof):
    folder = pathprof.folder
    # A branch that GCC has copied would split its counts.
    build_feedback(folder, "-Wl,-q", "-fno-reorder-blocks-and-partition", "-fno-thread-jumps",
                   "-freorder-blocks-algorithm=simple")
    record_exactly(pathprof)
    profile = export(pathprof, "bolt", "--binary", "app")
    printed = tool(folder, LLVM / "llvm-bolt", "app", "-o", "bolted", "-pa", "-p", profile,
                   "-reorder-blocks=ext-tsp", "-print-cfg", "-print-only=one_round")
    assert re.search(r"traces mismatching disassembled function contents: \d+ \(0.0%\)", printed)
    assert re.search(rf"Exec Count\s*: {ROUNDS}\n.*\n\s*Profile Acc\s*: 100.0%", printed)
    outcomes = {tuple(sorted(map(int, re.findall(r"count: (\d+)", line))))
                for line in printed.splitlines() if "Successors:" in line}
    assert {(ROUNDS / 8,), (0, ROUNDS), (ROUNDS / 2, ROUNDS / 2), (ROUNDS / 8, ROUNDS * 3 / 8),
            (ROUNDS / 100, ROUNDS * 99 / 100)} <= outcomes
    assert tool(folder, folder / "bolted", 100) == "done\n"


def test_pprof_shows_the_lines(pathprof):
    folder = pathprof.folder
    build_feedback(folder)
    record_exactly(pathprof)
    profile = export(pathprof, "pprof", "--binary", "app")
    printed = tool(folder, "go", "tool", "pprof", "-top", "-lines", "-nodefraction=0", profile)
    assert re.search(rf"^ *{ROUNDS // 8} .* inner \S+:{line_of('inner-eighth')} \(inline\)$",
                     printed, re.MULTILINE), printed
    assert re.search(rf"^ *{5 * ROUNDS} .* count_down \S+:{line_of('count-down')}$", printed,
                     re.MULTILINE)
