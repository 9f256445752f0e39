"""Fixtures that every test shares, and the closing count."""
import collections
import os
import signal

import pytest

from bench.rig import Rig, cgroup_root
from harness import SANITIZED, Pathprof, build, why_lookahead_is_missing

pytest_plugins = ["retries", "skips"]

# Tests that run make must not inherit the options of the make that runs them.
for name in ("MAKEFLAGS", "MFLAGS", "MAKELEVEL"):
    os.environ.pop(name, None)

# A background job or nohup ignores these, and so would every program that a test signals.
for number in (signal.SIGINT, signal.SIGQUIT, signal.SIGHUP, signal.SIGTSTP):
    if signal.getsignal(number) == signal.SIG_IGN:
        signal.signal(number, signal.SIG_DFL)


@pytest.fixture
def pathprof(tmp_path):
    return Pathprof(tmp_path)


@pytest.fixture(params=["lookahead", "stop"])
def source(request):
    if request.param == "lookahead" and why_lookahead_is_missing():
        pytest.skip(why_lookahead_is_missing())
    return request.param


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """Tests that share a fixture or a unit program run in one worker, which makes it once."""
    for item in items:
        is_unit = item.path.name == "test_units.py"
        group = item.callspec.params["program"] if is_unit else item.path.stem
        item.add_marker(pytest.mark.xdist_group(group))


@pytest.fixture
def idle_rig(tmp_path):
    """For a daemon that needs no rights."""
    with Rig(SANITIZED, tmp_path) as rig:
        yield rig


@pytest.fixture
def rig(idle_rig):
    if why_lookahead_is_missing() or not cgroup_root():
        pytest.skip(why_lookahead_is_missing() or "the daemon's tests need to make cgroups")
    return idle_rig


@pytest.fixture(scope="session")
def server(tmp_path_factory):
    return build(tmp_path_factory.mktemp("server"), "server.c")


@pytest.fixture(scope="session")
def next_server(tmp_path_factory):
    return build(tmp_path_factory.mktemp("server"), "server.c", "-DRELEASE=2", name="next")


def pytest_unconfigure(config):
    if hasattr(config, "workerinput"):
        return
    stats = config.pluginmanager.get_plugin("terminalreporter").stats
    passed, failed, errors, skipped = (
        len(stats.get(outcome, [])) for outcome in ("passed", "failed", "error", "skipped"))
    retried = collections.Counter(report.nodeid.partition("@")[0]
                                  for report in stats.get("retried", []))
    names = ", ".join(f"{name} ({count})" for name, count in retried.items())
    print(f"retries: {retried.total()}" + (f", of {names}" if names else ""))
    print(f"{passed} passed, {failed + errors} failed, {skipped} skipped")
