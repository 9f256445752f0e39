#include "collector/interpreter/x86/lanes.h"

#include <glib.h>

static unsigned operand_lanes(const Operand *operand)
{
    if (is_vector(operand))
        return ZydisRegisterGetWidth(ZYDIS_MACHINE_MODE_LONG_64, operand->reg.value) / 64;
    return (operand->size + 63) / 64;
}

static bool is_supported(const Operand *operand)
{
    if (is_vector(operand))
        return operand_lanes(operand) <= tracked_lanes(operand->reg.value);
    return operand->type == ZYDIS_OPERAND_TYPE_MEMORY || is_general(operand) || is_mask(operand);
}

bool apply_vector_rule(Emitter *emitter, const VectorRule rules[ZYDIS_MNEMONIC_MAX_VALUE + 1])
{
    const ZydisDecodedInstruction *instruction = emitter->instruction;
    const VectorRule *rule = &rules[instruction->mnemonic];
    if (!rule->translate || instruction->encoding == ZYDIS_INSTRUCTION_ENCODING_MVEX ||
        (instruction->avx.broadcast.mode && !instruction->avx.broadcast.is_static))
        return false;
    VectorForm form = {emitter, .lanes = 2, .element_bits = rule->element_bits, rule->detail};
    const Operand *data[ZYDIS_MAX_OPERAND_COUNT_VISIBLE];
    unsigned count = 0;
    for (unsigned i = 0; i < instruction->operand_count_visible; i++) {
        const Operand *operand = &emitter->operands[i];
        if (operand->type == ZYDIS_OPERAND_TYPE_IMMEDIATE) {
            form.immediate = operand->imm.value.u;
        } else if (operand->encoding == ZYDIS_OPERAND_ENCODING_MASK) {
            form.mask = operand->reg.value == ZYDIS_REGISTER_K0 ? 0 : mask_slot(operand->reg.value);
        } else if (is_supported(operand)) {
            data[count++] = operand;
            form.lanes = MAX(form.lanes, operand_lanes(operand));
        } else {
            return false;
        }
    }
    if (count == 0)
        return false;
    form.to = data[0];
    form.left = data[count > 2];
    form.right = data[count - 1];
    rule->translate(&form);
    return true;
}

static void access_lanes(const VectorForm *form, Operation operation, const Operand *operand,
                         const Lanes *lanes)
{
    Address address = address_of(form->emitter, operand);
    for (unsigned lane = 0; lane < operand_lanes(operand); lane++, address.displacement += 8)
        emit_access(form->emitter, operation, slot_input(lanes->slots[lane]), address,
                    MIN(operand->size, 64));
}

Lanes read_lanes(const VectorForm *form, const Operand *operand)
{
    Lanes lanes;
    for (unsigned lane = 0; lane < MAX_LANES; lane++)
        lanes.slots[lane] = lane >= operand_lanes(operand) ? SLOT_ZERO
                            : is_vector(operand)           ? vector_slot(operand->reg.value) + lane
                            : is_mask(operand)             ? mask_slot(operand->reg.value)
                            : is_general(operand)          ? general_slot(operand->reg.value)
                                                           : new_temporary(form->emitter);
    if (operand->type == ZYDIS_OPERAND_TYPE_MEMORY)
        access_lanes(form, UOP_LOAD, operand, &lanes);
    return lanes;
}

uint8_t compute_packed(const VectorForm *form, Operation operation, uint8_t a, uint8_t b,
                       uint8_t aux)
{
    return compute(form->emitter, operation, a, slot_input(b), form->element_bits, aux);
}

uint8_t gather_signs(const VectorForm *form, Lanes lanes)
{
    uint8_t signs = new_temporary(form->emitter);
    for (unsigned lane = 0; lane < form->lanes; lane++)
        emit(form->emitter, UOP_GATHER_SIGNS, signs, lane ? signs : SLOT_ZERO,
             slot_input(lanes.slots[lane]), form->element_bits)
            ->aux = lane * 64 / form->element_bits;
    return signs;
}

static Lanes apply_mask(const VectorForm *form, Lanes lanes)
{
    Emitter *emitter = form->emitter;
    bool keeps = emitter->instruction->avx.mask.mode != ZYDIS_MASK_MODE_ZEROING;
    Lanes old = keeps ? read_lanes(form, form->to) : lanes;
    for (unsigned lane = 0; lane < operand_lanes(form->to); lane++) {
        uint8_t result = new_temporary(emitter), scratch = emitter->next_temporary;
        uint8_t chosen = compute_packed(form, UOP_SPREAD_BITS, form->mask, SLOT_ZERO,
                                        lane * 64 / form->element_bits);
        emit(emitter, UOP_AND, result, chosen, slot_input(lanes.slots[lane]), 64);
        if (keeps) {
            emit(emitter, UOP_AND_NOT, chosen, chosen, slot_input(old.slots[lane]), 64);
            emit(emitter, UOP_OR, result, result, slot_input(chosen), 64);
        }
        lanes.slots[lane] = result;
        emitter->next_temporary = scratch;
    }
    return lanes;
}

static bool may_read(const Uop *uop, uint8_t slot)
{
    return uop->a == slot || uop->b == slot ||
           (uop->operation == UOP_SHUFFLE_BYTES && uop->a + 1 == slot) ||
           ((uop->operation == UOP_TERNARY || uop->operation == UOP_FUSED) &&
            uop->condition == slot);
}

/* Has the micro-op that made a temporary write to `slot` instead, which saves a move. */
static bool redirect(Emitter *emitter, const Lanes *lanes, unsigned lane, uint8_t slot)
{
    uint8_t temporary = lanes->slots[lane];
    if (temporary < SLOT_TEMPORARY || temporary >= SLOT_MASK)
        return false;
    for (unsigned other = 0; other < MAX_LANES; other++)
        if (other != lane && (lanes->slots[other] == temporary || lanes->slots[other] == slot))
            return false;
    for (Uop *uop = &emitter->list->uops[emitter->list->count - 1];; uop--) {
        if (uop->dst == temporary) {
            uop->dst = slot;
            return true;
        }
        if (may_read(uop, temporary) || may_read(uop, slot))
            return false;
    }
}

static void write_register(const VectorForm *form, Lanes lanes)
{
    Emitter *emitter = form->emitter;
    unsigned first = vector_slot(form->to->reg.value), count = operand_lanes(form->to);
    for (unsigned lane = 0; lane < count; lane++)
        if (redirect(emitter, &lanes, lane, first + lane))
            lanes.slots[lane] = first + lane;
    for (unsigned lane = 0; lane < count; lane++)
        if (lanes.slots[lane] >= first && lanes.slots[lane] < first + lane)
            lanes.slots[lane] = copy_of(emitter, slot_input(lanes.slots[lane]));
    for (unsigned lane = 0; lane < count; lane++) {
        const uint8_t *from = &lanes.slots[lane];
        if (*from == first + lane)
            continue;
        if (lane % 2 == 0 && (from[1] == *from + 1 || (*from == SLOT_ZERO && from[1] == *from)))
            emit(emitter, UOP_MOVE_PAIR, first + lane++, *from, constant_input(0), 64);
        else
            emit(emitter, UOP_MOVE, first + lane, 0, slot_input(*from), 64);
    }
    if (emitter->instruction->encoding != ZYDIS_INSTRUCTION_ENCODING_LEGACY)
        fill_lanes(emitter, form->to->reg.value, count, SLOT_ZERO);
}

void write_lanes(const VectorForm *form, Lanes lanes)
{
    Emitter *emitter = form->emitter;
    if (is_mask(form->to)) {
        emit(emitter, form->mask ? UOP_AND : UOP_MOVE, mask_slot(form->to->reg.value), form->mask,
             slot_input(lanes.slots[0]), 64);
        return;
    }
    if (form->mask)
        lanes = apply_mask(form, lanes);
    if (is_vector(form->to))
        write_register(form, lanes);
    else if (is_general(form->to))
        write_operand(emitter, form->to, slot_input(lanes.slots[0]));
    else
        access_lanes(form, UOP_STORE, form->to, &lanes);
}
