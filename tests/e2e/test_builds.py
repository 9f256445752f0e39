"""The recipes for C and Fortran, whose last step fails unless the build got its counts."""
import pytest

from gcc_dumps import functions_in
from recipes import copy_project, need, notices, recipe, shell

LTO = "-DCMAKE_INTERPROCEDURAL_OPTIMIZATION=ON"


def with_option(script, option):
    return script.replace("-DCMAKE_BUILD_TYPE=Release", f"-DCMAKE_BUILD_TYPE=Release {option}")


@pytest.fixture
def project(tmp_path):
    return copy_project("builds", tmp_path)


def assert_works(project, script, program="app", **variables):
    assert notices(shell(project, script, **variables)) == []
    assert shell(project, f"fast/{program}") == shell(project, f"marked/{program}")


@pytest.mark.parametrize("option", ["", LTO])
def test_cmake(project, option):
    need("cmake")
    assert_works(project, with_option(recipe("CMake"), option))


def test_meson(project):
    need("meson", "ninja")
    assert_works(project, recipe("Meson"))


def test_autotools(project):
    need("autoreconf", "automake", "libtoolize")
    assert_works(project, "autoreconf --install\n" + recipe("Autotools"), "bin/app",
                 CONFIG_SHELL="/bin/sh")


@pytest.fixture(scope="module")
def fortran(tmp_path_factory):
    need("cmake", "gfortran")
    folder = copy_project("fortran", tmp_path_factory.mktemp("fortran"))
    assert_works(folder, recipe("Fortran"))
    return folder


def test_a_procedure_of_a_fortran_module_gets_its_counts(fortran):
    shell(fortran,
          "pathprof cc --profile app.json gfortran -O3 -fPIC -fdump-ipa-all -c kernels.f90")
    assert functions_in(fortran, "kernels.f90", "pathprof-counts")["step"].share("rare") == 1 / 8


def test_the_whole_profile_of_another_build_is_named_and_fails_the_check(project, fortran):
    optimizing = recipe("CMake").partition("\n\n")[2]
    said = notices(shell(project, f"cp {fortran}/app.json .\n{optimizing}", status=1))
    assert said and all("is of another program" in each for each in said)
