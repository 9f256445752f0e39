"""One profile holds many modules, releases and workloads, and each source gets its own counts."""
import json
import re
import shutil
import subprocess

import jsonschema
import pytest

from gcc_dumps import functions_in
from harness import BUILD, ROOT, Pathprof
from projects import SINK, main, part, rare_calls, write

SCHEMA = json.loads((ROOT / "schemas/profile.schema.json").read_text())
READERS = [("gcc", "pathprof-counts"), ("clang-19", None)]


@pytest.fixture(autouse=True)
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))


def release(folder, compiler, periods, header=""):
    """Two libraries with a util.c and a static step() each, and one source that is in both."""
    write(folder, {"a/util.c": header + part("run_a", periods[0]), "sink.c": SINK,
                   "b/util.c": header + part("run_b", periods[1]),
                   "both.c": header + part("ENTRY", periods[2]),
                   "main.c": main("run_a", "run_b", "both_a", "both_b")})
    pathprof = Pathprof(folder, BUILD / "pathprof")
    prefix = ["cc", "--mark", compiler, "-O2"]
    for name in "ab":
        pathprof.run(*prefix, "-shared", "-fPIC", f"-DENTRY=both_{name}", f"{name}/util.c",
                     "both.c", "-o", f"lib{name}.so")
    pathprof.run(*prefix, "main.c", "sink.c", "-L.", "-la", "-lb", "-Wl,-rpath,$ORIGIN,-z,now",
                 "-o", "app")
    pathprof.run("record", "--source", "exact", "--", "./app")
    pathprof.run("export", "--all", "--format", "json", "-o", "all.json")
    return folder


@pytest.fixture(scope="module")
def releases(tmp_path_factory):
    """The second has other lines, but functions of the same shape."""
    top = tmp_path_factory.mktemp("releases")
    return {compiler: [release(top / compiler / "release-1", compiler, (10, 4, 5)),
                       release(top / compiler / "release-2", compiler, (10, 4, 5), "\n" * 7)]
            for compiler, _ in READERS}


def names(document):
    return [module["module"]["path"].split("/")[-1] for module in document["modules"]]


def export(pathprof, *arguments, format="json"):
    result = pathprof.run("export", *arguments, "--format", format, "-o", "-")
    return json.loads(result.stdout) if format == "json" else result.stdout


def heads(text, name):
    return [int(head) for head in re.findall(rf"^{name}:\d+:(\d+)$", text, re.M)]


def test_all_is_the_list_of_each_modules_own_profile(pathprof, releases):
    folder = releases["gcc"][0]
    database = ["--db", folder / "pathprof.db"]
    result = pathprof.run("export", *database, "--all", "--format", "json", "-o", "-")
    whole = json.loads(result.stdout)
    jsonschema.validate(whole, SCHEMA)
    assert {"app", "liba.so", "libb.so", "libc.so.6"} <= set(names(whole))
    own = export(pathprof, *database, "--binary", folder / "liba.so")
    assert own["version"] == 1 and own == whole["modules"][names(whole).index("liba.so")]
    two = export(pathprof, *database, "--binary", "liba.so", "--binary", "app", "--binary", "app")
    assert sorted(names(two)) == ["app", "liba.so"]
    assert export(pathprof, "--from", folder / "all.json") == whole
    for name, module in zip(names(whole), whole["modules"]):
        assert bool(module["functions"]) != (name in result.stderr)


def test_a_file_that_is_gone_gets_its_lines_later(pathprof):
    folder = release(pathprof.folder / "gone", "gcc", (10, 4, 5))
    (folder / "liba.so").rename(pathprof.folder / "copy.so")
    said = pathprof.run("export", "--db", folder / "pathprof.db", "--all", "--format", "json",
                        "-o", "bare.json").stderr
    assert re.search(r"only the addresses of liba.so \(.* is gone", said)
    assert export(pathprof, "--from", "bare.json", "--binary", "copy.so") == json.loads(
        (folder / "all.json").read_text())
    said = pathprof.run("export", "--from", "bare.json", "--binary", "/bin/sh", "--format", "json",
                        "-o", "-", status=1).stderr
    assert "/bin/sh is none of the" in said


@pytest.mark.parametrize("compiler,dump", READERS)
@pytest.mark.parametrize("count", [1, 2])
def test_each_source_gets_its_own_counts(pathprof, releases, compiler, dump, count):
    """Clang shows counts, which add up. GCC shows how often in 1,000 the branch is taken."""
    for number, folder in enumerate(releases[compiler][:count]):
        write(pathprof.folder, {f"profiles/{number}.json": (folder / "all.json").read_text()})
    (pathprof.folder / "profiles/link.json").symlink_to("0.json")
    today = shutil.copytree(releases[compiler][1], pathprof.folder / "today")
    found = [rare_calls(pathprof, "profiles", compiler, today / name, "-DENTRY=both_a", dump=dump)
             for name in ("a/util.c", "b/util.c", "both.c")]
    expected = [100, 250, 200] if dump else [100 * count, 250 * count, 400 * count]
    assert found == [(calls, "") for calls in expected]


def test_weights_multiply_the_counts(pathprof):
    """The same code runs with another period, which its marks cannot see."""
    for period in (2, 10):
        write(pathprof.folder, {"part.c": "extern int period; " + part("run", "period"),
                                "sink.c": SINK + f"int period = {period};", "main.c": main("run")})
        pathprof.run("cc", "--mark", "gcc", "-O2", "part.c", "sink.c", "main.c", "-o", "app")
        pathprof.run("record", "--source", "exact", "--db", f"{period}.db", "--", "./app")
        pathprof.run("export", "--db", f"{period}.db", "--binary", "app", "--format", "json",
                     "-o", f"{period}.json")
    pathprof.run("export", "--from", "0.5,2.json", "--from", "1.5,10.json", "--format", "json",
                 "-o", "sum.json")

    def share(*names):
        said = pathprof.run("cc", *(f"--profile={name}" for name in names), "gcc", "-O2",
                            "-fdump-ipa-all", "-c", "part.c").stderr
        step = functions_in(pathprof.folder, "part.c", "pathprof-counts")["step"]
        return round(1000 * step.share("rare")), said

    assert share("2.json", "10.json") == (300, "")
    assert share("2.json", "3,10.json") == share("sum.json") == (200, "")

    # Counts by time have another unit, which is here a thousand times smaller.
    timed = re.sub(r'("(?:count|head|bytes|scale)":[1-9]\d*)', r"\g<1>000",
                   (pathprof.folder / "10.json").read_text())
    (pathprof.folder / "timed.json").write_text(timed.replace('ing":"count"', 'ing":"time"'))
    calls, said = share("2.json", "3,timed.json")
    assert calls == pytest.approx(200, rel=0.1) and "no common unit" in said


def test_formats_by_line_add_up_and_those_by_address_say_why_not(pathprof, releases):
    first, second = (["--from", folder / "all.json"] for folder in releases["clang-19"])
    assert heads(export(pathprof, *first, format="llvm"), "run_a") == [1000]
    assert heads(export(pathprof, *first, *second, format="llvm"), "run_a") == [2000]
    for format in ("gcc", "pprof"):
        pathprof.run("export", *first, *second, "--format", format, "-o", "out")
    for format in ("bolt", "propeller"):
        said = pathprof.run("export", *first, "--format", format, "-o", "out", status=1).stderr
        assert "addresses of one build of one module" in said


@pytest.mark.parametrize("name,status,message", [
    ("0,a.json", 2, "weight in '0,a.json' must be from"), ("-1,a.json", 2, "must be from"),
    ("2,absent.json", 1, "cannot read absent.json"), ("empty", 1, "holds no profile"),
    ("none.json", 1, "modules must be a list of at least one"),
    ("nested.json", 1, "modules[0].version must be")])
def test_a_wrong_name_or_list_is_explained(pathprof, name, status, message):
    none = {"format": "pathprof-profile", "version": 2, "modules": []}
    write(pathprof.folder, {"empty/notes.txt": "", "none.json": json.dumps(none),
                            "nested.json": json.dumps({**none, "modules": [none]})})
    assert message in pathprof.run("export", f"--from={name}", "--format", "json", "-o", "-",
                                   status=status).stderr


def test_only_a_tree_that_the_profile_lacks_gets_a_notice(pathprof, releases):
    prefix = ["cc", "--profile", releases["gcc"][0] / "all.json", "gcc", "-O2"]
    tool = {"Makefile": "", "tool.c": "int main(void) { return 0; }\n"}
    write(pathprof.folder / "other", tool)
    assert "another program" in Pathprof(pathprof.folder / "other").run(*prefix, "tool.c").stderr

    today = Pathprof(shutil.copytree(releases["gcc"][1], pathprof.folder / "today"))
    write(today.folder, tool)
    assert today.run(*prefix, "-shared", "-fPIC", "b/util.c", "-o", "libb.so").stderr == ""
    assert today.run(*prefix, "tool.c").stderr == ""


@pytest.mark.parametrize("compiler", ["gcc", "clang-19"])
def test_of_a_large_profile_each_source_reads_only_its_part(pathprof, releases, compiler):
    whole = json.loads((releases[compiler][0] / "all.json").read_text())
    library = whole["modules"][names(whole).index("liba.so")]
    for key in {"functions", "probes"} & library.keys():
        library[key] += [{**library[key][0], "name": f"other{i}", "file": f"/other/{i}.c",
                          "unit": f"/other/{i}.c"} for i in range(600)]
    for module in whole["modules"]:
        del module["marks"], module["marked_by"]
    (pathprof.folder / "large.json").write_text(json.dumps(whole))
    today = shutil.copytree(releases[compiler][1], pathprof.folder / "today")
    assert [rare_calls(pathprof, "large.json", compiler, today / name)
            for name in ("a/util.c", "b/util.c")] == [(100, ""), (250, "")]
    parts = list(pathprof.folder.glob("cache/pathprof/cc-parts/*/*"))
    assert len(parts) == 2 and not any(b"other7" in path.read_bytes() for path in parts)

    if compiler != "gcc":
        [shared] = pathprof.folder.glob("cache/pathprof/cc/*.clang-19")
        summaries = {subprocess.check_output(["llvm-profdata-19", "show", "--sample",
                                              "--detailed-summary", "--function=none", path])
                     for path in (shared, *parts)}
        assert len(summaries) == 1 and re.search(rb"Total functions: 6\d\d", summaries.pop())
