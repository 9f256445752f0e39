"""Perf events and their rings, by the rules of kernel/events. An event is a file in memory."""
import contextlib
import ctypes
import errno
import mmap
import os
import re
import signal
import struct
import time

from fake_kernel.calls import LIBC, Intercepted
from fake_kernel.machines import BTS_TYPE
from harness import TIMEOUT_SECONDS
from perf_records import DUMMY, Attributes, Encoder, entries, words

PAGE = 4096
ENABLE, DISABLE, SET_PERIOD, SET_OUTPUT = 0x2400, 0x2401, 0x40082404, 0x2405
# Words of the control page.
DATA_HEAD, DATA_TAIL, AUX_HEAD, AUX_TAIL, AUX_OFFSET, AUX_SIZE = 128, 129, 132, 133, 134, 135
FILE_BYTES = 4 << 20
PERF_EVENT_OPEN = 298


def is_power_of_two(number):
    return number > 0 and number & (number - 1) == 0


class Ring:
    def __init__(self, descriptor, size):
        self.memory = mmap.mmap(descriptor, FILE_BYTES)
        self.control = memoryview(self.memory).cast("Q")
        self.size = size
        self.lost = 0

    def room(self):
        return self.size - (self.control[DATA_HEAD] - self.control[DATA_TAIL])

    def is_drained(self):
        return self.room() == self.size

    def write(self, encoder, record):
        """A loss is reported only ahead of the next record that fits."""
        data = (encoder.loss(self.lost) if self.lost else b"") + record
        if len(data) >= self.room():
            self.lost += 1
            return False
        start = self.control[DATA_HEAD] % self.size
        first = min(len(data), self.size - start)
        self.memory[PAGE + start:PAGE + start + first] = data[:first]
        self.memory[PAGE:PAGE + len(data) - first] = data[first:]
        self.control[DATA_HEAD] += len(data)
        self.lost = 0
        return True


class Event:
    def __init__(self, attributes, thread, cpu):
        self.attributes, self.thread, self.cpu = attributes, thread, cpu
        self.encoder = Encoder(attributes)
        self.descriptor = os.memfd_create("event")
        os.ftruncate(self.descriptor, FILE_BYTES)
        self.is_enabled = not attributes.disabled
        self.period = attributes.sample_period
        self.count = self.running_ns = 0
        self.progress = 0  # towards the next sample
        self.read_at_ns = 0  # the running time that pathprof last read
        self.ring = None

    def map(self, size, protection, offset):
        if self.attributes.inherit and self.cpu < 0 or not protection & mmap.PROT_WRITE:
            return -errno.EINVAL
        if offset == 0 and is_power_of_two(size // PAGE - 1):
            self.ring = Ring(self.descriptor, size - PAGE)
            return None
        is_aux = (self.ring and is_power_of_two(size) and offset >= PAGE + self.ring.size
                  and self.ring.control[AUX_OFFSET:AUX_SIZE + 1].tolist() == [offset, size])
        return None if is_aux else -errno.EINVAL

    def share_ring(self, other):
        if other.cpu != self.cpu or other.attributes.clockid != self.attributes.clockid \
                or self.ring or not other.ring:
            return -errno.EINVAL
        self.ring = other.ring
        return 0

    def emit(self, kind, *arguments, at=None):
        """`kind` names a method of the Encoder. Returns whether the ring had room."""
        self.encoder.time = at or time.monotonic_ns()
        return self.ring.write(self.encoder, getattr(self.encoder, kind)(*arguments))


class Kernel:
    """Runs pathprof with these arguments. Its calls are answered only while a method here waits."""

    def __init__(self, machine, launcher, pathprof, *arguments):
        self.machine = machine
        self.events = {}  # by inode
        self.probe_stack = entries([(0x1010, 0x1000)])  # None for a counter that never interrupts
        self.to_real_event = None  # changes a target's attributes for the real kernel to take
        self.real_cpu = None  # with that, the one CPU on which the target runs
        self.real_threads = []  # that were given a real event, in order
        self.on_disable = lambda event: None
        self.output, self.errors = pathprof.folder / "output", pathprof.folder / "errors"
        command_input, self.command_input = os.pipe()
        with open(self.output, "w") as output, open(self.errors, "w") as errors:
            self.program = Intercepted(launcher, pathprof.command(*arguments), cwd=pathprof.folder,
                                       stdin=command_input, stdout=output, stderr=errors,
                                       env={**os.environ, "LIBPFM_FORCE_PMU": machine.libpfm})
        os.close(command_input)

    def target_events(self):
        return [event for event in self.events.values() if event.thread != 0]

    def event_of(self, call, descriptor):
        return self.events.get(call.inode(descriptor))

    def openat(self, call):
        path = call.read(call.arguments[1], 256).split(b"\0")[0].decode(errors="replace")
        text = self.machine.file(path)
        if not text:
            return None if text is None else -errno.ENOENT
        with open(os.memfd_create("text"), "w+") as file:
            print(text, file=file, flush=True)
            file.seek(0)
            return call.give(file.fileno())

    def perf_event_open(self, call):
        attributes = Attributes.from_buffer_copy(call.read(call.arguments[0], 128))
        thread, cpu = call.number(1), call.number(2)
        is_probe = thread == 0 and cpu < 0 and not attributes.inherit
        if self.to_real_event and not is_probe and attributes.type != BTS_TYPE:
            self.to_real_event(attributes)
            self.real_threads.append(thread)
            if self.real_cpu is not None and cpu not in (-1, self.real_cpu):
                return self.open_stand_in(call, attributes)
            call.write(call.arguments[0], bytes(attributes))
            return None
        if refusal := self.machine.refuse(attributes, cpu):
            return -refusal
        event = Event(attributes, thread, cpu)
        self.events[os.fstat(event.descriptor).st_ino] = event
        return call.give(event.descriptor)

    def open_stand_in(self, call, attributes):
        """For a CPU on which the target never runs, a real event that costs as much to copy."""
        attributes.mmap = attributes.mmap2 = attributes.comm = attributes.task = 0
        attributes.config, attributes.size = DUMMY, ctypes.sizeof(attributes)
        idle_cpu = min(os.sched_getaffinity(0) - {self.real_cpu})
        descriptor = LIBC.syscall(PERF_EVENT_OPEN, ctypes.byref(attributes),
                                  call.number(1) or call.thread, idle_cpu, -1, ctypes.c_long(0))
        if descriptor < 0:
            return -ctypes.get_errno()
        with open(descriptor):
            return call.give(descriptor)

    def mmap(self, call):
        event = self.event_of(call, call.number(4))
        return event and event.map(call.arguments[1], call.number(2), call.arguments[5])

    def read(self, call):
        if not (event := self.event_of(call, call.number(0))):
            return None
        assert event.attributes.read_format == 2
        call.write(call.arguments[1], words(event.count, event.running_ns))
        event.read_at_ns = event.running_ns
        return 16

    def ioctl(self, call):
        event, request = self.event_of(call, call.number(0)), call.number(1)
        if not event:
            return None
        if request == SET_OUTPUT:
            return event.share_ring(self.event_of(call, call.number(2)))
        if request == SET_PERIOD:
            event.period, = struct.unpack("<Q", call.read(call.arguments[2], 8))
            event.progress = 0
            return 0 if event.period > self.machine.depth else -errno.EINVAL
        if request not in (ENABLE, DISABLE):
            return -errno.ENOTTY
        if request == DISABLE and event.is_enabled:
            self.on_disable(event)
        event.is_enabled = request == ENABLE
        is_probe = event.thread == 0 and event.ring
        if is_probe and event.is_enabled and self.probe_stack is not None:
            for _ in range(1000 // (1 + len(self.probe_stack) // 100)):
                event.emit("sample", call.thread, self.probe_stack)
        return 0

    def serve(self, seconds):
        """Answers all the calls that come without a gap of that length."""
        while call := self.program.next_call(seconds):
            try:
                result = getattr(self, call.name)(call)
            except (FileNotFoundError, ProcessLookupError):
                result = None
            call.answer(result)

    def has_ended(self):
        return self.program.process.poll() is not None

    def wait_until(self, condition):
        deadline = time.monotonic() + TIMEOUT_SECONDS
        while not condition():
            assert not self.has_ended() or condition(), self.errors.read_text()
            assert time.monotonic() < deadline
            self.serve(0.002)

    def wait_for_start(self):
        """Until recording begins. The command's exec then enables the events that wait for it."""
        self.wait_until(lambda: re.search("(recording|sampling) with", self.errors.read_text()))
        for event in self.target_events():
            event.is_enabled |= event.attributes.enable_on_exec

    @contextlib.contextmanager
    def frozen(self):
        """pathprof reads no ring meanwhile."""
        self.program.process.send_signal(signal.SIGSTOP)
        self.wait_until(lambda: os.waitid(os.P_PID, self.program.process.pid,
                                          os.WSTOPPED | os.WNOHANG))
        yield
        self.program.process.send_signal(signal.SIGCONT)

    def finish(self, status=0):
        """Ends the command's input, and returns pathprof's messages."""
        os.close(self.command_input)
        self.wait_until(self.has_ended)
        assert self.program.process.returncode == status, self.errors.read_text()
        return self.errors.read_text()

    def close(self):
        self.program.close()
        for event in self.events.values():
            os.close(event.descriptor)
