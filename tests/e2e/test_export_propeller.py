"""Clang's block map is read as llvm-readobj reads it, and each Clang applies the layout.

PATHPROF_LLVM names other folders with clang and llvm-readobj, separated by colons.
"""
import json
import os
import re
import subprocess
from pathlib import Path

import pytest

from exports import OTHER, tool
from harness import PROGRAMS, ROOT, Pathprof, build

NEWEST = Path("/usr/lib/llvm-22/bin")
TOOLCHAINS = os.environ.get("PATHPROF_LLVM", f"/usr/lib/llvm-19/bin:{NEWEST}").split(":")
MAP = "-fbasic-block-address-map"
SECTION = ".llvm_bb_addr_map"
FLAGS = ["HasReturn", "HasTailCall", "IsEHPad", "CanFallThrough", "HasIndirectBranch"]
CHAIN = ["-O2", "-DKEEP_BRANCHES", ROOT / "bench/programs/correlated.c"]


@pytest.fixture(params=TOOLCHAINS, ids=lambda folder: Path(folder).parent.name)
def llvm(request):
    return Path(request.param)


@pytest.fixture(scope="module")
def dumper(tmp_path_factory):
    folder = tmp_path_factory.mktemp("dumper")
    glib = subprocess.check_output(["pkg-config", "--cflags", "--libs", "glib-2.0"], text=True)
    return Pathprof(folder, build(
        folder, "dump_llvm_blocks.c", f"-I{ROOT}", "-fsanitize=address,undefined",
        "-ffunction-sections", "-Wl,--gc-sections",  # only the parser is wanted
        "-fno-sanitize-recover=all", ROOT / "binary/marks/llvm_blocks.c", ROOT / "base/error.c",
        *glib.split()))


def clang(llvm, folder, *arguments):
    return tool(folder, llvm / "clang", *arguments)


def section_of(program):
    copy = program.with_suffix(".section")
    tool(program.parent, NEWEST / "llvm-objcopy", f"--dump-section={SECTION}={copy}", program)
    return copy


def blocks_by_pathprof(dumper, program):
    return [tuple(map(int, line.split()))
            for line in dumper.run(section_of(program)).stdout.splitlines()]


def blocks_by_readobj(llvm, program):
    listing = tool(program.parent, llvm / "llvm-readobj", "--bb-addr-map", program)
    assert "warning" not in listing
    blocks = []
    for base, entries in re.findall(r"Base Address: (\w+)(.*?)\n {6}}", listing, re.S):
        for entry in re.findall(r"{(.*?)}", entries, re.S):
            fields = dict(re.findall(r"^ *(\w+): (\w+)$", entry, re.M))
            start = int(base, 16) + int(fields["Offset"], 16)
            flags = sum(1 << bit for bit, name in enumerate(FLAGS) if fields[name] == "Yes")
            blocks.append((int(fields["ID"]), start, start + int(fields["Size"], 16), flags))
    return blocks


def check_parse(llvm, dumper, folder, *flags):
    clang(llvm, folder, "-O2", MAP, *flags, PROGRAMS / "feedback.c", OTHER, "-o", "app")
    expected = blocks_by_readobj(llvm, folder / "app")
    assert blocks_by_pathprof(dumper, folder / "app") == expected and len(expected) > 20


@pytest.mark.parametrize("flags", ["", "-mllvm -pgo-analysis-map=func-entry-count,bb-freq,br-prob",
                                   "-fbasic-block-sections=all"])
def test_the_map_is_read_as_llvm_reads_it(llvm, dumper, tmp_path, flags):
    check_parse(llvm, dumper, tmp_path, *flags.split())


def test_hashes_are_passed_over(dumper, tmp_path):
    check_parse(NEWEST, dumper, tmp_path, "-mllvm", "-emit-bb-hash")


def made_function(version, features):
    def given(bit, **fields):
        return fields if features >> bit & 1 else {}

    def block(number):
        return {"ID": number, "AddressOffset": number, "Size": 200, "Metadata": 16 >> number,
                **given(5, CallsiteEndOffsets=[130, 5][number:]), **given(6, Hash=2**63 + 1)}

    ranges = [{"BaseAddress": 0x1000, "BBEntries": [block(0), block(1)]},
              *([{"BaseAddress": 0x9000, "BBEntries": [block(2)]}] if features & 8 else [])]
    counts = {**given(1, BBFreq=1000), **given(7, PostLinkBBFreq=300),
              **given(2, Successors=[{"ID": 1, "BrProb": 2**30, **given(7, PostLinkBrFreq=200)}])}
    profile = {**given(0, FuncEntryCount=500),
               **({"PGOBBEntries": [counts] * (len(ranges) + 1)} if features & 6 else {})}
    return {"Version": version, "Feature": features, "BBRanges": ranges}, profile


def test_each_version_with_each_set_of_its_features(dumper, tmp_path):
    """No release of Clang writes version 4, and some features need a profile."""
    functions, profiles = zip(*(
        made_function(version, features) for version, bits in {2: 4, 3: 6, 4: 7, 5: 8}.items()
        for features in range(1 << bits) if not features & 16))
    (tmp_path / "made.yaml").write_text("--- !ELF\n" + json.dumps({
        "FileHeader": {"Class": "ELFCLASS64", "Data": "ELFDATA2LSB", "Type": "ET_EXEC"},
        "Sections": [{"Name": SECTION, "Type": "SHT_LLVM_BB_ADDR_MAP", "Entries": functions,
                      "PGOAnalyses": profiles}],
        "Symbols": [{"Name": "made", "Type": "STT_FUNC", "Value": 0x1000, "Section": SECTION}]}))
    assert tool(tmp_path, NEWEST / "yaml2obj", "made.yaml", "-o", "made") == ""
    expected = blocks_by_readobj(NEWEST, tmp_path / "made")
    assert blocks_by_pathprof(dumper, tmp_path / "made") == expected
    assert len(expected) == 2.5 * len(functions)


def taken_branches(pathprof, program):
    """With what the program prints."""
    printed = pathprof.run("record", "--source", "exact", "--db", f"{program}.db", "--",
                           f"./{program}", 1, 2).stdout
    taken = pathprof.query("branches", "--db", f"{program}.db", "--binary", program)["branches"]
    return printed, sum(branch["count"] for branch in taken)


def export_layout(pathprof, program, **options):
    return pathprof.run("export", "--db", "mapped.db", "--binary", program, "--format", "propeller",
                        "-o", "layout", **options)


def test_clang_applies_the_layout(pathprof, llvm):
    clang(llvm, pathprof.folder, *CHAIN, MAP, "-o", "mapped")
    expected, before = taken_branches(pathprof, "mapped")
    export_layout(pathprof, "mapped")
    assert re.search(r"^f classify\n(p[ \d]+\n)+c 0 .* \d+\.1",
                     (pathprof.folder / "layout").read_text(), re.M)
    assert clang(llvm, pathprof.folder, *CHAIN, "-fbasic-block-sections=list=layout",
                 "-o", "better") == ""
    printed, after = taken_branches(pathprof, "better")
    assert printed == expected and after < before / 3


def test_a_map_that_cannot_be_read_is_explained(pathprof):
    folder = pathprof.folder
    clang(NEWEST, folder, *CHAIN, MAP, "-o", "mapped")
    taken_branches(pathprof, "mapped")
    program, section = (folder / "mapped").read_bytes(), section_of(folder / "mapped").read_bytes()
    for start, message in [(b"\6", "has version 6, and this pathprof reads up to 5"),
                           (b"\5\0\1", "features (0x100) that this pathprof does not know"),
                           (b"\2\x20", "features (0x20) that this pathprof does not know"),
                           (b"\1", "too old; build with Clang 19 or later"),
                           (section[:11] + b"\xff\xff\x7f", "is damaged")]:
        (folder / "changed").write_bytes(program.replace(section, start + section[len(start):]))
        (folder / "changed").replace(folder / "mapped")
        assert message in export_layout(pathprof, "mapped", status=1).stderr
        assert not (folder / "layout").exists()


def test_a_map_without_its_blocks_is_explained(pathprof):
    clang(NEWEST, pathprof.folder, *CHAIN, MAP, "-mllvm", "-pgo-analysis-map=func-entry-count",
          "-mllvm", "-basic-block-address-map-skip-bb-entries", "-o", "mapped")
    taken_branches(pathprof, "mapped")
    assert "does not list the blocks" in export_layout(pathprof, "mapped", status=1).stderr
