"""The benchmark of large programs edits source as it says, and keeps only what is still valid."""
import subprocess

import pytest

from bench.real import edits
from bench.real.cache import cached
from bench.real.program import Constant
from bench.session import NotMeasured

HEADER = "int second(int), third(int), fourth(int), fifth(int);\n#define MADE(x) made_##x\n"
SOURCE = r"""#include <stdio.h>
#include "app.h"
static int first(int);
static int MADE(up)(int n) { return n + 1; }

static int first(
  int n /* a count; never (negative) */
){
#ifdef NEVER
  if (n) {
#else
  switch (n % 3) {
#endif
case 0: {
  n += '}';
}
  }
  n += made_up(n);
  if (n > 1000000) n = 1000;
  return n;
}
""" + "".join(f"int {name}(int n)\n{{\n    n *= 3;\n    return n % 17;\n}}\n"
              for name in ("second", "third", "fourth", "fifth")) + r"""
int main(void) { printf("%d\n", first(6) + second(7) + third(8) + fourth(9) + fifth(10)); }
"""
HOTTEST = ["first", "made_up", "second", "third", "fourth", "fifth", "main"]
LIMIT = Constant("app.c", "1000000", "2000000")


def output_of(tree):
    return subprocess.check_output("cc -O2 -c app.c && cc app.o && ./a.out", shell=True, cwd=tree)


@pytest.fixture
def tree(tmp_path):
    (tmp_path / "app.c").write_text(SOURCE)
    (tmp_path / "app.h").write_text(HEADER)
    return tmp_path


def test_edits_reach_the_machine_code_of_five_functions_and_keep_the_result(tree):
    before = output_of(tree)
    edits.write(tree, edits.edit(tree, HOTTEST, LIMIT))
    assert output_of(tree) == before
    symbols = subprocess.check_output(["nm", tree / "app.o"], text=True)
    assert symbols.count(" tracing.") == 10 and " second_v2\n" in symbols
    assert '"half done"); }\n  if (n > 2000000)' in (tree / "app.c").read_text()


@pytest.mark.parametrize("hottest, constant, cause", [
    (HOTTEST[:4], LIMIT, "only these functions could be edited: first, second, third"),
    (HOTTEST, Constant("app.c", "17", "19"), "app.c does not hold '17' exactly once")])
def test_fewer_edits_than_promised_are_a_failure(tree, hottest, constant, cause):
    output_of(tree)
    with pytest.raises(NotMeasured, match=cause):
        edits.edit(tree, hottest, constant)


def test_a_step_is_made_again_after_what_it_needs_and_after_a_failure(tmp_path):
    made = []

    def steps(key, make_last=made.append):
        made.clear()
        cached(tmp_path / "last", cached(tmp_path / "first", key, made.append), make_last)
        return [folder.name for folder in made]

    assert steps(1) == ["first", "last"]
    assert steps(1) == []
    (tmp_path / "first").rmdir()
    assert steps(1) == ["first", "last"]
    with pytest.raises(ZeroDivisionError):
        steps(2, lambda folder: 1 / 0)
    assert steps(2) == ["last"]
