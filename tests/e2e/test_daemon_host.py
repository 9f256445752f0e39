"""The daemon follows the host's name. tests/kernels/check_host.py changes CPUs and cgroups."""
import os
import subprocess

from bench.rig import finish
from harness import ROOT


def test_a_host_name_that_is_set_late_reaches_the_segments(rig, server):
    target = rig.serve(server, 1, 50)
    rig.configure("flush = 0.1s", "overhead = 5%")
    rig.daemon = rig.spawn("unshare", "--uts", rig.programs / "pathprofd", "--config", rig.config,
                           "--pid", target.pid)
    rig.until(lambda health: health["commits"] > 0)
    namespace = f"/proc/{rig.daemon.pid}/ns/uts"
    assert os.readlink(namespace) != os.readlink("/proc/self/ns/uts")
    subprocess.run(["nsenter", f"--uts={namespace}", "hostname", "named-late"], check=True)
    assert rig.until_more("commits", 4)["failed_commits"] == 0
    assert rig.stop() == finish(target) == 0
    assert {each["host"] for each in rig.query("status")["recordings"]} == {os.uname().nodename,
                                                                            "named-late"}


def test_the_unit_shares_the_hosts_name_and_cannot_set_it():
    unit = (ROOT / "daemon/system/pathprofd.service.in").read_text()
    assert "\nProtectHostname" not in unit and "\nSystemCallFilter=~@privileged" in unit


def test_the_unit_lets_a_profile_take_the_group_of_the_database():
    unit = (ROOT / "daemon/system/pathprofd.service.in").read_text()
    assert "\nSystemCallFilter=chown\n" in unit.partition("SystemCallFilter=~@privileged")[2]
    assert "CAP_CHOWN" not in unit
