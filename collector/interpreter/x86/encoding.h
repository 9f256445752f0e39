/*
 * Splits an x86-64 instruction into its form and parameters (form.h). It needs only the outline of
 * the encoding. Where that outline is wrong, as for invalid or very rare instructions, the
 * translator notices, and gives the form a micro-op that ends the look-ahead. The common cases take
 * few branches, since a branch on machine code is often mispredicted.
 */
#pragma once

#include "collector/interpreter/bpf_compat.h"
#include "collector/interpreter/form.h"
#include "collector/interpreter/x86/opcode_maps.h"
#include "collector/interpreter/x86/registers.h"

enum {
    ARCH_LONGEST_INSTRUCTION = 15,
    ARCH_BYTES_READ = 40, /* by arch_split(), at most */
};

enum {
    PARAMETER_NEGATED_IMMEDIATE = FIRST_ARCH_PARAMETER,
    PARAMETER_HIGH_IMMEDIATE,
    PARAMETER_FACTOR, /* of the index */
    PARAMETER_SCALE,  /* its logarithm */
    PARAMETER_REG,    /* the rest go into fields that name a slot */
    PARAMETER_RM,     /* or the base of an address */
    PARAMETER_VVVV,
    PARAMETER_INDEX,
    PARAMETER_VECTOR_REG,
    PARAMETER_VECTOR_RM,
    PARAMETER_VECTOR_VVVV,
};

/* The fields of a key, each as its lowest bit. The opcode is below them. */
#define KEY_MAP (1ULL << 8)
#define KEY_PREFIXES (1ULL << 10)
#define KEY_WIDE (1ULL << 18)
#define KEY_MEMORY (1ULL << 19)
#define KEY_EXACT (1ULL << 20) /* its registers are no parameters, but for those of an address */
#define KEY_SHORT_DISPLACEMENT (1ULL << 21) /* which EVEX multiplies */
#define KEY_INSTRUCTION (1ULL << 22)
#define KEY_EVEX (1ULL << 23)
#define KEY_REGISTERS (1ULL << 24) /* their numbers, or else what the next four say of them */
#define KEY_REG_IS_RM (KEY_REGISTERS << 3)
#define KEY_REG_IS_VVVV (KEY_REGISTERS << 4)
#define KEY_RM_IS_VVVV (KEY_REGISTERS << 5)
#define KEY_VVVV_IS_ZERO (KEY_REGISTERS << 6) /* as it must be where it is not used */
#define KEY_IMMEDIATE (1ULL << 32)
#define KEY_VEX (1ULL << 40) /* what its bytes say beside registers */

enum {
    REX_B = 1,
    REX_X = 2,
    REX_R = 4,
    REX_W = 8,
    REX_PRESENT = 0x40,
    NO_VVVV = 16,
    INVALID_OPCODE = 0xd6,
};

/* What an instruction's parameters are made from. */
typedef struct {
    __u64 reg, rm, vvvv, index, scale;
    __s64 displacement, immediate;
} OperandFields;

INLINE void set_parameters(Instruction *instruction, OperandFields fields, __u64 next)
{
    __s64 *parameters = instruction->parameters;
    parameters[PARAMETER_NEXT] = next;
    parameters[PARAMETER_DISPLACEMENT] = fields.displacement;
    parameters[PARAMETER_IMMEDIATE] = (__s32)fields.immediate;
    parameters[PARAMETER_NEGATED_IMMEDIATE] = -(__s64)(__s32)fields.immediate;
    parameters[PARAMETER_HIGH_IMMEDIATE] = fields.immediate >> 32;
    parameters[PARAMETER_FACTOR] = 1 << fields.scale;
    parameters[PARAMETER_SCALE] = fields.scale;
    parameters[PARAMETER_REG] = fields.reg;
    parameters[PARAMETER_RM] = fields.rm;
    parameters[PARAMETER_VVVV] = fields.vvvv;
    parameters[PARAMETER_INDEX] = fields.index;
    parameters[PARAMETER_VECTOR_REG] = fields.reg * NARROW_LANES;
    parameters[PARAMETER_VECTOR_RM] = fields.rm * NARROW_LANES;
    parameters[PARAMETER_VECTOR_VVVV] = fields.vvvv * NARROW_LANES;
}

INLINE __u64 code_word(const __u8 *code, __u64 at)
{
    OPAQUE(at);
    const UnalignedWord *word = (const UnalignedWord *)(code + at % 32);
    OPAQUE(word);
    return *word;
}

/* Of up to 8 bytes. */
INLINE __s64 signed_bytes(__u64 word, __u64 size)
{
    __u64 shift = -size * 8 % 64;
    return (__s64)(word << shift) >> shift & mask_if(size);
}

/* An instruction up to its opcode. */
typedef struct {
    __u64 key, length;
    __u64 rex;  /* or the same bits from VEX or EVEX */
    __u64 vvvv; /* or NO_VVVV */
} Opcode;

/* `word` begins with C4, C5 or 62, and `opcode` has the prefixes before that. */
INLINE Opcode split_vex(__u64 word, Opcode opcode)
{
    __u64 first = (__u8)word, payload = word >> 8 & 0xffffff;
    if (first == 0xc5) /* as three bytes */
        payload = (payload & 0x80) | 0x61 | (payload & 0x7f) << 8;
    opcode.rex = REX_PRESENT | (~payload >> 5 & 7) | (payload >> 12 & REX_W);
    opcode.vvvv = ~payload >> 11 & 15;
    __u64 map = payload % 4 ?: 2, length = first == 0xc5 ? 2 : first == 0xc4 ? 3 : 4;
    opcode.key += first == 0x62 ? KEY_EVEX + (payload & ~0x60) * KEY_VEX
                                : (payload & 0x071f) * KEY_VEX + (KEY_VEX << 16);
    opcode.key += map * KEY_MAP + (__u8)(word >> length * 8);
    opcode.length += length + 1;
    return opcode;
}

INLINE Opcode split_opcode(const __u8 *code, volatile __u64 *scratch)
{
    Opcode opcode = {.vvvv = NO_VVVV};
    KEEP_LOOP
    for (__u64 prefix; (prefix = legacy_prefixes[code[opcode.length]]);) {
        opcode.key |= prefix * KEY_PREFIXES;
        if (++opcode.length == ARCH_LONGEST_INSTRUCTION)
            break;
    }
    /* Through memory, so that the verifier checks the rest once for any number of prefixes. */
    *scratch = opcode.length;
    opcode.length = *scratch;
    __u64 word = code_word(code, opcode.length), first = (__u8)word;
    if (UNLIKELY((first | 1) == 0xc5 || first == 0x62))
        return split_vex(word, opcode);
    __u64 has_rex = ~mask_if(first >> 4 ^ 4);
    opcode.rex = first & has_rex;
    word >>= 8 & has_rex;
    __u64 map = 1 & ~mask_if((__u8)word ^ 0x0f), escapes = map;
    if (UNLIKELY((word & 0xfdff) == 0x380f)) {
        map = 2 + (word >> 9 & 1);
        escapes = 2;
    }
    opcode.key += map * KEY_MAP + (__u8)(word >> escapes * 8);
    opcode.length += (has_rex & 1) + escapes + 1;
    return opcode;
}

INLINE const OpcodeTraits *traits_of(__u64 key)
{
    return &opcode_traits[opcode_maps.letters[key % KEY_PREFIXES] & 127];
}

/* `word` begins with a ModRM byte that names memory. Returns the size of the address's bytes. */
INLINE __u64 split_address(__u64 word, __u64 rex, OperandFields *fields)
{
    __u64 mod = word >> 6 & 3, has_sib = ~mask_if(word % 8 ^ 4), sib = word >> 8;
    __u64 base = choose(has_sib, sib, word) % 8, index = (sib >> 3 & 7) | (rex & REX_X) << 2;
    __u64 lacks_base = ~mask_if(mod | (base ^ 5)), has_index = has_sib & mask_if(index ^ 4);
    fields->rm =
        choose(lacks_base, choose(has_sib, SLOT_ZERO, SLOT_BASE), base | (rex & REX_B) << 3);
    fields->index = choose(has_index, index, SLOT_ZERO);
    fields->scale = sib >> 6 & 3 & has_index;
    __u64 size = mod * mod + (4 & lacks_base);
    fields->displacement = signed_bytes(word >> (8 + (8 & has_sib)), size);
    return (has_sib & 1) + size;
}

/* The part of the key that tells of registers. */
INLINE __u64 register_key(const Opcode *opcode, __u64 traits, const OperandFields *fields)
{
    __u64 in_register = ~mask_if(opcode->key & KEY_MEMORY), rm = fields->rm & in_register;
    /* Without REX, the byte registers from 4 on are the second bytes of others. */
    __u64 high_bytes =
        ((fields->reg & mask_if(traits & BYTE_IN_REG)) | (rm & mask_if(traits & BYTE_IN_RM))) & 4 &
        ~mask_if(opcode->rex);
    __u64 is_vex = ~mask_if(opcode->vvvv & NO_VVVV);
    if (UNLIKELY(high_bytes | (traits & (EXACT | (EXACT_WITH_VEX & is_vex))) |
                 (opcode->key & KEY_EVEX))) {
        __u64 more = opcode->key & KEY_EVEX ? opcode->rex & REX_X & in_register : 0;
        return (KEY_EXACT + (fields->reg | rm << 4) * KEY_REGISTERS) |
               (opcode->key & KEY_EVEX ? more << 5 : (opcode->vvvv << 11 & is_vex)) * KEY_VEX;
    }
    __u64 has_reg = mask_if(traits & REGISTER_IN_REG);
    __u64 key = choose(has_reg, KEY_REG_IS_RM & in_register & ~mask_if(fields->reg ^ rm),
                       fields->reg % 8 * KEY_REGISTERS);
    if (UNLIKELY(is_vex))
        key |= (KEY_REG_IS_VVVV & has_reg & ~mask_if(fields->reg ^ opcode->vvvv)) |
               (KEY_RM_IS_VVVV & in_register & ~mask_if(rm ^ opcode->vvvv)) |
               (KEY_VVVV_IS_ZERO & ~mask_if(opcode->vvvv));
    return key;
}

/* `offset` is that of the instruction in its segment. */
INLINE void arch_split(const __u8 *code, __u64 offset, Instruction *instruction)
{
    Opcode opcode = split_opcode(code, &instruction->length);
    const OpcodeTraits *traits = traits_of(opcode.key);
    __u64 flags = traits->flags, word = code_word(code, opcode.length);
    __u64 has_modrm = mask_if(flags & HAS_MODRM), in_opcode = mask_if(flags & REGISTER_IN_OPCODE);
    OperandFields fields = {
        .reg = ((word >> 3 & 7) | (opcode.rex & REX_R) << 1) & has_modrm,
        .rm = (choose(has_modrm, word, opcode.key) % 8 | (opcode.rex & REX_B) << 3) &
              (has_modrm | in_opcode),
        .vvvv = opcode.vvvv,
    };
    opcode.key &= ~(7 & in_opcode);
    __u64 length = opcode.length + (has_modrm & 1);
    if (has_modrm & ~word & 0xc0) {
        length += split_address(word, opcode.rex, &fields);
        opcode.key += KEY_MEMORY;
        if (UNLIKELY(opcode.key & KEY_EVEX) && (word & 0xc0) == 0x40)
            opcode.key += KEY_SHORT_DISPLACEMENT;
    }

    __u64 is_wide = opcode.rex / REX_W % 2, is_short = opcode.key / KEY_PREFIXES / PREFIX_66 % 2;
    __u64 size = traits->immediate_sizes >> (is_wide * 8 + is_short * 4) & 15;
    size &= ~(mask_if(flags & IMMEDIATE_ONLY_IN_TEST) & mask_if(fields.reg & 6));
    fields.immediate = signed_bytes(code_word(code, length), size);
    length += size;
    __u64 fixed = fields.immediate & mask_if(flags & IMMEDIATE_IN_KEY) & ((1 << size * 8 % 32) - 1);
    /* This one has no negation in 32 bits, and compilers subtract it to add 2^31. */
    if (UNLIKELY(fields.immediate == -0x80000000LL))
        fixed = 1;
    instruction->key = opcode.key | register_key(&opcode, flags, &fields) | is_wide * KEY_WIDE |
                       fixed * KEY_IMMEDIATE | KEY_INSTRUCTION;
    if (UNLIKELY(length > ARCH_LONGEST_INSTRUCTION))
        instruction->key = KEY_INSTRUCTION | INVALID_OPCODE;
    instruction->length = length;
    fields.displacement += (offset + length) & ~mask_if(fields.rm ^ SLOT_BASE);
    set_parameters(instruction, fields, offset + length);
}
