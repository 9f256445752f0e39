"""What `cc` is given is either used, or named with the reason why not; and that once in a build."""
import json
import re
import shlex
import shutil
import subprocess
import time

import pytest

from gcc_dumps import functions_in
from harness import ROOT
from projects import REMARKS, SINK, applied, main, part, rare_calls, record, write

APP = {"src/a.c": part("run_a", 10), "src/b.c": part("run_b", 4), "src/sink.c": SINK,
       "src/main.c": main("run_a", "run_b")}
TOOL = {"src/main.c": "int help(void), more(void);\nint main(void) { return help() + more(); }\n",
        "src/help.c": "int help(void) { return 0; }\n",
        "src/more.c": "int more(void) { return 0; }\n"}


@pytest.fixture(autouse=True)
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))


@pytest.fixture(scope="module")
def profiles(tmp_path_factory):
    folders = {compiler: tmp_path_factory.mktemp("app") for compiler in ("gcc", "clang-19")}
    return {compiler: record(folder, compiler, *write(folder, APP))
            for compiler, folder in folders.items()}


def notices(folder, *command):
    result = subprocess.run(list(map(str, command)), cwd=folder, text=True, capture_output=True)
    assert result.returncode == 0, result.stdout + result.stderr
    return re.findall(r"^pathprof: (.*)", result.stdout + result.stderr, re.M)


def cmake(pathprof, files, *mode, launchers=("COMPILER",), options=()):
    write(pathprof.folder, {**files, "CMakeLists.txt": "cmake_minimum_required(VERSION 3.21)\n"
                            f"project(app C)\nadd_executable(app {' '.join(files)})\n"})
    launcher = ";".join(pathprof.command("cc", *mode))
    assert notices(pathprof.folder, "cmake", "-B", "out", "-DCMAKE_BUILD_TYPE=Release", *options,
                   "-DCMAKE_C_COMPILER=gcc",
                   *(f"-DCMAKE_C_{kind}_LAUNCHER={launcher}" for kind in launchers)) == []
    return notices(pathprof.folder, "cmake", "--build", "out", "-j2")


def test_cmake_with_another_programs_profile(pathprof, profiles):
    [said] = cmake(pathprof, TOOL, "--profile", profiles["gcc"])
    assert re.search("is not optimized by the profile.* another program, .*/app;", said)


def test_cmake_with_its_own_profile_and_files_that_never_ran(pathprof, profiles):
    files = {**APP, "src/help.c": TOOL["src/help.c"]}
    assert cmake(pathprof, files, "--profile", profiles["gcc"]) == []


def test_cmake_with_lto_makes_marks_or_says_why_not(pathprof):
    lto = ["-DCMAKE_INTERPROCEDURAL_OPTIMIZATION=ON"]
    [said] = cmake(pathprof, APP, "--mark", options=lto)
    assert "no marks" in said and "CMAKE_C_LINKER_LAUNCHER" in said

    recipe = re.findall(r"-DCMAKE_C_(\w+)_LAUNCHER", (ROOT / "man/pathprof-cc.1.scd").read_text())
    assert cmake(pathprof, APP, "--mark", options=lto, launchers=recipe) == []
    assert b".debug_pathprof" in (pathprof.folder / "out/app").read_bytes()


def test_a_link_without_flto_still_marks_the_objects_that_have_it(pathprof):
    pathprof.run("cc", "--mark", "gcc", "-O2", "-flto", "-c", *write(pathprof.folder, APP))
    pathprof.run("cc", "--mark", "gcc", *pathprof.folder.glob("*.o"), "-o", "app")
    assert b".debug_pathprof" in (pathprof.folder / "app").read_bytes()


@pytest.mark.parametrize("flags", [["-flto"], ["-s"]], ids=["lto", "stripped"])
def test_another_program_without_names_of_sources(pathprof, profiles, flags):
    write(pathprof.folder, {"tool.c": "int main(void) { return 0; }\n", **APP})
    prefix = ["cc", "--profile", profiles["gcc"], "gcc", "-O2", *flags]
    assert "another program" in pathprof.run(*prefix, "tool.c").stderr
    assert pathprof.run(*prefix, *APP).stderr == ""


def test_changed_functions_are_named_with_their_weight(pathprof, profiles):
    tree = shutil.copytree(profiles["gcc"].parent / "src", pathprof.folder / "src")
    (tree / "a.c").write_text(re.sub(r"\{\n.*?\n\}", "{ for (;;) continue; }", part("run_a", 10),
                                     count=1, flags=re.S))
    count, said = rare_calls(pathprof, profiles["gcc"], "gcc", tree / "a.c", dump="pathprof-counts")
    [share] = re.findall(r"a.c: (\d+)% of the profile's weight is lost, because step is not", said)
    weights = [sum(block["count"] for block in function["blocks"])
               for function in json.loads(profiles["gcc"].read_text())["marks"]]
    assert count is None and int(share) == round(100 * (1000 + 100 + 1000) / sum(weights))


def test_a_stub_or_a_tools_main_is_no_changed_function(pathprof, profiles):
    write(pathprof.folder, {**APP, "Makefile": "", "stub.c": "void run_a(unsigned number) {}\n",
                            "tools/main.c": "int main(void) { return 1; }\nint help(void);\n"})
    for source in ("stub.c", "tools/main.c"):
        assert pathprof.run("cc", "--profile", profiles["gcc"], "gcc", "-O2", "-c",
                            source).stderr == ""


def test_a_build_hears_it_once_and_a_configure_script_never(pathprof, profiles):
    write(pathprof.folder, APP)
    prefix = shlex.join(pathprof.command("cc", "--profile", profiles["gcc"], "gcc"))
    for _ in range(2):
        [said] = notices(pathprof.folder / "src", "make", "-B", "-j2", f"CC={prefix}", "a.o", "b.o")
        assert "without optimization" in said
    write(pathprof.folder, {"configure": f"({prefix} -c src/a.c; true)\n"})
    assert notices(pathprof.folder, "sh", "./configure") == []


def test_a_makefiles_own_test_does_not_use_up_the_message(pathprof, profiles):
    compiler = shlex.join(pathprof.command("cc", "--profile", profiles["gcc"], "gcc", "-O2"))
    write(pathprof.folder, {"try.c": "int main(void) { return 0; }\n", "Makefile":
                            f"WORKS := $(shell {compiler} try.c -o try 2>/dev/null)\n"
                            f"tool:\n\t{compiler} -o tool try.c\n"})
    [said] = notices(pathprof.folder, "make")
    assert said.startswith("tool was not optimized")


@pytest.mark.parametrize("mode", ["--mark", "--deps", "--profile=app.json"])
def test_a_compiler_of_another_kind_is_refused(pathprof, mode):
    [other] = write(pathprof.folder, {"ldc2": '#!/bin/sh\n[ "$1" = -dM ] && exit 1\necho ran\n'})
    other.chmod(0o755)
    result = pathprof.run("cc", mode, other, "-O", "main.d", status=1)
    assert "neither GCC nor Clang" in result.stderr and result.stdout == ""


def test_a_language_that_gets_no_counts_is_named(pathprof, profiles):
    write(pathprof.folder, {"a.ll": ""})
    said = pathprof.run("cc", "--profile", profiles["clang-19"], "clang-19", "-O2", "-c", "a.ll")
    assert "a.ll is compiled as without 'pathprof cc'" in said.stderr


def test_unique_names_that_the_profile_lacks_are_named(pathprof, profiles):
    count, said = rare_calls(pathprof, profiles["clang-19"], "clang-19",
                             profiles["clang-19"].parent / "src/a.c",
                             "-funique-internal-linkage-names")
    assert count is None and "give the profiled one -funique-internal-linkage-names" in said


def test_loops_are_of_no_use_to_clang(pathprof):
    write(pathprof.folder, {"a.c": SINK, "loops.json": json.dumps(
        {"format": "pathprof-loops", "version": 1, "loops": []})})
    said = pathprof.run("cc", "--profile", "loops.json", "clang-19", "-O2", "-c", "a.c").stderr
    assert "has only loops" in said


def test_intels_processor_options_are_no_languages(pathprof, profiles):
    """Its compiler is a Clang that optimizes by default."""
    [icx] = write(pathprof.folder, {"icx": '#!/bin/bash\nexec clang-19 -O2 "${@/#-xHost/-w}"\n'})
    icx.chmod(0o755)
    said = pathprof.run("cc", "--profile", profiles["clang-19"], icx, "-xHost", REMARKS, "-c",
                        profiles["clang-19"].parent / "src/a.c").stderr
    assert applied(said, "a.c")[5] == 100


@pytest.mark.parametrize("flags,dump", [([], "pathprof-counts"), (["-flto"], "pathprof-counts"),
                                        (["-gno-statement-frontiers"], "afdo")])
def test_fortran_gets_counts(pathprof, flags, dump):
    write(pathprof.folder, {
        "step.f90": "subroutine step(n)\ninteger :: n\nif (mod(n, 4) == 0) then\ncall rare()\n"
                    "end if\ncall usual(n)\nend subroutine\n",
        "main.f90": "program app\ninteger, volatile :: i\ndo i = 1, 1000\ncall step(i)\nend do\n"
                    "end program\n",
        "sink.c": SINK.replace("rare", "rare_").replace("usual", "usual_")})
    subprocess.run(["gcc", "-O2", "-g", "-c", "sink.c"], cwd=pathprof.folder, check=True)
    profile = record(pathprof.folder, "gfortran", *flags, "step.f90", "main.f90", "sink.o")
    result = pathprof.run("cc", "--profile", profile, "gfortran", "-O2", "-fdump-ipa-all",
                          *flags[:dump != "afdo"], "-c", "step.f90")
    assert result.stderr == ""
    # The dumps of LTO have linkage names.
    [step] = functions_in(pathprof.folder, "step.f90", dump).values()
    assert step.share("rare_?") == pytest.approx(0.25, abs=0.002)


def test_fortrans_code_is_the_same_with_marks(pathprof):
    def code(*prefix):
        source = ROOT / "bench/programs/numeric/spectrum.f90"
        notices(pathprof.folder, *prefix, "gfortran", "-O3", "-fchecking", "-c", source, "-oa.o")
        return subprocess.check_output(["objdump", "-d", "a.o"], cwd=pathprof.folder)

    assert code() == code(*pathprof.command("cc", "--mark"))


def test_a_later_file_costs_no_hashing_and_no_other_run_of_the_compiler(pathprof, profiles):
    time.sleep(max(0, profiles["gcc"].stat().st_ctime + 3.1 - time.time()))
    command = pathprof.command("cc", "--profile", profiles["gcc"], "gcc", "-O2", "-c",
                               profiles["gcc"].parent / "src/a.c")
    notices(pathprof.folder, *command)
    notices(pathprof.folder, "env", "ASAN_OPTIONS=detect_leaks=0", "strace", "-f", "-o", "trace",
            "-e", "trace=openat,execve", *command)
    trace = (pathprof.folder / "trace").read_text()
    assert len(re.findall(r'execve\("[^"]*/cc1"', trace)) == 1
    assert not re.search(r'openat.*(app.json|/proc/self/exe)"', trace)
