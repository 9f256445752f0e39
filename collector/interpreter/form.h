/*
 * Forms: how the interpreter translates machine code by itself, without knowing what it means.
 *
 * Most instructions differ from many others only in their registers and constants. Those are an
 * instruction's parameters, and the rest is its form. A large program has millions of instructions,
 * but only a few thousand forms, and most of those are in every program.
 *
 * The decoder translates each form once, into templates (translate.h). A template is a micro-op,
 * and names a parameter to add to each of its fields. So to translate an instruction, the
 * interpreter splits it into form and parameters, looks the form up, and adds (expand.h).
 *
 * The invariant is that all instructions with one key have the same templates. Whatever can change
 * the shape of a translation, such as two operands being the same register, is part of the key.
 */
#pragma once

#include <stdbool.h>

#include "collector/interpreter/uop.h"

enum {
    /* Each instruction set numbers the others, up to PARAMETER_COUNT. */
    PARAMETER_NONE,      /* always 0 */
    PARAMETER_FIRST_UOP, /* the index in the code cache of the instruction's first micro-op */
    PARAMETER_NEXT,      /* the offset in its segment of the next instruction */
    PARAMETER_DISPLACEMENT,
    PARAMETER_IMMEDIATE, /* a direct branch goes to this plus PARAMETER_NEXT */
    FIRST_ARCH_PARAMETER,
    PARAMETER_COUNT = 16,
};

typedef struct {
    __u64 key; /* of its form; never 0 */
    __u64 length;
    __s64 parameters[PARAMETER_COUNT];
} Instruction;

typedef struct {
    Uop uop;
    struct {
        __u8 dst, a, b, aux, condition, imm, target;
    } adds; /* parameters */
} Template;

/*
 * A form has two lists of templates, one after the other. The second leaves out the flags, and is
 * used where none that it writes is read. So the first is empty if it writes none.
 */
typedef struct {
    __u64 key;   /* or 0 in a free place */
    __u32 first; /* its first template */
    __u8 count, count_without_flags;
    __u8 writes_flags : 4, reads_flags : 1;
    __u8 falls_through : 1; /* or returns to the next instruction */
    __u8 has_target : 1;    /* its last micro-op is a direct branch */
    __u8 displacement_shift;
} Form;

/* The summary of a routine in the vDSO counts as one instruction; see translate_vdso(). */
static inline __u64 vdso_key(__u32 offset)
{
    return (offset + 1ULL) << 32;
}
