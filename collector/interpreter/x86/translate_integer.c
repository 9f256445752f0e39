/* Moves, arithmetic, exchanges and string copies on general registers and memory. */
#include "collector/interpreter/x86/emitter.h"

static bool same_register(const Operand *a, const Operand *b)
{
    return is_general(a) && is_general(b) && a->reg.value == b->reg.value;
}

static uint8_t select_value(Emitter *emitter, unsigned condition, uint8_t otherwise, Input then)
{
    uint8_t result = new_temporary(emitter);
    set_condition(emit(emitter, UOP_SELECT, result, otherwise, then, 64), condition);
    return result;
}

/* mov and movzx. */
static void translate_move(Emitter *emitter)
{
    const Operand *to = &emitter->operands[0], *from = to + 1;
    unsigned bits = from->type == ZYDIS_OPERAND_TYPE_IMMEDIATE ? to->size : from->size;
    if (is_general(to) && to->size >= 32) {
        uint8_t slot = general_slot(to->reg.value);
        if (from->type == ZYDIS_OPERAND_TYPE_MEMORY)
            emit_access(emitter, UOP_LOAD, slot_input(slot), address_of(emitter, from), bits);
        else
            emit(emitter, UOP_MOVE, slot, 0, read_operand(emitter, from), bits);
        return;
    }
    Input value = read_operand(emitter, from);
    if (bits < to->size)
        value = slot_input(compute(emitter, UOP_MOVE, 0, value, bits, 0));
    write_operand(emitter, to, value);
}

static void translate_arithmetic(Emitter *emitter, Operation operation, Operation flags, Input b)
{
    const Operand *to = &emitter->operands[0];
    uint8_t a = read_slot(emitter, to);
    emit_flags(emitter, flags, a, b, to->size, ALL_FLAGS);
    write_result(emitter, to, operation, a, b, 0);
}

static void translate_logic(Emitter *emitter, Operation operation)
{
    const Operand *to = &emitter->operands[0], *from = to + 1;
    uint8_t result = SLOT_ZERO;
    if ((operation == UOP_XOR || operation == UOP_SUBTRACT) && same_register(to, from)) {
        write_operand(emitter, to, constant_input(0));
    } else {
        Input b = read_operand(emitter, from);
        result = write_result(emitter, to, operation, read_slot(emitter, to), b, 0);
    }
    emit_flags(emitter, UOP_FLAGS_AND, result, slot_input(result), to->size, ALL_FLAGS);
}

static void translate_with_carry(Emitter *emitter, Operation operation)
{
    const Operand *to = &emitter->operands[0], *from = to + 1;
    uint8_t carry = select_value(emitter, CONDITION_CARRY, SLOT_ZERO, constant_input(1));
    bool cancels = operation == UOP_SUBTRACT && same_register(to, from);
    Input b = cancels ? constant_input(0) : read_operand(emitter, from);
    uint8_t a = cancels ? SLOT_ZERO : read_slot(emitter, to);
    emit_flags(emitter, operation == UOP_SUBTRACT ? UOP_FLAGS_SUBTRACT : UOP_FLAGS_ADD, a, b,
               to->size, ALL_FLAGS);
    if (emitter->flags_uop)
        emitter->flags_uop->condition = carry;
    write_result(emitter, to, operation, compute(emitter, operation, a, b, 64, 0),
                 slot_input(carry), 0);
}

/* Carry and overflow say that the high half is more than an extension of the low half. */
static void emit_multiply_flags(Emitter *emitter, uint8_t low, uint8_t high, unsigned bits,
                                bool is_signed)
{
    if (is_signed) {
        uint8_t sign = compute(emitter, UOP_SHIFT_SIGNED, low, constant_input(63), bits, 63);
        high = compute(emitter, UOP_XOR, high, slot_input(sign), bits, 0);
    }
    uint8_t mask = emitter->flags_pending & (FLAG_CARRY | FLAG_OVERFLOW);
    emit(emitter, UOP_FLAGS_AND, FLAG_ZERO, high, slot_input(high), bits);
    /* The top bit added to itself sets both. */
    uint8_t top = select_value(emitter, CONDITION_ZERO + 1, SLOT_ZERO, constant_input(0x80));
    emitter->flags_pending |= FLAG_ZERO;
    emit_flags(emitter, UOP_FLAGS_ADD, top, slot_input(top), 8, mask);
}

static bool translate_multiply(Emitter *emitter, bool is_signed)
{
    const Operand *operands = emitter->operands;
    unsigned bits = operands[0].size, count = emitter->instruction->operand_count_visible;
    bool needs_flags = emitter->flags_pending & (FLAG_CARRY | FLAG_OVERFLOW);
    if (count == 1 && bits < 32)
        return false;
    uint8_t a = count == 1 ? SLOT_RAX : read_slot(emitter, &operands[count - 2]);
    Input b = read_operand(emitter, &operands[count - 1]);
    uint8_t high = SLOT_UNKNOWN, low = SLOT_RAX;
    if (count == 1 || needs_flags)
        high = compute(emitter, UOP_MULTIPLY_HIGH, a, b, bits, is_signed);
    if (count == 1) {
        emit(emitter, UOP_MULTIPLY, SLOT_RAX, a, b, bits);
        emit(emitter, UOP_MOVE, SLOT_RDX, 0, slot_input(high), bits);
    } else {
        low = write_result(emitter, &operands[0], UOP_MULTIPLY, a, b, 0);
    }
    if (needs_flags)
        emit_multiply_flags(emitter, low, high, bits, is_signed);
    return true;
}

static void translate_flagless_multiply(Emitter *emitter)
{
    const Operand *operands = emitter->operands;
    Input b = read_operand(emitter, &operands[2]);
    uint8_t high = compute(emitter, UOP_MULTIPLY_HIGH, SLOT_RDX, b, operands[0].size, false);
    write_result(emitter, &operands[1], UOP_MULTIPLY, SLOT_RDX, b, 0);
    write_operand(emitter, &operands[0], slot_input(high));
}

/* xchg and xadd. Memory, always the first operand, is written while its address still holds. */
static void translate_exchange(Emitter *emitter, bool adds)
{
    const Operand *first = &emitter->operands[0], *second = first + 1;
    uint8_t old = copy_of(emitter, read_operand(emitter, first));
    Input other = read_operand(emitter, second);
    if (adds) {
        emit_flags(emitter, UOP_FLAGS_ADD, old, other, first->size, ALL_FLAGS);
        other = slot_input(compute(emitter, UOP_ADDRESS, old, other, 64, 0));
    }
    write_operand(emitter, first, other);
    if (!same_register(first, second))
        write_operand(emitter, second, slot_input(old));
}

static bool translate_compare_exchange(Emitter *emitter)
{
    const Operand *memory = &emitter->operands[0];
    if (memory->type != ZYDIS_OPERAND_TYPE_MEMORY)
        return false;
    uint8_t old = read_slot(emitter, memory);
    Input replacement = read_operand(emitter, memory + 1);
    emitter->flags_pending |= FLAG_ZERO;
    emit_flags(emitter, UOP_FLAGS_SUBTRACT, SLOT_RAX, slot_input(old), memory->size, ALL_FLAGS);
    write_operand(emitter, memory,
                  slot_input(select_value(emitter, CONDITION_ZERO, old, replacement)));
    if (memory->size < 32)
        old = compute(emitter, UOP_MERGE, SLOT_RAX, slot_input(old), memory->size, 0);
    set_condition(emit(emitter, UOP_SELECT, SLOT_RAX, old, slot_input(SLOT_RAX), 64),
                  CONDITION_ZERO);
    return true;
}

static void translate_conditional_move(Emitter *emitter, uint8_t otherwise, Input then)
{
    uint32_t select = emitter->list->count;
    write_result(emitter, &emitter->operands[0], UOP_SELECT, otherwise, then, 0);
    set_condition(&emitter->list->uops[select], emitter->instruction->opcode % 16);
}

/* movs and stos. A repeated one is a loop of micro-ops, whose turns are no branches. */
static bool translate_string(Emitter *emitter)
{
    const ZydisDecodedInstruction *instruction = emitter->instruction;
    const Operand *to = &emitter->operands[0], *from = to + 1;
    if (to->type != ZYDIS_OPERAND_TYPE_MEMORY || !(to->actions & ZYDIS_OPERAND_ACTION_MASK_WRITE) ||
        instruction->address_width != 64 || (instruction->attributes & ZYDIS_ATTRIB_HAS_SEGMENT))
        return false;
    bool repeats = instruction->attributes &
                   (ZYDIS_ATTRIB_HAS_REP | ZYDIS_ATTRIB_HAS_REPE | ZYDIS_ATTRIB_HAS_REPNE);
    uint32_t top = emitter->list->count;
    if (repeats)
        emit(emitter, UOP_GOTO_IF_ZERO, 0, SLOT_RCX, constant_input(0), 64);
    write_operand(emitter, to, read_operand(emitter, from));
    uint8_t scale_bits = __builtin_ctz(to->size / 8);
    Input direction = slot_input(SLOT_DIRECTION);
    emit(emitter, UOP_ADDRESS, SLOT_RDI, SLOT_RDI, direction, 64)->aux = scale_bits;
    if (from->type == ZYDIS_OPERAND_TYPE_MEMORY)
        emit(emitter, UOP_ADDRESS, SLOT_RSI, SLOT_RSI, direction, 64)->aux = scale_bits;
    if (repeats) {
        emit(emitter, UOP_ADDRESS, SLOT_RCX, SLOT_RCX, constant_input(-1), 64);
        emit(emitter, UOP_GOTO, 0, 0, constant_input(0), 64)->target = top;
        emitter->list->uops[top].target = emitter->list->count;
    }
    return true;
}

static bool is_plain(const Operand *operand)
{
    return operand->type != ZYDIS_OPERAND_TYPE_REGISTER || is_general(operand);
}

static bool translate_by_category(Emitter *emitter)
{
    const Operand *to = &emitter->operands[0];
    switch (emitter->instruction->meta.category) {
    case ZYDIS_CATEGORY_CMOV:
        translate_conditional_move(emitter, general_slot(to->reg.value),
                                   read_operand(emitter, to + 1));
        return true;
    case ZYDIS_CATEGORY_SETCC:
        translate_conditional_move(emitter, SLOT_ZERO, constant_input(1));
        return true;
    case ZYDIS_CATEGORY_STRINGOP:
        return translate_string(emitter);
    default:
        return false;
    }
}

bool translate_integer(Emitter *emitter)
{
    const Operand *to = &emitter->operands[0], *from = to + 1;
    ZydisMnemonic mnemonic = emitter->instruction->mnemonic;
    switch (mnemonic) {
    case ZYDIS_MNEMONIC_MOV:
    case ZYDIS_MNEMONIC_MOVZX:
    case ZYDIS_MNEMONIC_MOVNTI:
        if (!is_plain(to) || !is_plain(from))
            return false;
        translate_move(emitter);
        return true;
    case ZYDIS_MNEMONIC_MOVSX:
    case ZYDIS_MNEMONIC_MOVSXD:
    case ZYDIS_MNEMONIC_CBW:
    case ZYDIS_MNEMONIC_CWDE:
    case ZYDIS_MNEMONIC_CDQE:
        write_result(emitter, to, UOP_EXTEND, read_slot(emitter, from), constant_input(0),
                     64 - from->size);
        return true;
    case ZYDIS_MNEMONIC_CWD:
    case ZYDIS_MNEMONIC_CDQ:
    case ZYDIS_MNEMONIC_CQO:
        write_result(emitter, to, UOP_SHIFT_SIGNED, SLOT_RAX, constant_input(63), 63);
        return true;
    case ZYDIS_MNEMONIC_LEA: {
        Address address = address_of(emitter, from);
        write_result(emitter, to, UOP_ADDRESS, address.base,
                     (Input){address.index, address.displacement}, address.scale_bits);
        return true;
    }
    case ZYDIS_MNEMONIC_ADD:
        translate_arithmetic(emitter, UOP_ADDRESS, UOP_FLAGS_ADD, read_operand(emitter, from));
        return true;
    case ZYDIS_MNEMONIC_INC:
        translate_arithmetic(emitter, UOP_ADDRESS, UOP_FLAGS_ADD, constant_input(1));
        return true;
    case ZYDIS_MNEMONIC_SUB:
        if (same_register(to, from))
            translate_logic(emitter, UOP_SUBTRACT);
        else
            translate_arithmetic(emitter, UOP_SUBTRACT, UOP_FLAGS_SUBTRACT,
                                 read_operand(emitter, from));
        return true;
    case ZYDIS_MNEMONIC_DEC:
        translate_arithmetic(emitter, UOP_SUBTRACT, UOP_FLAGS_SUBTRACT, constant_input(1));
        return true;
    case ZYDIS_MNEMONIC_NEG: {
        Input value = read_operand(emitter, to);
        emit_flags(emitter, UOP_FLAGS_SUBTRACT, SLOT_ZERO, value, to->size, ALL_FLAGS);
        write_result(emitter, to, UOP_SUBTRACT, SLOT_ZERO, value, 0);
        return true;
    }
    case ZYDIS_MNEMONIC_NOT:
        write_result(emitter, to, UOP_XOR, read_slot(emitter, to), constant_input(-1), 0);
        return true;
    case ZYDIS_MNEMONIC_CMP:
    case ZYDIS_MNEMONIC_TEST: {
        Input b = read_operand(emitter, from);
        emit_flags(emitter, mnemonic == ZYDIS_MNEMONIC_CMP ? UOP_FLAGS_SUBTRACT : UOP_FLAGS_AND,
                   read_slot(emitter, to), b, to->size, ALL_FLAGS);
        return true;
    }
    case ZYDIS_MNEMONIC_AND:
        translate_logic(emitter, UOP_AND);
        return true;
    case ZYDIS_MNEMONIC_OR:
        translate_logic(emitter, UOP_OR);
        return true;
    case ZYDIS_MNEMONIC_XOR:
        translate_logic(emitter, UOP_XOR);
        return true;
    case ZYDIS_MNEMONIC_ADC:
    case ZYDIS_MNEMONIC_SBB:
        translate_with_carry(emitter, mnemonic == ZYDIS_MNEMONIC_ADC ? UOP_ADDRESS : UOP_SUBTRACT);
        return true;
    case ZYDIS_MNEMONIC_MUL:
    case ZYDIS_MNEMONIC_IMUL:
        return translate_multiply(emitter, mnemonic == ZYDIS_MNEMONIC_IMUL);
    case ZYDIS_MNEMONIC_MULX:
        translate_flagless_multiply(emitter);
        return true;
    case ZYDIS_MNEMONIC_DIV:
    case ZYDIS_MNEMONIC_IDIV:
        if (to->size < 32)
            return false;
        compute(emitter, UOP_DIVIDE, read_slot(emitter, to), constant_input(0), to->size,
                mnemonic == ZYDIS_MNEMONIC_IDIV);
        return true;
    case ZYDIS_MNEMONIC_XCHG:
    case ZYDIS_MNEMONIC_XADD:
        translate_exchange(emitter, mnemonic == ZYDIS_MNEMONIC_XADD);
        return true;
    case ZYDIS_MNEMONIC_CMPXCHG:
        return translate_compare_exchange(emitter);
    case ZYDIS_MNEMONIC_CLD:
    case ZYDIS_MNEMONIC_STD:
        emit(emitter, UOP_MOVE, SLOT_DIRECTION, 0,
             constant_input(mnemonic == ZYDIS_MNEMONIC_CLD ? 1 : -1), 64);
        return true;
    default:
        return translate_by_category(emitter);
    }
}
