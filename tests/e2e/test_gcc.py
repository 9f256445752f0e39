"""The real GCC must apply the line counts of an unmarked build. So must each gcc-NN here."""
import os
import re
import struct
import subprocess

import pytest

from gcc_dumps import DUMP, functions_in
from harness import PROGRAMS, Pathprof

ROUNDS = 4000
SOURCES = [PROGRAMS / "afdo" / "main.c", PROGRAMS / "afdo" / "other.c"]


def about(value):
    return pytest.approx(value, abs=0.01)


class Cycle:
    """Builds, records exactly, and builds again with the profile."""

    def __init__(self, folder, compiler, sources, *flags):
        self.folder, self.compiler = folder, compiler
        self.pathprof = Pathprof(folder)
        self.output(compiler, "-O2", "-g", *flags, *sources, "-o", "plain")
        expected = self.pathprof.run("record", "--source", "exact", "--", "./plain", ROUNDS).stdout
        self.pathprof.run("export", "--binary", "plain", "--format", "json", "-o", "app.json")
        for source in sources:
            self.cc(*flags, DUMP, "-fdump-ipa-profile_estimate", "-c", source)
        self.cc(*flags, *(f"{source.stem}.o" for source in sources), "-o", "better")
        assert self.output("./better", ROUNDS) == expected

    def cc(self, *arguments):
        result = self.pathprof.run("cc", "--profile", "app.json", self.compiler, "-O2", "-Werror",
                                   *arguments, env={**os.environ, "XDG_CACHE_HOME": self.folder})
        assert result.stderr == ""

    def output(self, *command):
        return subprocess.check_output(list(map(str, command)), cwd=self.folder, text=True)

    def functions(self, source):
        return functions_in(self.folder, source)

    def guessed_targets(self, source):
        [path] = self.folder.glob(f"{source}.*.profile_estimate")
        return re.findall(r"direct call from other module (.+)/\d+ => (.+)/\d+, prob (\S+)",
                          path.read_text())


@pytest.fixture(scope="module")
def cycle(tmp_path_factory):
    return Cycle(tmp_path_factory.mktemp("gcc"), "gcc", SOURCES)


def test_heads_are_in_proportion(cycle):
    main, other = cycle.functions("main.c"), cycle.functions("other.c")
    once_a_round = main["dispatch"].head
    assert once_a_round >= ROUNDS
    assert main["usual"].head / once_a_round == about(0.9)
    assert main["unusual"].head / once_a_round == about(0.1)
    assert other["mark_low"].head / once_a_round == about(0.9 + 0.2 + 1 / 8 + 1 / 4)


def test_each_inlined_copy_has_its_own_counts(cycle):
    functions = cycle.functions("main.c")
    for caller, low in (("mostly_low", 0.9), ("mostly_high", 0.2)):
        assert functions[caller].share("mark_low") == about(low)
        assert functions[caller].share("mark_high") == about(1 - low)


def test_an_indirect_call_is_guessed_from_its_own_targets(cycle):
    assert cycle.guessed_targets("main.c") == [("dispatch", "usual", "0.90")]


def test_clones_and_cold_parts_count_for_their_function(cycle):
    symbols = cycle.output("nm", "plain")
    assert re.search(r"cloned\.(isra|constprop)", symbols) and "misjudged.cold" in symbols
    functions = cycle.functions("main.c")
    for name, callee, share in (("cloned", "mark_low", 1 / 8), ("misjudged", "complain", 0.8)):
        assert functions[name].head == functions["dispatch"].head
        assert functions[name].share(callee) == about(share)


def check_namesakes(cycle):
    first, second = (cycle.functions(source.name)["namesake"] for source in SOURCES)
    assert first.share("mark_low") == about(0.25)
    assert second.share("mark_high") == about(0.8)
    assert second.head / first.head == about(0.5)


def test_static_namesakes_keep_their_own_counts(cycle):
    check_namesakes(cycle)


def test_lto_loses_neither_what_it_inlined_nor_what_it_renamed(tmp_path):
    cycle = Cycle(tmp_path, "gcc", SOURCES, "-flto")
    assert "elsewhere" not in cycle.output("nm", "plain")
    elsewhere = cycle.functions("other.c")["elsewhere"]
    assert elsewhere.head / cycle.functions("main.c")["dispatch"].head == about(1)
    assert elsewhere.share("namesake") == about(0.5)
    check_namesakes(cycle)


def test_cxx(tmp_path):
    cycle = Cycle(tmp_path, "g++", [PROGRAMS / "afdo" / "shapes.cc"],
                  "-fno-devirtualize-speculatively")
    functions = cycle.functions("shapes.cc")
    for name, share in (("every<2>", 0.5), ("every<4>", 0.25),
                        ("Shape::Shape", 0.2), ("{anonymous}::hidden", 1 / 8)):
        assert functions[name].share("mark") == about(share), name
    [(_, target, probability)] = cycle.guessed_targets("shapes.cc")
    assert "area" in target and probability == "0.90"


def test_a_branch_that_never_ran_does_not_crash_the_vectorizer(tmp_path):
    cycle = Cycle(tmp_path, "gcc", [PROGRAMS / "afdo" / "clamp.c"])
    assert cycle.functions("clamp.c")["clamp"].head > 0


def test_an_exported_file_works_without_cc(cycle, tmp_path):
    number = cycle.output(cycle.compiler, "-dumpversion").strip()
    cycle.pathprof.run("export", "--from", "app.json", "--format", "gcc", "--gcc-version", number,
                       "-o", tmp_path / "app.afdo")
    subprocess.run([cycle.compiler, "-O2", "-fauto-profile=app.afdo", DUMP, "-c", SOURCES[0]],
                   cwd=tmp_path, check=True)
    assert functions_in(tmp_path, "main.c")["mostly_high"].share("mark_low") == about(0.2)


class Reader:
    """GCC 16's order of reading, for machines that lack that compiler."""

    def __init__(self, data):
        self.data, self.at = data, 0
        self.counts = []

    def take(self, form):
        values = struct.unpack_from(f"<{form}", self.data, self.at)
        self.at += struct.calcsize(f"<{form}")
        return values

    def instance(self):
        name, lines, calls = self.take("III")
        for _ in range(lines):
            _, targets, count = self.take("IIQ")
            self.counts.append(count)
            self.take("IQQ" * targets)
        for _ in range(calls):
            self.take("I")
            self.instance()
        return name


def test_the_summary_of_layout_3_describes_its_counts(cycle):
    reader = Reader(cycle.pathprof.run("export", "--from", "app.json", "--format", "gcc",
                                       "--gcc-version", 16, "-o", "-", text=False).stdout)
    assert reader.take("IIII") == (0x67636461, 3, 0, 0xa8000000)
    summary = reader.take("6Q")
    percentiles = [reader.take("IQQ") for _ in range(16)]
    tag, _, files, count = reader.take("IIII")
    assert (tag, files) == (0xaa000000, 0)
    names = [reader.take(f"{reader.take('I')[0]}sI")[0] for _ in range(count)]
    tag, _, count = reader.take("III")
    heads = {}
    for _ in range(count):
        head, _ = reader.take("QQ")
        heads[names[reader.instance()]] = head
    assert tag == 0xac000000 and reader.data[reader.at:] == struct.pack("<III", 0xae000000, 0, 0)

    counts = sorted(reader.counts, reverse=True)
    assert heads[b"usual\0"] == 9 * heads[b"unusual\0"]
    assert summary == (sum(counts), counts[0], max(heads.values()), len(counts), len(heads), 16)
    for millionths, least, taken in percentiles:
        assert sum(counts[:taken - 1]) < sum(counts) * millionths / 1e6 <= sum(counts[:taken])
        assert least == counts[taken - 1]


@pytest.mark.parametrize("arguments,complaint", [
    (["--format", "gcc", "--gcc-version", "11"], "12 or later"),
    (["--format", "gcc", "--gcc-version", "twelve"], "gcc -dumpversion"),
    (["--format", "llvm", "--gcc-version", "12"], "--format gcc"),
])
def test_a_wrong_version_is_refused(pathprof, arguments, complaint):
    result = pathprof.run("export", "--from", "app.json", "-o", "app.afdo", *arguments, status=2)
    assert complaint in result.stderr
