"""The code and the man pages are laid out as the manual says."""
import graphlib
import re
import subprocess
from collections import defaultdict

from harness import BUILD, ROOT

SOURCES = sorted(path for suffix in ("c", "cc", "h") for path in ROOT.glob(f"*/**/*.{suffix}")
                 if path.relative_to(ROOT).parts[0] not in ("build", "tests", "bench"))
FOLDERS = {path.relative_to(ROOT).parts[0] for path in SOURCES}


def assert_no_circle(graph):
    graphlib.TopologicalSorter({node: uses - {node} for node, uses in graph.items()}).prepare()


def test_folders_include_only_what_the_guide_allows():
    rows = re.findall(r"^\| `(\w+)` \| .* \|(.*)\|$",
                      (ROOT / "docs/architecture.md").read_text(), re.M)
    assert FOLDERS == {folder for folder, _ in rows}
    above = set()
    for folder, allowed in rows:
        may = above if "all above" in allowed else set(re.findall(r"`(\w+)`", allowed))
        assert may <= above
        for path in (ROOT / folder).rglob("*"):
            if path.suffix in (".c", ".cc", ".h"):
                included = set(re.findall(r'#include "(\w+)/', path.read_text()))
                assert included <= may | {folder}, path
        above.add(folder)


def test_subfolders_depend_on_each_other_one_way():
    includes = defaultdict(set)
    for path in SOURCES:
        own, *used = [folder.removesuffix("/x86") for folder in (
            str(path.parent.relative_to(ROOT)), *re.findall(r'#include "(.*)/', path.read_text()))]
        includes[own].update(used)
    assert_no_circle(includes)


def test_object_files_depend_on_each_other_one_way():
    objects = [BUILD / "obj" / path.relative_to(ROOT).with_suffix(".o") for path in SOURCES
               if path.suffix == ".c" and not path.name.endswith((".bpf.c", ".valgrind.c"))]
    listing = subprocess.check_output(["nm", "-gAP", *objects], text=True)
    symbols = re.findall(r"^(.*): (\S+) (\w)", listing, re.M)
    homes = {name: file for file, name, kind in symbols if kind != "U"}
    uses = defaultdict(set)
    for file, name, kind in symbols:
        if kind == "U" and name in homes:
            uses[file].add(homes[name])
    assert uses
    assert_no_circle(uses)


def test_only_folders_named_x86_know_its_registers_and_instructions():
    x86 = re.compile(r"Zydis|ZYDIS_|_X86_64|\b(r[abcds][xip]|[xyz]mm\d*|(?i:mxcsr|xsave))\b")
    assert [path for path in SOURCES
            if "x86" not in path.parts and x86.search(path.read_text())] == []


def test_each_file_or_its_header_opens_by_saying_what_it_is_for():
    def has_purpose(path):
        return path.exists() and re.match(r"(/\* SPDX.*\n)?/\*(?! SPDX)", path.read_text())

    assert [path for path in SOURCES
            if not has_purpose(path)
            and not has_purpose(path.with_name(path.name.split(".")[0] + ".h"))] == []


def test_the_files_that_the_manual_and_the_comments_name_exist():
    folders = "|".join([*FOLDERS, "docs", "tests", "bench", "schemas"])
    name = re.compile(rf"(?<![\w/.-])(?:{folders})/[\w/.-]*\w\.\w+")
    texts = [*SOURCES, *ROOT.glob("docs/*.md"), *ROOT.glob("man/*.scd"), ROOT / "README.md"]
    assert [(path.name, named) for path in texts for named in name.findall(path.read_text())
            if not (ROOT / named).exists() and not (BUILD / "generated" / named).exists()] == []


def test_each_variable_that_pathprof_reads_from_its_environment_is_in_the_manual():
    manual = "".join(path.read_text() for path in [*ROOT.glob("docs/*.md"), *ROOT.glob("man/*")])
    names = {name for path in SOURCES
             for name in re.findall(r'getenv\([^)]*"(PATHPROF_\w+)"', path.read_text())}
    assert names and [name for name in names if name not in manual] == []


def test_each_command_and_option_is_in_the_man_pages(pathprof):
    listing = pathprof.run("--help").stdout.split("Commands:\n")[1].split("\n\n")[0]
    for name in (line.split()[0] for line in listing.splitlines()):
        assert f"*pathprof-{name}*(1)" in (ROOT / "man/pathprof.1.scd").read_text()
        page = (ROOT / f"man/pathprof-{name}.1.scd").read_text()
        options = re.findall(r"^ +(?:-\w, )?(--[\w-]+)", pathprof.run(name, "--help").stdout, re.M)
        assert [each for each in options if each not in page and each != "--help"] == [], name


def test_all_that_goes_into_users_programs_is_under_the_mit_licence():
    runtime = set((ROOT / "depprof/runtime").glob("*.[ch]"))
    linked = runtime | {ROOT / name for path in runtime
                        for name in re.findall(r'#include "(.*)"', path.read_text())}
    for path in linked:
        assert path.read_text().startswith("/* SPDX-License-Identifier: MIT */"), path
        assert {ROOT / name for name in re.findall(r'#include "(.*)"', path.read_text())} <= linked
