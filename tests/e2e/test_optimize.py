"""`optimize` on a program that tells from its own build whether to be slow, or wrong."""
import json
import os
import re
import subprocess

import pytest

from harness import BUILD, Pathprof

# The build script defines PROFILED, LTO and ORDERED if the compiler's wrapper has those steps.
SOURCE = r"""
#include <stdio.h>
#include <time.h>
#include <unistd.h>
volatile unsigned sink;
int main(void)
{
    while (clock() < CLOCKS_PER_SEC / 25)
        for (int i = 0; i < 100000; i++)
            if (i % 4 == 0)
                sink += i;
    if (!PROFILED)
        usleep(150000);
    printf("answer %d\n", LTO ? 41 : 42);
    return ORDERED;
}
"""
SCRIPT = r"""
has() { grep -qIe "$1" "$(command -v gcc)" && echo 1 || echo 0; }
gcc -O2 -DPROFILED=$(has ' --profile') -DLTO=$(has -flto) -DORDERED=$(has -Xlinker) 'my app.c' \
    -o app
"""
COMMANDS = ["--build", "sh build.sh", "--run", "./app"]


def files_in(folder):
    return {path.name: path.stat().st_mtime_ns for path in folder.iterdir()}


@pytest.fixture
def project(pathprof):
    (pathprof.folder / "my app.c").write_text(SOURCE)
    (pathprof.folder / "build.sh").write_text(SCRIPT)
    return pathprof


def test_only_a_step_that_is_faster_and_right_is_kept(project):
    folder, before = project.folder, files_in(project.folder)
    said = Pathprof(folder, BUILD / "pathprof").run("optimize", *COMMANDS).stdout
    assert re.search(r"profile +\d+\.\d+ .* kept", said)
    assert re.search(r"prefetching +not tried: no load stalls", said)
    assert re.search(r"link-time optimization +dropped: the results differ", said)
    assert re.search(r"order of functions +dropped: the results differ", said)
    assert re.search(r"BOLT +(\d\.\d+ |dropped: it changes no code|not tried)", said), said

    after = files_in(folder)
    assert after.pop("pathprof-optimized") and after == before
    left = folder / "pathprof-optimized"
    line = said.splitlines()[-1]
    assert line in (left / "table.txt").read_text() and line in (left / "build").read_text()
    assert json.loads((left / "profile.json").read_text())["marks"]

    moved = folder.rename(folder.with_name(f"{folder.name} moved"))
    subprocess.run(line, shell=True, cwd=moved, check=True,
                   env={**os.environ, "XDG_CACHE_HOME": str(moved)})
    assert subprocess.check_output("./app", cwd=moved) == b"answer 42\n"
    assert b"usleep" not in (moved / "app").read_bytes()


@pytest.mark.parametrize("build,run,complaint", [
    ("false", "./app", "the --build command fails before any change"),
    ("true", "./app", "the --run command fails before any change"),
    ("true", "true", "prints and writes no result"),
    ("true", "echo a", "ran no compiler from PATH with -O"),
    ("sh build.sh", "echo a", "no sample fell in a program below this folder")])
def test_a_command_that_cannot_work_is_named(project, build, run, complaint):
    before = files_in(project.folder)
    assert complaint in project.run("optimize", "--build", build, "--run", run, status=1).stderr
    assert files_in(project.folder) == before


def test_no_folder_of_the_users_is_replaced(project):
    (project.folder / "src").mkdir()
    assert "name another with -o" in project.run("optimize", *COMMANDS, "-o", "src",
                                                 status=1).stderr
    for name in "..", "a/b", "a:b":
        assert "without / or :" in project.run("optimize", *COMMANDS, "-o", name, status=2).stderr


def test_a_copy_does_not_lead_back_to_the_users_folder(project):
    folder = project.folder
    (folder / "out").mkdir()
    (folder / "link").symlink_to(folder / "out")
    (folder / "configured").mkdir()
    (folder / "configured" / "CMakeCache.txt").touch()
    said = project.run("optimize", "--build", "touch link/made && ls configured", "--run", "true",
                       status=1).stderr
    assert "the copy leaves out configured" in said and "ls: " in said
    assert files_in(folder / "out") == {} and (folder / "configured" / "CMakeCache.txt").exists()

    (folder / "CMakeCache.txt").touch()
    assert "start in a clean source folder" in project.run("optimize", *COMMANDS, status=1).stderr


CALLERS = """
volatile int sink;
__attribute__((noipa)) void callee(void) { sink++; }
__attribute__((noipa)) void unused(void) { sink--; }
__attribute__((noipa)) void caller(void) { for (int i = 0; i < 999; i++) callee(); }
int main(void) { caller(); }
"""


@pytest.mark.parametrize("linker", ["bfd", "lld"])
def test_the_order_puts_a_callee_behind_its_caller(pathprof, linker):
    (pathprof.folder / "app.c").write_text(CALLERS)
    compile = ["gcc", "-O2", "-g", "-ffunction-sections", f"-fuse-ld={linker}", "app.c"]
    subprocess.run(compile, cwd=pathprof.folder, check=True)
    pathprof.run("record", "--source", "exact", "--", "./a.out")
    pathprof.run("export", "--binary", "a.out", "--format", "order", "-o", "order.ld")
    subprocess.run([*compile, "-Wl,-T,order.ld"], cwd=pathprof.folder, check=True)
    subprocess.run("./a.out", cwd=pathprof.folder, check=True)
    symbols = subprocess.check_output(["nm", "-n", "a.out"], cwd=pathprof.folder, text=True)
    assert re.findall(r"T (calle.|unused)", symbols) == ["caller", "callee", "unused"]
