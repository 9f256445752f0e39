"""From the marks of `cc --mark` to exact counts of GCC's blocks, as the real GCC shows them."""
import json
import os
import re
import shutil

import pytest

from gcc_dumps import functions_in
from harness import PROGRAMS
from marked import COUNTS_DUMP, MarkedCycle

ROUNDS = 2000
SOURCE = PROGRAMS / "marked.c"
TWO_FILES = [PROGRAMS / "afdo" / "main.c", PROGRAMS / "afdo" / "other.c"]
SHAPES = PROGRAMS / "afdo" / "shapes.cc"


def about(value):
    return pytest.approx(value, abs=0.005)


@pytest.fixture(scope="module")
def cycle(tmp_path_factory):
    cycle = MarkedCycle(tmp_path_factory.mktemp("marks"), [SOURCE], ROUNDS)
    cycle.rebuild(COUNTS_DUMP, "-g")
    assert cycle.output("./better", 777) == cycle.output("./plain", 777)
    return cycle


@pytest.mark.parametrize("compiler,source,flags", [
    ("gcc", SOURCE, ["-O3"]), ("g++", SHAPES, ["-O2", "-ffunction-sections", "-Wl,--gc-sections"]),
    ("gcc", SOURCE, ["-O2", "-flto"])])
def test_marks_change_neither_the_code_nor_the_line_table(cycle, tmp_path, compiler, source, flags):
    cycle.output(compiler, *flags, "-g", "-Wl,--build-id", source, "-o", tmp_path / "plain")
    cycle.pathprof.run("cc", "--mark", compiler, *flags, "-fchecking", source, "-o",
                       tmp_path / "marked")
    # With marks, the clones that a link makes also keep the rows of their statements.
    lines = [] if "-flto" in flags else [["readelf", "--debug-dump=decodedline"]]
    for command in (["objdump", "-d"], *lines):
        plain, marked = (cycle.output(*command, tmp_path / name).splitlines()[2:]
                         for name in ("plain", "marked"))
        assert plain == marked
    assert ".debug_pathprof" in cycle.output("readelf", "-SW", tmp_path / "marked")
    cycle.output("strip", "--strip-debug", tmp_path / "marked")
    assert ".debug_pathprof" not in cycle.output("readelf", "-SW", tmp_path / "marked")


def test_branches_on_one_line_get_their_own_counts(cycle):
    function = cycle.functions(SOURCE.name)["in_macro"]
    assert [function.share(name) for name in ("tenth", "even", "odd")] == about([0.1, 0.4, 0.5])


def test_the_counts_are_those_of_gccs_own_instrumentation(cycle, tmp_path):
    """Block for block, but for the empty ones that only one of the two keeps."""
    cycle.output("gcc", "-O2", "-fprofile-generate", SOURCE, "-o", tmp_path / "counting")
    cycle.output(tmp_path / "counting", ROUNDS)
    cycle.output("gcc", "-O2", "-g", "-fprofile-use", "-fdump-ipa-profile", SOURCE, "-o",
                 tmp_path / "counting")
    theirs, ours = functions_in(tmp_path, SOURCE.name, "profile"), cycle.functions(SOURCE.name)
    unit = ours["in_macro"].head / ROUNDS

    def counts(function):
        return sorted(count for count, text in function.blocks if re.search(r" = |\(", text))

    # The last has a test that jump threading removed from some of the ways to it.
    for name, error in (("in_macro", 0), ("in_switch", 0), ("vectorized", 0),
                        ("inlined_late", 0.02)):
        assert [round(count / unit) for count in counts(ours[name])] == pytest.approx(
            counts(theirs[name]), rel=error), name


def test_an_optimized_build_can_be_profiled_in_its_turn(cycle, pathprof):
    pathprof.run("record", "--source", "exact", "--", cycle.folder / "better", ROUNDS)
    pathprof.run("export", "--binary", cycle.folder / "better", "--format", "json", "-o",
                 "app.json")
    cycle.cc(COUNTS_DUMP, "-c", SOURCE, "-o", pathprof.folder / "again.o",
             profile=pathprof.folder / "app.json")
    function = functions_in(pathprof.folder, "again.c", "pathprof-counts")["in_macro"]
    assert function.share("even") == about(0.4)


def test_a_stripped_service_gets_its_marks_from_the_debug_file(cycle, pathprof):
    debug, served = pathprof.folder / "app.debug", pathprof.folder / "served"
    cycle.output("objcopy", "--only-keep-debug", "--compress-debug-sections", "plain", debug)
    cycle.output("strip", "plain", "-o", served)
    pathprof.run("record", "--source", "exact", "--", served, ROUNDS)
    bare = pathprof.run("export", "--binary", served, "--format", "json", "-o", "-").stdout
    assert json.loads(bare)["marks"] == []
    whole = pathprof.run("export", "--from", "-", "--binary", debug, "--format", "json", "-o", "-",
                         input=bare).stdout
    for ours, theirs in zip(json.loads(whole)["marks"], cycle.profile()["marks"], strict=True):
        assert ours["passages"] == theirs["passages"]


@pytest.mark.parametrize("flags", [[], ["-flto"]], ids=["alone", "lto"])
def test_inlined_copies_namesakes_and_indirect_calls(tmp_path, flags):
    cycle = MarkedCycle(tmp_path, TWO_FILES, ROUNDS, flags=flags)
    cycle.rebuild(COUNTS_DUMP)
    assert cycle.output("./better", 99) == cycle.output("./plain", 99)
    main, other = cycle.functions("main.c"), cycle.functions("other.c")
    assert main["mostly_low"].share("mark_low") == about(0.9)
    assert main["mostly_high"].share("mark_low") == about(0.2)
    assert main["misjudged"].share("complain") == about(0.8)
    assert main["namesake"].share("mark_low") == about(0.25)
    assert other["namesake"].share("mark_high") == about(0.8)
    decisions = "".join(path.read_text() for path in tmp_path.glob("*i.profile_estimate"))
    assert re.search(r"dispatch/\d+ => usual/\d+, prob 0.90", decisions)


def test_cxx(tmp_path):
    cycle = MarkedCycle(tmp_path, [SHAPES], ROUNDS, compiler="g++",
                        flags=["-fno-devirtualize-speculatively"])
    cycle.rebuild(COUNTS_DUMP)
    assert cycle.output("./better", 99) == cycle.output("./plain", 99)
    functions = cycle.functions(SHAPES.name)
    for name, share in (("every<2>", 0.5), ("every<4>", 0.25), ("{anonymous}::hidden", 1 / 8)):
        assert functions[name].share("mark") == about(share), name


def compile_by_line(pathprof, profile, compiler):
    """Checks that GCC applies counts by line, and returns the messages."""
    result = pathprof.run("cc", "--profile", profile, compiler, "-O2", "-fdump-ipa-afdo", "-c",
                          SOURCE, env={**os.environ, "XDG_CACHE_HOME": str(pathprof.folder)})
    assert functions_in(pathprof.folder, SOURCE.name)["in_switch"].head > 0
    return result.stderr


def test_a_gcc_that_cannot_load_the_plugin_gets_line_counts(cycle, pathprof):
    other = pathprof.folder / "other-gcc"
    other.write_text('#!/bin/sh\ncase "$*" in *-fplugin*) exit 1;; esac\nexec gcc "$@"\n')
    other.chmod(0o755)
    said = pathprof.run("cc", "--mark", other, "-O2", "-c", SOURCE).stderr
    assert re.search("making no marks.*other-gcc refuses -fplugin", said)
    said = compile_by_line(pathprof, cycle.folder / "app.json", other)
    assert re.search("using counts by line.*other-gcc refuses -fplugin", said)


def test_the_marks_of_another_version_of_gcc_give_line_counts(cycle, pathprof):
    profile, version = cycle.profile(), int(cycle.output("gcc", "-dumpversion").split(".")[0])
    assert profile["marked_by"] == [{"gcc": version}]
    profile["marked_by"] = [{"gcc": version + 1}]
    (pathprof.folder / "app.json").write_text(json.dumps(profile))
    said = compile_by_line(pathprof, "app.json", "gcc")
    assert re.search(f"by line.*marks of GCC {version + 1}, and gcc is GCC {version}", said)

    profile["marked_by"].append({"gcc": version})
    (pathprof.folder / "app.json").write_text(json.dumps(profile))
    assert "counts set for in_switch" in cycle.cc("-c", SOURCE, "-o", pathprof.folder / "a.o",
                                                  profile=pathprof.folder / "app.json")


@pytest.mark.parametrize("compiler", ["gcc", "clang-19"])
def test_another_programs_profile_is_named_and_not_applied(cycle, pathprof, monkeypatch, compiler):
    monkeypatch.setenv("XDG_CACHE_HOME", str(pathprof.folder))
    (pathprof.folder / "tool.c").write_text("int main(int n, char **v) { return n > 3 && *v; }")
    prefix = ["cc", "--profile", cycle.folder / "app.json", compiler, "-O2"]
    show = "-fopt-info-ipa-all" if compiler == "gcc" else "-Rpass-analysis=sample-profile"
    assert not re.search("counts set|Applied", pathprof.run(*prefix, show, "-c", "tool.c").stderr)
    complaint = pathprof.run(*prefix, "tool.o", "-o", "tool").stderr
    assert re.search(r"tool was not optimized.* is of another program, .*/plain", complaint)
    assert "another program" not in pathprof.run(*prefix, "-w", SOURCE, "-o", "renamed").stderr
    shutil.copy(pathprof.folder / "tool.c", pathprof.folder / "conftest.c")
    assert pathprof.run(*prefix, "conftest.c", "-o", "conftest").stderr == ""


def test_a_file_of_the_same_name_with_other_code_is_named(cycle, tmp_path):
    (tmp_path / SOURCE.name).write_text("int main(int n, char **v) { return n > 3 && *v; }")
    report = cycle.pathprof.run("cc", "--profile", "app.json", "gcc", "-O2", "-Werror", "-c",
                                tmp_path / SOURCE.name, "-o", tmp_path / "other.o",
                                env={**os.environ, "XDG_CACHE_HOME": str(tmp_path)})
    assert "is of another program" in report.stderr


def test_code_that_cannot_have_marks_still_builds(pathprof):
    (pathprof.folder / "a.c").write_text("int twice(int n) { return 2 * n; }")
    assert pathprof.run("cc", "--mark", "gcc", "-O2", "-m32", "-c", "a.c").stderr == ""
    assert "gets no marks" in pathprof.run("cc", "--mark", "gcc", "-O2", "-g1", "-c", "a.c").stderr
