/*
 * Translates one x86-64 instruction, by the first translator that knows it. A flag that it writes
 * is in one of three states: dead, so that no micro-op need set it; set by the translator; or live
 * and left out, and then made unknown here.
 */
#include "collector/interpreter/x86/emitter.h"

static uint8_t our_flags(ZydisAccessedFlagsMask mask)
{
    return (mask & ZYDIS_CPUFLAG_CF ? FLAG_CARRY : 0) | (mask & ZYDIS_CPUFLAG_ZF ? FLAG_ZERO : 0) |
           (mask & ZYDIS_CPUFLAG_SF ? FLAG_SIGN : 0) |
           (mask & ZYDIS_CPUFLAG_OF ? FLAG_OVERFLOW : 0);
}

static void forget_pending_flags(Emitter *emitter)
{
    uint8_t pending = emitter->flags_pending;
    if (!pending)
        return;
    if (!emitter->flags_uop)
        emit_flags(emitter, UOP_FLAGS_AND, SLOT_ZERO, constant_input(0), 64, pending);
    emitter->flags_uop->dst |= pending;
    emitter->flags_uop->aux |= pending;
}

static void make_sum(Uop *uop, uint8_t a, uint8_t b, int32_t factor, int32_t imm)
{
    *uop = (Uop){UOP_ADDRESS, uop->dst, a, b, uop->shift, .imm = imm, factor};
}

/* Rewrites it as a UOP_ADDRESS or UOP_COMPARE if it can, so that dispatch is easier to predict. */
static void canonicalize(Uop *uop)
{
    bool sets_plain_flags = uop->dst == ALL_FLAGS && !uop->aux && uop->condition == SLOT_ZERO;
    int count = uop->imm & uop->aux;
    switch (uop->operation) {
    case UOP_ADDRESS:
        uop->target = 1 << uop->aux;
        break;
    case UOP_MOVE:
        /* Other slots often have unknown bits, which would send a sum down the slow path. */
        if (uop->b <= SLOT_ZERO)
            make_sum(uop, SLOT_ZERO, uop->b, 1, uop->imm);
        break;
    case UOP_SUBTRACT:
        if (uop->imm != INT32_MIN)
            make_sum(uop, uop->a, uop->b, -1, -uop->imm);
        break;
    case UOP_MULTIPLY:
        if (uop->b == SLOT_ZERO)
            make_sum(uop, SLOT_ZERO, uop->a, uop->imm, 0);
        break;
    case UOP_SHIFT_LEFT:
        if (uop->b == SLOT_ZERO && count < 31)
            make_sum(uop, SLOT_ZERO, uop->a, 1 << count, 0);
        break;
    case UOP_FLAGS_SUBTRACT:
        if (sets_plain_flags)
            uop->operation = UOP_COMPARE;
        break;
    case UOP_FLAGS_AND:
        if (sets_plain_flags && uop->a == uop->b && !uop->imm)
            *uop = (Uop){UOP_COMPARE, 0, uop->a, SLOT_ZERO, .shift = uop->shift};
        break;
    default:
        break;
    }
}

void translate_instruction(const Decoded *decoded, uint32_t end, bool keeps_flags, UopList *list)
{
    Emitter emitter = {
        .list = list,
        .instruction = &decoded->instruction,
        .operands = decoded->operands,
        .end = end,
        .next_temporary = SLOT_TEMPORARY,
        .flags_pending = keeps_flags ? our_flags(flags_written(&decoded->instruction)) : 0,
    };
    list->count = 0;
    if (!translate_control(&emitter) && !translate_integer(&emitter) && !translate_bits(&emitter) &&
        !translate_shuffle(&emitter) && !translate_packed(&emitter) && !translate_float(&emitter))
        translate_unmodelled(&emitter);
    forget_pending_flags(&emitter);
    if (list->count == 0)
        emit(&emitter, UOP_NOTHING, 0, 0, constant_input(0), 64);
    for (uint32_t i = 0; i < list->count; i++)
        canonicalize(&list->uops[i]);
}

/* Flags are dead at calls and returns, where the interpreter forgets them, and live at jumps. */
void describe_flow(const ZydisDecodedInstruction *instruction, Operation last, Form *form)
{
    bool forgets_flags = last == UOP_CALL || last == UOP_CALL_INDIRECT || last == UOP_RETURN;
    form->writes_flags = forgets_flags ? ALL_FLAGS : our_flags(flags_written(instruction));
    ZydisAccessedFlagsMask tested = instruction->cpu_flags->tested;
    form->reads_flags = our_flags(tested) || tested & ZYDIS_CPUFLAG_PF ||
                        (instruction->meta.branch_type != ZYDIS_BRANCH_TYPE_NONE && !forgets_flags);
    form->falls_through =
        last != UOP_END && last != UOP_JUMP && last != UOP_JUMP_INDIRECT && last != UOP_RETURN;
    form->has_target =
        last == UOP_JUMP || last == UOP_CALL || last == UOP_BRANCH || last == UOP_BRANCH_ON_VALUE;
}
