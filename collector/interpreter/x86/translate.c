/*
 * Translates a block of x86-64 instructions. Zydis decodes them, a backward pass finds which flags
 * are live after each, and each then goes to the first translator that knows it. A flag that an
 * instruction writes is in one of three states: dead, so that no micro-op need set it; set by the
 * translator; or live and left out, and then made unknown here. Flags count as dead at calls and
 * returns, where the interpreter forgets them, and as live at any other end of a block.
 */
#include "collector/interpreter/translate.h"

#include "collector/interpreter/x86/emitter.h"

typedef struct {
    ZydisDecodedInstruction instruction;
    Operand operands[ZYDIS_MAX_OPERAND_COUNT];
    uint8_t flags_pending, flags_read;
} Decoded;

static uint8_t our_flags(ZydisAccessedFlagsMask mask)
{
    return (mask & ZYDIS_CPUFLAG_CF ? FLAG_CARRY : 0) | (mask & ZYDIS_CPUFLAG_ZF ? FLAG_ZERO : 0) |
           (mask & ZYDIS_CPUFLAG_SF ? FLAG_SIGN : 0) |
           (mask & ZYDIS_CPUFLAG_OF ? FLAG_OVERFLOW : 0);
}

static bool ends_block(const ZydisDecodedInstruction *instruction)
{
    return instruction->meta.branch_type != ZYDIS_BRANCH_TYPE_NONE ||
           instruction->meta.category == ZYDIS_CATEGORY_INTERRUPT;
}

static void find_live_flags(Decoded *decoded, size_t count)
{
    uint8_t live = ALL_FLAGS, read = 0;
    for (size_t i = count; i-- > 0;) {
        const ZydisDecodedInstruction *instruction = &decoded[i].instruction;
        if (instruction->meta.category == ZYDIS_CATEGORY_CALL ||
            instruction->meta.category == ZYDIS_CATEGORY_RET)
            live = 0;
        const ZydisAccessedFlags *flags = instruction->cpu_flags;
        uint8_t written = our_flags(flags_written(instruction));
        decoded[i].flags_pending = written & live;
        decoded[i].flags_read = read;
        uint8_t tested = our_flags(flags->tested) |
                         (flags->tested & ZYDIS_CPUFLAG_PF ? FLAG_CARRY | FLAG_ZERO : 0);
        live = (live & ~written) | tested;
        read = (read & ~written) | tested;
    }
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

static void translate_instruction(UopBlock *block, const Decoded *decoded)
{
    Emitter emitter = {
        .block = block,
        .instruction = &decoded->instruction,
        .operands = decoded->operands,
        .offset = block->end,
        .next_temporary = SLOT_TEMPORARY,
        .flags_pending = decoded->flags_pending,
        .flags_read = decoded->flags_read,
    };
    uint32_t first = block->count;
    if (!translate_control(&emitter) && !translate_integer(&emitter) && !translate_bits(&emitter) &&
        !translate_shuffle(&emitter) && !translate_packed(&emitter) && !translate_float(&emitter))
        translate_unmodelled(&emitter);
    forget_pending_flags(&emitter);
    if (block->count == first)
        emit(&emitter, UOP_NOTHING, 0, 0, constant_input(0), 64);
    block->end += decoded->instruction.length;
    block->instruction_count++;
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

void translate_block(const uint8_t *code, size_t size, uint32_t offset, UopBlock *block)
{
    ZydisDecoder decoder;
    ZydisDecoderInit(&decoder, ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_STACK_WIDTH_64);
    Decoded decoded[MAX_BLOCK_INSTRUCTIONS];
    size_t count = 0;
    for (size_t used = 0; count < MAX_BLOCK_INSTRUCTIONS;) {
        ZydisDecodedInstruction *instruction = &decoded[count].instruction;
        if (ZYAN_FAILED(ZydisDecoderDecodeFull(&decoder, code + used, size - used, instruction,
                                               decoded[count].operands)))
            break;
        count++;
        used += instruction->length;
        if (ends_block(instruction))
            break;
    }

    block->count = block->instruction_count = 0;
    block->end = offset;
    if (count == 0) {
        emit_end(&(Emitter){.block = block, .offset = offset}, COUNTER_ENDED_INSTRUCTION);
        block->end++;
        block->instruction_count++;
    }
    find_live_flags(decoded, count);
    for (size_t i = 0; i < count; i++)
        translate_instruction(block, &decoded[i]);
    for (uint32_t i = 0; i < block->count; i++)
        canonicalize(&block->uops[i]);

    Operation last = block->uops[block->count - 1].operation;
    block->falls_through =
        last != UOP_END && last != UOP_JUMP && last != UOP_JUMP_INDIRECT && last != UOP_RETURN;
}
