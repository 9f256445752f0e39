#include "collector/interpreter/x86/emitter.h"

#include <glib.h>

Uop *emit(Emitter *emitter, Operation operation, uint8_t dst, uint8_t a, Input b, unsigned bits)
{
    UopList *list = emitter->list;
    g_assert(list->count < MAX_UOPS_PER_INSTRUCTION);
    g_assert(b.slot == SLOT_ZERO || !b.imm || operation == UOP_ADDRESS || operation == UOP_LOAD ||
             operation == UOP_PREFETCH || operation == UOP_STORE); /* see operand_b() */
    Uop *uop = &list->uops[list->count++];
    *uop = (Uop){operation,          dst,         operation == UOP_MOVE ? SLOT_ZERO : a, b.slot,
                 .shift = 64 - bits, .imm = b.imm};
    return uop;
}

void emit_end(Emitter *emitter, Counter reason)
{
    emit(emitter, UOP_END, 0, 0, constant_input(0), 64)->aux = reason;
    emitter->flags_pending = 0;
}

uint8_t new_temporary(Emitter *emitter)
{
    g_assert(emitter->next_temporary < SLOT_MASK);
    return emitter->next_temporary++;
}

uint8_t compute(Emitter *emitter, Operation operation, uint8_t a, Input b, unsigned bits,
                uint8_t aux)
{
    uint8_t result = new_temporary(emitter);
    emit(emitter, operation, result, a, b, bits)->aux = aux;
    return result;
}

uint8_t copy_of(Emitter *emitter, Input input)
{
    return compute(emitter, UOP_MOVE, SLOT_ZERO, input, 64, 0);
}

static bool has_class(const Operand *operand, ZydisRegisterClass first, ZydisRegisterClass last)
{
    if (operand->type != ZYDIS_OPERAND_TYPE_REGISTER)
        return false;
    ZydisRegisterClass class = ZydisRegisterGetClass(operand->reg.value);
    return class >= first && class <= last;
}

bool is_general(const Operand *operand)
{
    return has_class(operand, ZYDIS_REGCLASS_GPR8, ZYDIS_REGCLASS_GPR64);
}

bool is_vector(const Operand *operand)
{
    return has_class(operand, ZYDIS_REGCLASS_XMM, ZYDIS_REGCLASS_ZMM);
}

uint8_t general_slot(ZydisRegister reg)
{
    if (reg == ZYDIS_REGISTER_NONE)
        return SLOT_ZERO;
    return ZydisRegisterGetLargestEnclosing(ZYDIS_MACHINE_MODE_LONG_64, reg) - ZYDIS_REGISTER_RAX;
}

uint8_t vector_slot(ZydisRegister reg)
{
    int number = (uint8_t)ZydisRegisterGetId(reg);
    return number < NARROW_REGISTERS ? SLOT_VECTOR + number * NARROW_LANES
                                     : SLOT_WIDE_VECTOR + (number - NARROW_REGISTERS) * MAX_LANES;
}

unsigned tracked_lanes(ZydisRegister reg)
{
    return vector_slot(reg) < SLOT_WIDE_VECTOR ? NARROW_LANES : MAX_LANES;
}

void fill_lanes(Emitter *emitter, ZydisRegister reg, unsigned first, uint8_t pair)
{
    for (unsigned lane = first; lane < tracked_lanes(reg); lane += 2)
        emit(emitter, UOP_MOVE_PAIR, vector_slot(reg) + lane, pair, constant_input(0), 64);
}

bool is_mask(const Operand *operand)
{
    return has_class(operand, ZYDIS_REGCLASS_MASK, ZYDIS_REGCLASS_MASK);
}

uint8_t mask_slot(ZydisRegister reg)
{
    return SLOT_MASK + (reg - ZYDIS_REGISTER_K0);
}

static bool is_high_byte(ZydisRegister reg)
{
    return reg >= ZYDIS_REGISTER_AH && reg <= ZYDIS_REGISTER_BH;
}

static Input wide_constant(Emitter *emitter, int64_t value)
{
    if (value == (int32_t)value)
        return constant_input(value);
    uint8_t slot = new_temporary(emitter);
    emit(emitter, UOP_CONSTANT, slot, SLOT_ZERO, constant_input((int32_t)value), 64)->target =
        (uint64_t)value >> 32;
    return slot_input(slot);
}

uint8_t repeated_constant(Emitter *emitter, uint64_t element, unsigned bits)
{
    Input constant = wide_constant(emitter, element * (UINT64_MAX / (UINT64_MAX >> (64 - bits))));
    return constant.imm ? copy_of(emitter, constant) : constant.slot;
}

uint8_t compute_address(Emitter *emitter, Address address, unsigned bits)
{
    return compute(emitter, UOP_ADDRESS, address.base, (Input){address.index, address.displacement},
                   bits, address.scale_bits);
}

Address address_of(Emitter *emitter, const Operand *operand)
{
    const ZydisDecodedOperandMem *memory = &operand->mem;
    Address address = {general_slot(memory->base), general_slot(memory->index),
                       memory->scale ? __builtin_ctz(memory->scale) : 0, memory->disp.value};
    if (emitter->instruction->address_width == 32)
        address = (Address){.base = compute_address(emitter, address, 32), .index = SLOT_ZERO};
    if (memory->type == ZYDIS_MEMOP_TYPE_AGEN)
        return address;
    if (memory->segment == ZYDIS_REGISTER_GS)
        address.base = SLOT_UNKNOWN;
    else if (memory->segment == ZYDIS_REGISTER_FS)
        address.base = compute(emitter, UOP_ADDRESS, address.base, slot_input(SLOT_FS), 64, 0);
    return address;
}

void emit_access(Emitter *emitter, Operation operation, Input data, Address address, unsigned bits)
{
    Uop *uop = emit(emitter, operation, data.slot, address.base,
                    (Input){address.index, address.displacement}, bits);
    uop->aux = address.scale_bits;
    uop->target = data.imm;
}

Input read_operand(Emitter *emitter, const Operand *operand)
{
    if (operand->type == ZYDIS_OPERAND_TYPE_IMMEDIATE)
        return wide_constant(emitter, operand->imm.value.s);
    if (operand->type == ZYDIS_OPERAND_TYPE_MEMORY) {
        Input loaded = slot_input(new_temporary(emitter));
        emit_access(emitter, UOP_LOAD, loaded, address_of(emitter, operand), operand->size);
        return loaded;
    }
    uint8_t slot = general_slot(operand->reg.value);
    if (is_high_byte(operand->reg.value))
        slot = compute(emitter, UOP_SHIFT_RIGHT, slot, constant_input(8), 16, 63);
    return slot_input(slot);
}

uint8_t read_slot(Emitter *emitter, const Operand *operand)
{
    Input input = read_operand(emitter, operand);
    return input.imm ? copy_of(emitter, input) : input.slot;
}

void write_operand(Emitter *emitter, const Operand *operand, Input value)
{
    if (operand->type == ZYDIS_OPERAND_TYPE_MEMORY) {
        emit_access(emitter, UOP_STORE, value, address_of(emitter, operand), operand->size);
        return;
    }
    uint8_t slot = general_slot(operand->reg.value);
    Uop *uop =
        emit(emitter, operand->size >= 32 ? UOP_MOVE : UOP_MERGE, slot, slot, value, operand->size);
    uop->aux = is_high_byte(operand->reg.value) ? 8 : 0;
}

uint8_t write_result(Emitter *emitter, const Operand *operand, Operation operation, uint8_t a,
                     Input b, uint8_t aux)
{
    if (is_general(operand) && operand->size >= 32) {
        uint8_t slot = general_slot(operand->reg.value);
        emit(emitter, operation, slot, a, b, operand->size)->aux = aux;
        return slot;
    }
    uint8_t result = compute(emitter, operation, a, b, operand->size, aux);
    write_operand(emitter, operand, slot_input(result));
    return result;
}

void emit_flags(Emitter *emitter, Operation operation, uint8_t a, Input b, unsigned bits,
                uint8_t mask)
{
    mask &= emitter->flags_pending;
    if (!mask)
        return;
    emitter->flags_uop = emit(emitter, operation, mask, a, b, bits);
    emitter->flags_uop->condition = SLOT_ZERO;
    emitter->flags_pending &= ~mask;
}

void set_condition(Uop *uop, unsigned code)
{
    /* Each flag's truth table, from which the conditions' tables are built. */
    enum {
        CARRY = 0xaaaa,
        ZERO = 0xcccc,
        SIGN = 0xf0f0,
        OVERFLOW = 0xff00
    };
    static const struct {
        uint16_t table;
        uint8_t flags;
    } conditions[8] = {
        {OVERFLOW, FLAG_OVERFLOW},
        {CARRY, FLAG_CARRY},
        {ZERO, FLAG_ZERO},
        {CARRY | ZERO, FLAG_CARRY | FLAG_ZERO},
        {SIGN, FLAG_SIGN},
        {CARRY & ZERO, FLAG_CARRY | FLAG_ZERO | FLAG_PARITY},
        {SIGN ^ OVERFLOW, FLAG_SIGN | FLAG_OVERFLOW},
        {(SIGN ^ OVERFLOW) | ZERO, FLAG_SIGN | FLAG_OVERFLOW | FLAG_ZERO},
    };
    uop->condition = conditions[code / 2].table ^ (code % 2 ? 0xffff : 0);
    uop->aux = conditions[code / 2].flags;
}
