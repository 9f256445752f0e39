"""Counts by pseudo-probe and by calling context, and stale profiles, with the real Clang."""
import collections
import json
import re

import jsonschema
import pytest

from exports import LLVM, tool
from harness import PROGRAMS, ROOT
from projects import REMARKS, SINK, applied, main, part, record, write

PROBES = "-fpseudo-probe-for-profiling"
NO_PROBES = "-fno-pseudo-probe-for-profiling"
NAMESAKES = {"a.c": part("run_a", 10), "b.c": part("run_b", 4).replace("usual();", "usual(); " * 3),
             "sink.c": SINK, "main.c": main("run_a", "run_b")}
# `choose` takes one way for each of its callers.
CALLERS = """void rare(void), usual(void);
NOINLINE void choose(int way)
{
    if (way)
        rare();
    else
        usual();
    __asm__ volatile("");
}
volatile int yes = 1, no;
__attribute__((noinline)) void run_a(unsigned i) { choose(yes); __asm__ volatile(""); }
__attribute__((noinline)) void run_b(unsigned i) { choose(no); __asm__ volatile(""); }
"""
# The first call of rare() never runs, and so only the program's code can tell where it is.
EDITED = """void rare(void), usual(void);
__attribute__((noinline)) void work(unsigned number)
{
    /* edit */
    if (number > 5000)
        rare();
    usual();
    if (number % 10 == 0)
        rare();
    usual();
    if (number % 4 == 0)
        usual();
    __asm__ volatile("");
}
void run_a(unsigned number) { work(number); __asm__ volatile(""); }
"""
UNTRAINED = """unsigned scramble(unsigned x)
{
""" + "x ^= x >> 7; x += x << 3; " * 8 + """
    return x;
}
float *numbers;
void run_a(unsigned i)
{
    if (i > 5000)
        for (float *at = numbers, *end = at + scramble(i); at < end; at++)
            *at *= 3;
}
"""
MERGED = """volatile int one, other;
__attribute__((noinline)) void target(int x) { one = x; }
void (*pointer)(int) = target;
void run_a(unsigned i)
{
    void (*call)(int) = pointer;
    if (i % 4 == 0) {
        call(one * 3);
    } else {
        target(0);
        call(other / 7);
    }
    __asm__ volatile("");
}
"""
EDIT = "\n".join(f'if (number == {number})\n__asm__ volatile("nop");' for number in (7777, 8888))


@pytest.fixture(autouse=True)
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    return tmp_path / "cache" / "pathprof" / "cc"


def counts_of(pathprof, profile, clang, source, *flags):
    return applied(pathprof.run("cc", "--profile", profile, clang, "-O2", "-Werror", REMARKS,
                                *flags, "-c", source).stderr, source)


def record_source(folder, clang, text, *flags, entries=("run_a",)):
    return record(folder, clang, *flags,
                  *write(folder, {"a.c": text, "sink.c": SINK, "main.c": main(*entries)}))


@pytest.mark.parametrize("clang, flags", [
    ("clang-14", [PROBES]), ("clang-16", [PROBES]), ("clang-19", []),
    ("clang-22", ["-ffunction-sections", "-Wl,--gc-sections", "-fuse-ld=gold"])])
def test_static_namesakes_get_their_own_probes(pathprof, clang, flags):
    profile = record(pathprof.folder, clang, *flags, *write(pathprof.folder, NAMESAKES))
    for source, count in (("a.c", 100), ("b.c", 250)):
        said = pathprof.run("cc", "--profile", profile, clang, "-O2", "-Werror", REMARKS, "-c",
                            source).stderr
        assert applied(said, source)[5] == count and "ProbeId" in said


@pytest.fixture(scope="module")
def namesakes(tmp_path_factory):
    folder = tmp_path_factory.mktemp("namesakes")
    return record(folder, "clang-19", *write(folder, NAMESAKES))


@pytest.mark.parametrize("clang, flags", [("clang-19", [NO_PROBES]), ("clang-16", []),
                                          ("clang-19", ["-fno-integrated-as"])])
def test_lines_serve_where_the_probes_cannot(pathprof, namesakes, clang, flags):
    source = namesakes.parent / "a.c"
    said = pathprof.run("cc", "--profile", namesakes, clang, "-O2", "-Werror", REMARKS, *flags,
                        "-c", source).stderr
    assert applied(said, source)[5] == 100 and "ProbeId" not in said


def test_marking_keeps_the_names_of_static_functions(pathprof):
    write(pathprof.folder, {"a.c": '__attribute__((used)) static int f(void) { return 1; }\n'
                                   'int g(void) __attribute__((alias("f")));\n'})
    pathprof.run("cc", "--mark", "clang-19", "-O2", "-Werror", "-c", "a.c")
    assert re.search(r" t f$", tool(pathprof.folder, "nm", "a.o"), re.M)


def test_damaged_probes_are_explained(pathprof, namesakes):
    (pathprof.folder / "bytes").write_bytes(b"\xff" * 30)
    tool(pathprof.folder, "objcopy", "--update-section", ".pseudo_probe=bytes",
         namesakes.parent / "app", "app")
    said = pathprof.run("export", "--from", namesakes, "--binary", "app", "--format", "llvm", "-o",
                        "-", status=1).stderr
    assert "pseudo-probes are damaged" in said and NO_PROBES in said


def test_each_caller_gets_its_own_counts_of_a_callee(pathprof):
    profile = record_source(pathprof.folder, "clang-19", CALLERS,
                            "-DNOINLINE=__attribute__((noinline))", entries=("run_a", "run_b"))
    schema = json.loads((ROOT / "schemas" / "probes.schema.json").read_text())
    document = json.loads(profile.read_text())
    assert document["probes"]
    jsonschema.validate(document, schema)
    code = pathprof.run("cc", "--profile", profile, "clang-19", "-O2", "-DNOINLINE=", "-S",
                        "-emit-llvm", "a.c", "-o", "-").stdout

    def share_of_rare(function):
        node = re.search(rf"define [^\n]*@{function}\(.*?br i1 [^\n]*!prof (!\d+)", code, re.S)[1]
        is_zero, other = re.search(rf'^{node} = .*"branch_weights", i32 (\d+), i32 (\d+)', code,
                                   re.M).groups()
        return int(other) / (int(is_zero) + int(other))

    assert [share_of_rare(name) for name in ("run_a", "run_b", "choose")] == pytest.approx(
        [1, 0, 0.5], abs=0.02)


@pytest.mark.parametrize("clang, flags", [("clang-19", []), ("clang-22", []),
                                          ("clang-19", [NO_PROBES])])
def test_an_edited_or_renamed_function_keeps_its_counts(pathprof, clang, flags):
    profile = record_source(pathprof.folder, clang, EDITED, *flags)
    edited = EDITED.replace("/* edit */", EDIT)
    renamed = EDITED.replace("work", "toil")
    if clang == "clang-19":  # it follows only a function that it inlines
        renamed = renamed.replace("__attribute__((noinline))", "static")
    for text, shift in ((EDITED, 0), (edited, 3), (renamed, 0))[:2 if flags else 3]:
        write(pathprof.folder, {"a.c": text})
        counts = counts_of(pathprof, profile, clang, "a.c")
        found = [counts.get(line + shift) for line in (6, 9, 12)]
        assert found == pytest.approx([0, 100, 250], abs=1), text
    write(pathprof.folder, {"a.c": edited})
    assert counts_of(pathprof, profile, clang, "a.c", "-mllvm",
                     "-salvage-stale-profile=false").get(12) != 100


@pytest.mark.parametrize("clang", ["clang-16", "clang-19", "clang-22"])
def test_code_that_never_ran_is_vectorized_and_can_be_inlined(pathprof, clang):
    profile = record_source(pathprof.folder, clang, UNTRAINED)

    def passes(*flags):
        said = pathprof.run("cc", "--profile", profile, clang, "-O2",
                            "-Rpass=inline|loop-vectorize", *flags, "-c", "a.c").stderr
        return ["'scramble' inlined into 'run_a'" in said,
                bool(re.search(r"a.c:10:.*vectorized loop.*interleaved count: [2-9]", said))]

    assert passes() == [True, True]
    assert passes("-mllvm", "-pgso=true", "-mllvm",
                  "-inline-cold-callsite-threshold=45") == [False, False]


def test_a_merged_indirect_call_keeps_its_targets(pathprof):
    profile = record_source(pathprof.folder, "clang-19", MERGED)
    assert tool(pathprof.folder, "objdump", "--disassemble=run_a", "app").count("call   *") == 1
    said = pathprof.run("cc", "--profile", profile, "clang-19", "-O2", "-Rpass=pgo-icall-prom",
                        "-c", "a.c").stderr
    assert sorted(re.findall(r"a.c:(\d+):.* call to \w+ with count (\d+) out", said)) == [
        ("11", "750"), ("8", "250")]


def test_a_source_whose_hot_functions_all_changed_still_compiles(pathprof):
    names = [f"run_{i}" for i in range(60)]
    text = "void rare(void), usual(void);\n" + "".join(
        f"void {name}(unsigned i) {{ /* edit */ usual(); }}\n" for name in names)
    profile = record_source(pathprof.folder, "clang-19", text, entries=names)
    write(pathprof.folder, {"a.c": text.replace("/* edit */", "if (i > 5000) rare();")})
    assert counts_of(pathprof, profile, "clang-19", "a.c")
    assert "significantly mismatches" in pathprof.run(
        "cc", "--profile", profile, "clang-19", "-O2", "-c", "a.c", "-mllvm",
        "-min-functions-for-staleness-error=50", status=1).stderr


def test_of_two_releases_the_heavier_version_stands_for_both(pathprof):
    """The old release ran the function once a round, and the new one twice."""
    new = EDITED.replace("/* edit */", EDIT).replace("% 10", "% 5")
    profiles = [record_source(pathprof.folder / "old", "clang-19", EDITED),
                record_source(pathprof.folder / "new", "clang-19", new, entries=("run_a",) * 2)]
    source = pathprof.folder / "new" / "a.c"
    for first, second in (profiles, reversed(profiles)):
        counts = applied(
            pathprof.run("cc", "--profile", first, "--profile", second, "clang-19", "-O2", REMARKS,
                         "-c", source).stderr, source)
        assert counts[12] / counts[10] == pytest.approx(1 / 5, abs=0.01)
        assert counts[10] == pytest.approx(3000, rel=0.15)


@pytest.mark.parametrize("lto", ["-flto", "-flto=thin"])
def test_link_time_optimization_has_probes_and_counts(pathprof, lto):
    folder = pathprof.folder
    flags = [lto, "-fuse-ld=gold"]
    profile = record_source(folder, "clang-19", EDITED, *flags)
    assert '"probes"' in profile.read_text()
    write(folder, {"a.c": EDITED.replace("/* edit */", EDIT)})
    for source in ("a.c", "sink.c", "main.c"):
        assert counts_of(pathprof, profile, "clang-19", source, lto)
    link = ["cc", "--profile", profile, "clang-19", "-O2", "-Werror", *flags, "a.o", "sink.o",
            "main.o"]
    assert pathprof.run(*link).stderr == ""
    tool(folder, folder / "a.out")


@pytest.mark.parametrize("flags", [[], [NO_PROBES]])
def test_llvm_reads_the_binary_form_as_it_does_the_text(pathprof, cache, flags):
    """That includes the summary, which LLVM computes itself from the text."""
    folder = pathprof.folder
    profile = record_source(folder, "clang-19", CALLERS, "-DNOINLINE=__attribute__((noinline))",
                            *flags, entries=("run_a", "run_b"))
    pathprof.run("export", "--from", profile, "--format", "llvm", "-o", "text")
    counts_of(pathprof, profile, "clang-19", "sink.c")
    [binary] = cache.glob("*.clang-19")
    assert "FuncOffsetTableSection" in tool(folder, LLVM / "llvm-profdata", "show", "--sample",
                                            "--show-sec-info-only", binary)
    for command in (["merge", "--text", "-o", "-"], ["show", "--detailed-summary"]):
        ours, theirs = (tool(folder, LLVM / "llvm-profdata", *command, "--sample", path)
                        for path in (binary, "text"))
        assert sorted(ours.splitlines()) == sorted(theirs.splitlines())


def overlap(folder, *profiles):
    report = tool(folder, LLVM / "llvm-profdata", "overlap", "--sample", *profiles)
    return min(float(re.search(f"Whole program {measure}: ([0-9.]+)%", report)[1])
               for measure in ("profile similarity", "sample overlap"))


def without_contexts(tree):
    tree["calls"] = [without_contexts(call) for call in tree["calls"] if call["inlined"]]
    return tree


def test_llvm_profgen_agrees_on_the_probes(pathprof):
    folder = pathprof.folder
    pathprof.run("cc", "--mark", LLVM / "clang++", "-O2", PROGRAMS / "feedback_containers.cc", "-o",
                 "app")
    pathprof.run("record", "--source", "exact", "--dump", "stacks.txt", "--depth", 32, "--period",
                 101, "--", "./app", 2000)
    pathprof.run("import", "--db", "stacks.db", "stacks.txt")
    document = json.loads(pathprof.run("export", "--db", "stacks.db", "--binary", "app", "--force",
                                       "--format", "json", "-o", "-").stdout)
    document["probes"] = list(map(without_contexts, document["probes"]))
    (folder / "flat.json").write_text(json.dumps(document))
    pathprof.run("export", "--from", "flat.json", "--force", "--format", "llvm", "-o", "ours")
    tool(folder, LLVM / "llvm-profgen", "--binary=app", "--perfscript=stacks.txt", "--output=peer")
    assert overlap(folder, "peer", "ours") >= 98


def with_call_stacks(folder):
    """As from `perf record -g -b`: a sample for each round of main, where the stack is known."""
    text = (folder / "stacks.txt").read_text()
    branches = [branch for line in text.splitlines()
                for branch in reversed(re.findall(r"0x(\w+)/0x(\w+)/", line))]
    in_main = set(re.findall(r"^ +(\w+):", tool(folder, "objdump", "--disassemble=main", "app"),
                             re.M))
    ends = [i for i, branch in enumerate(branches) if in_main.issuperset(branch)]
    samples = [f"\t{branches[last][1]}\n" + "".join(
        f" 0x{source}/0x{target}/P/-/-/0" for source, target in branches[last:first - 1:-1])
        for first, last in zip(ends, ends[1:])]
    return text.splitlines()[0] + "\n" + "\n\n".join(samples) + "\n"


def contexts_of(tree, chain=""):
    for call in tree["calls"]:
        inner = f"{chain}{tree['name']}:{call['id']} @ "
        if not call["inlined"]:
            yield inner + call["name"], {probe["id"]: probe["count"] for probe in call["probes"]}
        yield from contexts_of(call, inner)


def test_llvm_profgen_agrees_on_the_contexts(pathprof):
    """It gets the same branches, and also the call stacks, which we do without."""
    folder = pathprof.folder
    text = CALLERS.replace("choose(no)", "choose(i % 5 == 0); run_a(i)")
    sources = write(folder, {"a.c": text, "sink.c": SINK, "main.c": main("run_a", "run_b")})
    pathprof.run("cc", "--mark", "clang-19", "-O2", "-DNOINLINE=__attribute__((noinline))",
                 "-no-pie", *sources, "-o", "app")
    pathprof.run("record", "--source", "exact", "--dump", "stacks.txt", "--", "./app")
    (folder / "hybrid.txt").write_text(with_call_stacks(folder))
    tool(folder, LLVM / "llvm-profgen", "--binary=app", "--perfscript=hybrid.txt", "--format=text",
         "--csspgo-preinliner=0", "--gen-cs-nested-profile=0", "--csprof-merge-cold-context=0",
         "--output=peer")
    theirs = re.findall(r"^\[(.*)\]:.*\n((?: .*\n)*)", (folder / "peer").read_text(), re.M)
    document = json.loads(pathprof.run("export", "--binary", "app", "--format", "json", "-o",
                                       "-").stdout)
    ours = dict(context for tree in document["probes"] for context in contexts_of(tree))
    assert sum(chain.endswith("choose") for chain in ours) >= 5
    for chain, counts in ours.items():
        summed = collections.Counter()
        for whole_chain, body in theirs:
            if f" {whole_chain}".endswith(f" {chain}"):
                summed.update({int(probe): int(count)
                               for probe, count in re.findall(r"^ (\d+): (\d+)", body, re.M)})
        for probe, count in counts.items():
            assert abs(count - summed[probe]) <= 0.01 * summed[1] + 5, chain
