"""`make install` from the existing build, and the completions. `make test-install` goes further."""
import os
import pty
import re
import select
import shutil
import subprocess

import pytest

from harness import BUILD, PROGRAMS, ROOT, TIMEOUT_SECONDS, build
from harness import why_lookahead_is_missing
from skips import need_mount_namespace


def make(goal, destination):
    subprocess.run(["make", "-s", "-C", ROOT, "-o", "all", goal, f"BUILD={BUILD}",
                    f"DESTDIR={destination}", "PREFIX=/opt/p"], check=True)


@pytest.fixture(scope="module")
def prefix(tmp_path_factory):
    destination = tmp_path_factory.mktemp("installed") / "with space"
    make("install", destination)
    return destination / "opt/p"


@pytest.mark.parametrize("jobs", ["host daemon", "developer"])
def test_jobs_run_with_the_checkout_hidden(prefix, tmp_path, jobs):
    if why_lookahead_is_missing():
        pytest.skip(why_lookahead_is_missing())
    need_mount_namespace()
    shutil.copy(PROGRAMS / "manual/app.c", tmp_path)
    shutil.copy(ROOT / "tests/install/jobs", tmp_path)
    build(tmp_path, tmp_path / "app.c")
    tools = tmp_path / "tools"
    tools.mkdir()
    for tool in ("grep", "sleep"):
        (tools / tool).symlink_to(f"/bin/{tool}")
    path = f"{prefix}/bin:{os.environ['PATH'] if jobs == 'developer' else tools}"
    hide = 'mount -t tmpfs none "$1" && mount -t tmpfs none "$2" && PATH=$3 exec ./jobs $4'
    result = subprocess.run(["unshare", "--mount", "sh", "-c", hide, "sh", BUILD, ROOT, path, jobs],
                            cwd=tmp_path, capture_output=True, text=True, timeout=TIMEOUT_SECONDS)
    assert f"passed: {jobs}" in result.stdout, result.stderr


def test_install_keeps_the_configuration_and_uninstall_leaves_only_that(tmp_path):
    make("install", tmp_path)
    config, prefix = tmp_path / "etc/pathprof/pathprof.conf", tmp_path / "opt/p"
    assert config.read_text() == (ROOT / "daemon/system/pathprof.conf").read_text()
    config.write_text("unit = mine\n")
    make("install", tmp_path)
    assert "mine.service" in subprocess.check_output(
        [prefix / "bin/pathprofd", "--check-config", config], text=True)
    assert "ExecStart=/opt/p/bin/pathprofd\n" in (
        prefix / "lib/systemd/system/pathprofd.service").read_text()
    for name in ("share/man/man5/pathprof.conf.5", "share/man/man8/pathprofd.8",
                 "share/pathprof/schemas/status.schema.json",
                 *(f"share/man/man1/pathprof-{command}.1" for command in commands())):
        assert (prefix / name).is_file()
    make("uninstall", tmp_path)
    assert [path for path in tmp_path.rglob("*") if not path.is_dir()] == [config]


def test_the_package_keeps_up_with_the_source():
    version = subprocess.check_output([BUILD / "pathprof", "--version"], text=True).split()[1]
    assert (ROOT / "debian/changelog").read_text().startswith(f"pathprof ({version})")
    needed = re.findall(r'^packages="([^$"]*)"', (ROOT / "scripts/install-deps").read_text(), re.M)
    declared = re.findall(r"^ (\S+),$", (ROOT / "debian/control").read_text(), re.M)
    assert {name for name in needed[0].split() if name.endswith("-dev")} <= set(declared)


def commands():
    """From the source, so that the help, which the completions read, is checked too."""
    return {name for file in (ROOT / "cli").glob("*.c") for name in re.findall(
        r'Command \w+ = \{\s*\.name = "(.*)"', file.read_text())}


BASH = r"""
source /usr/share/bash-completion/bash_completion
compopt() { :; }
while IFS= read -r COMP_LINE; do
    COMP_POINT=${#COMP_LINE} COMPREPLY=()
    read -ra COMP_WORDS <<<"${COMP_LINE//=/ = }"
    [[ $COMP_LINE == *' ' ]] && COMP_WORDS+=('')
    COMP_CWORD=$((${#COMP_WORDS[@]} - 1))
    __load_completion "${COMP_WORDS[0]}"
    _pathprof "${COMP_WORDS[0]}"
    echo "${COMPREPLY[*]}"
done
"""
# Zsh completes only on a terminal. This widget prints what the real completion system would offer.
ZSH = r"""
PS1=''; fpath=("$XDG_DATA_DIRS/zsh/site-functions" $fpath); autoload compinit; compinit -u -D
compadd() {
    local -a found
    if [[ ${@[1,(i)(-|--)]} != *-[OAD]\ * ]]; then builtin compadd -O found "$@"; fi
    offered+=($found); builtin compadd "$@"
}
_offer() { offered=(); _main_complete; compstate[list]=''; compstate[insert]='' }
tell() { zle offer; BUFFER=''; print "\n<<${offered[*]}>>" }
zle -C offer complete-word _offer; zle -N tell; bindkey '^I' tell; print '<<''ready>>'
"""


def offers_of_bash(lines, **options):
    result = subprocess.run(["bash", "-c", BASH], input="\n".join(lines) + "\n", text=True,
                            capture_output=True, timeout=TIMEOUT_SECONDS, **options)
    assert result.stderr == ""
    return result.stdout.splitlines()


def offers_of_zsh(lines, **options):
    (options["cwd"] / ".zshrc").write_text(ZSH)
    options["env"].update(ZDOTDIR=str(options["cwd"]), TERM="dumb")
    ours, theirs = pty.openpty()

    def answer(keys):
        os.write(ours, keys.encode())
        seen = b""
        while not (found := re.search(rb"<<(.*)>>", seen)):
            assert select.select([ours], [], [], TIMEOUT_SECONDS)[0], seen
            seen += os.read(ours, 65536)
        return found[1].decode()

    with subprocess.Popen(["setsid", "--ctty", "zsh", "--no-global-rcs", "-i"], stdin=theirs,
                          stdout=theirs, stderr=theirs, **options) as shell:
        try:
            answer("")
            return [answer(line + "\t") for line in lines]
        finally:
            shell.kill()
            os.close(ours)
            os.close(theirs)


@pytest.mark.parametrize("offers_of", [offers_of_bash, offers_of_zsh])
def test_completion(prefix, tmp_path, offers_of):
    (tmp_path / "some.db").touch()
    cases = {
        "pathprof ": commands(),
        "pathprof rep": {"report"},
        "pathprof paths --s": {"--scope", "--since", "--source"},
        "pathprof paths --scope ": {"program", "function"},
        "pathprof paths --top 3 --method=j": {"join-min"},
        "pathprof paths --top ": set(),
        "pathprof report -o so": {"some.db"},
        "pathprof record --source l": {"lbr", "lookahead"},
        "pathprof record --db=x.db --overhead 2 -- pathprofd": {"pathprofd"},
        "pathprof cc --mark pathprof rep": {"report"},
        "pathprof import so": {"some.db"},
        "pathprof nonsense --": set(),
        "pathprofd --check": {"--check-config"},
    }
    for command in commands():
        text = subprocess.check_output([BUILD / "pathprof", command, "--help"], text=True)
        cases[f"pathprof {command} --"] = {
            "--" + line.split("--")[1].replace("=", " ").split()[0]
            for line in text.splitlines() if line.startswith("  -")}
    environment = {"PATH": f"{prefix}/bin:/usr/bin:/bin", "HOME": str(tmp_path),
                   "XDG_DATA_DIRS": f"{prefix}/share"}
    offers = offers_of(list(cases), cwd=tmp_path, env=environment)
    assert {line: set(words.split()) for line, words in zip(cases, offers)} == cases
