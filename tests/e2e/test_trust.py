"""What GCC makes of the loops in a profile, as GCC itself reports it."""
import re

import pytest

from harness import Pathprof
from loop_project import line_of, profile, shell, write

KERNELS = r"""#define N 1024
#define EACH(k) for (int k = 0; k < N; k++)
int sum, total;
static inline int through(int x, int k) { int t[4] = {x, x + 1, x + 2, x + 3}; return t[k & 3]; }
void add(int *a, int *b) {
    for (int i = 0; i < N; i++) a[i] += b[i]; // aliased
}
void macro(int *a, int *b) {
    EACH(i) a[i] ^= b[i]; // macro
}
void reduce(int *a, int *b) {
    int s = 0;
    for (int i = 0; i < N; i++) { s += b[i]; a[i] = i; } // register
    sum = s;
}
void in_memory(int *a, int *b) {
    for (int i = 0; i < N; i++) { total += b[i]; a[i] = i; } // memory
}
void shift(int *a, int *b) {
    for (int i = 0; i < N; i++) a[i] = b[i] + 3; // dependent
}
void plain(int *__restrict a, int *__restrict b) {
    for (int i = 0; i < N; i++) a[i] -= b[i]; // provable
}
void local(int *a, int *b) {
    for (int i = 0; i < N; i++) a[i] = through(a[i], b[i]); // local
}
void within(int *a, int *b, int *c) {
    for (int i = 0; i < 512; i++) { a[2 * i] = i; c[i] = b[2 * i]; a[2 * i + 1] = c[i]; } // within
}
void unused(int *a, int *b) {
    for (int i = 0; i < N; i++) a[i] |= b[i]; // unused
}
"""
MAIN = r"""#include <stdio.h>
extern int sum, total;
typedef void Kernel(int *, int *);
Kernel add, macro, reduce, in_memory, shift, plain, local;
void within(int *, int *, int *);
int a[1025], b[1025], c[1025];
int main(void) {
    for (int i = 0; i < 1025; i++) b[i] = i * i;
    add(a, b); macro(a, b); reduce(a, b); in_memory(a, b); plain(a, b); local(a, b);
    shift(b + 1, b);
    within(c, c, a);
    printf("%d %d %d %d\n", sum, total + c[77], a[999], b[999]);
}
"""
UNDECIDED = {"aliased", "macro", "register"}


@pytest.fixture(scope="module", params=["c", "cc"])
def project(request, tmp_path_factory):
    pathprof = Pathprof(tmp_path_factory.mktemp("trust"))
    pathprof.sources = [f"kernels.{request.param}", f"main.{request.param}"]
    profile(pathprof, dict(zip(pathprof.sources, [KERNELS, MAIN])))
    write(pathprof, "loops.json", pathprof.run("loops", "--json").stdout)
    return pathprof


@pytest.fixture(autouse=True)
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))


def compile_(project, *options, flags=()):
    """The marks of the loops that were reported, and of those that were vectorized."""
    said = project.run("cc", *options, "gcc", "-O2", "-Werror", "-fopt-info-vec-optimized", *flags,
                       *project.sources, "-o", "built").stderr
    assert shell(project, "./built") == shell(project, "./app")
    marks = {line_of(KERNELS, mark): mark for mark in re.findall(r"// (\w+)", KERNELS)}
    return [{marks[int(line)] for line in re.findall(rf"^kernels\.c+:(\d+):.*{words}", said, re.M)}
            for words in ("cannot rule out", "loop vectorized")]


def test_loops_are_reported_and_only_trust_marks_them(project):
    assert compile_(project, "--profile", "loops.json") == [
        UNDECIDED | {"local", "within"}, {"provable"}]
    assert compile_(project, "--profile", "loops.json", "--trust-dependences") == [
        set(), UNDECIDED | {"provable"}]


def test_a_profile_with_counts_does_the_same(project):
    project.run("cc", "--mark", "gcc", "-O2", *project.sources, "-o", "marked")
    project.run("record", "--source", "exact", "--", "./marked")
    project.run("export", "--binary", "marked", "--format", "json", "-o", "both.json")
    flags = ["-fvect-cost-model=very-cheap"]
    assert "aliased" in compile_(project, "--profile", "both.json", flags=flags)[0]
    trusted = compile_(project, "--profile", "both.json", "--trust-dependences", flags=flags)[1]
    assert "aliased" in trusted and "dependent" not in trusted


def test_a_changed_file_is_not_trusted(project):
    try:
        write(project, project.sources[0], KERNELS + "\n")
        assert compile_(project, "--profile", "loops.json", "--trust-dependences") == [
            set(), {"provable"}]
    finally:
        write(project, project.sources[0], KERNELS)


def test_trust_needs_loops_and_gcc(project):
    project.run("cc", "--mark", "--trust-dependences", "gcc", status=2)
    write(project, "none.json", '{"format": "pathprof-loops", "loops": []}')
    for name, compiler, cause in [("none", "gcc", "no loops"), ("loops", "clang", "of GCC")]:
        assert cause in project.run("cc", "--profile", f"{name}.json", "--trust-dependences",
                                    compiler, "-O2", "-c", project.sources[0], status=1).stderr


def test_fortran(pathprof):
    profile(pathprof, {"a.f90": """
        subroutine add(a, k)
          real a(4096)
          do i = 1, 1024
            a(i) = a(i + k) + 1
          end do
        end""", "main.f90": "real a(4096); a = 1; call add(a, 2000); end"})
    write(pathprof, "loops.json", pathprof.run("loops", "--json").stdout)
    for trust, expected in [([], "cannot rule out"), (["--trust-dependences"], "loop vectorized")]:
        assert expected in pathprof.run("cc", "--profile", "loops.json", *trust, "gfortran", "-O2",
                                        "-fopt-info-vec-optimized", "-c", "a.f90").stderr
