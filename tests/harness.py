"""Runs the program under test, and builds the programs that it profiles."""
import contextlib
import functools
import json
import os
import signal
import subprocess
import time
from pathlib import Path

import jsonschema

from bench.rig import wait_for

ROOT = Path(__file__).resolve().parent.parent
BUILD = Path(os.environ.get("PATHPROF_BUILD", ROOT / "build"))
SANITIZED = BUILD / "sanitized"
PROGRAMS = ROOT / "tests" / "programs"
TIMEOUT_SECONDS = 120
SHELL_WORK = "i=0; while [ $i -lt 9999 ]; do i=$((i + 1)); done"


class WrongStatus(Exception):
    """Not an AssertionError, so that by_chance() never takes it."""


class Pathprof:
    """The sanitized program, run in a folder of its own."""

    def __init__(self, folder, program=SANITIZED / "pathprof"):
        self.folder = folder
        self.program = program

    def command(self, *arguments):
        return [str(self.program), *map(str, arguments)]

    def run(self, *arguments, status=0, **options):
        """Checks the exit status, unless `status` is None."""
        options.setdefault("text", True)
        result = subprocess.run(self.command(*arguments), cwd=self.folder, capture_output=True,
                                timeout=TIMEOUT_SECONDS, **options)
        return checked(result, status)

    def has_recording(self):
        return (self.run("status", status=None).returncode == 0
                and self.query("status")["samples"] > 0)

    def record_until(self, is_enough, *arguments, status=0, input="", **options):
        """Makes one recording, which lasts until samples are stored and `is_enough()` holds.

        The command is to work until the file $ENOUGH exists, as with programs/enough.h. With
        --pid, the recorder is interrupted. So a busy machine makes the test slower, and no more.
        """
        enough, output, errors = (self.folder / f"record.{name}"
                                  for name in ("enough", "stdout", "stderr"))
        enough.unlink(missing_ok=True)
        environment = {**options.pop("env", os.environ), "ENOUGH": str(enough)}
        with open(output, "w") as stdout, open(errors, "w") as stderr, subprocess.Popen(
                self.command("record", *arguments), cwd=self.folder, env=environment, text=True,
                stdin=subprocess.PIPE, stdout=stdout, stderr=stderr, start_new_session=True,
                **options) as recorder:
            def is_done():
                time.sleep(0.1)  # each query costs the command CPU time
                assert recorder.poll() is None, f"it ended early: {errors.read_text()}"
                return self.has_recording() and is_enough()

            try:
                wait_for(is_done)
                enough.touch()
                if "--pid" in arguments:
                    recorder.send_signal(signal.SIGINT)
                recorder.communicate(input, timeout=TIMEOUT_SECONDS)
            finally:
                with contextlib.suppress(ProcessLookupError):
                    os.killpg(recorder.pid, signal.SIGKILL)
                print(errors.read_text())
        return checked(subprocess.CompletedProcess(recorder.args, recorder.returncode,
                                                   output.read_text(), errors.read_text()), status)

    def record_some(self, *arguments, **options):
        """As record_until(), where any sample will do."""
        return self.record_until(lambda: True, *arguments, **options)

    def lost(self, cause):
        return self.query("status")["lost_by"].get(cause, 0)

    def query(self, command, *arguments):
        """The JSON answer, checked against its schema."""
        document = json.loads(self.run(command, "--json", *arguments).stdout)
        schema = json.loads((ROOT / "schemas" / f"{command}.schema.json").read_text())
        jsonschema.validate(document, schema)
        return document


def checked(result, status):
    if status is not None and result.returncode != status:
        raise WrongStatus(f"exit status {result.returncode}, not {status}: {result.stderr}")
    return result


def until_enough(script):
    """A shell loop for record_until()."""
    return f'until [ -e "$ENOUGH" ]; do {script}; done'


def beside_a_busy_shell(*command):
    """For a command that gives no edge: the counts of a recording are stored only with one."""
    return ["sh", "-c", f'{until_enough(SHELL_WORK)} & "$@" && wait', "sh", *command]


def stolen_ns():
    """What interrupts and the hypervisor have taken from all CPUs since boot.

    The clock of a perf event runs on meanwhile, and a thread's own may not.
    """
    irq, softirq, steal = map(int, Path("/proc/stat").read_text().split()[6:9])
    return (irq + softirq + steal) * 1e9 / os.sysconf("SC_CLK_TCK")


def await_state(pid, state):
    wait_for(lambda: f"\nState:\t{state}" in Path(f"/proc/{pid}/status").read_text())


def build(folder, source, *flags, compiler="gcc", name=None):
    """Compiles a file of tests/programs, and returns the result's path."""
    output = folder / (name or Path(source).stem)
    subprocess.run([compiler, "-O2", "-g", "-pthread", "-D_GNU_SOURCE", str(PROGRAMS / source),
                    *map(str, flags), "-o", str(output)], check=True)
    return output


@functools.cache
def why_lookahead_is_missing():
    """None where this user may load BPF programs. A fault of ours must fail, not skip."""
    status = dict(line.split(":\t", 1) for line in open("/proc/self/status") if ":\t" in line)
    cap_sys_admin = 1 << 21
    if not int(status["CapEff"], 16) & cap_sys_admin:
        return "the lookahead source needs root"
    if not os.path.exists("/sys/kernel/btf/vmlinux"):
        return "the lookahead source needs a kernel with BTF"
    return None
