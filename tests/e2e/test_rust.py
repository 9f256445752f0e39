"""pathprof as Cargo's wrapper and before rustc. rustc's own IR shows which counts it applied."""
import os
import re
import shutil
import subprocess

import pytest

from projects import write
from recipes import copy_project, need, notices, recipe, shell

ROUNDS = 20000
BUILD = "cargo build --release"
WITH_PROFILE = 'export RUSTC_WRAPPER=pathprof PATHPROF_CC="--profile \'$PWD/app.json\'"\n'
OPTIMIZED = {"app", "words", "plugin"}
# Each function's rarer branch and its other one.
BRANCHES = {"words": ("5tally", ROUNDS // 8, ROUNDS * 5 // 8),
            "app": ("7generic", ROUNDS // 4, ROUNDS * 3 // 4),
            "plugin": ("6fifths", ROUNDS // 5, ROUNDS * 4 // 5)}


def compiled(printed):
    return set(re.findall(r"Compiling (\w+)", printed))


def branch_weights(ir, function):
    """Of the first conditional branch in a function, in rising order; or None."""
    [body] = re.findall(rf"^define [^\n]*{function}.*?^\}}", ir, re.M | re.S)
    found = re.search(r"br i1 .*!prof (!\d+)", body)
    return found and sorted(map(int, re.findall(
        r"i32 (\d+)", re.search(rf"^{found[1]} = .*", ir, re.M)[0])))


def assert_counts_applied(project):
    for crate, (function, rare, usual) in BRANCHES.items():
        newest = max(project.glob(f"target/release/deps/{crate}*.ll"), key=os.path.getmtime)
        weights = branch_weights(newest.read_text(), function)
        assert weights == pytest.approx([rare, usual], rel=0.01), crate


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    need("cargo", "rustc")
    folder = copy_project("cargo", tmp_path_factory.mktemp("rust") / "my app")
    # Most users have a plain build already. Older Cargos cannot be made to replace it.
    shell(folder, f"{BUILD}; target/release/app >plain")
    if int(re.search(r"cargo 1\.(\d+)", shell(folder, "cargo -V"))[1]) < 80:
        shell(folder, "cargo clean")
    (folder / "printed").write_text(shell(folder, recipe("Cargo")))
    return folder


def test_each_build_names_the_unstable_options_once(project):
    first, second = notices((project / "printed").read_text())
    assert first == second and re.search(r"unstable .*-Z.*-for-profiling.*RUSTC_BOOTSTRAP", first)


def test_build_scripts_still_find_the_same_features(project):
    assert shell(project, "target/release/app") == (project / "plain").read_text()


def test_cargo_rebuilds_only_when_the_mode_or_the_profile_changes(project):
    shell(project, WITH_PROFILE + BUILD)
    assert compiled(shell(project, WITH_PROFILE + BUILD)) == set()
    (project / "app.json").touch()
    assert compiled(shell(project, WITH_PROFILE + BUILD)) == OPTIMIZED
    assert compiled(shell(project, WITH_PROFILE + "PATHPROF_CC=--mark " + BUILD)) == OPTIMIZED
    assert ".debug_info" in shell(project, "readelf -S target/release/app")
    assert ".debug_info" not in shell(project, f"{BUILD}; readelf -S target/release/app")


def test_counts_outlast_new_versions_and_another_folder(project, tmp_path):
    moved = shutil.copytree(project, tmp_path / "moved", ignore=shutil.ignore_patterns("target"))
    for manifest in moved.rglob("Cargo.toml"):
        manifest.write_text(manifest.read_text().replace("0.1.0", "2.0.0"))
    shell(moved, WITH_PROFILE + BUILD, RUSTFLAGS="--emit=llvm-ir")
    assert_counts_applied(moved)


def test_the_rust_of_debian_gets_counts(tmp_path):
    need("/usr/bin/cargo", "/usr/bin/rustc")
    shell(copy_project("cargo", tmp_path), recipe("Cargo"), PATH=f"/usr/bin:{os.environ['PATH']}",
          RUSTFLAGS="--emit=llvm-ir")
    assert_counts_applied(tmp_path)


def test_names_with_other_hashes_are_reported_and_fail_the_check(project, tmp_path):
    """They differ outside Cargo, as they do under another version of rustc."""
    printed = shell(tmp_path, f"""
        pathprof cc --profile '{project}/app.json' rustc -O --crate-type=cdylib \\
            --crate-name=plugin '{project}/plugin/src/lib.rs'
        pathprof check --profile '{project}/app.json' --min-applied 50 libplugin.so""", status=1)
    assert "of another version of rustc" in printed and "gone or renamed" in printed


@pytest.fixture
def arguments(pathprof):
    """Runs `cc` before a rustc in which the option for profiles is stable. Returns what it got."""
    [rustc] = write(pathprof.folder, {"rustc": """#!/bin/sh
case $1 in
-vV) printf 'rustc 1.99.0\\nrelease: 1.99.0\\nLLVM version: 22.1.0\\n' ;;
-Chelp) echo '    -C  profile-sample-use=val -- x' ;;
-Zhelp) echo '    -Z  debuginfo-for-profiling=val -- x' ;;
@*) cat "${1#@}" ;;
*) printf '%s\\n' "$@" "bootstrap=$RUSTC_BOOTSTRAP" ;;
esac
"""})
    rustc.chmod(0o755)
    return lambda *words, **variables: pathprof.run(
        "cc", "--mark", rustc, *words, env={**os.environ, **variables}).stdout.splitlines()


def test_options_are_spelled_as_rustc_lists_them(arguments):
    assert arguments("-O", "a.rs", "--crate-name=a", "-Cstrip=symbols")[4:] == [
        "-Zallow-features=", "-Zdebuginfo-for-profiling", "-Csymbol-mangling-version=v0",
        "-Cdebuginfo=1", "-Cstrip=none", "bootstrap=a"]
    assert arguments("-Og", "a.rs", RUSTC_BOOTSTRAP="1")[2:] == [
        "-Zdebuginfo-for-profiling", "-Csymbol-mangling-version=v0", "bootstrap=1"]


@pytest.mark.parametrize("words", [
    "a.rs", "-O -C opt-level=0 a.rs", "-O a.rs --emit=dep-info,metadata", "-O - --print cfg",
    "-O a.rs --crate-type proc-macro", "-O build.rs --crate-name build_script_build", "-V"])
def test_other_runs_pass_through(arguments, words):
    assert arguments(*words.split()) == [*words.split(), "bootstrap="]


def test_a_response_file_is_read_and_replaced(pathprof, arguments):
    (pathprof.folder / "words").write_bytes(b"-C\r\nopt-level=3\r\nmy file.rs\r\n")
    given = arguments("@words")
    assert given[:3] == ["-C", "opt-level=3", "my file.rs"] and "-Cdebuginfo=1" in given


def test_crates_keep_their_metadata_unless_a_program_can_hold_both(arguments):
    def metadata(folder, version, name="dep"):
        return arguments("-C", f"metadata={version}", "-O", f"{folder}/src/lib.rs",
                         CARGO_PKG_NAME=name, CARGO_PKG_VERSION=version,
                         CARGO_MANIFEST_DIR=folder)[1]

    def published(version, home="/a", index="main", name="dep"):
        return metadata(f"{home}/registry/src/{index}/{name}-{version}", version, name)

    assert published("1.2.3") == published("1.9.0", home="/b")
    assert published("0.2.3") == published("0.2.4")
    distinct = [*map(published, ["1.2.3", "2.0.0", "0.2.3", "0.3.0", "0.0.1", "0.0.2"]),
                published("1.2.3", index="own"), published("1.2.3", name="other"),
                metadata("/a/git/checkouts/dep-1/abc", "1.2.3"),
                metadata("/a/git/checkouts/dep-1/def", "1.2.3"),
                metadata("/vendor/dep", "1.2.3"), metadata("/vendor/dep-1.2.4", "1.2.4")]
    assert len(set(distinct)) == len(distinct)


def test_unstable_features_stay_refused(pathprof):
    need("rustc")
    write(pathprof.folder, {"a.rs": "#![feature(never_type)]\n"})
    command = ["rustc", "-O", "--crate-type=lib", "a.rs"]
    plain = subprocess.run(command, cwd=pathprof.folder, capture_output=True)
    pathprof.run("cc", "--mark", *command, status=plain.returncode)


@pytest.mark.parametrize("words,options,status,remedy", [
    ("rustc -vV", None, 2, "PATHPROF_CC"),
    ("rustc -vV", "--profile 'a", 2, "quoted as for a shell"),
    ("rustc -O a.rs", "--deps", 2, "only --mark and --profile"),
    ("rustc -O a.rs -Cprofile-use=a", "--profile a.json", 1, "leave one of them out"),
    ("cc --mark cargo build", None, 1, "RUSTC_WRAPPER=pathprof"),
    ("cc --mark go build", None, 1, "--format pprof")])
def test_wrong_use_gets_the_remedy(pathprof, words, options, status, remedy):
    environment = {**os.environ, **({"PATHPROF_CC": options} if options else {})}
    assert remedy in pathprof.run(*words.split(), env=environment, status=status).stderr
