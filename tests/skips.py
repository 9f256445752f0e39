"""A pytest plugin: with PATHPROF_STRICT=1, a skip fails unless the machine lacks a feature."""
import os
import subprocess

import pytest

# tests/support/skip.h prints the same words.
MISSING_FEATURE = "missing CPU or kernel feature: "


def skip_for_missing_feature(feature):
    """Only for what no installation can supply: never for rights, BPF, a tool or a file."""
    __tracebackhide__ = True
    pytest.skip(MISSING_FEATURE + feature)


def need_mount_namespace():
    """Even root can make none in a chroot that is not a mount point."""
    if subprocess.run(["unshare", "--mount", "true"], capture_output=True).returncode:
        pytest.skip("it needs a mount namespace")


def fail_if_forbidden(report):
    if not report.skipped or os.environ.get("PATHPROF_STRICT", "") in ("", "0"):
        return
    if hasattr(report, "wasxfail"):
        reason = f"expected to fail: {report.wasxfail}"
        del report.wasxfail
    else:
        reason = report.longrepr[2].removeprefix("Skipped: ")
    if not reason.startswith(MISSING_FEATURE):
        report.outcome = "failed"
        report.longrepr = f"a strict run allows no such skip: {reason}"


@pytest.hookimpl(hookwrapper=True, tryfirst=True)
def pytest_runtest_makereport():
    fail_if_forbidden((yield).get_result())


@pytest.hookimpl(hookwrapper=True, tryfirst=True)
def pytest_make_collect_report():
    fail_if_forbidden((yield).get_result())
