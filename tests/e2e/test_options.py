"""Each option and argument is either used, or refused with its reason."""
import re
import subprocess

import pytest

from harness import SANITIZED

PATHPROF, DAEMON = SANITIZED / "pathprof", SANITIZED / "pathprofd"


def answer(folder, *words):
    result = subprocess.run(words, cwd=folder, text=True, capture_output=True, timeout=60)
    return result.returncode, result.stdout + result.stderr


def test_no_option_of_any_command_drops_a_value(tmp_path):
    listing = answer(tmp_path, PATHPROF, "--help")[1].split("Commands:\n")[1].split("\n\n")[0]
    for command in [[DAEMON], *([PATHPROF, line.split()[0]] for line in listing.splitlines())]:
        options = re.findall(r"^ +(?:-\w, )?(--[\w-]+)=(.*)",
                             answer(tmp_path, *command, "--help")[1], re.M)
        assert options, command
        for option in [name for name, text in options if "may be repeated" not in text][:3]:
            status, said = answer(tmp_path, *command, option, "1", f"{option}=2")
            assert status == 2
            assert f"{option} takes one value, and was given both '1' and '2'" in said
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("line,complaint", [
    ("merge -o a.db --output b.db c.db", "both 'a.db' and 'b.db'"),
    ("deps -j2 -j 3 -- true", "both '2' and '3'"),
    ("import --binary= perf.data", "--binary was given an empty value"),
    ("status --json=no", "--json takes no value"),
    ("paths --dot --addresses", "--addresses does nothing with --dot"),
    ("deps --plan p --list --db a.db", "--db does nothing with --list"),
    ("export --from a.json --format json -o x --low-memory", "does nothing with --from"),
    ("export --binary app --format llvm -o x --low-memory", "formats that hold paths"),
    ("record --source exact --overhead 1 true", "--overhead does nothing with --source exact"),
    ("diff --binary x --binary-a y --binary-b z", "each side has its own"),
    ("diff --since 3h --since-a 2h --at 1h", "each side has its own"),
    ("--version status", "unexpected argument 'status'"),
    ("help status paths", "unexpected argument 'paths'"),
])
def test_what_would_do_nothing_is_refused(pathprof, line, complaint):
    assert complaint in pathprof.run(*line.split(), status=2).stderr


def test_the_event_auto_is_none_and_a_command_keeps_its_own_options(pathprof):
    words = ["--db", "a", "--db", "b", "--quiet=no"]
    result = pathprof.run("record", "--source", "exact", "--event", "auto", "echo", *words)
    assert result.stdout.split() == words
