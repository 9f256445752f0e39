/* Shifts, rotations, bit tests, bit counts and the BMI extensions. */
#include "collector/interpreter/x86/emitter.h"

static uint8_t count_mask(const Operand *operand)
{
    return operand->size == 64 ? 63 : 31;
}

static void emit_result_flags(Emitter *emitter, uint8_t result, uint8_t mask)
{
    emit_flags(emitter, UOP_FLAGS_AND, result, slot_input(result), emitter->operands[0].size, mask);
}

static void carry_from_bit(Emitter *emitter, uint8_t value, Input position, unsigned bits)
{
    if (!(emitter->flags_pending & FLAG_CARRY))
        return;
    uint8_t lowered = compute(emitter, UOP_SHIFT_RIGHT, value, position, bits, bits - 1);
    emit_flags(emitter, UOP_FLAGS_ADD, lowered, slot_input(lowered), 1, FLAG_CARRY);
}

/* A count of 0 leaves the flags alone, so a count in a register makes them unknown. */
static void translate_shift(Emitter *emitter, Operation operation)
{
    const Operand *to = &emitter->operands[0];
    Input count = read_operand(emitter, to + 1);
    uint8_t value = read_slot(emitter, to);
    int steps = count.imm & count_mask(to);
    if (steps && steps < to->size) {
        int last_out = operation == UOP_SHIFT_LEFT ? to->size - steps : steps - 1;
        carry_from_bit(emitter, value, constant_input(last_out), to->size);
    }
    uint8_t result = write_result(emitter, to, operation, value, count, count_mask(to));
    if (steps)
        emit_result_flags(emitter, result, FLAG_ZERO | FLAG_SIGN);
}

static void translate_flagless_shift(Emitter *emitter, Operation operation)
{
    const Operand *to = &emitter->operands[0];
    uint8_t value = read_slot(emitter, to + 1);
    write_result(emitter, to, operation, value, read_operand(emitter, to + 2), count_mask(to));
}

static void translate_rotation(Emitter *emitter, const Operand *from, bool to_the_right)
{
    Input count = read_operand(emitter, from + 1);
    if (to_the_right && count.slot == SLOT_ZERO)
        count.imm = -count.imm;
    else if (to_the_right)
        count = slot_input(compute(emitter, UOP_SUBTRACT, SLOT_ZERO, count, 64, 0));
    write_result(emitter, &emitter->operands[0], UOP_ROTATE_LEFT, read_slot(emitter, from), count,
                 from->size - 1);
}

static bool translate_double_shift(Emitter *emitter, Operation main, Operation filling)
{
    const Operand *to = &emitter->operands[0];
    if (to->size < 32)
        return false;
    uint8_t mask = count_mask(to);
    Input count = read_operand(emitter, to + 2);
    uint8_t kept = compute(emitter, main, read_slot(emitter, to), count, to->size, mask);
    /* In two steps, so that a count of 0 brings in nothing. */
    uint8_t filled =
        compute(emitter, filling, read_slot(emitter, to + 1), constant_input(1), to->size, mask);
    uint8_t rest =
        compute(emitter, UOP_SUBTRACT, copy_of(emitter, constant_input(-1)), count, 8, 0);
    filled = compute(emitter, filling, filled, slot_input(rest), to->size, mask);
    write_result(emitter, to, UOP_OR, kept, slot_input(filled), 0);
    return true;
}

/* `change` is UOP_NOTHING for bt. */
static bool translate_bit_test(Emitter *emitter, Operation change)
{
    const Operand *to = &emitter->operands[0];
    /* A position in a register can lie far outside a memory operand. */
    if (to->type == ZYDIS_OPERAND_TYPE_MEMORY && is_general(to + 1)) {
        if (change != UOP_NOTHING)
            emit_end(emitter, COUNTER_ENDED_INSTRUCTION);
        return true;
    }
    Input position = read_operand(emitter, to + 1);
    uint8_t value = read_slot(emitter, to);
    carry_from_bit(emitter, value, position, to->size);
    if (change == UOP_NOTHING)
        return true;
    uint8_t pattern = copy_of(emitter, constant_input(change == UOP_AND ? -2 : 1));
    pattern = compute(emitter, UOP_ROTATE_LEFT, pattern, position, to->size, to->size - 1);
    write_result(emitter, to, change, value, slot_input(pattern), 0);
    return true;
}

static void translate_scan(Emitter *emitter, Operation operation)
{
    const Operand *to = &emitter->operands[0];
    uint8_t value = read_slot(emitter, to + 1), result = general_slot(to->reg.value);
    emit_result_flags(emitter, value, FLAG_ZERO);
    emit(emitter, operation, result, value, constant_input(0), to->size)->aux = true;
    if (operation == UOP_LEADING_ZEROS)
        emit(emitter, UOP_XOR, result, result, constant_input(to->size - 1), 64);
}

static void translate_count(Emitter *emitter, Operation operation)
{
    const Operand *to = &emitter->operands[0];
    uint8_t value = read_slot(emitter, to + 1);
    if (operation != UOP_COUNT_ONES)
        emit_flags(emitter, UOP_FLAGS_SUBTRACT, value, constant_input(1), to->size, FLAG_CARRY);
    uint8_t result = write_result(emitter, to, operation, value, constant_input(0), 0);
    emit_result_flags(emitter, result, FLAG_ZERO);
}

/* blsi, blsr and blsmsk. */
static void translate_lowest_bit(Emitter *emitter, Operation combine, bool negates)
{
    const Operand *to = &emitter->operands[0];
    uint8_t value = read_slot(emitter, to + 1);
    uint8_t other = negates ? compute(emitter, UOP_SUBTRACT, SLOT_ZERO, slot_input(value), 64, 0)
                            : compute(emitter, UOP_SUBTRACT, value, constant_input(1), 64, 0);
    uint8_t result = write_result(emitter, to, combine, value, slot_input(other), 0);
    emit_result_flags(emitter, result, FLAG_ZERO | FLAG_SIGN | FLAG_OVERFLOW);
}

static void translate_masking(Emitter *emitter, Operation operation, uint8_t known_flags)
{
    const Operand *to = &emitter->operands[0];
    uint8_t a = read_slot(emitter, to + 1);
    uint8_t result = write_result(emitter, to, operation, a, read_operand(emitter, to + 2), 0);
    emit_result_flags(emitter, result, known_flags);
}

bool translate_bits(Emitter *emitter)
{
    const Operand *to = &emitter->operands[0];
    ZydisMnemonic mnemonic = emitter->instruction->mnemonic;
    switch (mnemonic) {
    case ZYDIS_MNEMONIC_SHL:
        translate_shift(emitter, UOP_SHIFT_LEFT);
        return true;
    case ZYDIS_MNEMONIC_SHR:
        translate_shift(emitter, UOP_SHIFT_RIGHT);
        return true;
    case ZYDIS_MNEMONIC_SAR:
        translate_shift(emitter, UOP_SHIFT_SIGNED);
        return true;
    case ZYDIS_MNEMONIC_SHLX:
        translate_flagless_shift(emitter, UOP_SHIFT_LEFT);
        return true;
    case ZYDIS_MNEMONIC_SHRX:
        translate_flagless_shift(emitter, UOP_SHIFT_RIGHT);
        return true;
    case ZYDIS_MNEMONIC_SARX:
        translate_flagless_shift(emitter, UOP_SHIFT_SIGNED);
        return true;
    case ZYDIS_MNEMONIC_ROL:
    case ZYDIS_MNEMONIC_ROR:
        translate_rotation(emitter, to, mnemonic == ZYDIS_MNEMONIC_ROR);
        return true;
    case ZYDIS_MNEMONIC_RORX:
        translate_rotation(emitter, to + 1, true);
        return true;
    case ZYDIS_MNEMONIC_SHLD:
        return translate_double_shift(emitter, UOP_SHIFT_LEFT, UOP_SHIFT_RIGHT);
    case ZYDIS_MNEMONIC_SHRD:
        return translate_double_shift(emitter, UOP_SHIFT_RIGHT, UOP_SHIFT_LEFT);
    case ZYDIS_MNEMONIC_BT:
        return translate_bit_test(emitter, UOP_NOTHING);
    case ZYDIS_MNEMONIC_BTS:
        return translate_bit_test(emitter, UOP_OR);
    case ZYDIS_MNEMONIC_BTR:
        return translate_bit_test(emitter, UOP_AND);
    case ZYDIS_MNEMONIC_BTC:
        return translate_bit_test(emitter, UOP_XOR);
    case ZYDIS_MNEMONIC_BSF:
    case ZYDIS_MNEMONIC_BSR:
        if (to->size < 32)
            return false;
        translate_scan(emitter,
                       mnemonic == ZYDIS_MNEMONIC_BSF ? UOP_TRAILING_ZEROS : UOP_LEADING_ZEROS);
        return true;
    case ZYDIS_MNEMONIC_TZCNT:
    case ZYDIS_MNEMONIC_LZCNT:
        /* Older processors run these as bsf and bsr. */
        if (!__builtin_cpu_supports("bmi"))
            return false;
        translate_count(emitter,
                        mnemonic == ZYDIS_MNEMONIC_TZCNT ? UOP_TRAILING_ZEROS : UOP_LEADING_ZEROS);
        return true;
    case ZYDIS_MNEMONIC_POPCNT:
        translate_count(emitter, UOP_COUNT_ONES);
        return true;
    case ZYDIS_MNEMONIC_BSWAP:
    case ZYDIS_MNEMONIC_MOVBE: {
        const Operand *from = mnemonic == ZYDIS_MNEMONIC_BSWAP ? to : to + 1;
        if (from == to && to->size < 32)
            return false;
        write_result(emitter, to, UOP_SWAP_BYTES, read_slot(emitter, from), constant_input(0), 0);
        return true;
    }
    case ZYDIS_MNEMONIC_BLSI:
    case ZYDIS_MNEMONIC_BLSR:
        translate_lowest_bit(emitter, UOP_AND, mnemonic == ZYDIS_MNEMONIC_BLSI);
        return true;
    case ZYDIS_MNEMONIC_BLSMSK:
        translate_lowest_bit(emitter, UOP_XOR, false);
        return true;
    case ZYDIS_MNEMONIC_ANDN:
        translate_masking(emitter, UOP_AND_NOT, ALL_FLAGS);
        return true;
    case ZYDIS_MNEMONIC_BZHI:
        translate_masking(emitter, UOP_LOW_BITS, ALL_FLAGS & ~FLAG_CARRY);
        return true;
    default:
        return false;
    }
}
