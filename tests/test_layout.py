"""The code and the man pages are laid out as the manual says."""
import re

from harness import ROOT


def test_folders_include_only_what_the_guide_allows():
    rows = re.findall(r"^\| `(\w+)` \| .* \|(.*)\|$",
                      (ROOT / "docs/architecture.md").read_text(), re.M)
    with_code = {path.relative_to(ROOT).parts[0] for path in ROOT.glob("*/*.c")}
    assert with_code - {"build"} == {folder for folder, _ in rows}
    above = set()
    for folder, allowed in rows:
        may = above if "all above" in allowed else set(re.findall(r"`(\w+)`", allowed))
        assert may <= above
        for path in (ROOT / folder).rglob("*"):
            if path.suffix in (".c", ".cc", ".h"):
                included = set(re.findall(r'#include "(\w+)/', path.read_text()))
                assert included <= may | {folder}, path
        above.add(folder)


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
