"""A pytest plugin: a test is tried again only if nothing but a check of chance failed."""
import contextlib

import pytest
from _pytest.runner import runtestprotocol

MAX_RETRIES = 2
RETRIED = "retried"

misses: list[AssertionError] = []  # of the test that is running


@contextlib.contextmanager
def by_chance():
    """Around assertions on the statistics of live samples, which a busy machine can spoil.

    A failure here waits until the test has ended, so that it hides no later check. An exit status,
    lost data, harm to the target, double counting and false branches never belong here.
    """
    try:
        yield
    except AssertionError as miss:
        misses.append(miss)


@pytest.hookimpl(hookwrapper=True)
def pytest_runtest_makereport(item, call):
    report = (yield).get_result()
    report.is_unlucky = call.when == "call" and bool(misses) and not report.failed
    if report.is_unlucky:
        miss = misses[0]
        report.outcome = "failed"
        report.longrepr = item.repr_failure(
            pytest.ExceptionInfo.from_exc_info((type(miss), miss, miss.__traceback__)))


def pytest_runtest_protocol(item, nextitem):
    item.ihook.pytest_runtest_logstart(nodeid=item.nodeid, location=item.location)
    for retries_left in range(MAX_RETRIES, -1, -1):
        misses.clear()
        reports = runtestprotocol(item, nextitem=nextitem, log=False)
        failures = [report for report in reports if report.failed]
        if not (retries_left and failures and all(report.is_unlucky for report in failures)):
            break
        failures[0].outcome = RETRIED
        item.ihook.pytest_runtest_logreport(report=failures[0])
    for report in reports:
        item.ihook.pytest_runtest_logreport(report=report)
    item.ihook.pytest_runtest_logfinish(nodeid=item.nodeid, location=item.location)
    return True


@pytest.hookimpl(tryfirst=True)
def pytest_report_teststatus(report):
    return (RETRIED, "R", "RETRIED") if report.outcome == RETRIED else None


def pytest_terminal_summary(terminalreporter):
    for report in terminalreporter.stats.get(RETRIED, []):
        cause = report.longrepr.reprcrash.message.splitlines()[0]
        terminalreporter.write_line(f"RETRIED {report.nodeid} - {cause}")
