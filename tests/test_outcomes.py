"""Which skips fail, which failures are retried, and how both are counted."""
import os
import subprocess
import sys
import textwrap

import pytest

from harness import ROOT, TIMEOUT_SECONDS

HEAD = """
import pathlib
import pytest
from harness import Pathprof
from retries import by_chance
from skips import skip_for_missing_feature

def count_run():
    with open("runs", "a") as runs:
        runs.write("x")
    return len(pathlib.Path("runs").read_text())
"""


def run_pytest(folder, text, *options, strict=""):
    """With the project's own configuration. Returns the lines of the output."""
    (folder / "test_made.py").write_text(HEAD + textwrap.dedent(text))
    result = subprocess.run(
        [sys.executable, "-m", "pytest", "-c", ROOT / "setup.cfg", "--rootdir", folder,
         "-p", "conftest", "-p", "no:cacheprovider", *options, "test_made.py"],
        cwd=folder, capture_output=True, text=True, timeout=TIMEOUT_SECONDS,
        env={**os.environ, "PYTHONPATH": f"{ROOT}:{ROOT}/tests", "PATHPROF_STRICT": strict})
    lines = result.stdout.splitlines()
    assert lines, result.stderr
    assert (result.returncode == 0) == (", 0 failed" in lines[-1]), result.stdout
    return lines


SKIPS = """
    @pytest.fixture
    def compiler():
        pytest.skip("no compiler")

    def test_in_the_body():
        pytest.skip("no rights")

    def test_in_a_fixture(compiler):
        pass

    @pytest.mark.skipif(True, reason="no recording")
    def test_marked():
        pass

    @pytest.mark.parametrize("version", [])
    def test_no_parameters(version):
        pass

    def test_declared():
        skip_for_missing_feature("a PMU")
"""


@pytest.mark.parametrize("options", [[], ["-n", "1"]])
def test_a_strict_run_allows_only_the_declared_skip(tmp_path, options):
    lines = run_pytest(tmp_path, SKIPS, *options, strict="1")
    assert lines[-2:] == ["retries: 0", "0 passed, 4 failed, 1 skipped"]
    assert "a strict run allows no such skip: no rights" in lines


@pytest.mark.parametrize("strict", ["", "0"])
def test_another_run_allows_every_skip(tmp_path, strict):
    assert run_pytest(tmp_path, SKIPS, strict=strict)[-1] == "0 passed, 0 failed, 5 skipped"


@pytest.mark.parametrize("text", ["pytest.importorskip('no_such_module')",
                                  "@pytest.mark.xfail\ndef test_it(): assert False"])
def test_a_strict_run_allows_no_skipped_file_and_no_expected_failure(tmp_path, text):
    assert run_pytest(tmp_path, text, strict="1")[-1] == "0 passed, 1 failed, 0 skipped"


def test_a_strict_run_tells_cmockas_skips_apart(tmp_path):
    (tmp_path / "unit.c").write_text("""
        #include "tests/support/skip.h"
        #include "tests/support/toolchain.h"
        static void declared(void **state) { skip_for_missing_feature("AVX"); }
        static void plain(void **state) { print_message("it needs root\\n"); skip(); }
        static void silent(void **state) { skip(); }
        int main(void)
        {
            const struct CMUnitTest tests[] = {
                cmocka_unit_test(declared), cmocka_unit_test(plain), cmocka_unit_test(silent)};
            return cmocka_run_group_tests(tests, NULL, NULL);
        }""")
    subprocess.run(f"gcc -I'{ROOT}' $(pkg-config --cflags glib-2.0) unit.c -lcmocka -o unit",
                   shell=True, cwd=tmp_path, check=True)
    lines = run_pytest(tmp_path, f"""
        import test_units

        @pytest.mark.parametrize("case", ["declared", "plain", "silent"])
        def test_it(case):
            test_units.test_unit("{tmp_path}/unit", case)
    """, strict="1")
    assert lines[-1] == "0 passed, 2 failed, 1 skipped"
    assert not any(line.startswith("FAILED") and "declared" in line for line in lines)


@pytest.mark.parametrize("options", [[], ["-n", "1", "--dist", "loadgroup"]])
@pytest.mark.parametrize("lucky_run, retries, closing", [
    (2, 1, "2 passed, 0 failed"), (3, 2, "2 passed, 0 failed"), (4, 2, "1 passed, 1 failed")])
def test_bad_luck_is_retried_twice_and_counted(tmp_path, options, lucky_run, retries, closing):
    lines = run_pytest(tmp_path, f"""
        def test_it(tmp_path):
            (tmp_path / "each run has its own").mkdir()
            with by_chance():
                assert count_run() == {lucky_run}

        def test_next():
            pass
    """, *options)
    assert lines[-2:] == [f"retries: {retries}, of test_made.py::test_it ({retries})",
                          f"{closing}, 0 skipped"]
    assert (tmp_path / "runs").read_text() == "x" * (1 + retries)


def test_nothing_else_is_retried(tmp_path):
    lines = run_pytest(tmp_path, """
        @pytest.fixture
        def faulty_teardown():
            yield
            assert False

        def test_plain():
            assert count_run() < 0

        def test_a_hard_check_after_bad_luck():
            with by_chance():
                assert False
            assert count_run() < 0

        def test_a_fault_in_the_teardown_after_bad_luck(faulty_teardown):
            with by_chance():
                assert count_run() < 0

        @pytest.mark.parametrize("error", [KeyError, IndexError, ZeroDivisionError, StopIteration])
        def test_another_error(error):
            count_run()
            with by_chance():
                raise error

        def test_an_exit_status(tmp_path):
            count_run()
            with by_chance():
                Pathprof(tmp_path, "sh").run("-c", "echo holds no recording >&2; exit 1")
    """)
    assert lines[-2:] == ["retries: 0", "0 passed, 9 failed, 0 skipped"]
    assert (tmp_path / "runs").read_text() == "x" * 8
