"""Runs each page's commands, in order and as written, in a folder with a small project."""
import os
import re
import shutil
import subprocess
import tarfile
from pathlib import Path

import pytest

import manual
from harness import BUILD, PROGRAMS, ROOT, TIMEOUT_SECONDS, Pathprof
from perf_files import plain_file
from stacks import dump_exactly

# A block with these words changes the machine, or needs what few have.
RUN_ELSEWHERE = {
    "scripts/install-deps": "make test-install",
    "sudo make install": "make test-install",
    "make deb": "make test-install",
    "systemctl enable": "make test-vm",
    "make bench": "make bench",
    "perf record -j": "nothing: it needs branch hardware",
}
# Pages name the places of a real host, which are moved into the test's folder.
HOST_FOLDERS = r"(?<![\w.])/(opt|var/lib)/"
# A sampled run must outlast the first decoding on a busy machine. An exact one must be short.
PRELUDE = """
sudo() { "$@"; }
pathprof() {
    case "$*" in
    *"--source exact"*) LETTERS=3000000 command pathprof "$@" ;;
    record*) LETTERS=300000000 command pathprof "$@" ;;
    *) command pathprof "$@" ;;
    esac
}
"""
SHORT_RUN = {"LETTERS": "3000000"}


def shell(folder, script, environment, prefix=()):
    path = f"{BUILD}:{os.environ['PATH']}:/usr/lib/llvm-19/bin"
    result = subprocess.run([*prefix, "bash", "-exc", PRELUDE + script], cwd=folder,
                            env={**os.environ, "PATH": path, **environment}, text=True,
                            stdin=subprocess.DEVNULL, capture_output=True, timeout=TIMEOUT_SECONDS)
    assert result.returncode == 0, result.stderr


SERVER = "gcc -O2 -g app.c -o server"
RECORDED = "pathprof record -- ./app"
PREPARATIONS = {
    "docs/accuracy.md": SERVER,
    "docs/daemon.md": f"""
        make CFLAGS='-O2 -g'; {RECORDED}; mkdir -p opt/shop/bin var/lib/pathprof/profiles
        id=$(readelf -n app | sed -n 's/.*Build ID: //p')
        pathprof export --binary app --format json -o var/lib/pathprof/profiles/shop.$id.json
        mv app opt/shop/bin/shop""",
    "docs/export.md": f"""
        make CFLAGS='-O2 -g'; {RECORDED}; mkdir -p opt/app
        strip app -o opt/app/server; objcopy --only-keep-debug app server.debug""",
    "docs/fleet.md": f"""
        make; {RECORDED}; mkdir -p var/lib/pathprof incoming racks
        age() {{
            pathprof record --db $1 -- ./app
            sqlite3 $1 "UPDATE segment SET start_ns = start_ns - $2 * 3600000000000,
                                           end_ns = end_ns - $2 * 3600000000000"
        }}
        age var/lib/pathprof/pathprof.db 2; age incoming/a.db 2; age incoming/b.db 50""",
    "docs/import.md": f"{SERVER}; mkdir -p build; cp server build",
    "docs/superblocks.md": f"make CFLAGS='-O2 -g'; {RECORDED}",
}
SLOWED_DOWN = {"docs/parallel.md", "docs/dependences.md"}


# test_builds.py gives each recipe of docs/builds.md a project of its own.
@pytest.mark.parametrize("page", [page for page in manual.PAGES
                                  if manual.blocks(page) and page != "docs/builds.md"])
def test_commands_work(tmp_path, page):
    shutil.copytree(PROGRAMS / "manual", tmp_path, dirs_exist_ok=True)
    with tarfile.open(tmp_path / "big.tar", "w") as archive:
        archive.add(ROOT / "collector", "collector")
    environment = SHORT_RUN if page in SLOWED_DOWN else {}
    shell(tmp_path, PREPARATIONS.get(page, ""), environment)
    script = "".join(block for block in manual.blocks(page)
                     if not any(words in block for words in RUN_ELSEWHERE))
    if "perf.data" in script:
        (tmp_path / "made").mkdir()
        command = ["env", "LETTERS=9999", tmp_path / "server"]
        dump = dump_exactly(Pathprof(tmp_path / "made", BUILD / "pathprof"), command,
                            "--depth", 32, "--period", 101)
        (tmp_path / "perf.data").write_bytes(plain_file(dump))
    prefix = ["pg_virtualenv"] if "psql" in script else []
    if prefix and not (shutil.which("jq") and any(Path("/usr/lib/postgresql").glob("*/*/initdb"))):
        shell(tmp_path, re.sub(HOST_FOLDERS, r"\1/", script.split("psql")[0]), environment)
        pytest.skip("the rest needs the packages postgresql and jq")
    shell(tmp_path, re.sub(HOST_FOLDERS, rf"{tmp_path}/\1/", script), environment, prefix)


@pytest.mark.parametrize("page", manual.PAGES)
def test_no_command_escapes_and_no_link_is_broken(page):
    text = manual.prose(page)
    assert not re.findall(r"^ {4,}(?:sudo |pathprof |make |gcc |clang |perf |git ).*", text, re.M)
    for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", text):
        file = (ROOT / page).parent / target if target else ROOT / page
        assert file.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", file.read_text(), re.M)
            assert anchor in [re.sub(r"[^\w -]", "", each.lower()).replace(" ", "-")
                              for each in headings], target
