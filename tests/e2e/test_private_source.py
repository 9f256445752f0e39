"""A view quotes a file only if the program's owner could read it. All secrets here are dummies."""
import os
import pty
import shutil
import sqlite3
import subprocess
import tempfile
from pathlib import Path

import pytest

from harness import Pathprof
from skips import need_mount_namespace

NOBODY = 65534
SECRET = "DUMMY_SECRET"
PROGRAM = f"""int a[40000]; /* {SECRET} */
int main(void) {{ int n = 0; /* {SECRET} */
    for (int i = 0; i < 9000; i++) {{ /* {SECRET} */
        if (i % 3) a[i] = i; /* {SECRET} */
        n += a[i]; }} /* {SECRET} */
    return !n; }} /* {SECRET} */
"""
SHORT = ["--length", 2]


@pytest.fixture
def pathprof():
    """In a folder that everyone can enter."""
    if os.geteuid() != 0:
        pytest.skip("it needs root, to act as other users")
    with tempfile.TemporaryDirectory(prefix="pathprof-") as name:
        os.chmod(name, 0o755)
        yield Pathprof(Path(name))


def make(pathprof, named, owner, *flags, name="app"):
    """A program that gives `named` as its source."""
    folder = pathprof.folder
    if not (folder / named).exists():
        (folder / named).write_text(PROGRAM)
        (folder / named).chmod(0o600)
    (folder / "a.c").write_text(f'#line 1 "{folder / named}"\n{PROGRAM.replace(SECRET, "")}')
    subprocess.run(["gcc", "-g", "-static", "-Wl,--build-id=0x0123456789abcdef", *flags, "a.c",
                    "-o", name], cwd=folder, check=True)
    os.chown(folder / name, owner, -1)
    return folder / name


def record(pathprof, program, *options):
    return pathprof.run("record", "--source", "exact", *options, "--", program)


def quotes(pathprof, *options):
    result = pathprof.run("paths", *SHORT, *options)
    assert (SECRET in result.stdout) != ("is not quoted" in result.stderr)
    return SECRET in result.stdout


def edit(path, script):
    database = sqlite3.connect(path)
    database.executescript(script)
    database.close()


def test_every_view_withholds_what_the_owner_cannot_read(pathprof):
    record(pathprof, make(pathprof, "private", NOBODY))
    record(pathprof, make(pathprof, "private", NOBODY, "-O1", name="b"), "--db", "b.db")
    views = [["paths", *SHORT], ["paths", *SHORT, "--dot"], ["report", *SHORT, "-o", "-"],
             ["paths", *SHORT, "--binary", "app"], ["diff", "pathprof.db", "b.db", *SHORT]]
    for view in views:
        result = pathprof.run(*view)
        assert SECRET[:4] not in result.stdout, view
        assert "private is not quoted: user nobody" in result.stderr, view
    assert "--hot passes over" in pathprof.run("deps", "--hot", "--", "true", status=None).stderr
    os.chown(pathprof.folder / "private", NOBODY, -1)
    assert all("is not quoted" not in pathprof.run(*view).stderr for view in views[1:])
    assert quotes(pathprof)


def test_a_report_is_no_more_readable_than_the_source_in_it(pathprof):
    folder = pathprof.folder
    record(pathprof, make(pathprof, "private", 0))
    os.chown(folder / "pathprof.db", -1, NOBODY)
    (folder / "pathprof.db").chmod(0o640)

    def as_member(name, *options):
        pathprof.run("report", *SHORT, "-o", name, *options, umask=0o022)
        return subprocess.run(["cat", folder / name], user=NOBODY, group=NOBODY, extra_groups=[],
                              capture_output=True, text=True).stdout

    assert not as_member("closed.html") and SECRET in (folder / "closed.html").read_text()
    assert as_member("bare.html", "--no-source")
    os.chown(folder / "private", -1, NOBODY)
    (folder / "private").chmod(0o640)
    assert SECRET in as_member("shared.html")


def test_links_folders_and_groups_count_as_for_the_kernel(pathprof):
    folder = pathprof.folder
    (folder / "inner").mkdir()
    file = folder / "inner/file"
    file.write_text(PROGRAM)
    (folder / "link").symlink_to(file)
    record(pathprof, make(pathprof, "link", NOBODY))
    for folder_mode, mode, group in [(0o755, 0o644, 0), (0o700, 0o644, 0), (0o711, 0o640, 0),
                                     (0o711, 0o640, NOBODY), (0o755, 0o604, NOBODY)]:
        file.parent.chmod(folder_mode)
        file.chmod(mode)
        os.chown(file, 0, group)
        reading = subprocess.run(["cat", folder / "link"], user=NOBODY, group=NOBODY,
                                 extra_groups=[], capture_output=True)
        assert quotes(pathprof) == (reading.returncode == 0)


@pytest.mark.parametrize("owner", [0, NOBODY])
def test_the_owner_at_the_time_of_the_recording_decides(pathprof, owner):
    program = make(pathprof, "private", owner)
    record(pathprof, program)
    os.chown(program, NOBODY - owner, -1)
    assert quotes(pathprof) == quotes(pathprof, "--binary", program) == (owner == 0)
    program.unlink()
    pathprof.run("merge", "-o", "sum.db", "pathprof.db")
    assert quotes(pathprof) == quotes(pathprof, "--db", "sum.db") == (owner == 0)


def test_an_import_has_the_owner_of_the_binary_that_it_reads(pathprof):
    program = make(pathprof, "private", 0)
    record(pathprof, program, "--db", "first.db", "--dump", "dump")
    moved = program.rename(pathprof.folder / "moved")
    pathprof.run("import", "--binary", moved, "dump")
    os.chown(moved, NOBODY, -1)
    pathprof.run("import", "--binary", moved, "--db", "other.db", "dump")
    assert quotes(pathprof) and not quotes(pathprof, "--db", "other.db")


def test_roots_program_in_another_mount_namespace_is_a_strangers(pathprof):
    need_mount_namespace()
    make(pathprof, "private", 0, "-Dmain=work", "-c", name="work.o")
    (pathprof.folder / "main.c").write_text(
        "#include <stdlib.h>\n#include <unistd.h>\nint work(void);\n"
        'int main(void) { while (access(getenv("ENOUGH"), F_OK)) work(); }')
    subprocess.run(["gcc", "main.c", "work.o", "-o", "app"], cwd=pathprof.folder, check=True)
    (pathprof.folder / "inside").mkdir()
    pathprof.record_until(
        lambda: "private" in pathprof.run("branches", status=None).stdout, "--", "unshare",
        "--mount", "sh", "-c", "mount -t tmpfs none inside && cp app inside && exec inside/app")
    assert not quotes(pathprof) and quotes(pathprof, "--binary", "./app")


def test_another_users_database_has_only_their_rights(pathprof):
    record(pathprof, make(pathprof, "private", 0))
    os.chown(pathprof.folder / "pathprof.db", NOBODY, -1)
    pathprof.run("merge", "-o", "sum.db", "pathprof.db")
    assert not quotes(pathprof) and not quotes(pathprof, "--db", "sum.db")


@pytest.mark.parametrize("script", ["UPDATE owner SET machine = 'another'", "DELETE FROM owner"])
def test_without_an_owner_a_copy_must_vouch(pathprof, script):
    program = make(pathprof, "private", 0)
    record(pathprof, program)
    edit(pathprof.folder / "pathprof.db", script)
    assert quotes(pathprof)
    copy = shutil.copy(program, pathprof.folder / "copy")
    os.chown(program, NOBODY, -1)
    os.chown(program, 0, -1)
    assert not quotes(pathprof)
    program.unlink()
    assert not quotes(pathprof) and quotes(pathprof, "--binary", copy)
    os.chown(copy, NOBODY, -1)
    assert not quotes(pathprof, "--binary", copy)


def test_a_twin_with_other_debug_information_borrows_no_rights(pathprof):
    honest = make(pathprof, "own", 0, name="honest")
    record(pathprof, make(pathprof, "private", NOBODY), "--db", "twin.db")
    edit(pathprof.folder / "twin.db", "UPDATE owner SET machine = 'another'")
    record(pathprof, honest)
    pathprof.run("merge", "-o", "twin.db", "pathprof.db")
    (pathprof.folder / "own").write_text("")
    for options in [[], ["--binary", honest]]:
        assert SECRET not in pathprof.run("paths", *SHORT, "--db", "twin.db", *options).stdout


def test_a_debug_file_must_be_within_the_owners_reach(pathprof):
    folder = pathprof.folder
    program = make(pathprof, "private", NOBODY)
    (folder / ".debug").mkdir(0o700)
    subprocess.run("objcopy --only-keep-debug app .debug/app.debug && objcopy -g "
                   f"--add-gnu-debuglink=.debug/app.debug app && chown {NOBODY} app .debug/*",
                   shell=True, cwd=folder, check=True)
    assert "may not read it" in record(pathprof, program).stderr
    assert "private" not in pathprof.run("paths", *SHORT).stdout
    (folder / ".debug").chmod(0o755)
    record(pathprof, program)
    assert "private" in pathprof.run("paths", *SHORT).stdout


def profile_loops(pathprof, owner):
    pathprof.run("cc", "--deps", "gcc", "a.c", "-o", "app")
    os.chown(pathprof.folder / "app", owner, -1)
    pathprof.run("deps", "--", "./app")


@pytest.mark.parametrize("owner", [0, NOBODY])
def test_loops_are_quoted_for_their_owner(pathprof, owner):
    (pathprof.folder / "a.c").write_text(PROGRAM.replace("9000", "40000"))
    (pathprof.folder / "a.c").chmod(0o600)
    profile_loops(pathprof, owner)
    for view in [["loops", "--dot"], ["report", "-o", "-"], ["parallelize"]]:
        result = pathprof.run(*view)
        assert ("i++" in result.stdout or "a[i]" in result.stdout) == (owner == 0), view
        assert ("program's owner" in result.stderr) == (owner != 0), view


def test_a_dependence_cannot_name_a_file_that_the_compiler_never_read(pathprof):
    folder = pathprof.folder
    (folder / "a.c").write_text("int a[99]; int main(void) { for (int i = 1; i < 99; i++)\n"
                                f'#line 1 "{folder}/private"\n a[i] = a[i - 1]; }}\n')
    profile_loops(pathprof, 0)
    (folder / "private").write_text(SECRET)
    (folder / "private").chmod(0o600)
    for view in [["loops", "--dot"], ["report", "-o", "-"]]:
        result = pathprof.run(*view)
        assert SECRET not in result.stdout and "is not quoted" in result.stderr


def test_verify_writes_through_no_link(pathprof):
    folder = pathprof.folder
    (folder / "src").mkdir()
    text = PROGRAM.replace("9000", "40000")
    (folder / "src/b.c").write_text(text)
    (folder / "a.c").write_text('#include "src/b.c"\n')
    profile_loops(pathprof, 0)
    (folder / "src").rename(folder / "moved")
    (folder / "src").symlink_to(folder / "moved")
    pathprof.run("parallelize", "--verify", "--build", "gcc -fopenmp a.c", "--run", "echo 1")
    assert (folder / "moved/b.c").read_text() == text


def test_a_patch_is_only_text_on_a_terminal(pathprof):
    odd = b"\x1b]0;title\x07\x9b\xff"
    (pathprof.folder / "a.c").write_bytes(
        PROGRAM.replace("9000", "40000").encode().replace(SECRET.encode(), odd))
    profile_loops(pathprof, 0)
    assert odd in pathprof.run("parallelize", text=False).stdout
    reader, terminal = pty.openpty()
    subprocess.run(pathprof.command("parallelize"), cwd=pathprof.folder, stdout=terminal,
                   check=True)
    shown = os.read(reader, 65536).decode()
    os.close(reader)
    os.close(terminal)
    assert "\\u{1b}]0;title" in shown and not set(shown) & set("\x1b\x07\x9b")
