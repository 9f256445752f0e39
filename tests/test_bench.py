"""A benchmark that measured nothing fails, and says why."""
import math
import shlex

import pytest

from bench import recording, service, survey
from bench.figures import Figure
from bench.runner import run_all
from bench.session import Session
from harness import BUILD, build


@pytest.fixture
def session(tmp_path):
    return Session(BUILD, tmp_path)


def giving(*figures):
    return lambda session: iter(figures)


def running(command):
    def benchmark(session):
        session.run(*command(session))
        yield Figure("time", 1)
    return benchmark


SOUND = giving(Figure("speed", 2, at_least=1), Figure("faults", 0, at_most=0),
               Figure("samples lost", 0, may_be_zero=True))


def test_only_a_missed_target_fails_what_was_measured(session, capsys):
    assert run_all(session, {"sound": SOUND})
    assert not run_all(session, {"slow": giving(Figure("wins", 0, at_least=3))})
    printed = capsys.readouterr().out
    assert "2 of 2 targets met" in printed and "MISSED" in printed and "FAILED" not in printed


@pytest.mark.parametrize("benchmark, cause", [
    (giving(), "it gave no figure"),
    (giving(Figure("memory", 0, at_most=100)), "'memory' came out as 0"),
    (giving(Figure("speed", math.inf, at_least=1)), "'speed' came out as inf"),
    (giving(Figure("share", math.nan)), "'share' came out as nan"),
    (lambda session: iter([Figure("share", 1 / 0)]), "ZeroDivisionError"),
    (running(lambda session: ["no-such-tool"]), "no-such-tool is missing"),
    (running(lambda session: ["sh", "-c", "echo no licence >&2; exit 3"]), "status 3\nno licence"),
    (running(lambda session: [*session.recorder("stop", "x.db", "--overhead", 0.01), "true"]),
     "nothing was recorded"),
], ids=range(8))
def test_one_that_measured_nothing_fails_among_sound_ones(session, capsys, benchmark, cause):
    assert not run_all(session, {"before": SOUND, "empty": benchmark, "after": SOUND})
    printed = capsys.readouterr().out
    assert cause in printed.split("FAILED: ")[1].split("\nafter:")[0]
    assert printed.endswith("4 of 4 targets met\n1 of 3 benchmarks failed: empty\n")


def test_a_refused_bpf_program_fails_each_benchmark_that_needs_it(session, tmp_path, capsys):
    refuse = build(tmp_path, "refuse.c", "-lseccomp")
    wrapper = tmp_path / "pathprof"
    command = shlex.join([str(refuse), "nothing", str(session.pathprof)])
    wrapper.write_text(f'#!/bin/sh\nexec {command} "$@"\n')
    wrapper.chmod(0o755)
    session.pathprof = wrapper
    benchmarks = [survey.survey, survey.rivals, service.kills, service.budget, service.soak,
                  recording.overhead]
    assert not run_all(session, {benchmark.__name__: benchmark for benchmark in benchmarks})
    printed = capsys.readouterr().out
    assert printed.count("loading BPF programs is not permitted") == len(benchmarks), printed
