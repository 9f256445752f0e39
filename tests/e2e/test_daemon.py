"""pathprofd finds its targets, and stores, publishes and reports what they do."""
import contextlib
import json
import os
import shutil
import signal
import socket
import stat
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import jsonschema
import pytest

from bench.rig import build_id, finish, other_builds, wait_for
from harness import ROOT, build, stolen_ns
from skips import need_mount_namespace

FAST = ["flush = 100ms", "overhead = 10%"]


def builds_in(rig):
    return {module["build_id"] for module in rig.query("status")["modules"] if module["edges"]}


def counts_of(rig, program):
    return [each["count"] for each in rig.query("branches", "--binary", program)["branches"]]


def until_paths_show(rig, function, *options):
    """A query fails while the database holds no path."""
    command = [rig.programs / "pathprof", "paths", "--db", rig.database, *options]
    wait_for(lambda: rig.until_more("commits", 1) and
             function in subprocess.run(command, capture_output=True, text=True).stdout)


def until_profiled(rig, program):
    identity = build_id(program)
    wait_for(lambda: rig.until_more("commits", 1) and identity in builds_in(rig))


def test_one_process_needs_no_configuration(idle_rig, pathprof, server, source):
    target = idle_rig.serve(server, 1, 50)
    daemon = idle_rig.daemon = idle_rig.spawn(
        idle_rig.programs / "pathprofd", "--db", idle_rig.database, "--pid", target.pid,
        "--flush", "0.1", "--overhead", "10", *(["--source", "stop"] if source == "stop" else []))
    idle_rig.until(lambda health: health["samples"] > 10)
    until_paths_show(idle_rig, "handle_request")
    assert pathprof.query("status", "--db", idle_rig.database)["daemon"]["running"]
    assert finish(target) == 0
    assert daemon.wait(60) == 0
    status = pathprof.query("status", "--db", idle_rig.database)
    assert not status["daemon"]["running"]
    assert (status["sources"], status["samples"]) == ([source], status["daemon"]["samples"])
    assert {stat.S_IMODE(file.stat().st_mode)
            for file in idle_rig.folder.glob("daemon.db*")} == {0o640}


def test_with_no_target_it_says_so_and_tells_systemd(idle_rig, pathprof):
    idle_rig.configure()
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as manager:
        manager.bind(f"\0{idle_rig.name}")
        manager.settimeout(60)
        idle_rig.start(env={**os.environ, "NOTIFY_SOCKET": f"@{idle_rig.name}"})
        assert [manager.recv(100) for _ in range(3)] == [
            b"STATUS=No target is named", b"READY=1", b"WATCHDOG=1"]
        assert idle_rig.processes() == [idle_rig.daemon.pid]
        assert "nothing is profiled" in pathprof.run("status", "--db", idle_rig.database).stdout
    assert idle_rig.stop() == 0
    assert "no target is named, so nothing is profiled" in idle_rig.log()


def test_follows_a_program_through_a_late_start_and_an_upgrade(rig, server, next_server):
    program = rig.folder / "shop"
    shutil.copy(server, program)
    rig.configure(f"executable = {rig.folder}/sho?", *FAST)
    rig.start()
    old = rig.serve(program, 2, 30)
    # Replaced before the daemon has opened it.
    os.replace(shutil.copy(next_server, rig.folder / "new"), program)
    until_profiled(rig, server)
    assert build_id(next_server) not in builds_in(rig)
    new = rig.serve(program, 2, 30)
    until_profiled(rig, next_server)
    assert rig.until(lambda health: health["targets"][0]["matches"] == 2)["healthy"]
    assert finish(old) == finish(new) == rig.stop() == 0


def test_brief_processes_of_a_known_program_are_sampled_and_its_copy_is_not(rig):
    program = build(rig.folder, "busy.c")
    stranger = shutil.copy(program, rig.folder / "stranger")
    rig.configure(f"executable = {program}", *FAST)
    first = rig.spawn(program, "plain", 100_000, stdout=subprocess.DEVNULL)
    rig.start()
    rig.until_more("samples", 10)
    first.kill()

    def functions_after_brief_runs():
        for _ in range(10):
            subprocess.run([program, "brief", "20"], stdout=subprocess.DEVNULL, check=True)
            subprocess.run([stranger, "thread", "20"], stdout=subprocess.DEVNULL, check=True)
        return {branch["from_position"].get("function")
                for branch in rig.query("branches", "--top", 100_000)["branches"]}

    wait_for(lambda: "work_briefly" in functions_after_brief_runs())
    assert "second_work" not in functions_after_brief_runs()


def test_links_in_a_programs_name_are_followed(rig, server):
    release = rig.folder / "release [1]"
    release.mkdir()
    program = shutil.copy(server, release / "shop-1.0")
    (rig.folder / "current").symlink_to(release)
    (release / "shop").symlink_to("shop-1.0")
    patterns = {f"{rig.folder}/current/shop": 1, f"{rig.folder}/current/sh*": 1, "shop": 1,
                f"{rig.folder}/current/other*": 0}
    rig.configure(*(f"executable = {pattern}" for pattern in patterns), *FAST)
    target = rig.serve(program, 1, 50)
    rig.start(env={**os.environ, "PATH": str(release)})
    assert {each["pattern"]: each["matches"] for each in rig.health()["targets"]} == patterns
    until_profiled(rig, server)
    assert finish(target) == 0


def test_follows_a_unit_through_a_restart_and_leaves_others_alone(rig, server, next_server):
    rig.configure(f"unit = {rig.name}", *FAST)
    bystander = build(rig.folder, "server.c", "-DRELEASE=3")
    rig.serve(bystander, 1, 20, cgroup=rig.cgroup(f"user@7.service/{rig.name}.service"))
    rig.start()
    for program in server, next_server:
        unit = rig.cgroup(f"{rig.name}.service")
        target = rig.serve(program, 1, 50, cgroup=unit)
        until_profiled(rig, program)
        assert finish(target) == 0
        unit.rmdir()
    assert build_id(bystander) not in builds_in(rig)


@pytest.mark.parametrize("rule", ["unit = {}", "cgroup = /{}.slice/*.slice/*.service"])
def test_a_quiet_daemon_sleeps_and_still_finds_a_new_cgroup_at_once(rig, rule):
    def sleeps():
        status = Path(f"/proc/{rig.daemon.pid}/status").read_text()
        return int(status.split("\nvoluntary_ctxt_switches:")[1].split()[0])

    def is_quiet():
        before = sleeps()
        time.sleep(1.5)
        return sleeps() == before

    rig.cgroup()
    rig.configure(rule.format(rig.name), "flush = 5min")
    rig.start()
    # The first change begins a new quiet spell, which the second then interrupts.
    rig.cgroup("inner.slice")
    wait_for(is_quiet)
    made = time.monotonic()
    rig.cgroup(f"inner.slice/{rig.name}.service")
    rig.until(lambda health: health["targets"][0]["matches"] == 1)
    assert time.monotonic() - made < 1.5


def test_profiles_a_container(rig, server):
    need_mount_namespace()
    inside = rig.folder / "inside"
    inside.mkdir()
    rig.configure(f"cgroup = /{rig.name}.slice/box-*", *FAST)
    rig.start()
    target = rig.serve("unshare", "--mount", "--pid", "--fork", "--kill-child", "sh", "-c",
                       'mount -t tmpfs none "$1" && cp "$0" "$1/app" && exec "$1/app" 1 50',
                       server, inside, cgroup=rig.cgroup("box-1/payload"))
    until_profiled(rig, server)
    assert not (inside / "app").exists()
    until_paths_show(rig, "handle_request", "--binary", server)
    assert finish(target) == 0


def test_a_thread_that_several_targets_name_is_sampled_once(rig, server):
    program = shutil.copy(server, rig.folder)
    rig.configure(f"executable = {program}", f"unit = {rig.name}.slice",
                  f"cgroup = /{rig.name}.slice/*", *FAST)
    target = rig.serve(program, 1, 50, cgroup=rig.cgroup("inner"))
    stolen_before = stolen_ns()
    rig.start()
    rig.until(lambda health: health["cpu_ns"] > 0.4e9)
    assert [each["matches"] for each in rig.health()["targets"]] == [1, 1, 1]
    assert rig.stop() == 0
    used_ns = sum(int(open(f"/proc/{target.pid}/task/{thread}/schedstat").read().split()[0])
                  for thread in os.listdir(f"/proc/{target.pid}/task"))
    assert rig.health()["cpu_ns"] < 1.3 * used_ns + stolen_ns() - stolen_before


def test_reloads_and_survives_a_mistake(rig, pathprof, server, next_server):
    first, second = (shutil.copy(program, rig.folder) for program in (server, next_server))
    rig.serve(first, 1, 30)
    rig.serve(second, 1, 30)
    rig.configure(f"executable = {first}", *FAST)
    rig.start()
    rig.configure(f"executable = {second}", "flush = soon")
    rig.daemon.send_signal(signal.SIGHUP)
    rig.until(lambda health: not health["healthy"])
    assert f"Problem: the old configuration stays: {rig.config}:3: flush takes" in pathprof.run(
        "status", "--db", rig.database).stdout
    until_profiled(rig, server)
    assert build_id(next_server) not in builds_in(rig)

    rig.configure(f"executable = {second}", *FAST)
    rig.daemon.send_signal(signal.SIGHUP)
    rig.until(lambda health: health["healthy"])
    before = counts_of(rig, server)
    until_profiled(rig, next_server)
    assert counts_of(rig, server) == before


def test_sampling_goes_on_after_a_reload_with_an_event_that_does_not_exist(rig, server):
    rig.configure(*FAST)
    rig.start("--pid", rig.serve(server, 1, 30).pid)
    rig.configure("source = lookahead", "event = no-such-event", *FAST)
    rig.daemon.send_signal(signal.SIGHUP)
    problem, = rig.until(lambda health: not health["healthy"])["problems"]
    assert problem.startswith("the old configuration stays") and "no-such-event" in problem
    rig.until_more("samples", 20)


def sampling_threads(daemon):
    found = set()
    for name in Path(f"/proc/{daemon.pid}/task").glob("*/comm"):
        with contextlib.suppress(OSError):
            if name.read_text() == "sampling\n":
                found.add(name.parent.name)
    return found


def test_many_files_replace_the_recorder_without_a_gap(rig):
    program, cgroup = build(rig.folder, "busy.c"), rig.cgroup("brief")
    rig.configure(f"cgroup = /{rig.name}.slice/brief", *FAST)
    rig.start()
    first = wait_for(lambda: sampling_threads(rig.daemon))

    def longest_gap():
        """In looks, and not in seconds, which a busy host would stretch."""
        misses = most = 0
        while not (threads := sampling_threads(rig.daemon)) or threads & first:
            assert rig.daemon.poll() is None, rig.log()
            misses = 0 if threads else misses + 1
            most = max(most, misses)
            time.sleep(0.01)
        return most

    with ThreadPoolExecutor() as pool:
        gap = pool.submit(longest_gap)
        for serial, contents in zip(range(1000), other_builds(program)):
            if gap.done():
                break
            copy = rig.folder / f"build-{serial}"
            copy.write_bytes(contents)
            copy.chmod(0o755)
            rig.spawn(copy, "plain", 30, cgroup=cgroup, stdout=subprocess.DEVNULL).wait()
        assert rig.stop() == 0
        assert gap.result() < 5
    assert serial > 100


def test_windows_follow_the_clock_and_old_ones_go(rig, server):
    rig.configure("window = 1s", "max-age = 1s", *FAST)
    rig.start("--pid", rig.serve(server, 1, 30).pid)
    first = wait_for(lambda: rig.query("status")["recordings"])[0]
    wait_for(lambda: rig.until_more("commits", 3) and
             first["id"] not in [each["id"] for each in rig.query("status")["recordings"]])
    assert time.time_ns() > first["end_ns"] + 1e9
    until_paths_show(rig, "handle_request")
    assert rig.stop() == 0
    for window in rig.query("status")["recordings"]:
        assert window["start_ns"] // 10**9 == window["end_ns"] // 10**9


def test_publishes_the_profile_of_a_deleted_program_and_metrics(rig, pathprof, server):
    profiles, metrics = rig.folder / "profiles", rig.folder / "pathprof.prom"
    program = shutil.copy(server, rig.folder / "my shop")
    target = rig.serve(program, 1, 50)
    os.unlink(program)
    profiles.mkdir()
    for name in "notes.json", f"gone.{'a' * 40}.json":
        (profiles / name).touch()
        os.utime(profiles / name, (0, 0))
    rig.configure(f"executable = {program}", f"profile-folder = {profiles}",
                  "profile-interval = 1s", f"metrics-file = {metrics}", *FAST)
    rig.start()
    link = profiles / "my_shop.json"
    wait_for(link.exists)
    assert os.readlink(link) == f"my_shop.{build_id(server)}.json"
    assert stat.S_IMODE(link.stat().st_mode) == 0o640
    profile = json.loads(link.read_text())
    jsonschema.validate(profile, json.loads((ROOT / "schemas/profile.schema.json").read_text()))
    assert "handle_request" in pathprof.run("export", "--from", link, "--format", "llvm",
                                            "-o", "-").stdout
    wait_for(lambda: json.loads(link.read_text()) != profile)
    assert (profiles / "notes.json").exists() and list(profiles.glob("gone*"))

    assert finish(target) == rig.stop() == 0
    health = pathprof.query("status", "--db", rig.database)["daemon"]
    figures = dict(line.rsplit(" ", 1) for line in metrics.read_text().splitlines()
                   if not line.startswith("#"))
    assert stat.S_IMODE(metrics.stat().st_mode) == 0o644
    assert float(figures["pathprof_samples_total"]) == health["samples"] > 0
    assert float(figures["pathprof_overhead_ratio"]) == pytest.approx(health["overhead"])
    assert float(figures["pathprof_target_cpu_seconds_total"]) == health["cpu_ns"] / 1e9
    assert sum(float(value) for name, value in figures.items() if "lost" in name) == health["lost"]
    assert float(figures["pathprof_other_ticks_total"]) == health["other_ticks"]
    for reason in "own_cpu", "tick_rate":
        assert float(figures[f'pathprof_held_back_ratio{{reason="{reason}"}}']) == pytest.approx(
            health["held_back"][reason])
    assert f'pathprof_target_matches{{kind="executable",pattern="{program}"}}' in figures


def test_each_target_has_one_profile_that_outlasts_a_deploy(rig, pathprof, server, next_server):
    def builds(target):
        with contextlib.suppress(FileNotFoundError):
            return {module["module"]["build_id"]: module for module in
                    json.loads((targets / f"{target}.json").read_text())["modules"]}
        return {}

    targets, other = rig.folder / "profiles/targets", rig.folder / "other"
    other.write_bytes(next(other_builds(server)))
    other.chmod(0o755)
    rig.configure("executable = shop-*", f"cgroup = /{rig.name}.slice/other", *FAST,
                  f"profile-folder = {targets.parent}", "profile-interval = 1s")
    named = f"{rig.name}.slice-other"
    processes = [rig.serve(shutil.copy(server, rig.folder / "shop-1"), 1, 50),
                 rig.serve(other, 1, 50, cgroup=rig.cgroup("other"))]
    rig.start()
    wait_for(lambda: build_id(server) in builds("shop-_") and build_id(other) in builds(named))
    assert build_id(other) not in builds("shop-_") and build_id(server) not in builds(named)
    assert [*map(finish, processes), rig.health()["failed_profiles"], rig.stop()] == [0] * 4

    rig.serve(shutil.copy(next_server, rig.folder / "shop-2"), 1, 50)
    rig.start()
    wait_for(lambda: build_id(next_server) in builds("shop-_"))
    assert builds("shop-_")[build_id(server)]["weight"] > 0
    profile = targets / "shop-_.json"
    assert stat.S_IMODE(profile.stat().st_mode) == 0o640
    jsonschema.validate(json.loads(profile.read_text()),
                        json.loads((ROOT / "schemas/profile.schema.json").read_text()))
    assert "handle_request" in pathprof.run("export", "--from", profile, "--format", "llvm",
                                            "-o", "-").stdout


def test_never_takes_stop_by_itself(idle_rig, server):
    refuse = build(idle_rig.folder, "refuse.c", "-lseccomp")
    result = subprocess.run(
        [refuse, "nothing", idle_rig.programs / "pathprofd", "--db", idle_rig.database, "--pid",
         str(idle_rig.serve(server, 1, 5).pid)], capture_output=True, text=True, timeout=60)
    assert result.returncode == 1
    assert "lookahead does not work: loading BPF programs is not permitted" in result.stderr
