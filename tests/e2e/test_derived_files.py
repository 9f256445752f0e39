"""What is derived from a database is no more readable than it. The kernel says who can read."""
import os
import shutil
import struct
import subprocess
import tempfile
from pathlib import Path

import pytest

from harness import Pathprof, build
from made_profile import record, turn

STRANGER, MEMBER, GROUP = 54321, 54322, 54323
EXPORT = ["export", "--binary", "demo", "--format"]


@pytest.fixture
def pathprof():
    """In a folder that everyone can enter."""
    if os.geteuid() != 0:
        pytest.skip("it needs root, to act as other users")
    before = os.umask(0o022)
    with tempfile.TemporaryDirectory(prefix="pathprof-") as name:
        os.chmod(name, 0o755)
        record(Path(name), [turn() * 3] * 20)
        yield Pathprof(Path(name))
    os.umask(before)


def readers(path):
    assert path.exists()
    return {user for user, groups in [(STRANGER, []), (MEMBER, [GROUP])]
            if subprocess.run(["head", "-c1", path], user=user, group=user, extra_groups=groups,
                              capture_output=True).returncode == 0}


def share(path, mode, group=0):
    os.chown(path, -1, group)
    path.chmod(mode)


def set_acl(path, user, rights, others=0, kind="access"):
    entries = [(1, 7, 0), (2, rights, user), (4, others, 0), (0x10, 5, 0), (0x20, others, 0)]
    os.setxattr(path, f"system.posix_acl_{kind}",
                struct.pack("<I", 2) + b"".join(struct.pack("<HHI", *each) for each in entries))


@pytest.mark.parametrize("mode, group, expected", [
    (0o600, 0, set()), (0o640, 0, set()), (0o640, GROUP, {MEMBER}), (0o604, GROUP, set()),
    (0o644, 0, {MEMBER, STRANGER})])
def test_outputs_follow_the_database(pathprof, mode, group, expected):
    folder = pathprof.folder
    share(folder / "pathprof.db", mode, group)
    (folder / "bolt").write_text("an earlier export, which everyone can read")
    for name in ["json", "bolt", "pprof"]:
        pathprof.run(*EXPORT, name, "-o", name)
    pathprof.run("export", "--from", "json", "--format", "pprof", "-o", "again")
    pathprof.run("report", "-o", "page")
    for name, command in {"dot": ["paths", "--length", 2, "--dot"], "text": ["branches"],
                          "stdout": [*EXPORT, "json", "-o", "-"]}.items():
        with open(folder / name, "w") as output:
            subprocess.run(pathprof.command(*command), cwd=folder, stdout=output, check=True)
    names = ["json", "bolt", "pprof", "again", "page", "dot", "text", "stdout"]
    assert {name: readers(folder / name) for name in names} == dict.fromkeys(names, expected)


def test_folders_and_acls_count(pathprof):
    folder, database = pathprof.folder, pathprof.folder / "pathprof.db"
    (folder / "closed").mkdir(0o700)
    share(Path(shutil.copy(database, folder / "closed")), 0o644)
    (folder / "link.db").symlink_to("closed/pathprof.db")
    pathprof.run(*EXPORT, "bolt", "--db", "link.db", "-o", "from-closed")
    assert readers(folder / "from-closed") == set()

    set_acl(database, STRANGER, 0, others=4)
    pathprof.run(*EXPORT, "bolt", "-o", "denied")
    assert STRANGER not in readers(folder / "denied")

    (folder / "inherits").mkdir()
    set_acl(folder / "inherits", STRANGER, 4, kind="default")
    set_acl(database, MEMBER, 4)
    pathprof.run(*EXPORT, "bolt", "-o", "inherits/out")
    assert readers(folder / "inherits/out") == set()
    set_acl(database, STRANGER, 4)
    pathprof.run(*EXPORT, "bolt", "-o", "inherits/granted")
    assert readers(folder / "inherits/granted") == {STRANGER}


def test_the_strictest_of_several_inputs_decides(pathprof):
    folder = pathprof.folder
    for name in ["open", "sum"]:
        pathprof.run("merge", "-o", f"{name}.db", "pathprof.db")
    parts = list(folder.glob("sum.db*"))
    for path in [folder / "open.db", *parts]:
        path.chmod(0o644)
    pathprof.run("merge", "-o", "sum.db", "open.db")
    assert readers(folder / "sum.db") == {MEMBER, STRANGER}
    assert "now has mode 0600" in pathprof.run("merge", "-o", "sum.db", "open.db",
                                               "pathprof.db").stderr
    assert [readers(path) for path in parts] == [set()] * len(parts)
    with open(folder / "diff", "w") as output:
        subprocess.run(pathprof.command("diff", "open.db", "pathprof.db", "--length", 2),
                       cwd=folder, stdout=output, check=True)
    assert readers(folder / "diff") == set()


def test_the_daemons_group_and_a_log_keep_their_readers(pathprof):
    folder = pathprof.folder
    pathprof.run("merge", "-o", "daemon.db", "pathprof.db")
    share(folder / "daemon.db", 0o640, GROUP)
    (folder / "daemon.db-daemon").touch()
    pathprof.run("merge", "-o", "daemon.db", "pathprof.db")
    assert readers(folder / "daemon.db") == {MEMBER}
    with open(folder / "log", "a") as log:
        subprocess.run(pathprof.command("branches"), cwd=folder, stdout=log, check=True)
    assert readers(folder / "log") == {MEMBER, STRANGER}


def test_the_daemons_side_file_follows_a_private_database(idle_rig, server):
    idle_rig.database.touch(0o600)
    target = idle_rig.serve(server, 1, 50)
    idle_rig.daemon = idle_rig.spawn(idle_rig.programs / "pathprofd", "--db", idle_rig.database,
                                     "--pid", target.pid, "--source", "stop", "--flush", "0.1")
    idle_rig.until(lambda health: health["samples"] > 0)
    assert {path.stat().st_mode & 0o777 for path in idle_rig.folder.glob("daemon.db*")} == {0o600}


def test_an_old_dump_and_a_shared_cache_become_private(pathprof):
    folder = pathprof.folder
    (folder / "a.c").write_text("int main() { volatile int i = 0; while (i++ < 9999); }")
    program = build(folder, folder / "a.c", "-static")
    (folder / "dump").touch(0o644)
    pathprof.run("record", "--db", "a.db", "--source", "exact", "--dump", "dump", "--", program)
    assert readers(folder / "dump") == set()
    pathprof.run("export", "--db", "a.db", "--binary", program, "--format", "json", "-o", "a.json")
    (folder / "cache/pathprof/cc").mkdir(parents=True)
    pathprof.run("cc", "--profile", folder / "a.json", "clang", "-O2", "-c", "a.c",
                 env=os.environ | {"XDG_CACHE_HOME": str(folder / "cache")})
    cached = list((folder / "cache/pathprof/cc").iterdir())
    assert cached and not any(map(readers, cached))
