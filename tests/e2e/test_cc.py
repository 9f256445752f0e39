"""pathprof cc under the build tools that it is a prefix for."""
import os
import shlex
import shutil
import subprocess

import pytest

from gcc_dumps import DUMP, functions_in
from harness import PROGRAMS, Pathprof

SOURCES = PROGRAMS / "afdo"
COMPILERS = ["gcc", "clang-19"]
SHOW_COUNTS = {"gcc": DUMP, "clang-19": "-Rpass-analysis=sample-profile"}


@pytest.fixture(scope="module")
def profiles(tmp_path_factory):
    result = {}
    for compiler in COMPILERS:
        pathprof = Pathprof(tmp_path_factory.mktemp("profiled"))
        # Without marks, so that GCC too reads line counts. test_marks.py has the rest.
        prefix = [] if compiler == "gcc" else pathprof.command("cc", "--mark")
        call(pathprof.folder, *prefix, compiler, "-O2", "-g", SOURCES / "main.c",
             SOURCES / "other.c", "-o", "app")
        pathprof.run("record", "--source", "exact", "--", "./app", 1000)
        pathprof.run("export", "--binary", "app", "--format", "json", "-o", "app.json")
        result[compiler] = pathprof.folder / "app.json"
    return result


@pytest.fixture
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    monkeypatch.setenv("CCACHE_DIR", str(tmp_path / "ccache"))
    return tmp_path / "cache" / "pathprof" / "cc"


@pytest.fixture
def added_flags(pathprof, profiles, cache):
    """What cc adds for a script that claims to be the given compiler, and prints its arguments."""
    def run(*arguments, macro="__GNUC__ 12", mode=("--profile", profiles["gcc"])):
        script = pathprof.folder / "compiler"
        script.write_text(f'#!/bin/sh\n[ "$1" = -dM ] && exec echo "#define {macro}"\n'
                          'printf "%s\\n" "$@"\n')
        script.chmod(0o755)
        words = pathprof.run("cc", *mode, script, *arguments).stdout.splitlines()
        assert words[-len(arguments):] == list(arguments)
        return words[:-len(arguments)]
    return run


def call(folder, *command):
    result = subprocess.run(list(map(str, command)), cwd=folder, text=True, stdout=subprocess.PIPE,
                            stderr=subprocess.STDOUT)
    assert result.returncode == 0, result.stdout
    return result.stdout


def check_applied(compiler, folder, output):
    """In each file, the static function `namesake` has the counts of that file."""
    if compiler == "gcc":
        for file, callee, share in (("main.c", "mark_low", 0.25), ("other.c", "mark_high", 0.8)):
            assert functions_in(folder, file)["namesake"].share(callee) == pytest.approx(share)
    else:
        for file, callee, count in (("main.c", "mark_low", 250), ("other.c", "mark_high", 400)):
            lines = (SOURCES / file).read_text().splitlines()
            start = next(i for i, line in enumerate(lines) if "void namesake" in line)
            number = lines.index(f"        {callee}();", start) + 1
            assert f"{file}:{number}:9: remark: Applied {count} samples" in output


@pytest.mark.parametrize("compiler", COMPILERS)
def test_parallel_make_in_a_tree_that_has_moved(pathprof, profiles, cache, compiler):
    tree = shutil.copytree(SOURCES, pathprof.folder / "a tree")
    (tree / "Makefile").write_text("app: main.o other.o\n\t$(CC) $(CFLAGS) $^ -o $@\n")
    prefix = shlex.join(pathprof.command("cc", "--profile", profiles[compiler], compiler))
    output = call(tree, "make", "-j4", "-O", f"CC={prefix}",
                  f"CFLAGS=-O2 -Werror {SHOW_COUNTS[compiler]}")
    check_applied(compiler, tree, output)
    assert call(tree, "./app", 1000) == call(profiles[compiler].parent, "./app", 1000)


def test_clang_finds_inlined_cxx_functions_without_debug_information(pathprof, cache):
    (pathprof.folder / "a.cc").write_text(
        "volatile int sink;\ninline void sometimes(int i) {\nif (i % 4 == 0)\nsink = i;\n}\n"
        "int main() {\nfor (sink = 0; sink < 1000; sink = sink + 1)\nsometimes(sink);\n}\n")
    pathprof.run("cc", "--mark", "clang++-19", "-O2", "-fno-pseudo-probe-for-profiling", "a.cc",
                 "-o", "app")
    pathprof.run("record", "--source", "exact", "--", "./app")
    pathprof.run("export", "--binary", "app", "--format", "json", "-o", "app.json")
    result = pathprof.run("cc", "--profile", "app.json", "clang++-19", "-O2", "-c", "a.cc",
                          SHOW_COUNTS["clang-19"])
    assert "a.cc:4:6: remark: Applied 250 samples" in result.stderr


def test_cmake_launcher_for_c_and_cxx(pathprof, profiles, cache):
    (pathprof.folder / "CMakeLists.txt").write_text(
        "cmake_minimum_required(VERSION 3.13)\nproject(app C CXX)\n"
        f"add_compile_options(-O2 {DUMP})\nadd_executable(app {SOURCES}/main.c {SOURCES}/other.c)\n"
        f"add_executable(shapes {SOURCES}/shapes.cc)\n")
    launcher = ";".join(pathprof.command("cc", "--profile", profiles["gcc"]))
    call(pathprof.folder, "cmake", "-B", "out", "-DCMAKE_C_COMPILER=gcc",
         "-DCMAKE_CXX_COMPILER=g++", f"-DCMAKE_C_COMPILER_LAUNCHER={launcher}",
         f"-DCMAKE_CXX_COMPILER_LAUNCHER={launcher}", ".")
    call(pathprof.folder, "cmake", "--build", "out", "-j2")
    check_applied("gcc", next(pathprof.folder.rglob("main.c.o")).parent, "")
    assert list(pathprof.folder.rglob("shapes.cc.*.afdo"))


@pytest.mark.parametrize("compiler", COMPILERS)
@pytest.mark.parametrize("order", ["ccache after", "ccache before", "ccache as the compiler"])
def test_ccache_hits_only_for_the_same_profile(pathprof, profiles, cache, compiler, order):
    profile = shutil.copy(profiles[compiler], pathprof.folder / "app.json")
    prefix = pathprof.command("cc", "--profile", profile)
    (pathprof.folder / compiler).symlink_to(shutil.which("ccache"))
    command = {"ccache after": [*prefix, "ccache", compiler],
               "ccache before": ["ccache", *prefix, compiler],
               "ccache as the compiler": [*prefix, pathprof.folder / compiler]}[order]

    def compile_object(*words):
        call(pathprof.folder, *words, "-O2", "-c", SOURCES / "main.c", "-o", "main.o")
        return (pathprof.folder / "main.o").read_bytes()

    first = compile_object(*command)
    assert compile_object(*command) == first == compile_object(*prefix, compiler)
    if order != "ccache before":
        assert "direct_cache_hit\t1" in call(pathprof.folder, "ccache", "--print-stats")
    profile.write_text(profile.read_text().replace('"dispatch"', '"gone"')
                       .replace('"mostly_low"', '"lost"'))
    assert compile_object(*command) == compile_object(*prefix, compiler) != first


@pytest.mark.parametrize("compiler", COMPILERS)
@pytest.mark.parametrize("arguments", [
    ["--version"], ["-v"], ["-dumpmachine"], ["-print-search-dirs"], ["--no-such-option"], [],
    ["-O2", "-Werror", "-E", SOURCES / "other.c"], ["-O2", "-Werror", "-MM", SOURCES / "other.c"],
    ["-O2", "-Werror", "-c", "-xassembler", "/dev/null"], ["-O2", "-Werror", "missing.o"],
], ids=lambda arguments: " ".join(word for word in arguments if isinstance(word, str)))
def test_runs_that_make_no_code_are_untouched(pathprof, compiler, arguments):
    alone = subprocess.run([compiler, *arguments], cwd=pathprof.folder, capture_output=True,
                           text=True)
    result = pathprof.run("cc", "--profile", "missing.json", compiler, *arguments,
                          status=alone.returncode)
    assert (result.stdout, result.stderr) == (alone.stdout, alone.stderr)


@pytest.mark.parametrize("compiler", COMPILERS)
def test_a_probe_from_standard_input_is_quiet(pathprof, profiles, cache, compiler):
    result = pathprof.run("cc", "--profile", profiles[compiler], compiler, "-O2", "-Werror", "-xc",
                          "-", "-o", "probe", input="int main(void) { return 7; }")
    assert result.stderr == ""
    assert subprocess.run(pathprof.folder / "probe").returncode == 7


@pytest.mark.parametrize("line,for_gcc,for_clang", [
    ("-O2 -c a.c", True, True), ("-Os -S a.cpp", True, True), ("-O a.c b.cc -o app", True, True),
    ("-O2 -x c++ a.txt", True, True), ("-O2 -MD -MF a.d -c a.c", True, True),
    ("-O2 -Xlinker -E a.c", True, True), ("@options", True, True),
    ("-c a.c", False, False), ("-O2 -O0 -c a.c", False, False), ("-O2 -c a.S", False, False),
    ("-O2 a.o -o a.c", False, False), ("-O2 -fsyntax-only a.c", False, False),
    ("-O2 -x assembler-with-cpp -c a.c", False, False), ("-O2 -c -o", False, False),
    ("-O2 -flto=thin a.o", False, True), ("-O2 -flto -fno-lto a.o", False, False),
])
def test_which_runs_get_the_profile(pathprof, added_flags, line, for_gcc, for_clang):
    (pathprof.folder / "options").write_text("-O2 -c 'a b.c'")
    assert bool(added_flags(*line.split())) == for_gcc
    assert bool(added_flags(*line.split(), macro="__clang_major__ 19")) == for_clang


@pytest.mark.parametrize("version,layout", [(12, 2), (15, 2), (16, 3)])
def test_the_compiler_chooses_the_layout(added_flags, version, layout):
    option, path = added_flags("-O2", "a.c", macro=f"__GNUC__ {version}")[0].split("=")
    with open(path, "rb") as file:
        assert (option, file.read(8)) == ("-fauto-profile", b"adcg" + bytes([layout, 0, 0, 0]))


@pytest.mark.parametrize("version,line,inferred", [
    (14, "-O2 a.c", False), (19, "-O2 a.c", True), (19, "-O2 -flto a.o", False)])
def test_clang_infers_missing_counts_where_it_can(added_flags, version, line, inferred):
    flags = added_flags(*line.split(), macro=f"__clang_major__ {version}")
    assert ("-fsample-profile-use-profi" in flags) == inferred


@pytest.mark.parametrize("compiler", COMPILERS)
def test_marking_leaves_the_code_alone(pathprof, compiler):
    """Pseudo-probes bring a section for each function. In other code they may hinder a merge."""
    def code(*prefix):
        call(pathprof.folder, *prefix, compiler, "-O2", "-Werror", "-ffunction-sections", "-c",
             SOURCES / "main.c")
        return call(pathprof.folder, "objdump", "-d", "main.o")

    assert code() == code(*pathprof.command("cc", "--mark"))
    assert ".debug_line" in call(pathprof.folder, "readelf", "-S", "main.o")


@pytest.mark.parametrize("failure,status,runs,last_has_profile", [
    ("*) exit 1", 1, 1, True),
    ("*if-convert*) ;; *) exit 4", 0, 2, True),
    ("*auto-profile*) exit 4", 0, 3, False),
    ("*) exit 4", 4, 3, False),
])
def test_only_a_crash_of_gcc_is_tried_again(pathprof, profiles, cache, failure, status, runs,
                                            last_has_profile):
    script = pathprof.folder / "compiler"
    script.write_text('#!/bin/sh\n[ "$1" = -dM ] && exec gcc "$@"\n'
                      f'echo "$*"\ncase "$*" in {failure};; esac\n')
    script.chmod(0o755)
    result = pathprof.run("cc", "--profile", profiles["gcc"], script, "-O2", SOURCES / "main.c",
                          status=status)
    lines = result.stdout.splitlines()
    assert len(lines) == runs == result.stderr.count("GCC crashed") + 1
    assert ("-fauto-profile" in lines[-1]) == last_has_profile


def test_many_at_once_share_one_conversion(pathprof, profiles, cache):
    command = pathprof.command("cc", "--profile", profiles["gcc"], "gcc", "-O2", "-S", "-xc",
                               "/dev/null", "-o", "/dev/null")
    assert [run.wait() for run in [subprocess.Popen(command) for _ in range(8)]] == [0] * 8
    files = {path: path.stat().st_ino for path in cache.iterdir()}
    # One conversion is for all sources, and one for those that the profile lacks.
    assert sorted(file.suffix.split("-")[0] for file in files) == [
        ".gcc", ".gcc", ".index", ".key", ".ready", ".receipt"]
    assert cache.stat().st_mode & 0o077 == 0
    call(pathprof.folder, *command)
    assert {path: path.stat().st_ino for path in cache.iterdir()} == files


def test_the_cache_drops_the_oldest_but_nothing_in_use(added_flags, cache):
    def plant(name, megabytes, used):
        with open(cache / name, "wb") as file:
            file.truncate(megabytes << 20)
        os.utime(cache / name, used and (used, used))

    cache.mkdir(parents=True)
    plant("old", 200, 2000)
    plant("older", 200, 1000)
    added_flags("-O2", "a.c")
    assert (cache / "old").exists() and not (cache / "older").exists()
    plant("in use", 300, None)
    added_flags("-O2", "a.c", macro="__GNUC__ 13")
    assert (cache / "in use").exists() and not (cache / "old").exists()


@pytest.mark.parametrize("line,status,complaint", [
    ("gcc -c a.c", 2, "one of --mark, --deps and --profile"),
    ("--mark --profile app.json gcc", 2, "one of --mark, --deps and --profile"),
    ("--mark", 2, "name the compiler"),
    ("--mark ./absent --version", 127, "absent"),
    ("--mark ./absent -c a.c", 127, "absent"),
    ("--mark true -c a.c", 1, "neither GCC nor Clang"),
    ("--profile absent.json gcc -O2 -c a.c", 1, "absolute path"),
    ("--profile /dev/null gcc -O2 -c a.c", 1, "not a regular file"),
    ("--profile a.c gcc -O2 -c a.c", 1, "a.c"),
    ("--profile empty gcc -O2 -c a.c", 1, "empty"),
    ("--profile app.json gcc -O2 -fprofile-use=x -c a.c", 1, "-fprofile-use=x cannot be combined"),
    ("--profile app.json gcc -O2 -coverage -c a.c", 1, "-coverage cannot be combined"),
    ("--profile app.json gcc -O2 -ftest-coverage -c a.c", 1, "-ftest-coverage cannot be combined"),
])
def test_mistakes_are_explained(pathprof, cache, line, status, complaint):
    (pathprof.folder / "a.c").write_text("int a;\n")
    (pathprof.folder / "empty").touch()
    assert complaint in pathprof.run("cc", *line.split(), status=status).stderr
    assert not (pathprof.folder / "a.o").exists() and not list(cache.glob("*"))


def test_a_cache_that_cannot_be_made_gives_way_to_a_private_one(pathprof, profiles, cache,
                                                                monkeypatch):
    cache.parent.parent.touch()
    monkeypatch.setenv("TMPDIR", str(pathprof.folder))
    command = ["cc", "--profile", profiles["gcc"], "gcc", "-O2", "-c", SOURCES / "main.c"]
    assert pathprof.run(*command).stderr == ""
    spare = pathprof.folder / f"pathprof-cache-{os.geteuid()}"
    assert list(spare.glob("cc/*.gcc-*"))
    spare.chmod(0o777)
    assert "XDG_CACHE_HOME" in pathprof.run(*command, status=1).stderr
