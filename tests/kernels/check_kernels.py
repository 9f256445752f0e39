"""Look-ahead on Debian's kernels, for `make test-kernels`. `make test` passes over this name."""
import functools
import json
import os
import shutil
import tarfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from harness import BUILD, build
from kernels import qemu
from kernels.debian_kernels import Archive, numbers

FOLDER = BUILD / "kernels"
CLANGS = os.environ["PATHPROF_CLANGS"].split()
VERIFIER_LIMIT = 1_000_000


@functools.cache
def archive():
    return Archive(FOLDER)


def releases():
    wanted = os.environ["PATHPROF_KERNELS"].split() or archive().series()
    return sorted({archive().release(each) for each in wanted}, key=numbers)


class Results:
    """What the jobs in ./guest have left."""

    def __init__(self, folder):
        self.console = (folder / "console").read_text(errors="replace")
        assert (folder / "results.tar").stat().st_size, f"the guest gave nothing:\n{self.console}"
        with tarfile.open(folder / "results.tar") as results:
            self.files = {Path(each.name).name: results.extractfile(each).read().decode()
                          for each in results if each.isfile()}

    def output(self, job, status=0):
        assert int(self.files[f"{job}.status"]) == status, \
            self.files[f"{job}.out"] + self.messages(job)
        return self.files[f"{job}.out"]

    def messages(self, job):
        return self.files[f"{job}.err"]

    def document(self, job, status=0):
        return json.loads(self.output(job, status))

    def recording(self, name, source="lookahead"):
        """Its status, and the functions in which branches were seen."""
        status = self.document(f"{name}-status")
        assert status["sources"] == [source] and status["weightings"] == ["time"]
        return status, {branch["from_position"].get("function")
                        for branch in self.document(f"{name}-branches")["branches"]}


@pytest.fixture(scope="session")
def boots(tmp_path_factory):
    folder = tmp_path_factory.mktemp("kernels")
    initramfs = qemu.make_initramfs(
        folder / "initramfs", (Path(__file__).parent / "guest").read_text(),
        {"pathprof": BUILD / "pathprof", "pathprofd": BUILD / "pathprofd",
         **{f"pathprof-{clang}": FOLDER / clang / "pathprof" for clang in CLANGS},
         "real-xz": shutil.which("xz"), "busy": build(folder, "busy.c"),
         "crash": build(folder, "crash.c"),
         "other_release": build(folder, "other_release.c", "-shared", "-fPIC"),
         "huge_text": build(folder, "huge_text.c", '-DPADDING="2097152"'),
         "truth_floats": build(folder, "truth_floats.c", "-Wl,-z,now", "-lm")})

    def boot(release):
        (folder / release).mkdir()
        qemu.boot(archive().kernel(release), initramfs, folder / release)
        return Results(folder / release)

    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        yield {release: pool.submit(boot, release) for release in releases()}


@pytest.fixture(params=releases(), scope="session")
def release(request):
    return request.param


@pytest.fixture
def results(boots, release):
    return boots[release].result()


@pytest.mark.parametrize("loop", ["default", "bounded"])
@pytest.mark.parametrize("clang", CLANGS)
def test_the_program_loads_with_room_to_spare(results, release, clang, loop, capsys):
    source, = results.document(f"{clang}-{loop}")["sources"]
    taken = "may_goto" if "may_goto loop" in source["detail"] else "bounded"
    with capsys.disabled():
        print(f"\n{release:30} {clang:9} {loop:8} {taken:9} {source['verified_instructions']:7,}",
              end=" ")
    assert source["self_test"]["passed"] and source["self_test"]["false_share"] == 0
    assert source["verified_instructions"] < VERIFIER_LIMIT / 2
    # The faster loop may be refused, but is not to be lost unnoticed where it is tried.
    if loop == "bounded" or numbers(release) >= (7, 0):
        assert taken == {"default": "may_goto", "bounded": "bounded"}[loop]


def test_the_bounded_loop_stands_in_where_the_other_is_refused(results, release):
    source, = results.document("fall-back")["sources"]
    assert source["works"]
    if numbers(release) < (6, 13):
        assert "bounded loop" in source["detail"]


def test_record_takes_bpf_by_itself_and_follows_xz(results):
    results.output("xz-record")
    status, _ = results.recording("xz")
    assert "liblzma" in status["modules"][0]["path"]
    assert status["ended_by"]["budget"] > status["samples"] / 2


def test_the_vector_registers_are_found(results):
    results.output("floats-record")
    status, functions = results.recording("floats")
    assert "wander" in functions
    # Without them, every sample ends at once.
    assert status["ended_by"]["budget"] > status["samples"] / 4


def test_a_light_thread_is_found_among_many_switches(results):
    results.output("switching-record")
    status, functions = results.recording("switching")
    assert {"take_turns", "work_lightly"} <= functions
    assert status["cpu_ns"] == pytest.approx(0.6e9, rel=0.15)


@pytest.mark.parametrize("job", ["hugetlb", "hugetlbfs", "hugetlbfs-stop"])
def test_text_on_huge_pages_is_the_programs(results, job):
    results.output(f"{job}-record")
    status = results.document(f"{job}-status")
    assert status["modules"][0]["path"] == "/bin/huge_text"
    assert status["lost_by"]["modified_code"] == status["lost_by"]["bad_file"] == 0
    assert status["lost"] < status["samples"]


@pytest.mark.parametrize("job", ["daemon", "program"])
def test_the_daemon_samples_its_target_with_its_defaults(results, job):
    results.output(job)
    assert "first_work" in results.recording(job)[1]


@pytest.mark.parametrize("job, own_ms", [("beside", 100), ("namespace", 100), ("reuse", 100),
                                         ("daemon-status", 300), ("program-status", 300)])
def test_the_ticks_of_a_stranger_are_only_counted(results, job, own_ms):
    status = results.document(job)
    assert status["other_ticks"] > 20
    assert not any("stranger" in module["path"] for module in status["modules"])
    # Not even a sample that was lost, or the time, is the stranger's.
    assert 0.5 < status["cpu_ns"] / 1e6 / own_ms < 1.5
    assert len(set(results.files["reused"].split())) == 1


def test_a_crash_leaves_its_whole_core_and_none_of_the_recorder(results):
    results.output("crash-record", status=int(results.files["crash.status"]))
    alone, *recorded = results.files["cores"].splitlines()
    assert recorded == [alone]


def test_an_ordinary_user_samples_descendants_under_yama(results):
    results.output("yama-record", status=7)
    assert "first_work" in results.recording("yama", "stop")[1]


def test_lockdown_is_named_at_once(results):
    source, = results.document("lockdown", status=1)["sources"]
    assert "confidentiality lockdown" in source["detail"]
    # The guest's clock counts instructions, so this does not depend on the host.
    assert float(results.messages("lockdown").split()[-1]) < 0.5


def test_the_kernel_has_no_complaint(results):
    assert results.output("tainted") == "0\n", results.console
