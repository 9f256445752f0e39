"""A recording that comes out empty says why."""
import errno
import os
import re
import shutil
import subprocess

import pytest

from harness import PROGRAMS, build
from retries import by_chance
from skips import skip_for_missing_feature


def why_empty(pathprof, source, *command, status=None):
    errors = pathprof.run("record", "--source", source, "--", *command, status=status).stderr
    return errors.partition("nothing was recorded: ")[2]


def kernel_bound(pathprof, calls):
    return build(pathprof.folder, "kernel_bound.s", "-nostdlib", "-static",
                 f"-Wa,--defsym,CALLS={calls}")


@pytest.fixture(scope="module")
def spin32(tmp_path_factory):
    program = tmp_path_factory.mktemp("spin32") / "spin32"
    subprocess.run(["gcc", "-m32", "-nostdlib", "-static", PROGRAMS / "spin32.s", "-o", program],
                   check=True)
    try:
        subprocess.run([program], check=True)
    except OSError as failure:
        if failure.errno != errno.ENOEXEC:
            raise
        skip_for_missing_feature("32-bit programs")
    return program


def test_an_exact_run_of_a_32_bit_program(pathprof, spin32):
    assert "32-bit code" in why_empty(pathprof, "exact", spin32, status=0)
    pathprof.run("record", "--source", "exact", "--", "env", spin32)
    assert (pathprof.lost("not_64_bit"), pathprof.lost("untraceable")) == (1, 0)


def test_samples_of_a_32_bit_program(pathprof, source, spin32):
    with by_chance():
        assert "32-bit code" in why_empty(pathprof, source, spin32, status=0)


def test_an_exact_run_of_a_set_id_program(pathprof):
    program = shutil.copy(shutil.which("true"), pathprof.folder)
    os.chmod(program, 0o4755)
    assert "set-id" in why_empty(pathprof, "exact", program, status=0)


def test_an_exact_run_without_a_decision(pathprof):
    program = kernel_bound(pathprof, 0)
    assert "ran no branch that decides" in why_empty(pathprof, "exact", program, status=0)


def test_a_program_that_stays_in_the_kernel(pathprof, source):
    program = kernel_bound(pathprof, 8)
    with by_chance():
        assert re.search("in the kernel|a system call",
                         why_empty(pathprof, source, program, status=0))
