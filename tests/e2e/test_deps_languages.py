"""A loop is in the language in which it was compiled, whatever its file is called."""
import sqlite3

import pytest

from loop_project import shell, write

C_MAIN = """#include <stdio.h>
unsigned v[30000];
int main(void) {
    unsigned m = ~0u;
    for (int i = 0; i < 30000; i++) v[i] = 0xf0f0 | i;
#include "body.fn"
    printf("%x\\n", m);
}
"""
C_BODY = "for (int i = 0; i < 30000; i++)\n    m &= v[i];\n"
FORTRAN_BODY = """      do i = 1, 30000
        m = iand(m, ior(61680, i))
      end do
"""
FORTRAN_MAIN = """      program main
      integer i, m
      m = -1
      include 'body.inc'
      print *, m
      end
"""
WHOLE_FORTRAN = FORTRAN_MAIN.replace("      include 'body.inc'\n", FORTRAN_BODY)


def patched(pathprof, command):
    """The patch, once it has built and given the same result."""
    patch = pathprof.run("parallelize").stdout
    before = shell(pathprof, f"{command} -o plain && ./plain")
    shell(pathprof, "git init -q . && git apply", patch.encode())
    assert shell(pathprof, f"{command} -fopenmp -o plain && OMP_NUM_THREADS=3 ./plain") == before
    return patch


def profile(pathprof, files, command):
    for name, text in files.items():
        write(pathprof, name, text)
    pathprof.run("cc", "--deps", *command.split(), "-o", "app")
    pathprof.run("deps", "--", "./app")


@pytest.mark.parametrize("files, command, language, clause", [
    ({"a.c": C_MAIN, "body.fn": C_BODY}, "gcc a.c", "c", "reduction(&:m)"),
    ({"a.f90": FORTRAN_MAIN, "body.inc": FORTRAN_BODY}, "gfortran a.f90", "free-form-fortran",
     "reduction(iand:m)"),
    ({"a.f90": WHOLE_FORTRAN}, "gfortran -ffixed-form a.f90", "fixed-form-fortran", "\n+!$omp"),
    ({"a.f": WHOLE_FORTRAN}, "gfortran -ffree-form a.f", "free-form-fortran", "      !$omp")])
def test_the_compiler_names_the_language(pathprof, files, command, language, clause):
    profile(pathprof, files, command)
    assert {loop["language"] for loop in pathprof.query("loops")["loops"]} == {language}
    assert clause in patched(pathprof, command)


@pytest.mark.parametrize("files, command", [
    ({"a.f90": FORTRAN_MAIN, "body.inc": FORTRAN_BODY}, "gfortran a.f90"),
    ({"a.f": WHOLE_FORTRAN.replace("      ", "")}, "gfortran -ffree-form a.f"),
    ({"a.txt": WHOLE_FORTRAN}, "gfortran -x f77 a.txt")])
def test_hot_loops_are_found_whatever_the_suffix(pathprof, files, command):
    for name, text in files.items():
        write(pathprof, name, text.replace("30000", "300000"))
    shell(pathprof, f"{command} -g -o plain")
    pathprof.run("record", "--source", "exact", "--", "./plain")
    pathprof.run("cc", "--deps", *command.split(), "-o", "app")
    pathprof.run("deps", "--hot", "--", "./app")
    loop, = pathprof.query("loops")["loops"]
    assert loop["verdict"] == "parallel-with-clauses"


def test_a_loop_without_a_recorded_language_goes_by_its_suffix(pathprof):
    profile(pathprof, {"a.f90": WHOLE_FORTRAN}, "gfortran a.f90")
    with sqlite3.connect(pathprof.folder / "pathprof.db") as database:
        database.execute("UPDATE loop_tally SET obstacles = obstacles & 7")
    database.close()
    assert "reduction(iand:m)" in patched(pathprof, "gfortran a.f90")
