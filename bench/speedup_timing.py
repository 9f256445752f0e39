"""Compares the CPU time of commands on a machine whose speed keeps changing."""
import os
import random
import re
import signal
import subprocess
import tempfile
import time
from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path
from statistics import geometric_mean, median

ROUNDS = 3
TURN_SECONDS = 0.01


def take_turn(process: "subprocess.Popen[bytes]") -> float | None:
    """Lets it run for a moment. If that ended it, returns its CPU seconds."""
    os.kill(process.pid, signal.SIGCONT)
    time.sleep(TURN_SECONDS)
    os.kill(process.pid, signal.SIGSTOP)
    _, status, usage = os.wait4(process.pid, os.WUNTRACED)
    if os.WIFSTOPPED(status):
        return None
    process.returncode = os.waitstatus_to_exitcode(status)
    if process.returncode:
        raise subprocess.CalledProcessError(process.returncode, process.args)
    return usage.ru_utime + usage.ru_stime


def race(folder: Path, commands: Sequence[Sequence[str]], varying: bytes = b"") -> list[float]:
    """The CPU seconds of each. They take turns on one CPU, so that all meet the same noise.

    Their outputs must be equal, except for what the pattern `varying` matches.
    """
    cpu = max(os.sched_getaffinity(0))
    with ExitStack() as stack:
        outputs = [stack.enter_context(tempfile.TemporaryFile()) for _ in commands]
        running = {}
        for index in random.sample(range(len(commands)), len(commands)):
            process = stack.enter_context(subprocess.Popen(
                commands[index], cwd=folder, stdin=subprocess.DEVNULL, stdout=outputs[index]))
            stack.callback(process.kill)
            os.kill(process.pid, signal.SIGSTOP)
            os.sched_setaffinity(process.pid, {cpu})
            running[index] = process

        seconds = [0.0] * len(commands)
        while running:
            for index in list(running):
                if (spent := take_turn(running[index])) is not None:
                    seconds[index] = spent
                    del running[index]

        results = [os.pread(file.fileno(), os.fstat(file.fileno()).st_size, 0) for file in outputs]
    if varying:
        results = [re.sub(varying, b"", result) for result in results]
    for command, result in zip(commands, results):
        if result != results[0]:
            raise RuntimeError(f"{command[0]} and {commands[0][0]} gave different results")
    return seconds


def median_speedups(rounds: Sequence[Sequence[float]], plain: slice) -> tuple[list[float], float]:
    """Each build's speed-up over the mean of the plain ones, and the noise."""
    speedups = list(zip(*(
        [geometric_mean(seconds[plain]) / spent for spent in seconds] for seconds in rounds)))
    # The plain builds differ only by chance: how far from 1 does one run of them usually reach?
    noise = median(max(abs(ratio - 1) for ratio in ratios) for ratios in zip(*speedups[plain]))
    return [median(ratios) for ratios in speedups], noise
