"""Answers another process's system calls, through seccomp's notifications."""
import contextlib
import ctypes
import fcntl
import os
import select
import socket
import struct
import subprocess

import pytest

RECEIVE, SEND, ADD_DESCRIPTOR = 0xc0502100, 0xc0182101, 0x40182103
NAMES = {0: "read", 9: "mmap", 16: "ioctl", 257: "openat", 298: "perf_event_open"}
LET_THROUGH = 1
LIBC = ctypes.CDLL(None, use_errno=True)


class Call:
    def __init__(self, listener, notification):
        self.listener = listener
        self.id, self.thread, _, number, _, _, *self.arguments = struct.unpack("<QIIiIQ6q",
                                                                               notification)
        self.name = NAMES[number]

    def number(self, index):
        """An argument of the type int."""
        return (self.arguments[index] + (1 << 31)) % (1 << 32) - (1 << 31)

    def read(self, address, size):
        with open(f"/proc/{self.thread}/mem", "rb", buffering=0) as memory:
            return os.pread(memory.fileno(), size, address)

    def write(self, address, data):
        """Not through /proc, which a chroot may have only for reading."""
        buffer = ctypes.create_string_buffer(data, len(data))
        ours, theirs = (struct.pack("<QQ", start, len(data))
                        for start in (ctypes.addressof(buffer), address))
        one, no_flags = ctypes.c_ulong(1), ctypes.c_ulong(0)
        if LIBC.process_vm_writev(self.thread, ours, one, theirs, one, no_flags) != len(data):
            raise OSError(ctypes.get_errno(), "process_vm_writev")

    def inode(self, descriptor):
        return os.stat(f"/proc/{self.thread}/fd/{descriptor}").st_ino

    def give(self, descriptor):
        """Returns its number in the caller."""
        request = struct.pack("<QIIII", self.id, 0, descriptor, 0, os.O_CLOEXEC)
        return fcntl.ioctl(self.listener, ADD_DESCRIPTOR, bytearray(request))

    def answer(self, result):
        """None lets the real kernel have the call, and a negative result is an errno."""
        reply = (0, 0, LET_THROUGH) if result is None else (max(result, 0), min(result, 0), 0)
        with contextlib.suppress(FileNotFoundError):  # the caller has gone
            fcntl.ioctl(self.listener, SEND, bytearray(struct.pack("<QqiI", self.id, *reply)))


class Intercepted:
    """`launcher` is the built tests/programs/intercept.c."""

    def __init__(self, launcher, command, **options):
        ours, theirs = socket.socketpair()
        with ours, theirs:
            self.process = subprocess.Popen([launcher, str(theirs.fileno()), *command],
                                            pass_fds=[theirs.fileno()], **options)
            theirs.close()
            descriptors = socket.recv_fds(ours, 1, 1)[1]
        if not descriptors:
            self.process.wait()
            pytest.skip("the fake kernel needs seccomp's notifications")
        self.listener = descriptors[0]

    def next_call(self, seconds):
        waits = select.poll()
        waits.register(self.listener, select.POLLIN)
        notification = bytearray(80)
        if any(events & select.POLLIN for _, events in waits.poll(seconds * 1000)):
            with contextlib.suppress(FileNotFoundError):
                fcntl.ioctl(self.listener, RECEIVE, notification)
                return Call(self.listener, notification)
        return None

    def close(self):
        self.process.kill()
        self.process.wait()
        os.close(self.listener)
