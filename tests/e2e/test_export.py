"""The counts in an export, against those that follow from the program's source."""
import json
import os
import shutil
import subprocess

import pytest

from exports import (LLVM, OTHER, ROUNDS, build_feedback, count_of, export, export_json, line_of,
                     named, record_exactly, targets_of, tool)
from harness import Pathprof, build
from retries import by_chance


@pytest.fixture(scope="module")
def recording(tmp_path_factory):
    pathprof = Pathprof(tmp_path_factory.mktemp("recording"))
    build_feedback(pathprof.folder)
    record_exactly(pathprof)
    export(pathprof, "json", "--binary", "app").rename(pathprof.folder / "app.json")
    return pathprof.folder


@pytest.fixture
def recorded(recording, pathprof):
    """Has a copy of app, its database and app.json."""
    shutil.copytree(recording, pathprof.folder, dirs_exist_ok=True)
    return pathprof


def check_counts(functions):
    one_round = named(functions, "one_round")
    assert one_round["head"] == ROUNDS
    assert count_of(one_round, "never") == 0
    assert count_of(one_round, "calls-complain") == ROUNDS / 100
    assert targets_of(one_round, "calls-complain") == {"complain": ROUNDS / 100}
    assert targets_of(one_round, "calls-handler") == {"often": ROUNDS * 3 / 4, "seldom": ROUNDS / 4}

    outer = named(one_round["inlined"], "outer")
    inner = named(outer["inlined"], "inner")
    assert (outer["call_line"], inner["call_line"]) == (line_of("calls-outer"),
                                                        line_of("outer-calls-inner"))
    assert (outer["head"], inner["head"]) == (ROUNDS, ROUNDS / 2)
    assert count_of(inner, "inner-always") == ROUNDS / 2
    assert count_of(inner, "inner-eighth") == ROUNDS / 8

    scaled = named(functions, "scaled")
    assert scaled["head"] == count_of(scaled, "scaled-always") == 2 * ROUNDS
    count_down = named(functions, "count_down")
    assert (count_down["head"], count_of(count_down, "count-down")) == (ROUNDS, 5 * ROUNDS)
    assert count_of(named(functions, "namesake"), "namesake-mostly") == ROUNDS * 3 / 4
    other = named(functions, "namesake", OTHER.name)
    assert (other["head"], other["unit"]) == (ROUNDS / 10, str(OTHER))
    assert not [function["name"] for function in functions if "." in function["name"]]


@pytest.mark.parametrize("command", [
    "gcc -gdwarf-4 -no-pie", "gcc -O3 -gz", "gcc -flto -flto-partition=max",
    "gcc -gsplit-dwarf -gdwarf-5", "clang-19 -fdebug-info-for-profiling",
    "clang -flto=thin -fuse-ld=lld", "clang-19 -gsplit-dwarf -gdwarf-4",
])
def test_counts_are_those_of_the_source(pathprof, command):
    compiler, *flags = command.split()
    tool(pathprof.folder, compiler, "--version")
    build_feedback(pathprof.folder, *flags, compiler=compiler)
    record_exactly(pathprof)
    check_counts(export_json(pathprof, "--binary", "app")["functions"])


def test_clones_and_parts_count_as_their_function(recorded):
    symbols = tool(recorded.folder, "nm", "app")
    assert all(name in symbols for name in ("one_round.cold", "guarded.part.0", "scaled.isra.0"))
    functions = json.loads((recorded.folder / "app.json").read_text())["functions"]
    check_counts(functions)
    calls = named(functions, "other_round", OTHER.name)["inlined"]
    assert sum(line["count"] for call in calls for line in call["lines"]
               if line["line"] == line_of("guarded-fifth")) == 2 * ROUNDS / 5


@pytest.mark.parametrize("compiler, version, packer", [("gcc", 4, "dwp"),
                                                       ("clang-19", 5, LLVM / "llvm-dwp")])
def test_split_units_are_found_in_a_package(pathprof, compiler, version, packer):
    folder = pathprof.folder
    build_feedback(folder, "-gsplit-dwarf", f"-gdwarf-{version}", compiler=compiler)
    tool(folder, packer, "-o", "packed", *folder.glob("*.dwo"))
    for unit in folder.glob("*.dwo"):
        unit.unlink()
    record_exactly(pathprof)
    refusal = pathprof.run("export", "--binary", "app", "--format", "llvm", "-o", "x", status=1)
    assert ".dwo, which was not found" in refusal.stderr
    (folder / "packed").rename(folder / "app.dwp")
    check_counts(export_json(pathprof, "--binary", "app")["functions"])


def test_a_library_adds_up_over_processes(pathprof):
    folder = pathprof.folder
    library = build(folder, OTHER.name, "-shared", "-fPIC", name="libother.so")
    build(folder, "feedback.c", library, name="app")
    # A library that is loaded first moves the other one.
    pathprof.run("record", "--source", "exact", "--", "sh", "-c",
                 f"./app {ROUNDS}; LD_PRELOAD=libm.so.6 ./app {ROUNDS}")
    functions = export_json(pathprof, "--binary", library)["functions"]
    assert {function["name"] for function in functions} == {"guarded", "namesake", "other_round"}
    assert named(functions, "other_round", OTHER.name)["head"] == 2 * ROUNDS
    assert named(functions, "guarded", OTHER.name)["head"] == 4 * ROUNDS


@pytest.mark.parametrize("compiler", ["g++", "clang++"])
def test_functions_of_cxx_have_their_linkage_names(pathprof, compiler):
    build(pathprof.folder, "mangled.cc", "-fno-inline", compiler=compiler, name="app")
    pathprof.run("record", "--source", "exact", "--", "./app", status=None)
    names = {function["name"] for function in export_json(pathprof, "--binary", "app")["functions"]}
    assert len(names) > 3
    assert names <= {name.split(".")[0] for name in tool(pathprof.folder, "nm", "app").split()}


def test_the_build_host_adds_lines_to_a_stripped_profile(recorded):
    folder = recorded.folder
    tool(folder, "objcopy", "--only-keep-debug", "app", "app.debug")
    tool(folder, "strip", "app")
    record_exactly(recorded, "--db", "stripped.db")
    made = recorded.run("export", "--db", "stripped.db", "--binary", "app", "--format", "json",
                        "-o", "bare.json")
    assert "only addresses" in made.stderr
    assert json.loads((folder / "bare.json").read_text())["functions"] == []
    assert (export(recorded, "bolt", "--from", "bare.json").read_bytes()
            == export(recorded, "bolt", "--from", "app.json").read_bytes())

    for source in (["--from", "bare.json"], ["--db", "stripped.db", "--binary", "app"]):
        refusal = recorded.run("export", *source, "--format", "llvm", "-o", "x", status=1)
        assert "-g" in refusal.stderr and "--binary" in refusal.stderr
    whole = json.loads((folder / "app.json").read_text())
    completed = export_json(recorded, "--from", "bare.json", "--binary", "app.debug")
    assert completed["functions"] == whole["functions"]
    assert {position["frames"][0]["line"] > 0 for position in completed["positions"]} == {True}
    check_counts(export_json(recorded, "--db", "stripped.db", "--binary", "app.debug")["functions"])
    tool(folder, "objcopy", "--add-gnu-debuglink=app.debug", "app")
    check_counts(export_json(recorded, "--from", "bare.json", "--binary", "app")["functions"])


def test_code_without_lines_is_reported(pathprof):
    other = build(pathprof.folder, OTHER.name, "-c", "-g0", name="other.o")
    build(pathprof.folder, "feedback.c", other, name="app")
    record_exactly(pathprof)
    made = pathprof.run("export", "--binary", "app", "--format", "llvm", "-o", "-")
    assert f" other_round:{ROUNDS}\n" in made.stdout and "\nother_round:" not in made.stdout
    assert "has no source lines" in made.stderr


def test_mispredicts_reach_bolt(recorded):
    record_exactly(recorded, "--db", "unused.db", "--dump", "stacks.txt", "--period", 101)
    stacks = recorded.folder / "stacks.txt"
    stacks.write_text(stacks.read_text().replace("/-/-/-/", "/M/-/-/"))
    recorded.run("import", "--db", "missed.db", stacks)
    profile = export(recorded, "json", "--db", "missed.db", "--binary", "app")
    lines = export(recorded, "bolt", "--from", profile).read_text().splitlines()
    assert {line.split()[3] == line.split()[4] for line in lines if line[0] == "B"} == {True}


def test_paths_are_observed_edges_with_positions(recorded):
    profile = json.loads((recorded.folder / "app.json").read_text())
    edges = {(edge["from"], edge["to"]) for edge in profile["edges"]}
    positions = {position["address"]: position["frames"] for position in profile["positions"]}
    assert {len(path["edges"]) for path in profile["paths"]} == {64}
    for edge in (edge for path in profile["paths"] for edge in path["edges"]):
        assert (edge["from"], edge["to"]) in edges
        assert positions[edge["from"]][0]["line"] and positions[edge["to"]][0]["file"]


@pytest.mark.parametrize("kind", ["json", "gcc", "llvm", "bolt", "pprof"])
def test_the_same_profile_gives_the_same_bytes(recorded, kind):
    direct = export(recorded, kind, "--binary", "app").read_bytes()
    (recorded.folder / "app").unlink()
    (recorded.folder / "pathprof.db").unlink()
    assert export(recorded, kind, "--from", "app.json").read_bytes() == direct


def test_a_path_that_is_not_utf8_gives_the_same_bytes(recorded):
    name = os.fsdecode(b"./a\xff\n")
    (recorded.folder / "app").rename(recorded.folder / name)
    record_exactly(recorded, "--db", "odd.db", program=name)
    source = ["--db", "odd.db", "--binary", name]
    copy = export(recorded, "pprof", "--from", export(recorded, "json", *source))
    assert export(recorded, "pprof", *source).read_bytes() == copy.read_bytes()


def test_a_profile_survives_other_tools(recorded):
    original = recorded.folder / "app.json"
    profile = {"later": [1], **json.loads(original.read_text())}
    profile["ranges"].reverse()
    profile["functions"][0]["head"] *= 1.0
    text = "\ufeff" + json.dumps(profile, indent=2, sort_keys=True).replace("\n", "\r\n")
    again = recorded.run("export", "--from", "-", "--format", "json", "-o", "-", input=text)
    assert again.stdout == original.read_text()


@pytest.mark.parametrize("old, new, cause", [
    ('"version":1', '"version":3', "needs a later pathprof"),
    ("pathprof-profile", "pathprof-paths", "format must be"),
    ('"head":', '"head":-', "functions[0].head must be a whole number"),
    ('"start":"0x', '"start":"', "ranges[0].start must be an address"),
    ('"ranges":[', '"ranges":[],"old":[', "some code that ran"),
    ('"edges":', '"edges"', "is not JSON"),
    ("]}\n", "", "cut short"),
])
def test_a_damaged_profile_is_refused_with_its_place(recorded, old, new, cause):
    text = (recorded.folder / "app.json").read_text().replace(old, new, 1)
    refusal = recorded.run("export", "--from", "-", "--format", "bolt", "-o", "x", input=text,
                           status=1)
    assert cause in refusal.stderr


def test_a_failure_names_its_remedy_and_keeps_the_old_file(recorded):
    folder = recorded.folder
    build_feedback(folder, "-O1", name="rebuilt")
    (folder / "kept").write_text("old")
    for arguments, cause in [
        (["--from", "app.json", "--binary", "rebuilt"], "different build"),
        (["--binary", "rebuilt"], "is not in the profile"),
        (["--from", "pathprof.db"], "is not a valid profile"),
        (["--from", "absent.json"], "No such file"),
    ]:
        refusal = recorded.run("export", *arguments, "--format", "llvm", "-o", "kept", status=1)
        assert cause in refusal.stderr
    assert (folder / "kept").read_text() == "old"


@pytest.mark.parametrize("arguments", [
    "--format json -o x", "--binary app -o x", "--binary app --format json",
    "--binary app --format xml -o x", "--from app.json --db pathprof.db --format bolt -o x",
    "--binary app --format llvm -o ./app", "--from app.json --format llvm -o app.json",
])
def test_wrong_use(recorded, arguments):
    recorded.run("export", *arguments.split(), status=2)


@pytest.mark.parametrize("name", ["app", "app.debug", "pathprof.db", "pathprof.db-wal"])
def test_programs_and_databases_are_never_replaced(recorded, name):
    tool(recorded.folder, "objcopy", "--only-keep-debug", "app", "app.debug")
    refusal = recorded.run("export", "--from", "app.json", "--format", "bolt", "-o", name, status=2)
    assert "would be lost" in refusal.stderr


def test_the_output_keeps_its_links_and_its_privacy(recorded):
    arguments = ["export", "--from", "app.json", "--format", "bolt", "-o"]
    expected = recorded.run(*arguments, "-").stdout
    link, target, log = (recorded.folder / name for name in ("link", "target", "log"))
    link.symlink_to("target")
    recorded.run(*arguments, link)
    assert link.is_symlink() and target.read_text() == expected
    target.chmod(0o600)
    recorded.run(*arguments, link)
    assert link.is_symlink() and target.stat().st_mode & 0o777 == 0o600

    log.write_text("earlier\n")
    with log.open("a") as stream:
        subprocess.run(recorded.command(*arguments, "/dev/stdout"), cwd=recorded.folder,
                       stdout=stream, check=True)
    assert log.read_text() == "earlier\n" + expected
    assert "folder absent: No such" in recorded.run(*arguments, "absent/x", status=1).stderr
    (recorded.folder / "circle").symlink_to("circle")
    assert "symbolic links" in recorded.run(*arguments, "circle", status=1).stderr


def test_sampled_counts_keep_their_proportions(pathprof, source):
    build_feedback(pathprof.folder)
    pathprof.run("record", "--source", source, "--overhead", 20, "--", "./app", 30_000_000)
    functions = export_json(pathprof, "--binary", "app")["functions"]
    one_round = named(functions, "one_round")
    assert count_of(one_round, "never") == 0
    often, scaled = (named(functions, name)["head"] / one_round["head"]
                     for name in ("often", "scaled"))
    with by_chance():
        assert (often, scaled) == pytest.approx((0.75, 2), rel=0.1)
    # No sample saw main begin, but it must have.
    main = named(functions, "main")
    assert main["head"] > 0


def test_few_samples_give_only_code_that_ran(recorded):
    def addresses(profile):
        return {address for each in profile["ranges"]
                for address in range(int(each["start"], 16), int(each["end"], 16))}

    recorded.run("simulate", "--exact", "pathprof.db", "--unit", "edges", "--depth", 3,
                 "--samples", 6, "--db", "few.db")
    truth = json.loads((recorded.folder / "app.json").read_text())
    thin = ["--db", "few.db", "--force"]
    few = export_json(recorded, *thin, "--binary", "app")
    assert set() < addresses(few) < addresses(truth)
    assert export_json(recorded, *thin, "--binary", "app", "--raw") == few

    tool(recorded.folder, "objcopy", "--only-keep-debug", "app", "app.debug")
    assert export_json(recorded, *thin, "--binary", "app.debug") == few
