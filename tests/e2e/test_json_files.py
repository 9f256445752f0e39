"""Reading JSON: profiles of every release, long ones, damaged ones, and too little memory."""
import json
import re
import resource
import subprocess

import pytest

from harness import BUILD, ROOT, Pathprof
from releases import assert_holds, read_sample

MIB = 1 << 20
HEADER = (ROOT / "compiler/formats/json_profile.h").read_text()
VERSION = int(re.findall(r"PROFILE_VERSION = (\d+)", HEADER)[0])
LIST_VERSION = int(re.findall(r"PROFILE_LIST_VERSION = (\d+)", HEADER)[0])
CONVERT = ["export", "--from", "in.json", "--format", "json", "-o", "-"]
COMPILE = ["cc", "--profile", "in.json", "gcc", "-O2", "-c", "empty.c"]


def sample(version=1):
    return json.loads(read_sample(f"profile-{version}.json"))


def long_profile(count):
    """Long at the top, within one item, and in a list that is passed on as it is."""
    profile = sample()
    profile["ranges"] = [{"start": hex(16 * i), "end": hex(16 * i + 9), "count": i + 1}
                         for i in range(count)]
    profile["functions"][0]["lines"] = [{"line": i, "count": i} for i in range(count)]
    profile["loops"] = [{**profile["loops"][0], "line": i, "function": '"]}\\'} for i in range(200)]
    return profile


def write(pathprof, text):
    (pathprof.folder / "empty.c").write_text("int x;\n")
    (pathprof.folder / "in.json").write_text(text)


def run_within(folder, size, *arguments, status):
    """The sanitizers need more address space than any limit leaves."""
    return Pathprof(folder, BUILD / "pathprof").run(
        *arguments, status=status,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_AS, (size, size)))


@pytest.fixture(scope="module")
def least_memory(tmp_path_factory):
    """What the program needs to start, with its libraries."""
    folder = tmp_path_factory.mktemp("memory")
    return next(size for size in range(8 * MIB, 512 * MIB, 2 * MIB)
                if run_within(folder, size, "--version", status=None).returncode == 0)


@pytest.mark.parametrize("version", range(1, VERSION + 1))
def test_a_profile_of_every_release_is_read_whole(pathprof, version):
    old = sample(version)
    write(pathprof, json.dumps(old))
    new = json.loads(pathprof.run(*CONVERT).stdout)
    assert all(old[key] for key in ("functions", "marks", "loops", "paths", "superblocks"))
    assert_holds(new, {**old, "version": VERSION})
    assert new["marked_by"] == old.get("marked_by", [{"gcc": 12}])


def test_a_list_holds_the_profiles_of_every_release(pathprof):
    modules = [{**sample(), "weight": 0.25}, sample()]
    write(pathprof, json.dumps({"modules": modules, "format": "pathprof-profile", "version": 2}))
    assert_holds(json.loads(pathprof.run(*CONVERT).stdout), {"version": 2, "modules": modules})


@pytest.mark.parametrize("command", [CONVERT, COMPILE])
def test_a_later_version_is_refused_as_such(pathprof, command):
    write(pathprof, json.dumps({**sample(), "version": LIST_VERSION + 1, "ranges": []}))
    message = pathprof.run(*command, status=1).stderr
    assert "upgrade pathprof" in message and "not a valid" not in message


@pytest.mark.parametrize("spell", [
    lambda profile: json.dumps(profile, separators=(",", ":")),
    lambda profile: json.dumps(profile, indent="\t", sort_keys=True).replace("\n", "\r\n"),
    lambda profile: json.dumps(profile, indent=1).replace("},\n", "}, // it's ]\n")
    .replace("}\n ]", '},\n /* " */ ]'),
])
def test_long_lists_are_read_like_short_ones(pathprof, spell):
    profile = long_profile(3000)
    write(pathprof, spell(profile))
    assert_holds(json.loads(pathprof.run(*CONVERT).stdout), {**profile, "version": VERSION})


@pytest.mark.parametrize("old, new", [
    ('"0xbb80"', '0xbb80"'), ('"0xbb80"', '"0xbb80" 1'), ('"line": 3000,', '"line" 3000,'),
    ('"count": 3001\n  },', '"count": 3001\n  }')])
def test_a_mistake_in_a_long_list_has_its_line(pathprof, old, new):
    text = json.dumps(long_profile(4000), indent=1).replace(old, new, 1)
    with pytest.raises(json.JSONDecodeError) as reference:
        json.loads(text)
    write(pathprof, text)
    assert f"(line {reference.value.lineno}:" in pathprof.run(*CONVERT, status=1).stderr


def test_a_long_profile_that_is_cut_short_says_so(pathprof):
    text = json.dumps(long_profile(3000))
    for size in range(len(text) - 1, 0, -len(text) // 7):
        write(pathprof, text[:size])
        assert "cut short" in pathprof.run(*CONVERT, status=1).stderr


def test_memory_is_a_small_multiple_of_the_file(pathprof, least_memory):
    text = json.dumps({**long_profile(100_000), "later": {"list": [0] * 1_000_000}})
    write(pathprof, text)
    run_within(pathprof.folder, least_memory + 16 * MIB + 3 * len(text), "export", "--from",
               "in.json", "--format", "llvm", "-o", "out", status=0)


@pytest.mark.parametrize("command", [CONVERT, COMPILE, ["deps", "--plan", "in.json", "--list"]])
def test_too_little_memory_is_called_that(pathprof, least_memory, command):
    write(pathprof, json.dumps({"text": "x" * 6 * MIB, **long_profile(20_000)}))
    for extra in range(2, 32, 3):
        result = run_within(pathprof.folder, least_memory + extra * MIB, *command, status=1)
        assert re.search("out of memory|Cannot allocate memory", result.stderr)
        assert "valid" not in result.stderr and "not a plan" not in result.stderr


def test_a_file_past_the_limit_is_refused_unread(pathprof, least_memory):
    write(pathprof, "")
    subprocess.run(["truncate", "--size", "1025M", pathprof.folder / "in.json"], check=True)
    for command in CONVERT, ["deps", "--plan", "in.json", "--list"]:
        result = run_within(pathprof.folder, least_memory + 8 * MIB, *command, status=1)
        assert "larger than 1 GiB" in result.stderr
