"""Runs an exact trace, round and round, under the fake kernel's LBR and BTS events."""
import collections
import random
import time

from fake_kernel.kernel import AUX_HEAD, AUX_OFFSET, AUX_SIZE, AUX_TAIL
from fake_kernel.machines import BTS_TYPE
from perf_records import ENTRY_BYTES, entries, words

BTS_BRANCH_NS = 100
BTS_SAFETY_MARGIN = 4080
LONGEST_UPDATE_NS = 130_000_000  # of the lbr source, when it gets a CPU at once


class Processor:
    def __init__(self, kernel, dump, branches_per_ns=0.3):
        self.kernel = kernel
        self.mappings = dump.mappings
        self.trace = [branch for stack in dump.stacks for branch in stack]
        self.branches_per_ns = branches_per_ns
        self.position = 0
        self.chance = random.Random(1)
        self.delivered = collections.Counter()  # branches, in the rings
        self.samples_on = collections.Counter()  # by CPU
        self.samples = self.lost = self.truncations = 0
        self.clock_ns = time.monotonic_ns()
        kernel.wait_for_start()
        self.pid = kernel.target_events()[0].thread

    def event(self, cpu):
        """The one that samples there, if any does, and that tells of mappings. -1 is the clock."""
        return next((event for event in self.kernel.target_events()
                     if event.cpu == cpu and event.attributes.type != BTS_TYPE), None)

    def execute(self, cpu=0, at=None):
        """What the kernel reports when the traced program starts."""
        tracker = self.event(cpu)
        flags = tracker.attributes
        assert tracker.is_enabled and flags.mmap and flags.mmap2 and flags.comm and flags.task
        tracker.emit("execution", self.pid, at=at)
        for mapping in self.mappings:
            tracker.emit("mapping", self.pid, mapping, at=at)

    def window(self, count):
        """The next branches. They never span the end of the trace."""
        self.position %= len(self.trace) - count
        return self.trace[self.position:self.position + count]

    def sample(self, cpu=0, distort=entries, period=10007, pid=None):
        """`distort` turns the true branches into the entries that the hardware reports."""
        self.position += period
        branches = self.window(self.kernel.machine.depth)
        fits = self.event(cpu).emit("sample", pid or self.pid, distort(branches), period)
        self.samples += fits
        self.samples_on[cpu] += fits
        self.lost += not fits
        self.delivered.update(branches if fits else [])

    def elapsed_ns(self):
        before, self.clock_ns = self.clock_ns, time.monotonic_ns()
        return min(self.clock_ns - before, 5_000_000)

    def is_ahead(self):
        events = [event for event in self.kernel.target_events() if event.ring]
        unread_ns = sum(event.running_ns - event.read_at_ns for event in events)
        return (unread_ns > LONGEST_UPDATE_NS
                or any(event.ring.room() < event.ring.size / 4 for event in events))

    def run(self, is_done, fixed_period=None, share=1, seldom_on=None):
        """In real time, hopping between CPUs. The PMU is ours for `share` of that.

        Time stands still while pathprof is late, so that a busy machine changes no figure.
        """
        turn = 0
        while not is_done():
            assert not self.kernel.has_ended(), self.kernel.errors.read_text()
            self.kernel.serve(0.001)
            turn += 1
            cpu = self.kernel.machine.online[turn % len(self.kernel.machine.online)]
            sampler = self.event(cpu)
            if not sampler or not sampler.ring:
                continue
            elapsed_ns = self.elapsed_ns() // (500 if cpu == seldom_on else 1)
            if sampler.is_enabled and self.is_ahead():
                continue
            self.event(-1).running_ns += elapsed_ns
            if sampler.is_enabled:
                period = fixed_period or sampler.period
                branches = int(elapsed_ns * share * self.branches_per_ns)
                sampler.running_ns += int(elapsed_ns * share)
                sampler.count += branches
                samples, sampler.progress = divmod(sampler.progress + branches, period)
                for _ in range(samples):
                    # A real run does not repeat exactly, so no period can keep in step with it.
                    self.position += self.chance.randrange(len(self.trace))
                    self.sample(cpu, period=period)

    def cpu_ns(self):
        return self.event(-1).running_ns

    def drain(self):
        self.kernel.wait_until(lambda: all(event.ring.is_drained()
                                           for event in self.kernel.target_events() if event.ring))

    def store_trace(self, event, count, distort):
        """As intel/bts.c: a span ends at the buffer's end, whose rest is padding."""
        control = event.ring.control
        size = control[AUX_SIZE]
        while count > 0:
            head = control[AUX_HEAD]
            to_end, free = size - head % size, size - (head - control[AUX_TAIL])
            if to_end <= BTS_SAFETY_MARGIN < free - to_end:
                control[AUX_HEAD] += to_end
                continue
            branches = self.window(min(count, to_end // ENTRY_BYTES, free // ENTRY_BYTES))
            data = b"".join(words(*branch, 1 << 4) for branch in distort(branches))
            start = control[AUX_OFFSET] + head % size
            event.ring.memory[start:start + len(data)] = data
            control[AUX_HEAD] += len(data)
            self.position += len(branches)
            count -= len(branches)
            is_full = count > 0 and free - len(data) <= 2 * BTS_SAFETY_MARGIN
            event.emit("aux", self.pid, head, len(data), is_full)
            event.running_ns += BTS_BRANCH_NS * len(branches)
            self.event(-1).running_ns += BTS_BRANCH_NS * len(branches)
            self.delivered.update(distort(branches))
            self.samples += bool(branches)
            if is_full:
                self.truncations += 1
                return

    def run_bursts(self, sizes, distort=list):
        """Each burst of BTS brings the next number of branches."""
        sizes = list(sizes)

        def end_burst(event):
            # A child of the command may be traced too, and does not have its mappings.
            if event.attributes.type == BTS_TYPE and event.thread == self.pid and sizes:
                self.position += 10007
                self.store_trace(event, sizes.pop(0), distort)

        def tick():
            self.event(-1).running_ns += self.elapsed_ns()
            return not sizes

        self.kernel.on_disable = end_burst
        self.kernel.wait_until(tick)
