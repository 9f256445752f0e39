"""Each function gets its own counts and no other's, whatever it and its file are called."""
import re
import shutil
import subprocess

import pytest

from gcc_dumps import DUMP, functions_in
from harness import PROGRAMS
from projects import REMARKS, SINK, applied, main, part, rare_calls, record, write

CLANGS = ["clang-19", "clang-22"]
# The system's is Clang 14 on Debian 12.
ALL_CLANGS = ["clang", *CLANGS]
KINDS = PROGRAMS / "identity" / "kinds.cc"
NAMESAKES = {"a/util.c": part("run_a", 10), "b/util.c": part("run_b", 4),
             "c/util.c": part("run_c", 2), "idle.c": part("run_idle", 5), "sink.c": SINK,
             "main.c": main("run_a", "run_b", idle=["run_c", "run_idle"])}


@pytest.fixture(autouse=True)
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))


def run(folder, *command):
    result = subprocess.run(list(map(str, command)), cwd=folder, text=True, capture_output=True)
    assert result.returncode == 0, result.stderr
    return result.stdout + result.stderr


@pytest.mark.parametrize("clang", ALL_CLANGS)
def test_coroutines_constructors_and_clones(pathprof, clang):
    write(pathprof.folder, {"sink.c": SINK})
    run(pathprof.folder, clang, "-O2", "-g", "-c", "sink.c")
    compiler = clang.replace("clang", "clang++")
    profile = record(pathprof.folder, compiler, "-std=c++20", KINDS, "sink.o")
    expected = {number: int(count) for number, line in enumerate(KINDS.read_text().splitlines(), 1)
                for count in re.findall(r"// (\d+)$", line)}
    counts = applied(pathprof.run("cc", "--profile", profile, compiler, "-std=c++20", "-O2",
                                  "-Werror", REMARKS, "-c", KINDS).stderr, KINDS.name)
    assert {line: counts.get(line) for line in expected} == pytest.approx(expected, abs=1)

    # A resumption is no call: taken for one, it makes the loop's first round seem the only one.
    code = pathprof.run("cc", "--profile", profile, compiler, "-std=c++20", "-O2", "-S",
                        "-emit-llvm", KINDS, "-o", "-").stdout
    label = re.search(r"^define .*@_Z9coroutinej\(.*!prof (!\d+)", code, re.M)[1]
    assert int(re.search(rf"^{label} = .*i64 (\d+)", code, re.M)[1]) <= 2

    pathprof.run("export", "--from", profile, "--format", "llvm", "-o", "app.prof")
    by_hand = run(pathprof.folder, compiler, "-std=c++20", "-O2", "-fdebug-info-for-profiling",
                  "-fprofile-sample-use=app.prof", REMARKS, "-c", KINDS)
    assert applied(by_hand, KINDS.name)[max(expected)] == 50


@pytest.mark.parametrize("compiler", ["gcc", "clang-19"])
def test_statics_of_one_name_in_files_of_one_name(pathprof, compiler):
    old = pathprof.folder / "old"
    profile = record(old, compiler, *write(old, NAMESAKES), marks=compiler != "gcc")
    for tree in (old, shutil.copytree(old, pathprof.folder / "moved/new")):
        counts = [rare_calls(pathprof, profile, compiler, tree / name) for name in NAMESAKES
                  if name not in ("sink.c", "main.c")]
        assert counts == [(100, ""), (250, ""), (None, ""), (None, "")]


@pytest.mark.parametrize("name", ["é日😀", "\U0002d800", "tab\tescape\x1b", "latin\udce9"],
                         ids=["beyond-ascii", "like-a-surrogate", "control", "not-utf-8"])
def test_any_name_of_a_source_survives_the_profile(pathprof, name):
    folder = pathprof.folder / name
    sources = write(folder, {f"{name}.c": part("run", 10), "sink.c": SINK, "main.c": main("run")})
    profile = record(folder, "gcc", *sources)
    pathprof.run("export", "--from", profile, "--format", "json", "-o", "again.json")
    assert (pathprof.folder / "again.json").read_bytes() == profile.read_bytes()
    said = pathprof.run("cc", "--profile", profile, "gcc", "-O2", "-fopt-info-ipa", "-c",
                        sources[0], errors="replace").stderr
    assert "counts set for step" in said


@pytest.mark.parametrize("compiler", ["gcc", "clang-19"])
def test_a_static_that_never_ran_does_not_take_a_namesakes_counts(pathprof, compiler):
    sources = write(pathprof.folder, {
        "a.c": part("run_a", 10), "sink.c": SINK, "main.c": main("run_a", "busy", idle=["run_b"]),
        "b.c": part("run_b", 4) + "void busy(unsigned n) { if (n % 3) usual(); usual(); }\n"})
    profile = record(pathprof.folder, compiler, *sources, marks=compiler != "gcc")
    assert rare_calls(pathprof, profile, compiler, sources[-1]) == (None, "")


@pytest.mark.parametrize("compiler", ["gcc", "clang-19"])
@pytest.mark.parametrize("output", [["-c"], ["-o", "new"]], ids=["objects", "program"])
def test_one_command_for_all_sources(pathprof, compiler, output):
    folder, files = pathprof.folder, {"a.c": part("run_a", 10), "b.txt": part("run_b", 4),
                                      "sink.c": SINK, "main.c": main("run_a", "run_b"), "e.s": ""}
    write(folder, files)
    inputs = ["a.c", "-x", "c", "b.txt", "-xnone", "sink.c", "e.s", "main.c", "-Wa,--noexecstack"]
    profile = record(folder, compiler, *inputs, marks=compiler != "gcc")
    said = pathprof.run("cc", "--profile", profile, compiler, "-O2", "-Werror", *inputs, *output,
                        "-MD", DUMP if compiler == "gcc" else REMARKS).stderr
    if compiler == "gcc":
        shares = [functions_in(folder, name)["step"].share("rare") for name in ("a.c", "b.txt")]
        assert shares == pytest.approx([0.1, 0.25])
    else:
        assert [applied(said, name)[5] for name in ("a.c", "b.txt")] == [100, 250]
    assert len(list(folder.glob("*.o"))) == (len(files) if output == ["-c"] else 0)
    if output != ["-c"]:
        assert run(folder, "./new") == "" and (folder / "new.d").read_text().startswith("new:")


@pytest.mark.parametrize("clang,kind", [("clang", "thin"), ("clang-19", "thin"),
                                        ("clang-19", "full"), ("clang-22", "thin")])
def test_link_time_optimization_keeps_each_namesakes_counts(pathprof, clang, kind):
    """ThinLTO promotes the statics to step.llvm.N, and reads the profile again."""
    folder = pathprof.folder
    sources = write(folder, NAMESAKES)
    profile = record(folder, clang, f"-flto={kind}", *sources)
    prefix = ["cc", "--profile", profile, clang, "-O2", "-Werror", f"-flto={kind}"]
    objects = [source.with_suffix(".o") for source in sources]
    for source, output in zip(sources, objects):
        pathprof.run(*prefix, "-c", source, "-o", output)
    assert pathprof.run(*prefix, *objects, "-Wl,-plugin-opt=save-temps", "-o", "new").stderr == ""
    run(folder, "./new")

    weights = []
    for module in folder.rglob("*.opt.bc"):
        text = run(folder, clang, "-S", "-emit-llvm", "-w", module, "-o", "-")
        for body in re.findall(r"^define [^\n]*@step.*?^}", text, re.M | re.S):
            for label in re.findall(r"br i1 .*!prof (!\d+)", body):
                weights += re.findall(rf"^{label} = .*i32 (\d+), i32 (\d+)", text, re.M)
    shares = sorted(int(taken) / (int(taken) + int(other)) for taken, other in weights)
    assert shares == pytest.approx([0.1, 0.25], abs=0.002)


@pytest.mark.parametrize("clang", ALL_CLANGS)
def test_unique_names_in_a_tree_that_has_moved(pathprof, clang):
    old, unique = pathprof.folder / "old", "-funique-internal-linkage-names"
    profile = record(old, clang, unique, *write(old, NAMESAKES))
    new = shutil.copytree(old, pathprof.folder / "new")
    for flags in ([unique], [unique, f"-ffile-prefix-map={new}=/src"], [],
                  ["-fpseudo-probe-for-profiling"]):
        assert rare_calls(pathprof, profile, clang, new / "b/util.c", *flags) == (250, "")
    assert rare_calls(pathprof, profile, clang, new / "idle.c", unique) == (None, "")


@pytest.mark.parametrize("compiler,dump", [("gcc", "afdo"), ("gcc", "pathprof-counts"),
                                           ("clang-19", None)])
def test_a_renamed_file_keeps_its_counts(pathprof, compiler, dump):
    sources = write(pathprof.folder, NAMESAKES)
    profile = record(pathprof.folder, compiler, *sources, marks=dump != "afdo")
    renamed = sources[1].rename(pathprof.folder / "b/tools.c")
    assert rare_calls(pathprof, profile, compiler, renamed, dump=dump) == (250, "")

    renamed.write_text(part("another_entry", 4))
    count, said = rare_calls(pathprof, profile, compiler, renamed, dump=dump)
    if dump == "pathprof-counts":
        assert (count, said) == (250, "")
    else:
        assert count is None
        assert re.search(r"tools.c gets no counts for step, .*b/util.c.* \d+% of the prof", said)


@pytest.mark.parametrize("clang", CLANGS)
def test_a_precompiled_module(pathprof, clang):
    folder, compiler = pathprof.folder, [clang.replace("clang", "clang++"), "-std=c++20"]
    write(folder, {
        "m.cxxm": 'export module m;\nextern "C" void rare(), usual();\n'
                  "export void step(unsigned n) {\nif (n % 4 == 0)\nrare();\nusual();\n}\n",
        "main.cc": "import m;\nint main() { for (unsigned i = 0; i < 1000; i++) step(i); }\n",
        "sink.c": SINK})
    run(folder, clang, "-O2", "-g", "-c", "sink.c")
    pathprof.run("cc", "--mark", *compiler, "-O2", "-Werror", "--precompile", "m.cxxm")
    pathprof.run("cc", "--mark", *compiler, "-O2", "-Werror", "-c", "m.pcm")
    profile = record(folder, *compiler, "-fmodule-file=m=m.pcm", "-fno-inline", "main.cc", "m.o",
                     "sink.o")
    for source in ("m.pcm", "m.cxxm"):
        said = pathprof.run("cc", "--profile", profile, *compiler, "-O2", "-Werror", REMARKS, "-c",
                            source).stderr
        assert applied(said, "m.cxxm")[5] == 250


@pytest.mark.parametrize("clang", ["clang", "clang-22"])
def test_openmp_regions(pathprof, clang):
    """With a run-time library of one thread."""
    region = "#pragma omp parallel\nfor (int i = 0; i < n; i++)\nif (i % {} == 0)\nrare();\n"
    write(pathprof.folder, {
        "a.c": f"void rare(void), usual(void);\nvoid run(unsigned n) {{\n{region.format(1000)}"
               f"{region.format(500)}if (n % 4 == 0)\nusual();\n__asm__ volatile(\"\");\n}}\n",
        "main.c": main("run"), "sink.c": SINK,
        "omp.c": "void __kmpc_fork_call(void *at, int count, void (*region)(int *, int *, void *),"
                 "void *shared) { region(&count, &count, shared); }\n"})
    pathprof.run("cc", "--mark", clang, "-O2", "-fopenmp", "-fno-unroll-loops", "-c", "a.c")
    profile = record(pathprof.folder, clang, "a.o", "main.c", "sink.c", "omp.c")
    counts = applied(pathprof.run("cc", "--profile", profile, clang, "-O2", "-fopenmp", REMARKS,
                                  "-c", "a.c").stderr, "a.c")
    assert [counts.get(line) for line in (6, 10, 12)] == pytest.approx(
        [999, 999 + 499, 250], abs=1)


@pytest.mark.parametrize("clang", ALL_CLANGS)
def test_functions_that_the_linker_folded(pathprof, clang):
    sources = write(pathprof.folder, {
        "a.c": part("run_a", 10), "b.c": part("run_b", 10, "twin"), "sink.c": SINK,
        "main.c": main("run_b", idle=["run_a"])})
    profile = record(pathprof.folder, clang, "-ffunction-sections", "-fuse-ld=lld", "-Wl,--icf=all",
                     *sources)
    symbols = run(pathprof.folder, "nm", "app")
    assert len(set(re.findall(r"(\w+) t (?:step|twin)", symbols))) == 1
    assert rare_calls(pathprof, profile, clang, sources[1]) == (100, "")
