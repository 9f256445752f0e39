"""The configuration, the command line and the installed files of pathprofd."""
import os
import re

import pytest

from harness import ROOT, SANITIZED, Pathprof
from users import ordinary_user

SHIPPED = ROOT / "daemon/system/pathprof.conf"


@pytest.fixture
def pathprofd(tmp_path):
    return Pathprof(tmp_path, SANITIZED / "pathprofd")


def check(pathprofd, text, status=0):
    (pathprofd.folder / "a.conf").write_bytes(text if isinstance(text, bytes) else text.encode())
    return pathprofd.run("--check-config", "--config", "a.conf", status=status)


def test_the_shipped_file_states_the_real_defaults(pathprofd):
    shipped = check(pathprofd, SHIPPED.read_text())
    assert "no target is named" in shipped.stderr
    stated = re.findall(r"^#(\w.*)", SHIPPED.read_text().split("defaults")[1], re.M)
    assert len(stated) == 10 and set(stated) < set(shipped.stdout.splitlines())
    assert check(pathprofd, shipped.stdout).stdout == shipped.stdout


@pytest.mark.parametrize("typed, meant", [
    ("\ufeffunit=nginx\r\n", "unit = nginx.service"),
    ("\r\tUnit\t=\t'getty@*'  ; all\r", "unit = getty@*.service"),
    ("unit = Shop.Service", "unit = Shop.service"),
    ("unit = php8.2-fpm # PHP", "unit = php8.2-fpm.service"),
    ("cgroup = /sys/fs/cgroup/a.slice//b/", "cgroup = /a.slice/b"),
    ("cgroup = /sys/fs/cgroups/a", "cgroup = /sys/fs/cgroups/a"),
    ("cgroup = a.slice", "cgroup = /a.slice"),
    ('executable = "/opt/my #1 shop/*"', "executable = /opt/my #1 shop/*"),
    ("executable = c#", "executable = c#"),
    ("executable = '/a ;b' ; c", "executable = /a ;b"),
    ("executable =;a:b=c", "executable = ;a:b=c"),
    ("unit = a\n  unit = b", "unit = b.service"),
    ("unit: a", "unit = a.service"),
    pytest.param(f"#{'c' * 5000}\nexecutable={'x' * 4085}",
                 f"executable = {'x' * 4085}", id="long"),
    ("MAX_AGE = 1.5 Days", "max-age = 36h"),
    ("max-age = None", "max-age = none"),
    ("max-size = 0.5GB", "max-size = 512M"),
    ("Event = Taken-Branches\nsource = lookahead", "event = taken-branches"),
    ("overhead = .5 %", "overhead = 0.5%"),
])
def test_spellings(pathprofd, typed, meant):
    assert meant in check(pathprofd, typed).stdout.splitlines()


def test_each_mistake_is_named_with_its_line(pathprofd):
    mistakes = [
        ("[targets]", "no sections"),
        ("units = a", "no key 'units'; the keys are unit, "),
        ("unit a", "KEY = VALUE"),
        ("unit =", "has no value"),
        ("unit = shop.", "ends in a full stop"),
        ("unit = a b", "a line of its own"),
        ("unit = multi-user.target", "no processes of its own"),
        ("unit = a\u00a0", "U+00A0"),
        ("executable = /bin/a, /bin/b", "is a list"),
        ("executable = bin/a", "absolute path"),
        ("cgroup = /a/..", "below the root"),
        ("overhead = 0.5", "such as 1%"),
        ("max-age = 30", "such as 30d"),
        ("max-age = 6M", "such as 30d"),
        ("max-size = 1,5G", "such as 1G"),
        ("window = 99999999999999999999d", "from 1s to 1d"),
        ("database = 'x.db", "quotes"),
        ("database = x.db", "absolute path"),
        ("source = exact", "auto, lbr, lookahead or stop"),
        ("flush = 2s", "already set on line 1"),
    ]
    text = "flush = 1s\r\n# fine\n\n" + "\n".join(line for line, _ in mistakes)
    messages = check(pathprofd, text, status=1).stderr.splitlines()
    assert len(messages) == len(mistakes)
    for number, (message, (_, expected)) in enumerate(zip(messages, mistakes), 4):
        assert message.startswith(f"pathprofd: a.conf:{number}: ") and expected in message


@pytest.mark.parametrize("text, expected", [
    ("unit = a".encode("utf-16"), "a.conf:1: the file is binary or UTF-16"),
    (b"\nexecutable = caf\xe9", "a.conf:2: the line is not UTF-8"),
    (b"executable=" + b"x" * 4086, "a.conf:1: the line is longer than 4096 bytes"),
    (b"= a", "a.conf:1: '= a' is not of the form"),
    (b"unit = a\n" * 257, "a.conf:257: there are more than 256 targets"),
    (b"\n" * (2 << 20), "larger than 1 MiB"),
], ids=["utf-16", "latin-1", "long", "no-key", "targets", "size"])
def test_files_that_are_refused(pathprofd, text, expected):
    assert expected in check(pathprofd, text, status=1).stderr


@pytest.mark.parametrize("arguments, status, expected", [
    (["--config", "none.conf"], 1, "cannot read none.conf"),
    (["--config", "/dev/null", "--db", "no/a.db"], 1, "directory; choose another database"),
    (["--db", "a.db", "--pid", "2147483647"], 1, "there is no process"),
    (["--pid", "me"], 2, "--pid takes the id"),
    (["--config", "/dev/null", "--flush", "0"], 2, "--flush takes a time"),
    (["--config", "/dev/null", "--event", "r20c4"], 1, "goes with the source lbr or lookahead"),
    (["--config", "/dev/null", "--event", "taken branches"], 2, "such as taken-branches"),
    (["start"], 2, "unexpected argument start"),
])
def test_wrong_use(pathprofd, arguments, status, expected):
    assert expected in pathprofd.run(*arguments, status=status).stderr


def test_a_user_without_rights_is_told_of_the_stop_source():
    with ordinary_user(SANITIZED / "pathprofd") as user:
        result = user.run("--db", "a.db", "--pid", os.getpid(), status=1)
    assert "use --source stop" in result.stderr
