/* What follows each opcode of x86-64, and which of that is part of its form; see encoding.h. */
#pragma once

#include <linux/types.h>

enum {
    PREFIX_66 = 1,
    PREFIX_67 = 2,
    PREFIX_LOCK = 4,
    PREFIX_F2 = 8,
    PREFIX_F3 = 16,
    PREFIX_FS = 32,
    PREFIX_GS = 64,
    PREFIX_OTHER_SEGMENT = 128,
};

static const __u8 legacy_prefixes[256] = {
    [0x26] = PREFIX_OTHER_SEGMENT,
    [0x2e] = PREFIX_OTHER_SEGMENT,
    [0x36] = PREFIX_OTHER_SEGMENT,
    [0x3e] = PREFIX_OTHER_SEGMENT,
    [0x64] = PREFIX_FS,
    [0x65] = PREFIX_GS,
    [0x66] = PREFIX_66,
    [0x67] = PREFIX_67,
    [0xf0] = PREFIX_LOCK,
    [0xf2] = PREFIX_F2,
    [0xf3] = PREFIX_F3,
};

enum {
    HAS_MODRM = 1,
    REGISTER_IN_REG = 2, /* or else that field extends the opcode */
    REGISTER_IN_OPCODE = 4,
    BYTE_IN_REG = 8,
    BYTE_IN_RM = 16,
    EXACT = 32,          /* its registers are part of its form */
    EXACT_WITH_VEX = 64, /* which makes it an instruction on masks */
    IMMEDIATE_IN_KEY = 128,
    IMMEDIATE_ONLY_IN_TEST = 256,

    GROUP = HAS_MODRM,
    TWO_OPERANDS = HAS_MODRM | REGISTER_IN_REG,

    /* In bytes. From the lowest digit: plain, with the prefix 66, with REX.W, and with both. */
    BYTE_SIZED = 0x1111,
    WORD_SIZED = 0x2222,
    OPERAND_SIZED = 0x4424,
    REGISTER_SIZED = 0x8824,
};

typedef struct {
    __u16 flags, immediate_sizes;
} OpcodeTraits;

/* The letters of the maps below. A dot is an opcode with nothing after it. */
static const OpcodeTraits opcode_traits[128] = {
    ['1'] = {0, BYTE_SIZED},
    ['z'] = {0, OPERAND_SIZED},
    ['w'] = {IMMEDIATE_IN_KEY, WORD_SIZED},
    ['o'] = {REGISTER_IN_OPCODE, 0},
    ['X'] = {REGISTER_IN_OPCODE | EXACT, 0},
    ['p'] = {REGISTER_IN_OPCODE | BYTE_IN_RM, BYTE_SIZED},
    ['v'] = {REGISTER_IN_OPCODE, REGISTER_SIZED},
    ['m'] = {TWO_OPERANDS, 0},
    ['b'] = {TWO_OPERANDS | BYTE_IN_REG | BYTE_IN_RM, 0},
    ['r'] = {TWO_OPERANDS | BYTE_IN_RM, 0},
    ['c'] = {TWO_OPERANDS | EXACT_WITH_VEX, 0},
    ['x'] = {TWO_OPERANDS | EXACT, 0},
    ['I'] = {TWO_OPERANDS, BYTE_SIZED},
    ['Z'] = {TWO_OPERANDS, OPERAND_SIZED},
    ['i'] = {TWO_OPERANDS | IMMEDIATE_IN_KEY, BYTE_SIZED},
    ['j'] = {TWO_OPERANDS | IMMEDIATE_IN_KEY | EXACT, BYTE_SIZED},
    ['g'] = {GROUP, 0},
    ['h'] = {GROUP | BYTE_IN_RM, 0},
    ['s'] = {GROUP | BYTE_IN_RM | EXACT_WITH_VEX, 0},
    ['B'] = {GROUP | BYTE_IN_RM, BYTE_SIZED},
    ['S'] = {GROUP, BYTE_SIZED},
    ['G'] = {GROUP, OPERAND_SIZED},
    ['k'] = {GROUP | IMMEDIATE_IN_KEY, BYTE_SIZED},
    ['K'] = {GROUP | IMMEDIATE_IN_KEY | BYTE_IN_RM, BYTE_SIZED},
    ['t'] = {GROUP | IMMEDIATE_ONLY_IN_TEST, OPERAND_SIZED},
    ['T'] = {GROUP | IMMEDIATE_ONLY_IN_TEST | BYTE_IN_RM, BYTE_SIZED},
};

/*
 * For opcodes of one byte, and those after 0F, 0F 38 and 0F 3A. VEX and EVEX use the last three.
 * A bare string would go into a section for which Clang 14 writes invalid BTF.
 */
static const struct {
    char letters[4 * 256 + 1];
} opcode_maps = {
    "bmbm1z..bmbm1z..bmbm1z..bmbm1z..bmbm1z..bmbm1z..bmbm1z..bmbm1z.." /* 00 */
    "................oooooooooooooooo...m....zZ1I....1111111111111111" /* 40 */
    "BG.SbmbmbmbmgmggXXXXXXXX................1z......ppppppppvvvvvvvv" /* 80 */
    "Kkw...BG........hghg....xxxxxxxx1111....zz.1..........Tt......hg" /* C0 */
    "gxmm.........g..mmmmmmmmggxxxgxg........mmmmmmmm................" /* 0F 00 */
    "ccccccccccccccccmmmmmmmmmmmmmmmmmmmmmmmmmmmmmmmmikkkmmm.xxxxmmmm" /* 0F 40 */
    "zzzzzzzzzzzzzzzzssssssssssssssss...mim.....mimxmbmmmmmrmmgkmmmrm" /* 0F 80 */
    "bmimiiigoooooooommmmmmmmmmmmmmmmmmmmmmmmmmmmmmmmmmmmmmmmmmmmmmmm" /* 0F C0 */
    "mmmmmmmmmmmmmmmmxmmmxxmmmmmmmmmmmmmmmmmmmmmmmmmmmmmmmmmmmmmmmmmm" /* 0F 38 00 */
    "mmmmmmmmmxmxmmmmmmmmmmmmmmmmxmxmmmmmmmmmmmmmmmmmmmmmmmmmmmmmmmmm" /* 0F 38 40 */
    "mmmmmmmmmmmmmmmmmmmmmmmmmmmmmmmmmmmmmmmmmmmmmmmmmmmmmmmmmmmmmmmm" /* 0F 38 80 */
    "mmmmmmmmmmmxmmmmmmmmmmmmgmmmmmmmmmmmmmmmmmmmmmmmrmmgmmmmmmmmmmmm" /* 0F 38 C0 */
    "iiiiiiiiiiiiiiiiiiiiiiiiiiiiiiiiiiiiiiiiiiiiiiiijjjjiiiiiiiiiiii" /* 0F 3A 00 */
    "iiiiiiiijjjjjiiiiiiiiiiiiiiijjjjiiiiiiiijjjjjjjjiiiiiiiijjjjjjjj" /* 0F 3A 40 */
    "iiiiiiiiiiiiiiiiiiiiiiiiiiiiiiiiiiiiiiiiiiiiiiiiiiiiiiiiiiiiiiii" /* 0F 3A 80 */
    "iiiiiiiiiiiiiiiiiiiiiiiiiiiiiiiiiiiiiiiiiiiiiiiiiiiiiiiiiiiiiiii" /* 0F 3A C0 */
};
