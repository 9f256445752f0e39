"""The patch must apply, build with OpenMP, and leave the results as they were."""
import contextlib
import os
import re
import shlex
import shutil
import signal
import subprocess

import pytest

from bench.rig import wait_for
from dependences import SOURCES
from harness import ROOT, TIMEOUT_SECONDS, Pathprof
from loop_project import (compiler_of, instrument, line_of, loops_by_mark, profile, shell,
                          verdicts, write)
from retries import by_chance

THREADS = "OMP_NUM_THREADS=3 OMP_WAIT_POLICY=passive"
SOURCE = r"""#include <stdio.h>
#define N 300
#define EACH(k) for (int k = 0; k < N; k++)
double a[N][N], sum;
static void scale(double *row) {
    for (int j = 0; j < N; j++) row[j] *= 2; // callee
}
int main(void) {
    int i, j, last = 0;
    double t, total = 0;
    for (i = 0; i < N; i++) // outer
        for (j = 0; j < N; j++) { t = i + j; a[i][j] = t; } // inner
    for (i = 0; i < N; i++) scale(a[i]); // caller
    for (int step = 1; step < 3; step++) for (i = 0; i < N; i++) { // shared
        for (j = step; j < N; j++) a[i][j] += a[i][j] / 2 + step;
    }
    for (i = 0; i < N; i++) for (j = 0; j <= i; j++) total += a[i][j]; // triangle
    EACH(k) { EACH(m) a[k][m] += 1; last = k; } // macro
    i = 0;
    while (i < N) { EACH(m) a[i][m] += 1; i++; } // while
    for (i = 0; i < 4; i++) a[0][i] = 0; // tiny
    for (i = 1; i < N; i++) EACH(m) a[i][m] += a[i - 1][m]; // serial
    printf("%.17g %.17g %d %d\n", total, a[N - 1][7], last, i);
}
""".replace("    ", "\t")


def apply_and_compare(pathprof, name, *arguments, options=()):
    """Returns the patched text, and what was said."""
    build = f"{compiler_of(name)} -O1 -w {shlex.quote('./' + name)} -o plain -lm"
    run = f"{THREADS} ./plain {' '.join(arguments)}"
    before = shell(pathprof, f"{build} && {run}")
    text = (pathprof.folder / name).read_bytes()
    result = pathprof.run("parallelize", *options, text=False)
    assert (pathprof.folder / name).read_bytes() == text
    shell(pathprof, "git init -q . && git apply", result.stdout)
    assert shell(pathprof, f"{build} -fopenmp && {run}") == before
    return (pathprof.folder / name).read_bytes().decode(), result.stderr.decode()


@pytest.mark.parametrize("name, mark, ending", [("a.c", "", "\n"),
                                                ("my dir/-grüße 'b'.cc", "\ufeff", "\r\n")])
def test_the_outermost_loops_that_pay_get_directives(pathprof, name, mark, ending):
    profile(pathprof, {name: mark + SOURCE.replace("\n", ending)})
    patched, said = apply_and_compare(pathprof, name)
    assert patched.startswith(mark) and patched.count(ending) == patched.count("\n")
    directives = dict(map(reversed, re.findall(
        r"\t#pragma omp parallel for ?(.*?)\r?\n.*// (\w+)", patched)))
    assert directives.keys() == {"outer", "caller", "shared", "triangle", "macro"}
    assert directives["outer"] == "private(j, t)"
    assert directives["shared"] == "private(j)"
    assert directives["macro"] == "firstprivate(last) lastprivate(last)"
    assert re.fullmatch(r"private\(j\) reduction\(\+:total\) schedule\(static,\d+\)",
                        directives["triangle"])
    assert "floating-point reduction of total" in patched
    assert "floating-point reduction of total" in said
    assert re.search(rf":{line_of(SOURCE, 'while')}:2 .* while loop", said)

    profile(pathprof, {name: patched})
    assert pathprof.run("parallelize").stdout == ""


def test_a_named_loop_need_not_pay(pathprof):
    profile(pathprof, {"a.c": SOURCE})
    patch = pathprof.run("parallelize", "--loop", f"a.c:{line_of(SOURCE, 'tiny')}").stdout
    assert patch.count("#pragma") == 1 and re.search(r"#pragma.*\n.*// tiny", patch)
    inner = pathprof.run("parallelize", "--loop", f"a.c:{line_of(SOURCE, 'triangle')}:26").stdout
    assert re.search(r"#pragma.*\n\+\tfor \(j = 0; j <= i", inner)
    (pathprof.folder / "below").mkdir()
    result = Pathprof(pathprof.folder / "below").run("parallelize", "--db", "../pathprof.db")
    assert result.stdout == "" and "not below the current folder" in result.stderr


COPIES = r"""#include <stdio.h>
int a[99999], b[99999];
static int last(int n) {
    int t = -1;
    for (int i = 0; i < n; i++) { t = a[i] + 5; b[i] = t; } // empty
    return t;
}
static int index_after(int n) {
    int i = 7;
    for (i = 3; i < n; i++) b[i]++; // index
    return i;
}
int main(int argc, char **argv) {
    int k = argc + 500, s = argc + 900;
    for (int i = k; i < 99999; i++) { k = i; a[i] = k % 3; } // start
    for (int i = s; i < 99999; i++) s += a[i]; // sum
    printf("%d %d %d %d %d\n", s, last(99999), last(0), index_after(99999), index_after(0));
}
"""


def test_copies_are_right_in_headers_and_in_loops_without_iterations(pathprof):
    profile(pathprof, {"a.c": COPIES})
    patched = apply_and_compare(pathprof, "a.c")[0]
    assert re.findall(r"#pragma.*\n.*// (\w+)", patched) == ["empty"]


FIXED_FORM = """\
      PROGRAM OLD
      DIMENSION A(200,200)
      DO 10 J = 1, 200
      DO 10 I = 1,
     &  200
      T = I + J
   10 A(I,J) = T
      PRINT *, A(7,9), A(200,200)
      END
"""


def test_fixed_form_fortran(pathprof):
    profile(pathprof, {"old.f": FIXED_FORM})
    assert re.search(r"\n!\$omp parallel do private\((i, )?t\)\n      DO 10 J",
                     apply_and_compare(pathprof, "old.f")[0])


SETTINGS = """\
module settings
  real :: far, plain
  namelist /group/ far
end module
"""
NAMES = """\
subroutine reads(a)
  real :: a(99999)
  namelist /own/ near, total
  total = 0
  do i = 1, 99999 ! near
    near = i
    a(i) = mod(near, 3)
  end do
  do i = 1, 99999 ! total
    total = total + a(i)
  end do
  write(*, nml=own)
end
program names
  use settings, only: far, other => plain
  real :: a(99999)
  call reads(a)
  do i = 1, 99999 ! namesake
    near = i
    a(i) = a(i) + near
  end do
  do i = 1, 99999 ! far
    far = i
    a(i) = a(i) + far
  end do
  do i = 1, 99999 ! other
    other = i
    a(i) = a(i) + other
  end do
  print *, a(77), a(99999)
end
"""


def test_fortran_names_that_no_clause_may_have(pathprof):
    profile(pathprof, {"settings.f90": SETTINGS, "names.f90": NAMES})
    result = pathprof.run("parallelize")
    assert re.findall(r"!\$omp.*\n.*! (\w+)", result.stdout) == ["total", "namesake"]
    assert result.stderr.count("namelist") == 2 and result.stderr.count("renames") == 1
    shell(pathprof, "git init -q . && git apply", result.stdout.encode())
    build = "gfortran -fopenmp settings.f90 names.f90 -o threaded"
    assert shell(pathprof, f"{build} && {THREADS} ./threaded") == shell(pathprof, "./app")


def test_the_clauses_of_fortran_compile_and_keep_the_result(pathprof):
    text = (SOURCES / "verdicts.f90").read_text()
    profile(pathprof, {"a.f90": text})
    chosen = [f"--loop=a.f90:{number}" for number, line in enumerate(text.splitlines(), 1)
              if "! is parallel" in line]
    patched = apply_and_compare(pathprof, "a.f90", options=chosen)[0]
    for clause in ("private(j, work)", "reduction(+:counts)", "private(fresh)"):
        assert re.search(rf"omp.*{re.escape(clause)}", patched)


TEMPLATE = r"""#include "shift.h"
int main(int argc, char **) {
    static int a[9]; static char b[9];
    argc > 1 ? shift(b) : shift(a);
}
"""
SHIFT = r"""template <typename Item> void shift(Item *items) {
    for (int i = 0; i < 8; i++) items[i]++; // shift
}
"""


def test_a_template_is_parallel_once_all_its_instances_have_run(pathprof):
    write(pathprof, "shift.h", SHIFT)
    profile(pathprof, {"a.cc": TEMPLATE})
    assert "shift<char>" in loops_by_mark(pathprof)["shift"]["reason"]
    pathprof.run("deps", "--", "./app", "char")
    assert verdicts(pathprof) == {"shift": "parallel"}
    write(pathprof, "a.cc", TEMPLATE.replace("char b", "long b"))
    assert "a.cc has changed" in loops_by_mark(pathprof)["shift"]["reason"]
    profile(pathprof, {"a.cc": TEMPLATE.replace("char b", "int b")})
    assert verdicts(pathprof) == {"shift": "parallel"}


@pytest.mark.parametrize("name, size", [("nbody.c", "60"), ("mandelbrot.c", "20"), ("heat.c", "2"),
                                        ("kmeans.cc", "130"), ("spectrum.f90", "100")])
def test_numeric_programs(pathprof, name, size):
    shutil.copy(ROOT / "bench/programs/numeric" / name, pathprof.folder)
    pathprof.run("cc", "--deps", compiler_of(name), name, "-o", "app", "-lm")
    pathprof.run("deps", "--", "./app", size)
    assert "omp parallel" in apply_and_compare(pathprof, name, size)[0]


TRIALS = r"""#include <stdio.h>
int a[4][30000];
int main(void) {
    for (int k = 0; k < 2; k++) // wrong
        for (int i = 0; i < 30000; i++) a[k][i] = i; // fast
    for (int i = 0; i < 30000; i++) a[2][i] = i; // slow
    for (int i = 0; i < 30000; i++) a[3][i] = i; // broken
    printf("%d\n", a[1][77]);
}
"""
# Real speed is too unsteady for a test, so these commands look at the copy, and act a part.
HAS = 'has() { grep -B1 "// $1" a.c | grep -q pragma; }; '
BUILD = HAS + "if has broken; then echo 'error: no' >&2; exit 1; fi; gcc -fopenmp a.c -o built"
RUN = HAS + """./built; echo "took $$ ms" >&2; has wrong && echo 1 >>log; echo 2 >>log
               has fast || sleep 1; has slow && sleep 0.7; true"""


@pytest.fixture(scope="module")
def trials(tmp_path_factory):
    pathprof = Pathprof(tmp_path_factory.mktemp("trials"))
    instrument(pathprof, {"a.c": TRIALS})
    pathprof.run("deps", "--", "./app")
    write(pathprof, "log", "0\n")
    return pathprof


def verify(pathprof, build, run, status=0):
    return pathprof.run("parallelize", "--verify", "--build", build, "--run", run, status=status)


def test_verify_keeps_only_what_is_right_and_faster(trials):
    before = sorted(os.listdir(trials.folder))
    result = verify(trials, BUILD, RUN)
    assert result.stdout.count("#pragma") == 1 and re.search(r"#pragma.*\n.*// fast", result.stdout)
    for mark, outcome in [("wrong", 'line 2 of log was "2" and is "1"'), ("fast", "kept"),
                          ("slow", "not clearly faster"), ("broken", "build fails: error: no")]:
        assert re.search(rf"a.c:{line_of(TRIALS, mark)} .*{outcome}", result.stderr)
    assert sorted(os.listdir(trials.folder)) == before
    assert (trials.folder / "a.c").read_text() == TRIALS
    assert (trials.folder / "log").read_text() == "0\n"


# It prints its own time without naming it, and under a heading a time that no pause changes.
TIMED = """start=$(date +%s%N); i=0; while [ $i -lt 60000 ]; do i=$((i + 1)); done
           echo "Total : $(($(date +%s%N) - start))"; echo "Time Summary:"; echo "  DDOT : 0.$$"
        """


@pytest.mark.parametrize("run, outcome", [
    ('has slow && r=$$; echo "checksum ${r-1} time 0.$$"', "the results differ"),
    ('has slow && r=2; echo "took $$ ms, ${r-1}" >log', "the results differ: line 1 of log"),
    (TIMED + "echo 1", "it won")], ids=["race", "file", "unnamed"])
def test_verify_leaves_out_timings_and_nothing_else(trials, run, outcome):
    with by_chance() if TIMED in run else contextlib.nullcontext():
        result = trials.run("parallelize", "--verify", "--build", BUILD, "--run", HAS + run,
                            "--loop", f"a.c:{line_of(TRIALS, 'slow')}", status=None)
        assert outcome in result.stderr


def test_verify_compares_a_file_that_the_command_names(trials, tmp_path):
    run = f'has slow && r=2; echo "sum ${{r-1}}" >{tmp_path}/out; echo ok'
    result = trials.run("parallelize", "--verify", "--build", BUILD, "--run", HAS + run,
                        "--loop", f"a.c:{line_of(TRIALS, 'slow')}")
    assert f'line 1 of {tmp_path}/out was "sum 1" and is "sum 2"' in result.stderr


@pytest.mark.parametrize("writing", ["echo $r >>", "echo $$,$r >"])
def test_verify_passes_over_no_file_that_may_hold_a_result(trials, tmp_path, writing):
    run = f"r=1; has slow && r=2; echo ok; {writing}{tmp_path}/out"
    result = trials.run("parallelize", "--verify", "--build", BUILD, "--run", HAS + run,
                        "--loop", f"a.c:{line_of(TRIALS, 'slow')}", status=1)
    assert f"of {tmp_path}/out was" in result.stderr and not result.stdout


@pytest.mark.parametrize("build, run, cause", [
    ("exit 4", "true", "exit status 4"),
    ("true", "false", "--run command fails"),
    ("true", "true", "no result"),
    ("true", "echo $$", "two runs of the unchanged program differ"),
    ("true", "echo 1", "-fopenmp"),
])
def test_verify_refuses_commands_that_prove_nothing(trials, build, run, cause):
    result = verify(trials, build, run, status=1)
    assert cause in result.stderr and result.stdout == ""


def test_an_interrupted_verification_leaves_nothing_behind(trials, tmp_path):
    (tmp_path / "tmp").mkdir()
    command = trials.command("parallelize", "--verify", "--run", "true", "--build",
                             f"touch {tmp_path}/began; sleep 600")
    with subprocess.Popen(command, cwd=trials.folder,
                          env=os.environ | {"TMPDIR": str(tmp_path / "tmp")}) as process:
        wait_for((tmp_path / "began").exists)
        process.send_signal(signal.SIGINT)
        assert process.wait(TIMEOUT_SECONDS) == -signal.SIGINT
    assert not os.listdir(tmp_path / "tmp")
