"""Runs the recipes of docs/builds.md as they are written, on the projects in tests/programs."""
import os
import re
import shutil
import subprocess

import pytest

import manual
from harness import BUILD, PROGRAMS, TIMEOUT_SECONDS, checked

PAGE = "docs/builds.md"
# An exact recording is short, and its counts are known.
PRELUDE = """
pathprof() {
    if [ "$1" = record ]; then shift; set -- record --source exact "$@"; fi
    command pathprof "$@"
}
"""


def need(*tools):
    for tool in tools:
        if not shutil.which(tool):
            pytest.skip(f"it needs {tool}")


def recipe(title):
    [section] = re.findall(rf"^## {title}\n(.*?)^## ", (manual.ROOT / PAGE).read_text(),
                           re.M | re.S)
    [block] = [block for block in manual.blocks(PAGE) if block in section]
    return block


def copy_project(name, folder):
    shutil.copytree(PROGRAMS / name, folder, dirs_exist_ok=True)
    return folder


def shell(folder, script, status=0, **variables):
    """Returns all that it printed."""
    environment = {**os.environ, **variables}
    environment["PATH"] = f"{BUILD}:{environment['PATH']}"
    result = subprocess.run(["bash", "-ec", PRELUDE + script], cwd=folder, env=environment,
                            text=True, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE,
                            stderr=subprocess.STDOUT, timeout=TIMEOUT_SECONDS)
    print(result.stdout)
    return checked(result, status).stdout


def notices(printed):
    return re.findall(r"pathprof: (.*) \(said once for this build\)", printed)
