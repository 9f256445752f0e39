"""Counts by line from builds whose discriminators are not the ones that the reader writes."""
import json
import re

import pytest

from exports import LLVM, tool
from harness import Pathprof
from projects import REMARKS, SINK, applied, main, part, rare_calls, record, write

FLOW_SENSITIVE = ["-mllvm", "-enable-fs-discriminator"]
BY_LINE = "-fno-pseudo-probe-for-profiling"
UNROLLED = """void rare(void), usual(void);
void NAME(unsigned number)
{
#pragma clang loop unroll(full)
    for (int i = 0; i < 4; i++)
        if ((number + i) % 10 == 0)
            rare();
    number % 4 ? usual() : rare();
    __asm__ volatile("");
}
"""
FILES = {"a.c": UNROLLED.replace("NAME", "run_a"), "b.c": UNROLLED.replace("NAME", "run_b"),
         "sink.c": SINK, "main.c": main("run_a", "run_b")}


@pytest.fixture(autouse=True)
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))


def lines_of(text, function):
    body = re.search(rf"^{function}:.*\n((?: .*\n)*)", text, re.M)[1]
    return {key: int(count) for key, count in re.findall(r"^ ([\d.]+): (\d+)", body, re.M)}


def record_mixed(folder, clang, flags):
    """Only a.c gets the flags."""
    write(folder, FILES)
    Pathprof(folder).run("cc", "--mark", clang, "-O2", BY_LINE, *flags, "-c", "a.c")
    return record(folder, clang, BY_LINE, "a.o", "b.c", "sink.c", "main.c")


@pytest.mark.parametrize("clang", ["clang", "clang-19", "clang-22"])
def test_flow_sensitive_copies_add_up(pathprof, clang):
    profile = record_mixed(pathprof.folder, clang, FLOW_SENSITIVE)
    text = pathprof.run("export", "--from", profile, "--format", "llvm", "-o", "-").stdout
    for function in ("run_a", "run_b"):
        lines = lines_of(text, function)
        assert [lines[key] for key in ("4", "5", "6.1", "6.2")] == [4000, 400, 750, 250], function
    for flags in ([], FLOW_SENSITIVE):
        said = pathprof.run("cc", "--profile", profile, clang, "-O2", *flags, REMARKS, "-c", "a.c")
        assert applied(said.stderr, "a.c")[7] == 400
        assert "Applied 250 samples from profile (offset: 6.2)" in said.stderr


def test_flow_sensitive_counts_are_those_of_llvm_profgen(pathprof):
    """As LLVM's reader adds them up for the passes ahead of the code generator."""
    folder = pathprof.folder
    record(folder, "clang-19", BY_LINE, *FLOW_SENSITIVE, "-no-pie", *write(folder, FILES))
    profile = pathprof.run("export", "--binary", "app", "--format", "llvm", "-o", "-").stdout
    (folder / "counts").write_text(unsymbolized(folder / "app.json"))
    tool(folder, LLVM / "llvm-profgen", "--binary=app", "--unsymbolized-profile=counts",
         "--use-offset=0", "--format=text", "--output=theirs")
    tool(folder, LLVM / "llvm-profdata", "merge", "--sample", "--text", "--profile-isfs",
         "--fs-discriminator-pass=Base", "theirs", "-o", "summed")
    assert lines_of(profile, "run_a") == lines_of((folder / "summed").read_text(), "run_a")


def unsymbolized(path):
    """llvm-profgen's own text for ranges, which end at their last instruction, and no branches."""
    starts = [int(address, 16) for address in re.findall(
        r"^ +(\w+):\t", tool(path.parent, "objdump", "-d", "--no-show-raw-insn", "app"), re.M)]
    ranges = [f"{start:x}-{max(at for at in starts if at < int(each['end'], 16)):x}:{each['count']}"
              for each in json.loads(path.read_text())["ranges"]
              for start in [int(each["start"], 16)]]
    return "\n".join([str(len(ranges)), *ranges, "0\n"])


def test_lines_serve_if_only_some_sources_have_pseudo_probes(pathprof):
    profile = record_mixed(pathprof.folder, "clang", ["-fpseudo-probe-for-profiling"])
    text = pathprof.run("export", "--from", profile, "--format", "llvm", "-o", "-").stdout
    assert "CFGChecksum" not in text and lines_of(text, "run_b")["5"] == 400
    assert lines_of(text, "run_a")["5"] == 400


@pytest.mark.parametrize("builder,reader,name,kind", [("gcc", "clang-19", "Clang", "llvm"),
                                                      ("clang-19", "gcc", "GCC", "gcc")])
def test_the_other_compilers_profile_is_named(pathprof, builder, reader, name, kind):
    sources = write(pathprof.folder, {**FILES, "a.c": part("run_a", 10)})
    profile = record(pathprof.folder, builder, *sources)
    count, said = rare_calls(pathprof, profile, reader, sources[0])
    assert count == 100 and f"{name} did not build the profiled program" in said
    result = pathprof.run("export", "--from", profile, "--format", kind, "-o", "out")
    assert f"100% of the counts are of code that {name} did not build" in result.stderr
    if kind == "llvm":
        assert not re.search(r"^ +\d+\.\d+:", (pathprof.folder / "out").read_text(), re.M)
