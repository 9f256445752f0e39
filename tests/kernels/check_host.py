"""Hotplug, suspend, cgroup layouts and overlays on Debian's kernels, for `make test-host`."""
import json
from pathlib import Path

import pytest

from harness import BUILD, build
from kernels import qemu
from kernels.check_kernels import Results, archive, releases


@pytest.fixture(params=releases(), scope="session")
def results(request, tmp_path_factory):
    folder = tmp_path_factory.mktemp("host")
    initramfs = qemu.make_initramfs(
        folder / "initramfs", (Path(__file__).parent / "guest_host").read_text(),
        {"pathprofd": BUILD / "pathprofd", "busy": build(folder, "busy.c"),
         "test_mapped_file": BUILD / "unit" / "test_mapped_file",
         "overlay.ko": archive().module(request.param, "overlay")})
    qemu.boot(archive().kernel(request.param), initramfs, folder, cpus=2)
    return Results(folder)


@pytest.mark.parametrize("case", ["without-controller", "with-controller", "after-hotplug",
                                  "after-suspend", "hybrid-unit", "v1-unit", "v1-cgroup",
                                  "whole-path"])
def test_the_target_is_sampled(results, case):
    assert int(results.files[f"{case}.samples"]) >= 20, results.console


@pytest.mark.parametrize("layout", ["unified", "hybrid"])
def test_the_daemon_is_healthy_and_blames_no_event(results, layout):
    assert json.loads(results.output(layout))["problems"] == []
    assert "--event" not in results.messages(layout)


def test_sampling_by_process_names_its_cause(results):
    assert "unified_cgroup_hierarchy" in results.messages("hybrid")
    # A later kernel may need no other controller.
    assert ("by process" in results.messages("unified")) == (
        "cgroup.subtree_control" in results.messages("unified"))


def test_files_on_overlays_are_found(results):
    results.output("overlay")
    assert "SKIPPED" not in results.messages("overlay")
