/*
 * Instructions whose results we do not compute. A look-ahead passes one only if it is of a kind
 * whose operands name all that it changes.
 */
#include "collector/interpreter/x86/emitter.h"

enum {
    MAX_STORE_BITS = 512,
};

static bool changes_nothing(const ZydisDecodedInstruction *instruction)
{
    ZydisInstructionCategory category = instruction->meta.category;
    ZydisMnemonic mnemonic = instruction->mnemonic;
    return category == ZYDIS_CATEGORY_NOP || category == ZYDIS_CATEGORY_WIDENOP ||
           category == ZYDIS_CATEGORY_PREFETCH || mnemonic == ZYDIS_MNEMONIC_ENDBR64 ||
           mnemonic == ZYDIS_MNEMONIC_LFENCE || mnemonic == ZYDIS_MNEMONIC_SFENCE ||
           mnemonic == ZYDIS_MNEMONIC_MFENCE;
}

static bool names_all_effects(const ZydisDecodedInstruction *instruction)
{
    static const ZydisInstructionCategory categories[] = {
#define C(name) ZYDIS_CATEGORY_##name
        C(ADOX_ADCX),     C(AES),         C(AVX),        C(AVX2),       C(AVX2GATHER), C(AVX512),
        C(AVX512_BITALG), C(AVX512_VBMI), C(BINARY),     C(BITBYTE),    C(BLEND),      C(BMI1),
        C(BMI2),          C(BROADCAST),   C(COMPRESS),   C(CONFLICT),   C(CONVERT),    C(DATAXFER),
        C(EXPAND),        C(FCMOV),       C(FLAGOP),     C(FP16),       C(GATHER),     C(GFNI),
        C(IFMA),          C(KMASK),       C(LOGICAL),    C(LOGICAL_FP), C(LZCNT),      C(MMX),
        C(PCLMULQDQ),     C(RDPID),       C(RDRAND),     C(RDSEED),     C(ROTATE),     C(SEMAPHORE),
        C(SHA),           C(SHIFT),       C(SSE),        C(STTNI),      C(VAES),       C(VBMI2),
        C(VEX),           C(VFMA),        C(VPCLMULQDQ), C(X87_ALU),
#undef C
    };
    switch (instruction->mnemonic) {
    case ZYDIS_MNEMONIC_CLI:
    case ZYDIS_MNEMONIC_STI:
    case ZYDIS_MNEMONIC_FXRSTOR:
    case ZYDIS_MNEMONIC_FXRSTOR64:
    case ZYDIS_MNEMONIC_VZEROALL:
        return false;
    case ZYDIS_MNEMONIC_CPUID:
    case ZYDIS_MNEMONIC_RDTSC:
    case ZYDIS_MNEMONIC_RDTSCP:
        return true;
    default:
        for (size_t i = 0; i < sizeof categories / sizeof *categories; i++)
            if (instruction->meta.category == categories[i])
                return !(instruction->attributes & ZYDIS_ATTRIB_IS_PRIVILEGED);
        return false;
    }
}

static bool is_written(const Operand *operand)
{
    return operand->actions & ZYDIS_OPERAND_ACTION_MASK_WRITE;
}

static bool can_forget(const Operand *operand)
{
    if (operand->type == ZYDIS_OPERAND_TYPE_MEMORY)
        return operand->mem.type == ZYDIS_MEMOP_TYPE_MEM && operand->size > 0 &&
               operand->size <= MAX_STORE_BITS;
    ZydisRegisterClass class = ZydisRegisterGetClass(operand->reg.value);
    return class != ZYDIS_REGCLASS_IP && class != ZYDIS_REGCLASS_SEGMENT;
}

static void forget_memory(Emitter *emitter, const Operand *operand)
{
    uint8_t start = compute_address(emitter, address_of(emitter, operand), 64);
    for (unsigned done = 0; done < operand->size; done += 64) {
        unsigned rest = operand->size - done;
        emit_access(emitter, UOP_STORE, slot_input(SLOT_UNKNOWN),
                    (Address){start, SLOT_ZERO, .displacement = done / 8}, rest < 64 ? rest : 64);
    }
}

static void forget_register(Emitter *emitter, const Operand *operand)
{
    if (is_general(operand)) {
        /* Only a write that is sure to happen clears the upper half. */
        bool clears_top = operand->size == 32 && (operand->actions & ZYDIS_OPERAND_ACTION_WRITE) &&
                          emitter->instruction->mnemonic != ZYDIS_MNEMONIC_TZCNT &&
                          emitter->instruction->mnemonic != ZYDIS_MNEMONIC_LZCNT &&
                          emitter->instruction->meta.category != ZYDIS_CATEGORY_SEMAPHORE;
        emit(emitter, UOP_MOVE, general_slot(operand->reg.value), 0, slot_input(SLOT_UNKNOWN),
             clears_top ? 32 : 64);
    } else if (is_mask(operand)) {
        emit(emitter, UOP_MOVE, mask_slot(operand->reg.value), 0, slot_input(SLOT_UNKNOWN), 64);
    } else if (is_vector(operand) &&
               emitter->instruction->encoding == ZYDIS_INSTRUCTION_ENCODING_LEGACY) {
        emit(emitter, UOP_MOVE_PAIR, vector_slot(operand->reg.value), SLOT_UNKNOWN,
             constant_input(0), 64);
    } else if (is_vector(operand)) {
        fill_lanes(emitter, operand->reg.value, 0, SLOT_UNKNOWN);
    }
}

static Counter reason_to_end(const ZydisDecodedInstruction *instruction)
{
    if (instruction->meta.category == ZYDIS_CATEGORY_SYSCALL)
        return COUNTER_ENDED_SYSTEM_CALL;
    if (instruction->mnemonic == ZYDIS_MNEMONIC_PAUSE)
        return COUNTER_ENDED_SPIN_WAIT;
    return COUNTER_ENDED_INSTRUCTION;
}

void translate_unmodelled(Emitter *emitter)
{
    const ZydisDecodedInstruction *instruction = emitter->instruction;
    if (instruction->meta.category == ZYDIS_CATEGORY_PREFETCH)
        emit_access(emitter, UOP_PREFETCH, slot_input(SLOT_ZERO),
                    address_of(emitter, emitter->operands), 8);
    if (changes_nothing(instruction))
        return;
    const Operand *operands = emitter->operands, *end = operands + instruction->operand_count;
    bool passable = names_all_effects(instruction);
    for (const Operand *operand = operands; operand < end; operand++)
        passable = passable && (!is_written(operand) || can_forget(operand));
    if (!passable) {
        emit_end(emitter, reason_to_end(instruction));
        return;
    }
    for (const Operand *operand = operands; operand < end; operand++)
        if (is_written(operand) && operand->type == ZYDIS_OPERAND_TYPE_MEMORY)
            forget_memory(emitter, operand);
    for (const Operand *operand = operands; operand < end; operand++)
        if (is_written(operand))
            forget_register(emitter, operand);
    /* Zydis omits some of the flags that an instruction clears, as for vptest. */
    if (flags_written(instruction))
        emitter->flags_pending = ALL_FLAGS;
}
