"""The kernel's perf records and perf's file format, written from their documentation."""
# mypy: allow-untyped-defs
import ctypes
import os
import struct

IP, TID, TIME, READ, CALLCHAIN, ID, CPU, PERIOD = 1, 2, 4, 16, 32, 64, 128, 256
RAW, BRANCH_STACK, REGS_USER, IDENTIFIER = 1 << 10, 1 << 11, 1 << 12, 1 << 16
USER, ANY, ANY_CALL, HW_INDEX = 1, 8, 16, 1 << 17
HARDWARE, SOFTWARE, RAW_EVENT = 0, 1, 4
DUMMY = 9
MISPREDICTED, PREDICTED, WRONG_PATH = 1, 2, 1 << 24
MISC_USER, MISC_EXEC, MISC_BUILD_ID = 2, 1 << 13, 1 << 14
KERNEL_ADDRESS = 0xffffffff81000040
ENTRY_BYTES = 24

FLAGS = """disabled inherit pinned exclusive exclude_user exclude_kernel exclude_hv exclude_idle
    mmap comm freq inherit_stat enable_on_exec task watermark precise_ip skid mmap_data
    sample_id_all exclude_host exclude_guest no_kernel_chain no_user_chain mmap2 comm_exec
    use_clockid context_switch write_backward namespaces ksymbol bpf_event aux_output cgroup
    text_poke build_id inherit_thread""".split()
U32, U64 = ctypes.c_uint32, ctypes.c_uint64


class Attributes(ctypes.Structure):
    """struct perf_event_attr"""
    _fields_ = [("type", U32), ("size", U32), ("config", U64), ("sample_period", U64),
                ("sample_type", U64), ("read_format", U64), *((flag, U64, 1) for flag in FLAGS),
                ("other_flags", U64, 64 - len(FLAGS)), ("wakeup", U64), ("config1", U64),
                ("config2", U64), ("branch_sample_type", U64), ("sample_regs_user", U64),
                ("sample_stack_user", U32), ("clockid", U32)]


def words(*numbers):
    return struct.pack(f"<{len(numbers)}Q", *numbers)


def pair(low, high):
    return struct.pack("<II", low, high)


def record(kind, body, misc=MISC_USER):
    return struct.pack("<IHH", kind, misc, 8 + len(body)) + body


def padded(text):
    return os.fsencode(text) + bytes(8 - len(os.fsencode(text)) % 8)


def entries(branches, flags=PREDICTED):
    """From branches that are oldest first."""
    return b"".join(words(origin, target, flags) for origin, target in reversed(branches))


class Encoder:
    """The records of one event. `time` is that of the next one."""

    def __init__(self, attributes, identifier=1):
        self.attributes = attributes
        self.identifier = identifier
        self.time = 1

    def fields(self, *choices):
        return b"".join(data for bit, data in choices if self.attributes.sample_type & bit)

    def side_band(self, kind, pid, body, misc=MISC_USER):
        trailer = self.fields((TID, pair(pid, pid)), (TIME, words(self.time)),
                              (ID, words(self.identifier)), (CPU, words(0)),
                              (IDENTIFIER, words(self.identifier)))
        return record(kind, body + (trailer if self.attributes.sample_id_all else b""), misc)

    def sample(self, pid, stack, period=1000):
        has_index = stack and self.attributes.branch_sample_type & HW_INDEX
        return record(9, self.fields(
            (IDENTIFIER, words(self.identifier)), (IP, words(0x1000)), (TID, pair(pid, pid)),
            (TIME, words(self.time)), (ID, words(self.identifier)), (CPU, words(0)),
            (PERIOD, words(period)), (READ, words(self.time, self.identifier)),
            (CALLCHAIN, words(2, 0x1000, 0x2000)), (RAW, pair(4, 0)),
            (BRANCH_STACK, words(len(stack) // ENTRY_BYTES, *[5] * bool(has_index)) + stack)))

    def mapping(self, pid, mapping, form="inode"):
        place = pair(pid, pid) + words(mapping.start, mapping.size, mapping.offset)
        if form == "old":
            return self.side_band(1, pid, place + padded(mapping.path))
        identity, misc = bytes(24), MISC_USER
        if form == "build id":
            build_id = bytes.fromhex(mapping.build_id)
            identity, misc = struct.pack("<I20s", len(build_id), build_id), misc | MISC_BUILD_ID
        elif form == "leaked flag":
            identity, misc = pair(8, 1) + words(1234567, 0x9abcdef0), misc | MISC_BUILD_ID
        elif os.path.exists(mapping.path):
            status = os.stat(mapping.path)
            identity = (pair(os.major(status.st_dev), os.minor(status.st_dev))
                        + words(status.st_ino, 0))
        return self.side_band(10, pid, place + identity + pair(5, 2) + padded(mapping.path), misc)

    def execution(self, pid):
        return self.side_band(3, pid, pair(pid, pid) + padded("program"), MISC_EXEC)

    def fork(self, pid, parent):
        return self.side_band(7, parent, pair(pid, parent) * 2 + words(self.time))

    def new_thread(self, pid, thread):
        return self.side_band(7, pid, pair(pid, pid) + pair(thread, pid) + words(self.time))

    def loss(self, count):
        return self.side_band(2, 0, words(self.identifier, count))

    def throttle(self):
        return self.side_band(5, 0, words(self.time, self.identifier, self.identifier))

    def aux(self, pid, offset, size, is_truncated):
        return self.side_band(11, pid, words(offset, size, is_truncated))


FINISHED_ROUND = record(68, b"")


def build_id_record(mapping, has_size=True):
    build_id = bytes.fromhex(mapping.build_id)
    body = struct.pack("<i20sI", -1, build_id, len(build_id) * has_size) + padded(mapping.path)
    return record(67, body, MISC_USER | has_size << 15)


def description(encoder):
    encoder.attributes.size = ctypes.sizeof(Attributes)
    return bytes(encoder.attributes)


def pipe_file(encoders, records):
    return b"PERFILE2" + words(16) + b"".join(
        record(64, description(each) + words(each.identifier)) for each in encoders) + records


def file_header(encoders, records_size, has_build_ids=False):
    """All that comes before the records."""
    header_size, entry_size = 104, ctypes.sizeof(Attributes) + 16
    table = header_size + 8 * len(encoders)
    table_size = entry_size * len(encoders)
    return (b"PERFILE2" + words(header_size, entry_size, table, table_size, table + table_size,
                                records_size, 0, 0, has_build_ids << 2, 0, 0, 0)
            + words(*(each.identifier for each in encoders))
            + b"".join(description(each) + words(header_size + 8 * index, 8)
                       for index, each in enumerate(encoders)))


def whole_file(encoders, records, build_ids=b""):
    start = file_header(encoders, len(records), bool(build_ids)) + records
    return start + words(len(start) + 16, len(build_ids)) + build_ids if build_ids else start
