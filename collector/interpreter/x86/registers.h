/* The registers of x86-64, and the slots that hold them in the interpreter. */
#pragma once

#ifdef __bpf__
#include <asm/ptrace.h>
typedef struct pt_regs Registers;
#else
#include <sys/user.h>
typedef struct user_regs_struct Registers;
#endif

/* The 16 general registers come first, by their numbers in the instruction set. */
enum {
    SLOT_RAX = 0,
    SLOT_RCX = 1,
    SLOT_RDX = 2,
    SLOT_RSP = 4,
    SLOT_RBP = 5,
    SLOT_RSI = 6,
    SLOT_RDI = 7,
    SLOT_STACK_POINTER = SLOT_RSP,
    GENERAL_REGISTERS = 16,
    SLOT_ZERO = 16,    /* a pair of slots that always hold 0 */
    SLOT_UNKNOWN = 18, /* a pair that are always unknown */
    SLOT_FLAGS = 20,
    SLOT_DIRECTION, /* of string instructions: 1 or -1 */
    SLOT_FS,
    SLOT_BASE,      /* the address in the process at which the running segment begins */
    SLOT_MODES,     /* MXCSR, with the x87 control word above it */
    SLOT_TEMPORARY, /* the first of those that live within one instruction */
    SLOT_MASK = 56, /* k0 to k7 */
    /*
     * A vector register takes a slot for each lane of 64 bits. There are only 256 slots, so the
     * first 16 registers are narrow: only their low 256 bits are kept. The rest, which libc uses,
     * are whole.
     */
    SLOT_VECTOR = 64,
    NARROW_LANES = 4,
    NARROW_REGISTERS = 16,
    SLOT_WIDE_VECTOR = SLOT_VECTOR + NARROW_REGISTERS * NARROW_LANES,
    MAX_LANES = 8,
};

/* The bits of SLOT_MODES. */
enum {
    MXCSR_STATUS = 0x3f, /* never known */
    MXCSR_ROUNDING_AND_TRAPS = 0x7f80,
    MXCSR_NEAREST_WITHOUT_TRAPS = 0x1f80,
    X87_CONTROL_BIT = 32,
};

/*
 * The bits of SLOT_FLAGS. Compilers test parity only after comparing floats, where it equals
 * carry & zero. So it has no value of its own: its bit in `unknown` says whether that rule holds.
 */
enum {
    FLAG_CARRY = 1,
    FLAG_ZERO = 2,
    FLAG_SIGN = 4,
    FLAG_OVERFLOW = 8,
    ALL_FLAGS = 15,
    FLAG_PARITY = 16,
    FLAGS_AND_PARITY = ALL_FLAGS | FLAG_PARITY,
};
