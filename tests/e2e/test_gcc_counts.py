"""The counts that GCC gets, with the plugin and by line, against those that the program keeps."""
import json
import os
import re
import shutil

import pytest

from exports import tool
from harness import PROGRAMS, Pathprof

SOURCES = PROGRAMS / "counts"
OBSERVATION = 1024
both_ways = pytest.mark.parametrize("marked", [True, False], ids=["plugin", "by-line"])


def gcc_version():
    return int(tool(".", "gcc", "-dumpversion").split(".")[0])


def blocks_in(dump):
    """For each function, the count and the text of each block that has a count."""
    functions = re.findall(r"^([^\n]*\([^\n]*\))\n\{\n(.*?)^\}", dump.read_text(), re.M | re.S)
    return {name: [(int(count), text) for count, text in re.findall(
        r"<bb \d+> \[count: (\d+)\]:\n(.*?)(?:\n\n|\Z)", body, re.S)] for name, body in functions}


def calls_of(blocks, name):
    return [sum(count for count, text in blocks if f"{side}_{name} (" in text)
            for side in ("left", "right")]


def share_of(calls):
    assert sum(calls) > 0, "it got no counts"
    return pytest.approx(calls[0] / sum(calls), abs=0.01)


class Project:
    """Sources in a tree that moves before each build with a profile."""

    def __init__(self, folder, files, marked, *flags, link=()):
        self.pathprof, self.marked, self.files, self.link = Pathprof(folder), marked, files, link
        self.folder, self.tree = folder, folder / "tree"
        for name, text in files.items():
            (self.tree / name).parent.mkdir(parents=True, exist_ok=True)
            (self.tree / name).write_text(text)
        self.driver = "g++" if any(name.endswith(".cc") for name in files) else "gcc"
        self.flags = ["-O2", "-g", f"-I{SOURCES}", *flags]
        self.build_counters(set(re.findall(r"SIDES\((\w+)", "".join(files.values()))))
        self.build(*(["--mark"] if marked else []))

    def build_counters(self, names):
        sides = [f"{side}_{name}" for name in names for side in ("left", "right")]
        (self.folder / "sides.c").write_text(
            "#include <stdio.h>\n"
            + "".join(f"static int {s}_calls; void {s}(void) {{ {s}_calls++; }}\n" for s in sides)
            + "__attribute__((destructor)) static void print(void) {"
            + "".join(f'printf("{s} %d\\n", {s}_calls);' for s in sides) + "}\n")
        tool(self.folder, "gcc", "-O1", "-shared", "-fPIC", "sides.c", "-o", "sides.so")

    def compile(self, options, *arguments, compiler=None):
        command = [compiler or self.driver, *self.flags, *arguments]
        if not options:
            return tool(self.tree, *command)
        environment = {**os.environ, "XDG_CACHE_HOME": str(self.folder.parent / "cache")}
        result = Pathprof(self.tree).run("cc", *options, *command, env=environment)
        assert "crashed" not in result.stderr

    def build(self, *options, flags=()):
        objects = [f"unit{number}.o" for number in range(len(self.files))]
        for source, output in zip(self.files, objects):
            self.compile(options, *flags, "-c", source, "-o", output)
        rest = [*self.link, *objects, self.folder / "sides.so", "-o", self.folder / "app"]
        if self.link:  # a GCC outside the system may not find other linkers
            self.compile((), *rest, compiler=f"/usr/bin/{self.driver}")
        else:
            self.compile(options, *rest)

    def record(self, *arguments):
        """Returns the calls that the program counted."""
        for old in self.folder.glob("pathprof.db*"):
            old.unlink()
        output = self.pathprof.run("record", "--source", "exact", "--", "./app", *arguments).stdout
        self.pathprof.run("export", "--binary", "app", "--format", "json", "-o", "app.json")
        calls = dict(line.split() for line in output.splitlines())
        return {name[5:]: [int(calls[name]), int(calls["right_" + name[5:]])]
                for name in calls if name.startswith("left_")}

    def functions(self):
        return json.loads((self.folder / "app.json").read_text())["functions"]

    def rebuild(self, *flags):
        """Returns the functions of each source, as GCC has them once it has read the profile."""
        self.tree = self.tree.rename(self.tree.with_name(self.tree.name + "2"))
        self.build("--profile", self.folder / "app.json", flags=("-fdump-ipa-all", *flags))
        return self.dumps("pathprof-counts" if self.marked else "afdo")

    def dumps(self, name):
        return {source: blocks_in(next(self.tree.glob(f"unit{number}.*.{name}")))
                for number, source in enumerate(self.files)}

    def check(self, *arguments, whole=True):
        """`whole` is that each call is in one place. GCC 16 scales counts by line."""
        truth = self.record(*arguments)
        blocks = [block for functions in self.rebuild().values()
                  for blocks in functions.values() for block in blocks]
        assert truth
        for name, calls in truth.items():
            got = calls_of(blocks, name)
            if sum(calls) > 0:
                assert calls[0] / sum(calls) == share_of(got), name
            if self.marked or (whole and gcc_version() < 16):
                unit = OBSERVATION if self.marked else 1
                assert [count / unit for count in got] == pytest.approx(calls, abs=5), name


def program(name):
    return {name: (SOURCES / name).read_text()}


def counted_at(functions, name, comment):
    [number] = [number for number, line in enumerate(program("loops.c")["loops.c"].splitlines(), 1)
                if f"/* {comment} */" in line]
    return max(line["count"] for function in functions if function["name"] == name
               for line in function["lines"] if line["line"] == number)


@both_ways
def test_copies_of_a_loop_add_up(tmp_path, marked):
    project = Project(tmp_path, program("loops.c"), marked, "-O3")
    project.check()
    assert counted_at(project.functions(), "macro", "macro") == 100
    assert counted_at(project.functions(), "nested", "outer test") <= 65
    if gcc_version() >= 16:
        assert counted_at(project.functions(), "vectorized", "vectorized") == 1024
        assert 1024 <= counted_at(project.functions(), "vectorized", "its test") <= 1025


def test_discriminators_of_gcc_16_are_decoded_in_old_profiles(pathprof):
    def exported(lines, calls):
        def instance(name, lines, **more):
            return {"name": name, "file": "/a.c", "line": 1, "head": 1, "bytes": 1, "inlined": [],
                    "lines": [{"line": 2, "discriminator": discriminator, "count": count}
                              for discriminator, count in lines], **more}

        inlined = [instance("inner", [(0, count)], call_line=3, discriminator=discriminator)
                   for discriminator, count in calls]
        project = json.loads((pathprof.folder / "app.json").read_text())
        project["functions"] = [instance("outer", lines, unit="/a.c", inlined=inlined)]
        (pathprof.folder / "old.json").write_text(json.dumps(project))
        pathprof.run("export", "--from", "old.json", "--format", "gcc", "--gcc-version", 16,
                     "-o", "old.afdo")
        return (pathprof.folder / "old.afdo").read_bytes()

    Project(pathprof.folder, program("shifting.c"), False).record()
    copy, lanes = 1 << 15, 1 << 8
    assert exported([(1, 3), (2, 7), (1 + 4 * lanes + 2 * copy, 100), (1 + 600 * copy, 5)],
                    [(1, 10), (1 + copy, 20)]) == exported([(1, 408), (2, 7)], [(1, 30)])


@both_ways
def test_builds_that_a_profile_optimized_are_counted_right(tmp_path, marked):
    project = Project(tmp_path, program("shifting.c"), marked)
    for arguments in ((), ("a",), ("a", "b")):
        project.check(*arguments, whole=False)


@pytest.mark.parametrize("flags", [(), ("-flto",)], ids=["plain", "lto"])
@both_ways
def test_constructors_coroutines_and_clones_are_known(tmp_path, marked, flags):
    Project(tmp_path, program("identities.cc"), marked, "-std=c++20", *flags).check(whole=False)


def twin(name, linkage="APART", padding=""):
    return f"""
        {linkage} void {name}(unsigned x)
        {{{padding}
            if (x % 10 == 0)
                left_twin();
            else
                right_twin();
            JOIN;
        }}"""


HEADER = '#include "pick.h"\nSIDES(twin);\n'
CALLERS = """
    volatile unsigned inputs[] = {1, 10};
    int main(void)
    {
        for (unsigned i = 0; i < 10; i++)
            cold(i + inputs[0] - 1);
        for (unsigned i = 0; i < 1000; i++)
            hot(inputs[i % 10 != 0]);
    }"""


def blocks_of(functions, name):
    return [block for each, blocks in functions.items() if f" {name} (" in each for block in blocks]


@pytest.mark.parametrize("linker", ["lld", "gold"])
@both_ways
def test_each_function_that_a_linker_folded_gets_the_counts(tmp_path, marked, linker):
    files = {"cold.c": HEADER + twin("cold"), "hot.c": HEADER + twin("hot", padding="\n\n\n"),
             "main.c": "void cold(unsigned), hot(unsigned);" + CALLERS}
    project = Project(tmp_path, files, marked, "-ffunction-sections",
                      link=(f"-fuse-ld={linker}", "-Wl,--icf=all"))
    assert len(set(re.findall(r"(\w+) T (?:cold|hot)$", tool(tmp_path, "nm", "app"), re.M))) == 1
    left, right = project.record()["twin"]
    assert sum(function.get("folded", False) for function in project.functions()) == 1
    for source, functions in list(project.rebuild().items())[:2]:
        calls = calls_of(blocks_of(functions, source[:-2]), "twin")
        assert left / (left + right) == share_of(calls)


@pytest.mark.parametrize("linkage", ["APART static", "static"], ids=["called", "inlined"])
@both_ways
def test_functions_that_gcc_folded_get_the_counts(tmp_path, marked, linkage):
    text = HEADER + twin("cold", linkage) + twin("hot", linkage, "\n\n") + CALLERS
    project = Project(tmp_path, {"twins.c": text}, marked, "-fno-early-inlining")
    left, right = project.record()["twin"]
    project.rebuild("-fdump-tree-optimized")
    functions = project.dumps("optimized")["twins.c"]
    final = next(project.tree.glob("*.optimized")).read_text()
    blocks = [block for blocks in functions.values() for block in blocks]
    assert sum("left_twin (" in text for _, text in blocks) == final.count("left_twin (")
    # GCC 16 drops the counts by line of a function once it has inlined the calls by that name.
    if marked or "APART" in linkage or gcc_version() < 16:
        assert left / (left + right) == share_of(calls_of(blocks, "twin"))


def namesakes(tmp_path, marked, body, suffix, *flags):
    """The share that goes left in the files of one name in x, y and z, of which z never runs."""
    files = {f"{name}/unit{suffix}": HEADER + body.replace("NAME", name) for name in "xyz"}
    files["main" + suffix] = """
        void run_x(unsigned, unsigned), run_y(unsigned, unsigned), run_z(unsigned, unsigned);
        int main(int argc, char **argv)
        {
            run_x(1000, argc);
            run_y(1000, 8 * argc);
            if (argc > 1)
                run_z(1000, argc);
        }"""
    project = Project(tmp_path, files, marked, *flags)
    project.record()
    calls = [calls_of([block for blocks in functions.values() for block in blocks], "twin")
             for functions in project.rebuild().values()]
    assert [0.1, 0.8] == [share_of(each) for each in calls[:2]]
    return calls[2]


@pytest.mark.parametrize("flags", [(), ("-flto", "-fno-ipa-icf")], ids=["plain", "lto"])
def test_marks_tell_apart_statics_in_files_of_one_name(tmp_path, flags):
    assert namesakes(tmp_path, True, """
        APART static void work(unsigned x, unsigned limit)
        {
            if (x % 10 < limit)
                left_twin();
            else
                right_twin();
            JOIN;
        }
        __attribute__((noipa)) void run_NAME(unsigned count, unsigned limit)
        {
            for (unsigned i = 0; i < count; i++)
                work(i, limit);
        }""", ".c", *flags) == [0, 0]


def test_lambdas_take_no_counts_by_line_from_other_files(tmp_path):
    namesakes(tmp_path, False, """
        template <class Work> static inline void each(Work work, unsigned count, unsigned limit)
        {
            for (unsigned i = 0; i < count; i++)
                work(i, limit);
        }
        void run_NAME(unsigned count, unsigned limit)
        {
            each([](unsigned x, unsigned limit) {
                if (x % 10 < limit)
                    left_twin();
                else
                    right_twin();
                JOIN;
            }, count, limit);
        }""", ".cc", "-fno-early-inlining")


def test_a_debug_file_needs_a_build_id_and_cc_adds_one(pathprof):
    folder = pathprof.folder
    # As conda's GCC is configured.
    (folder / "specs").write_text(tool(folder, "gcc", "-dumpspecs").replace("--build-id", ""))
    shutil.copy(PROGRAMS / "inlining.c", folder)
    compiler = ["gcc", "-specs=specs", "-O2", "-g", "inlining.c", "-o", "app"]
    for marked in (False, True):
        tool(folder, *(pathprof.command("cc", "--mark") if marked else []), *compiler)
        tool(folder, "objcopy", "--only-keep-debug", "app", "app.debug")
        pathprof.run("record", "--source", "exact", "--", "./app", status=None)
        result = pathprof.run("export", "--binary", "app.debug", "--format", "json", "-o", "x.json",
                              status=0 if marked else 1)
        assert marked or "without a build id" in result.stderr
    pathprof.run("cc", "--mark", *compiler, "-r")
    assert "Build ID" not in tool(folder, "readelf", "-n", "app")
