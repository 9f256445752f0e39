"""Go programs are recorded unharmed, and Go's own tools read the export."""
import os
import re
import subprocess

import pytest

from harness import PROGRAMS, ROOT, Pathprof
from recipes import copy_project, recipe, shell
from retries import by_chance

ROUNDS = 40000
SOURCE = (PROGRAMS / "go/main.go").read_text().splitlines()


def line_of(text):
    [number] = [i for i, line in enumerate(SOURCE, 1) if text in line]
    return number


@pytest.fixture(scope="module")
def go():
    """The variables that select a recent Go. scripts/install-deps may have installed it."""
    path = f"{ROOT}/build/conda-go/bin:{os.environ['PATH']}"
    version = subprocess.run("go version", shell=True, env={"PATH": path}, text=True,
                             capture_output=True).stdout
    if not re.search(r"go1\.(2[3-9]|[3-9]\d)", version):
        pytest.skip("it needs Go 1.23, for its tool preprofile")
    return {"PATH": path, "GOTOOLCHAIN": "local", "CGO_ENABLED": "0"}


@pytest.fixture(scope="module")
def project(tmp_path_factory, go):
    folder = copy_project("go", tmp_path_factory.mktemp("go"))
    shell(folder, recipe("Go"), GOGC="1000", **go)  # it saves the compiler time
    return folder


def test_the_compiler_inlines_and_devirtualizes_hot_calls(project, go):
    def decisions(profile):
        printed = shell(project, f"go build -pgo={profile} -gcflags=-m -o again .", **go)
        return set(re.findall(r"main.go:(\d+):\d+: (inlining|PGO devirtualizing) .* to (\S+)",
                              printed))

    gained = decisions("app.pprof") - decisions("off")
    for mark, decision, callee in [("// pointer-method", "PGO devirtualizing", "(*Square).Area"),
                                   ("// value-method", "PGO devirtualizing", "Strip.Area"),
                                   ("// hot", "inlining", "scramble"),
                                   ("// from-inlined", "inlining", "scramble"),
                                   ("// generic", "inlining", "fold[go.shape.int]")]:
        assert (str(line_of(mark)), decision, callee) in gained
    assert str(line_of("// cold")) not in {line for line, _, _ in gained}


def test_each_call_has_its_exact_count_once(project, go):
    lines = shell(project, "go tool preprofile -i app.pprof", **go).splitlines()[1:]
    calls = {(caller, callee, int(numbers.split()[0])): int(numbers.split()[1])
             for caller, callee, numbers in zip(lines[::3], lines[1::3], lines[2::3])
             if callee.startswith("main.") and caller not in ("runtime.main", "main.main")}

    def call(caller, mark, callee):
        return f"main.{caller}", f"main.{callee}", line_of(f"// {mark}") - line_of(f"func {caller}")

    assert calls == {
        call("measure", "pointer-method", "(*Square).Area"): ROUNDS * 3 // 4,
        call("measure", "pointer-method", "(*Circle).Area"): ROUNDS // 4,
        call("measure", "value-method", "Strip.Area"): ROUNDS,
        call("measure", "closure", "coldTwice"): ROUNDS * 3 // 4,
        call("measure", "closure", "main.func1"): ROUNDS // 4,
        call("measure", "hot", "scramble"): ROUNDS,
        call("measure", "to-inlined", "inlined"): ROUNDS,
        call("inlined", "from-inlined", "scramble"): ROUNDS,
        call("measure", "generic", "fold[go.shape.int]"): ROUNDS,
        call("measure", "cold", "scramble"): 1,
    }


def test_goroutines_that_are_preempted_and_grow_their_stacks_are_unharmed(tmp_path, go, source):
    shell(tmp_path, f"go build -o app {PROGRAMS}/goroutines.go", **go)
    pathprof = Pathprof(tmp_path)
    assert "same\n" in pathprof.record_some("--source", source, "--", "./app").stderr
    with by_chance():
        assert "main.descend" in pathprof.run("export", "--force", "--binary", "app", "--format",
                                              "llvm", "-o", "-").stdout
