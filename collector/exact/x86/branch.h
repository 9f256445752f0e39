/*
 * Tells branches by their opcodes. It shares nothing with binary/, so that an exact run can judge
 * the paths that are built there. A `rep` prefix makes no branch, though Valgrind runs it as a
 * loop.
 */
#pragma once

#include <stdint.h>

#include "base/transfer.h"

#define NOT_A_BRANCH TRANSFER_KINDS

static inline bool is_prefix(uint8_t byte)
{
    switch (byte) {
    case 0x26: /* segments, which also spell branch hints and notrack */
    case 0x2e:
    case 0x36:
    case 0x3e:
    case 0x64:
    case 0x65:
    case 0x66: /* operand and address size */
    case 0x67:
    case 0xf2: /* bnd and rep */
    case 0xf3:
    case 0x40 ... 0x4f: /* REX */
        return true;
    default:
        return false;
    }
}

/* A conditional branch gives TRANSFER_TAKEN. */
static inline TransferKind branch_kind(const uint8_t *code, uint32_t length)
{
    for (; length > 0 && is_prefix(*code); length--)
        code++;
    if (length == 0)
        return NOT_A_BRANCH;
    uint8_t second = length > 1 ? code[1] : 0;
    switch (code[0]) {
    case 0x70 ... 0x7f: /* jcc */
    case 0xe0 ... 0xe3: /* loop and jrcxz */
        return TRANSFER_TAKEN;
    case 0x0f:
        return (second & 0xf0) == 0x80 ? TRANSFER_TAKEN : NOT_A_BRANCH;
    case 0xe8:
        return TRANSFER_CALL;
    case 0xe9:
    case 0xeb:
        return TRANSFER_JUMP;
    case 0xc2:
    case 0xc3:
        return TRANSFER_RETURN;
    case 0xff:
        if ((second >> 3 & 7) == 2)
            return TRANSFER_INDIRECT_CALL;
        return (second >> 3 & 7) == 4 ? TRANSFER_INDIRECT_JUMP : NOT_A_BRANCH;
    default:
        return NOT_A_BRANCH;
    }
}
