"""`cc` builds the plugin for each GCC on first use, or says why it cannot."""
import os
import re
import shlex
import shutil
import subprocess
import time
from pathlib import Path

import pytest

from harness import BUILD, ROOT, TIMEOUT_SECONDS, Pathprof
from users import ordinary_user

GCC = str(shutil.which("gcc"))
MAJOR = subprocess.check_output(["gcc", "-dumpversion"], text=True).strip().split(".")[0]
BUILDING = "building the plugin"
SOURCE = "int main(int count, char **words) { return count > 1 ? *words[1] : 0; }\n"

# For the `case` in the script of wrap(): two patterns, and a whole branch.
COMPILES_PLUGIN, ASKS_FOR_CXX = "*plugin_unit.cc*", '"-E -xc++ /dev/null"'
NO_HEADERS = "-print-file-name=plugin) exec echo plugin;;"


def wrap(folder, *cases, revision="1", version=MAJOR, configured="", name="my-gcc"):
    """A GCC of a build that has no plugin yet. It notes each run in the file `runs`."""
    script = folder / name
    script.write_text(f"""#!/bin/sh
        echo "$*" >>{shlex.quote(str(folder / "runs"))}
        case "$*" in
        -dM*)
            echo "Configured with: configure {configured}" >&2
            echo "gcc version {version}.1.0 (revision {revision})" >&2
            echo "#define __GNUC__ {version}"
            exit;;
        {" ".join(cases)}
        esac
        exec {shlex.quote(GCC)} "$@"
        """)
    script.chmod(0o755)
    return script


def runs(folder, containing=""):
    return sum(containing in line for line in (folder / "runs").read_text().splitlines())


def has_marks(path):
    return b".debug_pathprof" in path.read_bytes()


def mark(pathprof, compiler, **options):
    """Returns the messages, and whether there are marks."""
    said = pathprof.run("cc", "--mark", compiler, "-O2", "-c", "a.c", **options).stderr
    return said, has_marks(pathprof.folder / "a.o")


def make(*arguments, **options):
    result = subprocess.run(["make", "-s", *map(str, arguments)], text=True, capture_output=True,
                            timeout=TIMEOUT_SECONDS, **options)
    assert result.returncode == 0, result.stderr
    return result


def install(destination, build=BUILD):
    make("-C", ROOT, "-o", "all", "install", f"BUILD={build}", f"DESTDIR={destination}", "PREFIX=")
    return destination / "bin/pathprof"


@pytest.fixture(autouse=True)
def plugins(tmp_path, monkeypatch):
    (tmp_path / "a.c").write_text(SOURCE)
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "a cache"))
    monkeypatch.setenv("CCACHE_DIR", str(tmp_path / "ccache"))
    return tmp_path / "a cache/pathprof/plugins"


def test_parallel_make_builds_it_once_and_again_after_a_point_update(pathprof, plugins):
    folder, objects = pathprof.folder, [f"{number}.o" for number in range(6)]
    for name in objects:
        (folder / name).with_suffix(".c").write_text(SOURCE)
    prefix = shlex.join(pathprof.command("cc", "--mark", "ccache", folder / "my-gcc"))
    for builds, revision in [(1, "1"), (2, "2")]:
        compiler = wrap(folder, revision=revision)
        said = make("-B", "-j6", f"CC={prefix}", "CFLAGS=-O2", *objects, cwd=folder).stderr
        assert said.count(BUILDING) == said.count("\n") == 1
        assert runs(folder, "plugin_unit.cc") == len(list(plugins.glob("*/pathprof.so"))) == builds
        assert all(has_marks(folder / name) for name in objects)

    # Besides the compilation: what the compiler is, and where there is a fall-back, if it loads it.
    for mode, questions in [("--mark", 2), ("--deps", 1)]:
        before = runs(folder)
        assert pathprof.run("cc", mode, compiler, "-O2", "-c", "a.c").stderr == ""
        assert runs(folder) - before == questions + 1


def test_a_killed_build_leaves_nothing_broken_and_a_probe_hears_nothing(pathprof, plugins):
    stalled = pathprof.folder / "stalled"
    compiler = wrap(pathprof.folder, f'{COMPILES_PLUGIN}) for last; do :; done; echo half >"$last"',
                    f"; echo $$ >{stalled}.new; mv {stalled}.new {stalled}; exec sleep 600;;")
    deadline = time.monotonic() + TIMEOUT_SECONDS
    with subprocess.Popen(pathprof.command("cc", "--mark", compiler, "-O2", "-c", "a.c"),
                          cwd=pathprof.folder, stderr=subprocess.DEVNULL) as first:
        while not stalled.exists() and first.poll() is None and time.monotonic() < deadline:
            time.sleep(0.05)
        first.kill()
    # A process that has ended has no command line.
    while subprocess.run(["grep", "-qs", "sleep",
                          f"/proc/{int(stalled.read_text())}/cmdline"]).returncode == 0:
        assert time.monotonic() < deadline, "the compiler outlives pathprof"
        time.sleep(0.05)
    assert not list(plugins.glob("*/pathprof.so"))

    (pathprof.folder / "conftest.c").write_text(SOURCE)
    compiler = wrap(pathprof.folder)
    assert pathprof.run("cc", "--mark", compiler, "-O2", "-c", "conftest.c").stderr == ""
    assert has_marks(pathprof.folder / "conftest.o")


def test_a_gcc_without_cxx_takes_that_of_the_path_even_if_it_calls_pathprof(pathprof, monkeypatch):
    tools = pathprof.folder / "tools"
    tools.mkdir()
    (tools / "g++").write_text(
        f'#!/bin/sh\nexec {shlex.join(pathprof.command("cc", "--deps", wrap(tools)))} "$@"\n')
    (tools / "g++").chmod(0o755)
    compiler = wrap(pathprof.folder, "*-xc++*) exit 1;;")
    monkeypatch.setenv("PATH", f"{tools}:{os.environ['PATH']}")
    assert mark(pathprof, compiler)[1]
    assert (runs(pathprof.folder, "plugin_unit.cc"), runs(tools, "plugin_unit.cc")) == (0, 1)


def test_an_installation_serves_an_ordinary_user_without_a_home(monkeypatch):
    # Any compiler but the system's may be out of that user's reach.
    monkeypatch.setenv("PATH", os.defpath)
    with ordinary_user(BUILD / "pathprof") as user:
        user.program = install(user.folder / "a prefix")
        (user.folder / "a.c").write_text(SOURCE)
        environment = {"PATH": os.defpath, "HOME": "/nonexistent", "TMPDIR": str(user.folder)}
        shutil.rmtree(user.folder / "a prefix/lib/pathprof/plugins")
        said, marked = mark(user, "gcc", env=environment)
        assert BUILDING in said and marked
        [plugin] = user.folder.glob("pathprof-cache-*/plugins/*/pathprof.so")
        assert bytes(ROOT) not in subprocess.check_output(["readelf", "-d", plugin])
        assert mark(user, "gcc", env=environment) == ("", True)


def test_a_cache_that_others_can_change_is_not_used(tmp_path):
    pathprof = Pathprof(tmp_path, install(tmp_path / "prefix"))
    shutil.rmtree(tmp_path / "prefix/lib/pathprof/plugins")
    (tmp_path / "a.c").write_text(SOURCE)
    (tmp_path / "open/pathprof").mkdir(parents=True)
    (tmp_path / "open/pathprof").chmod(0o777)
    environment = {**os.environ, "XDG_CACHE_HOME": str(tmp_path / "open"), "TMPDIR": str(tmp_path)}
    assert mark(pathprof, "gcc", env=environment)[1]
    assert [path.parts[-4] for path in tmp_path.rglob("pathprof.so")] == [
        f"pathprof-cache-{os.geteuid()}"]


def test_what_make_built_needs_no_headers_until_pathprof_changes(tmp_path, plugins):
    pathprof = Pathprof(tmp_path, install(tmp_path / "prefix"))
    compiler = tmp_path / "bare-gcc"
    compiler.write_text(f'#!/bin/sh\ncase "$*" in {NO_HEADERS} esac\nexec gcc "$@"\n')
    compiler.chmod(0o755)
    assert mark(pathprof, compiler) == ("", True)
    assert not plugins.exists()
    (tmp_path / "prefix/lib/pathprof/plugin-source/digest").write_text("of another release")
    said, marked = mark(pathprof, compiler)
    assert "headers" in said and not marked


@pytest.mark.parametrize("cases,options,cause", [
    ([NO_HEADERS], {"version": 14}, "install gcc-14-plugin-dev .* or gcc-plugin-devel"),
    ([f"{ASKS_FOR_CXX}) exit 1;;"], {"version": 13}, r"no C\+\+ compiler.* install g\+\+-13"),
    ([], {"version": 11}, "is GCC 11, and the plugin is for GCC 12 to 16"),
    ([], {"version": 17}, "is GCC 17, and the plugin is for GCC 12 to 16"),
    ([], {"configured": "--disable-plugin"}, "configured with --disable-plugin"),
    ([f"{COMPILES_PLUGIN}) exit 1;;"], {}, "could not be built.*build.log says why"),
], ids=["headers", "c++", "old", "new", "disabled", "failure"])
def test_the_plugin_is_never_lost_silently(pathprof, monkeypatch, cases, options, cause):
    compiler = wrap(pathprof.folder, *cases, **options)
    hide_cxx_compilers(pathprof.folder, monkeypatch)
    said, marked = mark(pathprof, compiler)
    assert re.search(f"making no marks.*{cause}", said) and not marked
    said = pathprof.run("cc", "--deps", compiler, "-c", "a.c", status=1).stderr
    assert re.search(f"--deps needs the plugin.*{cause}", said)
    assert pathprof.run("cc", "--deps", compiler, "-E", "a.c").stderr == ""
    assert pathprof.run("cc", "--mark", compiler, "-c", "a.c", "-o", "conftest.o").stderr == ""


def hide_cxx_compilers(folder, monkeypatch):
    (folder / "tools").mkdir()
    for name in ("g++", "c++", "clang++"):
        (folder / "tools" / name).symlink_to(shutil.which("false"))
    monkeypatch.setenv("PATH", f"{folder}/tools:{os.environ['PATH']}")


def test_a_failed_build_is_logged_and_not_repeated_for_each_file(pathprof, monkeypatch):
    compiler = wrap(pathprof.folder, f"{COMPILES_PLUGIN}) echo out of memory >&2; exit 1;;")
    hide_cxx_compilers(pathprof.folder, monkeypatch)
    for _ in range(2):
        log = Path(re.findall("; (/.*) says why", mark(pathprof, compiler)[0])[0])
    assert "out of memory" in log.read_text() and runs(pathprof.folder, "plugin_unit.cc") == 1
    os.utime(log, (0, time.time() - 11 * 60))
    mark(pathprof, compiler)
    log.unlink()
    mark(pathprof, compiler)
    assert runs(pathprof.folder, "plugin_unit.cc") == 3


def test_make_and_make_install_succeed_without_plugin_headers(tmp_path):
    build = tmp_path / "build"
    build.mkdir()
    kept = ["obj", "generated", "man", "libpathprof.a", "pathprof", "pathprofd"]
    subprocess.run(["cp", "-a", *(BUILD / name for name in kept), build], check=True)
    compiler = wrap(tmp_path, NO_HEADERS)
    arguments = ["-C", ROOT, f"BUILD={build}", f"PLUGIN_GCCS={compiler}", "CXX=false"]
    assert f"gcc-{MAJOR}-plugin-dev" in make(*arguments).stderr
    assert not re.search("^false|plugin/include", make("-nB", *arguments).stdout, re.M)
    library = install(tmp_path / "prefix", build).parent.parent / "lib/pathprof"
    assert (library / "plugin-source/digest").exists() and not list(library.rglob("pathprof.so"))
