"""Text that a program has moved, as for huge pages, counts as the same text unmoved does.

`make test-kernels` has the cases that need reserved huge pages.
"""
import collections
import functools
import re
import subprocess
from pathlib import Path

import pytest
from test_hardware import boot, launcher, tools  # noqa: F401
from test_truth import check_against_exact_run, in_work_functions

from fake_kernel.machines import skylake
from fake_kernel.processor import Processor
from harness import Pathprof, build
from profiles import NOT_TAKEN, TAKEN, Profile
from retries import by_chance
from stacks import Mapping, branch_counts, counters, dump_exactly

LAYOUTS = {
    "pie": [],
    "fixed": ["-no-pie"],
    "lld": ["-fuse-ld=lld"],
    "joined": ["-no-pie", "-Wl,-z,noseparate-code"],  # a copy of its text begins as ELF does
}
CASES = [
    ("pie", "middle anonymous"),
    ("fixed", "whole inplace"),
    ("joined", "whole unlinked late"),
    ("lld", "segment memfd"),
    ("library", "rodata anonymous fork"),
    ("pie", "middle advise"),
    ("library", "middle memfd fork"),
    ("lld", "all anonymous"),
]


class Subject:
    """A build, with an exact run of it unmoved."""

    def __init__(self, folder, layout):
        self.folder = folder
        if layout == "library":
            self.module = build(folder, "huge_text.c", "-DLIBRARY", "-shared", "-fpic",
                                "-fuse-ld=lld", name="work.so")
            self.program = build(folder, "huge_text.c", "-DHOST", self.module)
        else:
            self.module = self.program = build(folder, "huge_text.c", *LAYOUTS[layout])
        self.is_work = in_work_functions(self.module)
        self.dump = dump_exactly(Pathprof(folder), [self.program, 2, "unmoved"])
        self.exact = self.counts(folder / "exact.db")

    def counts(self, database):
        return {each: count for each, count in Profile(database).counts.items()
                if all(end.module == self.module.name and self.is_work(end.address)
                       for end in (each.origin, each.target))}

    @functools.cached_property
    def patchable(self):
        listing = subprocess.check_output(["nm", "-S", self.module], text=True)
        start, size = (int(each, 16) for each in
                       re.search(r"^(\w+) (\w+) T work_patchable", listing, re.M).groups())
        return range(start, start + size)

    def check_samples(self, database):
        """No path is invented, and each frequent branch goes each way as often as it should."""
        folder = database.parent
        (folder / "exact.db").symlink_to(self.folder / "exact.db")
        if database.name != "pathprof.db":
            (folder / "pathprof.db").symlink_to(database)
        check_against_exact_run(folder, [self.module.name], self.is_work)
        sampled, exact = shares_taken(self.counts(database), 1000), shares_taken(self.exact, 0)
        with by_chance():
            assert sampled and sampled == pytest.approx({at: exact[at] for at in sampled}, abs=0.1)


def shares_taken(counts, least):
    taken, total = collections.Counter(), collections.Counter()
    for each, count in counts.items():
        taken[each.origin] += count * (each.kind == TAKEN)
        total[each.origin] += count * (each.kind in (TAKEN, NOT_TAKEN))
    return {origin: taken[origin] / count for origin, count in total.items() if count > least}


@pytest.fixture(scope="module")
def subjects(tmp_path_factory):
    return functools.cache(lambda layout: Subject(tmp_path_factory.mktemp(layout), layout))


def edges_in(status, module):
    return sum(each["edges"] for each in status["modules"] if each["path"] == str(module))


def has_enough(pathprof, subject):
    return lambda: edges_in(pathprof.query("status"), subject.module) > 30000


@pytest.mark.parametrize("layout, words", CASES)
def test_an_exact_run_counts_the_same(pathprof, subjects, layout, words):
    subject = subjects(layout)
    pathprof.run("record", "--source", "exact", "--", subject.program, 2, *words.split())
    times = 1 + ("late" in words)
    assert subject.counts(pathprof.folder / "pathprof.db") == {
        each: count * times for each, count in subject.exact.items()}


@pytest.mark.parametrize("layout, words", CASES[:6])
def test_samples_agree_with_an_exact_run(pathprof, source, subjects, layout, words):
    subject = subjects(layout)
    result = pathprof.record_until(has_enough(pathprof, subject), "--source", source, "--overhead",
                                   10, "--", subject.program, 1000, *words.split())
    subject.check_samples(pathprof.folder / "pathprof.db")
    assert "its samples are lost" not in result.stderr
    assert pathprof.lost("modified_code") == pathprof.lost("bad_file") == 0


def test_attaching_after_the_move_to_a_program_that_was_replaced(idle_rig, pathprof, source):
    subject = Subject(pathprof.folder, "lld")
    (pathprof.folder / "later").mkdir()
    pathprof = Pathprof(pathprof.folder / "later")
    target = idle_rig.serve(subject.program, 10**9, "all", "anonymous")
    build(pathprof.folder, "huge_text.c", "-O1").rename(subject.program)
    pathprof.record_until(has_enough(pathprof, subject), "--source", source, "--overhead", 10,
                          "--pid", target.pid)
    sampled = subject.counts(pathprof.folder / "pathprof.db")
    assert sampled and set(sampled) <= set(subject.exact)


@pytest.mark.parametrize("target", ["executable", "cgroup"])
def test_the_daemon_finds_moved_text(rig, subjects, target):
    subject = subjects("pie")
    rig.configure(f"executable = {subject.program}" if target == "executable"
                  else f"cgroup = /{rig.name}.slice/huge", "flush = 100ms", "overhead = 10%")
    rig.serve(subject.program, 10**9, "whole", "memfd", cgroup=rig.cgroup("huge"))
    rig.start()
    rig.until(lambda health: health["samples"] > 50)
    assert rig.stop() == 0
    subject.check_samples(rig.database)


def ran_in_patchable(subject, database):
    return [each for each in Profile(database).transfers
            if each.origin.module == subject.module.name
            and each.origin.address in subject.patchable]


@pytest.mark.parametrize("words", ["whole anonymous", "middle advise"])
def test_code_that_is_patched_after_the_move_is_lost(pathprof, source, subjects, words):
    subject = subjects("pie")

    def is_enough():
        (pathprof.folder / "patch").touch()  # now that the unpatched code has been sampled
        return pathprof.lost("modified_code") >= 10

    pathprof.record_until(is_enough, "--source", source, "--overhead", 10, "--",
                          subject.program, 100, *words.split(), "patch-later")
    assert not ran_in_patchable(subject, pathprof.folder / "pathprof.db")


def test_a_childs_patch_gives_its_parent_no_false_branch(pathprof, source):
    program = build(pathprof.folder, "patched_child.c", "-D_GNU_SOURCE", "-no-pie")
    pathprof.run("record", "--source", source, "--overhead", 10, "--", program)
    names = {each["from_position"].get("function")
             for each in pathprof.query("branches")["branches"]}
    assert "ask_second" in names and "never" not in names


def test_an_exact_run_leaves_out_the_patched_page(pathprof, subjects):
    subject = subjects("pie")
    pathprof.run("record", "--source", "exact", "--", subject.program, 2, "whole", "patch")
    assert not ran_in_patchable(subject, pathprof.folder / "pathprof.db")
    assert subject.counts(pathprof.folder / "pathprof.db") == subject.exact
    assert counters(pathprof)["foreign_code"] == 2


def code_mappings(pid):
    lines = re.findall(r"^(\w+)-(\w+) ..x. (\w+) \S+ \d+ *(.*)",
                       Path(f"/proc/{pid}/maps").read_text(), re.M)
    return [Mapping(int(start, 16), int(end, 16) - int(start, 16), int(offset, 16), "",
                    path or "//anon") for start, end, offset, path in lines]


def own_stacks(subject):
    """The runs of the dump that lie in the work, at the addresses of a build without PIE."""
    own = next(each for each in subject.dump.mappings if each.path == str(subject.module))
    bias = own.start - own.offset - 0x400000
    stacks = [[(origin - bias, target - bias) for origin, target in stack]
              for stack in subject.dump.stacks]
    return [[each for each in stack if all(map(subject.is_work, each))] for stack in stacks]


def taken_in(pathprof, subject):
    return {key[1:]: count for key, count in branch_counts(pathprof).items()
            if key[0] == subject.module.name}


@pytest.mark.parametrize("source_name, words", [
    ("lbr", "whole anonymous"), ("lbr", "middle memfd"), ("lbr", "whole anonymous patch"),
    ("bts", "all anonymous")])
def test_hardware_records(pathprof, boot, subjects, source_name, words):  # noqa: F811
    subject = subjects("fixed")
    kernel = boot(skylake(has_bts=True), "record", "--source", source_name, "--overhead", 50, "--",
                  subject.program, 0, *words.split(), "wait")
    processor = Processor(kernel, subject.dump)
    kernel.wait_until(lambda: "ready" in kernel.output.read_text())
    processor.trace = [each for stack in own_stacks(subject) for each in stack]
    patched = (subject.patchable[16], subject.patchable[14])
    if "patch" in words:
        processor.trace[::50] = [patched] * len(processor.trace[::50])
    processor.mappings = code_mappings(processor.pid)
    processor.execute()
    if source_name == "lbr":
        processor.run(lambda: processor.samples >= 50)
    else:
        processor.run_bursts([500, 500, 500])
    kernel.wait_until(pathprof.has_recording)
    kernel.finish()
    assert counters(pathprof)["foreign_branch"] == processor.delivered.pop(patched, 0)
    assert taken_in(pathprof, subject) == processor.delivered


def perf_script(subject, mappings, shift=0):
    """Each mapping is its start, size, offset and path."""
    lines = [f"PERF_RECORD_MMAP2 7/7: [{start:#x}({size:#x}) @ {offset:#x} 00:00 0 0]: r-xp {path}"
             for start, size, offset, path in mappings]
    lines += ["7 " + " ".join(f"{origin + shift:#x}/{target + shift:#x}/P/-/-/0/"
                              for origin, target in reversed(stack))
              for stack in own_stacks(subject) if stack]
    return "\n".join([*lines, ""])


@pytest.mark.parametrize("case", ["over", "memfd", "beside", "alone"])
def test_import(pathprof, subjects, case):
    subject = subjects("fixed")
    size = next(each.size for each in subject.dump.mappings if each.path == str(subject.module))
    size += -size % 0x1000
    text = (0x401000, size, 0x1000, subject.module)
    mappings = {"over": [text, (0x401000, size, 0x401000, "//anon")],
                "memfd": [text, (0x402000, size - 0x2000, 0, "/memfd:text (deleted)")],
                "beside": [(0x401000, 0x1000, 0x1000, subject.module),
                           (0x402000, size - 0x1000, 0, "/anon_hugepage (deleted)")],
                "alone": [(0x401000, size, 0, "//anon")]}[case]
    pathprof.run("import", "--db", "unmoved.db", "-", input=perf_script(subject, [text]))
    pathprof.run("import", *["--binary", subject.module] * (case == "alone"), "-",
                 input=perf_script(subject, mappings))
    assert taken_in(pathprof, subject)
    assert branch_counts(pathprof) == branch_counts(pathprof, "--db", "unmoved.db")
    assert counters(pathprof) == counters(pathprof, "--db", "unmoved.db")


def test_import_leaves_out_other_code_in_the_same_place(pathprof, subjects):
    subject = subjects("fixed")
    mappings = [(0x401000, 0x10000, 0x1000, subject.module), (0x401000, 0x10000, 0, "//anon")]
    errors = pathprof.run("import", "-", input=perf_script(subject, mappings, shift=1),
                          status=1).stderr
    assert "in code that no file describes" in errors
