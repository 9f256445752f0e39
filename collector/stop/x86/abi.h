/* What the stop source must know of Linux on x86-64. */
#pragma once

#include <elf.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>

#include "collector/interpreter/registers.h"

#define GET_REGISTERS PTRACE_GETREGS
#define SET_REGISTERS PTRACE_SETREGS
#define VECTOR_REGISTER_SET NT_X86_XSTATE
#define MIN_VECTOR_BYTES offsetof(SavedVectors, later)

/* System calls that newer architectures lack. Those would give -1 here. */
enum {
    OLD_SYS_POLL = SYS_poll,
    OLD_SYS_SELECT = SYS_select,
    OLD_SYS_PAUSE = SYS_pause,
    OLD_SYS_EPOLL_WAIT = SYS_epoll_wait,
};

/* Where AddressSanitizer begins its shadow, and old and new LeakSanitizer their heaps. */
#define SANITIZER_ADDRESSES 0x7fff7000, 0x600000000000, 0x500000000000
