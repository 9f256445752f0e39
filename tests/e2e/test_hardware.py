"""The hardware sources, against a fake kernel that is fed from exact traces."""
import collections
import contextlib
import errno
import json
import os
import random
import re
import signal
import subprocess
import time

import pytest

from fake_kernel.kernel import DATA_HEAD, ENABLE, Kernel
from fake_kernel.machines import ATOM_TYPE, Machine, alder_lake, skylake, zen
from fake_kernel.processor import Processor
from harness import PROGRAMS, Pathprof, build, why_lookahead_is_missing
from perf_records import (BRANCH_STACK, HARDWARE, KERNEL_ADDRESS, MISPREDICTED, RAW_EVENT,
                          REGS_USER, SOFTWARE, WRONG_PATH, entries)
from retries import by_chance
from skips import skip_for_missing_feature
from stacks import branch_counts, by_offsets, counters, dump_exactly

WAIT = ["cat"]
SPIN = ["sh", "-c", "exec 3<&0; cat <&3 & while kill -0 $!; do :; done 2>/dev/null"]
GENERIC_BRANCHES = 4


@pytest.fixture(scope="module")
def tools(tmp_path_factory):
    return tmp_path_factory.mktemp("tools")


@pytest.fixture(scope="module")
def launcher(tools):
    return build(tools, "intercept.c", "-lseccomp")


@pytest.fixture(scope="module")
def truth(tools):
    return dump_exactly(Pathprof(tools), [build(tools, "truth.c"), "alone", 3])


@pytest.fixture(scope="module")
def bzip2(tmp_path_factory):
    return dump_exactly(Pathprof(tmp_path_factory.mktemp("bzip2")),
                        ["bzip2", "-c", PROGRAMS / "truth_work.h"])


@pytest.fixture
def boot(pathprof, launcher):
    kernels = []

    def start(machine, *arguments):
        kernels.append(Kernel(machine, launcher, pathprof, *arguments))
        return kernels[-1]

    yield start
    for kernel in kernels:
        kernel.close()


@pytest.fixture
def record(boot, truth):
    """Starts a recording, and returns the processor with the program about to run."""
    def start(machine, *options, dump=truth, command=WAIT, **features):
        processor = Processor(boot(machine, "record", *options, "--", *command), dump, **features)
        processor.execute()
        return processor
    return start


def check_delivery(pathprof, processor):
    """Every true branch that reached a ring is in the profile, and no other."""
    processor.kernel.finish()
    assert branch_counts(pathprof) == by_offsets(processor.delivered, processor.mappings)
    found = counters(pathprof)
    assert found["samples"] == processor.samples
    return found


def coverage(pathprof, dump, *arguments):
    scores = pathprof.query("accuracy", "--exact", dump.path.parent / "exact.db", "--top", 200,
                            *arguments)["scores"][0]
    return scores["coverage"]


@pytest.mark.parametrize("machine, events", [
    *((Machine(libpfm=name), [(RAW_EVENT, 0x20c4)] * 2) for name in ("snb", "spr")),
    (Machine(libpfm="glm"), [(RAW_EVENT, 0x80c4)] * 2),
    (Machine(libpfm="nhm", model=0x1a), [(HARDWARE, GENERIC_BRANCHES)] * 2),
    (Machine(model=0xad), [(RAW_EVENT, 0x20c4)] * 2),
    (Machine(model=0xaf), [(RAW_EVENT, 0xc0c4)] * 2),
    (alder_lake(), [(RAW_EVENT, 0x20c4), (ATOM_TYPE, 0xc0c4)]),
    *((Machine(model=model, is_hybrid=True), [(RAW_EVENT, 0xfbc4), (ATOM_TYPE, 0xfbc4)])
      for model in (0xcc, 0xd5, 0xe5)),
    (Machine(family=18, model=1, is_hybrid=True),
     [(RAW_EVENT, 0xfbc4), (HARDWARE, ATOM_TYPE << 32 | GENERIC_BRANCHES)]),
    (Machine(family=99, is_hybrid=True), [(HARDWARE, RAW_EVENT << 32 | GENERIC_BRANCHES),
                                          (HARDWARE, ATOM_TYPE << 32 | GENERIC_BRANCHES)]),
    *((zen(generation), [(RAW_EVENT, 0xc4)] * 2) for generation in (3, 4, 5)),
], ids=lambda each: f"{each.libpfm}-{each.model:x}" if isinstance(each, Machine) else "")
def test_auto_samples_taken_branches_on_each_family(pathprof, record, machine, events):
    processor = record(machine)
    samplers = [processor.event(cpu).attributes for cpu in (0, 1)]
    assert [(each.type, each.config) for each in samplers] == events
    assert all(each.inherit for each in samplers)
    processor.run(lambda: processor.samples >= 20)
    assert "with the lbr source" in processor.kernel.finish()
    status = pathprof.query("status")
    assert (status["samples"], status["weightings"]) == (processor.samples, ["count"])


@pytest.mark.parametrize("name, config, weighting", [
    ("r81c4", 0x81c4, "count"), ("BR_INST_RETIRED:NEAR_CALL", 0x2c4, "count"),
    ("UNHALTED_CORE_CYCLES", 0x3c, "time")])
def test_the_event_can_be_chosen(pathprof, record, name, config, weighting):
    processor = record(skylake(), "--source", "lbr", "--event", name)
    assert processor.event(0).attributes.config == config
    processor.sample()
    processor.kernel.finish()
    assert pathprof.query("status")["weightings"] == [weighting]


@pytest.mark.parametrize("machine", [skylake, lambda: zen(4)])
def test_paths_are_as_good_as_simulated_ones(pathprof, record, bzip2, machine):
    processor = record(machine(), dump=bzip2)
    processor.run(lambda: processor.samples >= 4000)
    assert check_delivery(pathprof, processor)["bad_range"] == 0
    ring = processor.event(0).ring
    assert ring.control[DATA_HEAD] > 2 * ring.size
    pathprof.run("simulate", "--exact", bzip2.path.parent / "exact.db", "--db", "simulated.db",
                 "--depth", processor.kernel.machine.depth, "--samples", processor.samples)
    sampled, simulated = (coverage(pathprof, bzip2, "--db", database)
                          for database in ("pathprof.db", "simulated.db"))
    with by_chance():
        assert sampled >= simulated - 0.03


def within(branches, extra):
    return entries(branches[10:]) + extra + entries(branches[:10])


def misfit(branches):
    """A jump to itself, by an instruction that was seen to go on to the next."""
    start = next(target for (_, target), (origin, _) in zip(branches, branches[1:])
                 if origin > target)
    return start, start


QUIRKS = {
    "empty_branch": lambda branches: entries(branches) + bytes(24),
    "kernel_branch": lambda branches: within(branches, entries([(KERNEL_ADDRESS, branches[9][1])])),
    "foreign_branch": lambda branches: within(branches, entries([(0x1000, 0x2000)])),
    "wrong_path": lambda branches: within(branches, entries(branches[:1], WRONG_PATH)),
    "misfit_branch": lambda branches: within(branches, entries([misfit(branches)])),
}


def test_each_quirk_is_dropped_and_counted(pathprof, record):
    processor = record(skylake())
    expected = collections.Counter()

    def repeat_newest(branches):
        is_no_loop = branches[-1][1] > branches[-1][0]
        expected["repeated_branch"] += is_no_loop
        return entries(branches + branches[-1:] * is_no_loop)

    for _ in range(30):
        processor.sample(distort=repeat_newest)
        for name, distort in QUIRKS.items():
            processor.sample(distort=distort)
            expected[name] += 1
    processor.event(0).emit("sample", processor.pid, b"")
    processor.event(0).emit("throttle")
    expected.update(no_stack=1, throttled=1)
    found = check_delivery(pathprof, processor)
    assert {name: found[name] for name in expected} == expected
    assert expected["repeated_branch"] > 0


def test_a_silent_gap_splits_the_path(pathprof, record):
    processor = record(skylake())
    gaps = 0

    def skip_some(branches):
        nonlocal gaps
        if branches[20][0] >= branches[9][1]:
            return entries(branches)
        gaps += 1
        del branches[10:20]
        return entries(branches)

    for _ in range(100):
        processor.sample(distort=skip_some)
    assert check_delivery(pathprof, processor)["bad_range"] == gaps > 0


def test_mispredicts_are_kept_and_shown(pathprof, record):
    processor = record(skylake())
    missed = collections.Counter()

    def miss_newest(branches):
        missed[branches[-1]] += 1
        return entries(branches[-1:], MISPREDICTED) + entries(branches[:-1])

    for _ in range(250):
        processor.sample(distort=miss_newest)
    check_delivery(pathprof, processor)
    expected = by_offsets(missed, processor.mappings)
    assert +branch_counts(pathprof, field="mispredicts") == expected
    edges = [edge for path in pathprof.query("paths")["paths"] for edge in path["edges"]]
    assert any(edge.get("mispredicts") for edge in edges)
    assert "mispredicted" in pathprof.run("branches").stdout
    assert "mispredicted" in pathprof.run("paths").stdout


def test_a_full_ring_is_counted_as_loss(pathprof, record):
    processor = record(skylake())
    with processor.kernel.frozen():
        while processor.lost < 50:
            processor.sample()
    processor.drain()
    processor.sample()
    assert check_delivery(pathprof, processor)["overflow"] == processor.lost


def test_rings_are_merged_in_the_order_of_time(pathprof, boot, truth):
    """The first ring has samples of a child whose mappings and fork are in the second."""
    processor = Processor(boot(skylake(), "record", "--", *WAIT), truth)
    child, earlier = (1 << 22) + 1, time.monotonic_ns()
    with processor.kernel.frozen():
        for _ in range(20):
            processor.sample(cpu=0, pid=child)
        processor.execute(cpu=1, at=earlier)
        processor.event(1).emit("fork", child, processor.pid, at=earlier + 1)
    check_delivery(pathprof, processor)


@pytest.mark.parametrize("cpu", [3, 1025])
def test_a_cpu_that_comes_online_is_sampled(pathprof, record, cpu):
    processor = record(alder_lake())
    processor.kernel.machine.online += [cpu]
    processor.run(lambda: processor.event(cpu) and processor.event(cpu).count > 1e6
                  or processor.cpu_ns() > 3e9)
    assert processor.event(cpu).attributes.type == ATOM_TYPE
    check_delivery(pathprof, processor)


@contextlib.contextmanager
def running(program):
    with subprocess.Popen([program.path, "alone", "100000000"]) as process:
        try:
            yield process
        finally:
            process.kill()


def processor_of(kernel, process, truth, program):
    """It runs the trace at the addresses that the process really has."""
    processor = Processor(kernel, truth)
    with open(f"/proc/{process.pid}/maps") as maps:
        start = next(int(line.split("-")[0], 16) for line in maps if "r-xp" in line)
    shift = start - program.start
    processor.mappings = [program._replace(start=start)]
    processor.trace = [(ends[0] + shift, ends[1] + shift) for ends in processor.trace]
    return processor


def test_a_running_process_is_mapped_from_proc(pathprof, boot, truth):
    program = next(mapping for mapping in truth.mappings if mapping.path.endswith("truth"))
    with running(program) as process:
        kernel = boot(skylake(), "record", "--pid", process.pid)
        processor = processor_of(kernel, process, truth, program)
        processor.run(lambda: processor.samples >= 300)
        kernel.program.process.send_signal(signal.SIGINT)
        check_delivery(pathprof, processor)


def test_the_daemon_samples_with_lbr(pathprof, launcher, truth):
    program = next(mapping for mapping in truth.mappings if mapping.path.endswith("truth"))
    daemon = Pathprof(pathprof.folder, pathprof.program.with_name("pathprofd"))
    with running(program) as process:
        kernel = Kernel(skylake(), launcher, daemon, "--db", "pathprof.db", "--flush", "0.1",
                        "--pid", process.pid)
        with contextlib.closing(kernel):
            processor = processor_of(kernel, process, truth, program)
            processor.run(lambda: processor.samples >= 300)
            kernel.program.process.terminate()
            check_delivery(pathprof, processor)
    status = pathprof.query("status")
    assert (status["sources"], status["weightings"]) == (["lbr"], ["count"])


@pytest.mark.parametrize("branches_per_ns, share", [(0.05, 1), (1, 0.5)])
def test_the_period_follows_the_program(pathprof, record, branches_per_ns, share):
    processor = record(skylake(), branches_per_ns=branches_per_ns)
    processor.run(lambda: processor.cpu_ns() > 1e9, share=share)
    assert processor.event(0).period / branches_per_ns == pytest.approx(250_000, rel=0.35)
    processor.kernel.finish()
    assert sum(branch_counts(pathprof, field="weight").values()) == pytest.approx(
        processor.cpu_ns() * branches_per_ns, rel=0.25)


def test_a_seldom_running_counter_is_sampled(record):
    """Setting a period restarts every count, so one that takes several updates would never end."""
    processor = record(skylake(), branches_per_ns=0.3)
    processor.run(lambda: processor.cpu_ns() > 7e8, seldom_on=1)
    sampler = processor.event(1)
    assert processor.samples_on[1] >= sampler.count // sampler.period - 2 >= 1


def test_threads_with_an_old_period_are_paused(pathprof, record):
    """Unchecked, a sample of 3 us in every 100 us would take 3%."""
    processor = record(skylake(), "--overhead", 1)
    processor.run(lambda: processor.cpu_ns() > 1.5e9, fixed_period=30011)
    processor.kernel.finish()
    assert processor.samples * 3000 / processor.cpu_ns() < 0.015


@pytest.mark.parametrize("machine, probe_stack, advice", [
    (skylake(paranoia=3), b"", "sysctl kernel.perf_event_paranoid=2"),
    (skylake(depth=0), b"", "no branch stacks"),
    (skylake(refusal=errno.EBUSY), b"", "another profiler"),
    (skylake(refusal=errno.EOPNOTSUPP), b"", "--event"),
    (skylake(), bytes(24), "hypervisor"),
    (skylake(), None, "never interrupts"),
], ids=range(6))
def test_doctor_explains_a_refusal(boot, machine, probe_stack, advice):
    kernel = boot(machine, "doctor", "--json")
    kernel.probe_stack = probe_stack
    kernel.finish()
    lbr = json.loads(kernel.output.read_text())["sources"][0]
    assert (lbr["name"], lbr["works"]) == ("lbr", False) and advice in lbr["detail"]


@pytest.mark.parametrize("machine, event, advice", [(zen(3), "rc2", "refuses"),
                                                    (skylake(), "NO_SUCH", "r20c4")])
def test_a_bad_event_is_explained(boot, machine, event, advice):
    assert advice in boot(machine, "record", "--source", "lbr", "--event", event, "true").finish(1)


def test_bts_takes_wrapped_and_truncated_bursts(pathprof, record, bzip2):
    processor = record(skylake(has_bts=True), "--source", "bts", "--overhead", 50, dump=bzip2,
                       command=SPIN)
    sizes = random.Random(1).choices([0, 700, 3000, 9000], k=200)
    processor.run_bursts(sizes)
    found = check_delivery(pathprof, processor)
    assert found["buffer_full"] == processor.truncations >= sizes.count(9000)
    assert found["bad_range"] == 0
    assert pathprof.query("status")["weightings"] == ["time"]
    covered = coverage(pathprof, bzip2)
    with by_chance():
        assert covered >= 0.9


def test_bts_drops_kernel_addresses_and_keeps_to_its_share(pathprof, record):
    def leak(branches):
        return [(KERNEL_ADDRESS, branches[0][1]), (0, 0), *branches[2:]]

    processor = record(skylake(has_bts=True), "--source", "bts", "--overhead", 2, command=SPIN)
    processor.run_bursts([3000] * 20, leak)
    assert check_delivery(pathprof, processor)["kernel_branch"] == processor.samples
    assert 0 < pathprof.query("status")["overhead"] <= 0.022


def to_clock(attributes):
    """The real kernel's nearest event. It gives registers where the branch stack would be."""
    if attributes.type != SOFTWARE:
        attributes.type, attributes.config = SOFTWARE, 0
    if attributes.sample_type & BRANCH_STACK:
        attributes.sample_type ^= BRANCH_STACK | REGS_USER
        attributes.branch_sample_type, attributes.sample_regs_user = 0, 0b111111


def need_perf_events():
    with open("/proc/sys/kernel/perf_event_paranoid") as level:
        if int(level.read()) > 2 and os.geteuid() != 0:
            pytest.skip("perf events need root here")


@pytest.fixture
def on_many_cpus(boot, tools):
    """Records short_threads.c on one real CPU of 96, with real events. Returns its command too."""
    need_perf_events()
    if len(os.sched_getaffinity(0)) < 2:
        skip_for_missing_feature("a second CPU")
    cpu = min(os.sched_getaffinity(0))
    command = ["taskset", "-c", str(cpu), build(tools, "short_threads.c")]

    def record_threads(options, arguments, **features):
        kernel = boot(skylake(online=range(cpu, cpu + 96), **features), "record", *options, "--",
                      *command, *arguments)
        kernel.to_real_event, kernel.real_cpu = to_clock, cpu
        kernel.finish()
        return kernel
    return record_threads, command


@pytest.mark.parametrize("source", ["lbr", "bts"])
def test_new_threads_pay_no_more_on_many_cpus(on_many_cpus, source):
    """Unchecked, each would take over ten times as long."""
    record_threads, command = on_many_cpus
    kernel = record_threads(["--source", source], ["1"], has_bts=True)
    plain_ns = int(subprocess.check_output([*command, "0.3"]))
    with by_chance():
        assert int(kernel.output.read_text()) < 3 * plain_ns


def test_an_orphan_gets_its_events_back_after_a_pause(on_many_cpus):
    kernel = on_many_cpus[0](["--source", "lbr", "--overhead", 20], ["1", "orphan"])
    assert "closed in pauses" in kernel.errors.read_text()
    assert int(kernel.output.read_text().split()[0]) in kernel.real_threads


def test_an_event_that_missed_its_enabling_is_enabled_again(boot, truth):
    """As a copy does that the kernel makes at that moment."""
    program = next(mapping for mapping in truth.mappings if mapping.path.endswith("truth"))
    with running(program) as process:
        kernel = boot(skylake(), "record", "--pid", process.pid)
        answer = kernel.ioctl

        def miss_one_enabling(call):
            if call.number(1) != ENABLE or kernel.event_of(call, call.number(0)).thread == 0:
                return answer(call)
            kernel.ioctl = answer
            return 0

        kernel.ioctl = miss_one_enabling
        processor = Processor(kernel, truth)
        kernel.wait_until(lambda: processor.event(0).is_enabled and processor.event(1).is_enabled)


def test_the_copies_for_new_threads_are_counted(pathprof, record):
    processor = record(skylake(online=range(8)), "--overhead", 50)
    for thread in range(2000):
        processor.event(0).emit("new_thread", processor.pid, (1 << 22) + thread)
    processor.sample()
    processor.event(-1).running_ns = 10**9
    processor.kernel.wait_until(lambda: processor.event(0).ring.is_drained())
    processor.event(-1).running_ns *= 2
    processor.kernel.finish()
    assert pathprof.query("status")["overhead_ns"] >= 2000 * 8 * 1000


def test_lbr_on_the_real_kernels_rings(pathprof, boot):
    need_perf_events()
    program = build(pathprof.folder, "register_stack.c")
    kernel = boot(skylake(online=sorted(os.sched_getaffinity(0))), "record", "--source", "lbr",
                  "--", program)
    kernel.to_real_event = to_clock
    kernel.finish()
    branch = pathprof.query("branches")["branches"][0]
    status = pathprof.query("status")
    assert branch["from_position"]["function"] == "spin" and branch["count"] > 200
    assert branch["count"] == pytest.approx(2 * status["samples"], rel=0.2)
    assert status["cpu_ns"] > 5e7


@pytest.mark.parametrize("options, weighting", [
    ([], "time"), (["--event", "cpu-clock"], "time"), (["--event", "taken-branches"], "count")])
def test_lookahead_takes_a_counter_only_if_asked(pathprof, boot, tools, truth, options, weighting):
    if why_lookahead_is_missing():
        pytest.skip(why_lookahead_is_missing())
    triggers = set()

    def note_trigger(attributes):
        triggers.add((attributes.type, attributes.config))
        to_clock(attributes)

    kernel = boot(skylake(depth=0), "record", "--source", "lookahead", *options, "--",
                  tools / "truth", "alone", 16000)
    kernel.to_real_event = note_trigger
    kernel.finish(status=7)
    assert ((RAW_EVENT, 0x20c4) in triggers) == (weighting == "count")
    assert pathprof.query("status")["weightings"] == [weighting]
    covered = coverage(pathprof, truth, "--binary", tools / "truth")
    with by_chance():
        assert covered >= 0.9


def test_timers_that_do_not_open_again_are_counted_and_shown(pathprof, boot, tools, monkeypatch):
    """They are replaced as the bursts grow longer. The old ones then go on."""
    if why_lookahead_is_missing():
        pytest.skip(why_lookahead_is_missing())
    enough = pathprof.folder / "enough"
    monkeypatch.setenv("ENOUGH", str(enough))
    kernel = boot(skylake(depth=0), "record", "--source", "lookahead", "--overhead", 1, "--",
                  build(tools, "busy.c"), "plain", 10)
    kernel.to_real_event = to_clock
    kernel.wait_until(lambda: "recording" in kernel.errors.read_text())
    kernel.to_real_event = lambda attributes: setattr(attributes, "config", 999)
    kernel.wait_until(lambda: "cannot be replaced" in kernel.errors.read_text())
    kernel.wait_until(lambda: kernel.serve(0.1) or pathprof.has_recording())
    enough.touch()
    assert kernel.finish().count("some CPUs may not be sampled: the kernel") == 1
    assert counters(pathprof)["no_event"] > 0


@pytest.mark.parametrize("settings, weighting", [
    ("", "time"), ("source = lookahead\nevent = taken-branches", "count")])
@pytest.mark.usefixtures("truth")
def test_the_daemon_takes_a_counter_only_if_asked(pathprof, launcher, tools, settings, weighting):
    if why_lookahead_is_missing():
        pytest.skip(why_lookahead_is_missing())
    (pathprof.folder / "a.conf").write_text(settings)
    daemon = Pathprof(pathprof.folder, pathprof.program.with_name("pathprofd"))
    with subprocess.Popen([tools / "truth", "alone", "2000000000"]) as target:
        kernel = Kernel(skylake(depth=0), launcher, daemon, "--config", "a.conf",
                        "--db", "pathprof.db", "--flush", "0.1", "--pid", target.pid)
        try:
            kernel.to_real_event = to_clock
            # The daemon waits for the fake kernel meanwhile, so this must take no lock.
            health = pathprof.folder / "pathprof.db-daemon"
            kernel.wait_until(lambda: health.exists()
                              and re.search(r'"samples": ?[1-9]', health.read_text()))
            kernel.program.process.terminate()
            kernel.finish()
        finally:
            target.kill()
            kernel.close()
    status = pathprof.query("status")
    assert (status["sources"], status["weightings"]) == (["lookahead"], [weighting])


@pytest.fixture(scope="module")
def diagnosis(tools):
    return {source["name"]: source
            for source in Pathprof(tools).query("doctor", "--self-test")["sources"]}


@pytest.mark.parametrize("name", ["lbr", "lookahead", "stop", "bts", "exact"])
def test_self_test_passes_on_this_machine(diagnosis, name):
    source = diagnosis[name]
    if name == "lookahead" and why_lookahead_is_missing():
        pytest.skip(why_lookahead_is_missing())
    if name in ("lbr", "bts") and not source["works"]:
        # An ordinary user may lack only the rights.
        (skip_for_missing_feature if os.geteuid() == 0 else pytest.skip)(source["detail"])
    assert source["works"], source["detail"]
    assert source["self_test"]["passed"], source
    if name == "exact":
        assert source["self_test"]["edges"] == 200 * (200 * 4 + 1)
        assert source["self_test"]["false_share"] == 0
