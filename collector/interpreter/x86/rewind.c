#include "collector/interpreter/x86/rewind.h"

#include "collector/interpreter/x86/emitter.h"
#include "collector/interpreter/x86/joins.h"

enum {
    MAX_REMEMBERED_FUNCTIONS = 1024,
    MAX_CODE_BYTES = 8 << 20, /* they are all searched for each function */
};

typedef struct {
    const Image *image;
    uint64_t start;
} FunctionKey;

struct Rewinder {
    GHashTable *marks; /* FunctionKey to the result of joins_find() */
};

typedef struct {
    uint32_t reads, writes; /* a bit for each general register */
    bool writes_vectors, writes_others;
    bool reads_others; /* memory, a vector or the time, which may be different now */
} Effects;

static guint key_hash(const void *key)
{
    return g_int64_hash(&((const FunctionKey *)key)->start);
}

static gboolean key_equal(const void *left, const void *right)
{
    const FunctionKey *a = left, *b = right;
    return a->image == b->image && a->start == b->start;
}

Rewinder *rewinder_new(void)
{
    Rewinder *rewinder = g_new(Rewinder, 1);
    rewinder->marks = g_hash_table_new_full(key_hash, key_equal, g_free, g_free);
    return rewinder;
}

void rewinder_free(Rewinder *rewinder)
{
    if (!rewinder)
        return;
    g_hash_table_unref(rewinder->marks);
    g_free(rewinder);
}

static const uint8_t *marks_of(Rewinder *rewinder, Image *image, CodeSpan function)
{
    FunctionKey key = {image, function.start};
    void *marks = NULL;
    if (g_hash_table_lookup_extended(rewinder->marks, &key, NULL, &marks))
        return marks;
    if (g_hash_table_size(rewinder->marks) == MAX_REMEMBERED_FUNCTIONS)
        g_hash_table_remove_all(rewinder->marks);
    marks = joins_find(image, function);
    g_hash_table_insert(rewinder->marks, g_memdup2(&key, sizeof key), marks);
    return marks;
}

static uint32_t register_bit(ZydisRegister reg)
{
    ZydisRegister whole = ZydisRegisterGetLargestEnclosing(ZYDIS_MACHINE_MODE_LONG_64, reg);
    bool is_whole = ZydisRegisterGetClass(whole) == ZYDIS_REGCLASS_GPR64;
    return is_whole ? 1U << general_slot(whole) : 0;
}

static bool decode(Image *image, uint64_t vaddr, ZydisDecodedInstruction *instruction,
                   Operand *operands)
{
    uint8_t code[ZYDIS_MAX_INSTRUCTION_LENGTH];
    size_t size = image_read(image, vaddr, code, sizeof code);
    ZydisDecoder decoder;
    ZydisDecoderInit(&decoder, ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_STACK_WIDTH_64);
    return ZYAN_SUCCESS(ZydisDecoderDecodeFull(&decoder, code, size, instruction, operands));
}

/* A repeated string instruction, a gather or a scatter is interrupted with a part of its work done.
 */
static bool may_be_under_way(Image *image, uint64_t vaddr)
{
    ZydisDecodedInstruction instruction;
    Operand operands[ZYDIS_MAX_OPERAND_COUNT];
    if (!decode(image, vaddr, &instruction, operands))
        return true;
    for (size_t i = 0; i < instruction.operand_count; i++)
        if (operands[i].type == ZYDIS_OPERAND_TYPE_MEMORY &&
            operands[i].mem.type == ZYDIS_MEMOP_TYPE_VSIB)
            return true;
    return instruction.attributes &
           (ZYDIS_ATTRIB_HAS_REP | ZYDIS_ATTRIB_HAS_REPE | ZYDIS_ATTRIB_HAS_REPNE);
}

/*
 * What is not run again keeps its old results. So it may depend on nothing that time or the others
 * change: the state is then the one in which a thread would be that had waited before them all.
 */
static bool can_pass(const Effects *effects, uint32_t overwritten)
{
    return effects->writes_vectors ? !effects->writes_others && !(effects->reads & overwritten)
                                   : !effects->reads_others;
}

static bool is_straight(const ZydisDecodedInstruction *instruction)
{
    ZydisInstructionCategory category = instruction->meta.category;
    return category == ZYDIS_CATEGORY_COND_BR || category == ZYDIS_CATEGORY_CMOV ||
           category == ZYDIS_CATEGORY_SETCC || category == ZYDIS_CATEGORY_NOP ||
           category == ZYDIS_CATEGORY_WIDENOP || instruction->mnemonic == ZYDIS_MNEMONIC_LEA ||
           names_all_effects(instruction);
}

/* Fails for what a rewind cannot pass, such as a store or a call. */
static bool find_effects(Image *image, uint64_t vaddr, Effects *effects)
{
    ZydisDecodedInstruction instruction;
    Operand operands[ZYDIS_MAX_OPERAND_COUNT];
    if (!decode(image, vaddr, &instruction, operands) || !is_straight(&instruction))
        return false;
    *effects = (Effects){.writes_others = flags_written(&instruction),
                         .reads_others = instruction.meta.category == ZYDIS_CATEGORY_SYSTEM};
    for (const Operand *each = operands; each < operands + instruction.operand_count; each++) {
        bool is_written = each->actions & ZYDIS_OPERAND_ACTION_MASK_WRITE;
        if (each->type == ZYDIS_OPERAND_TYPE_MEMORY) {
            if (is_written)
                return false;
            effects->reads |= register_bit(each->mem.base) | register_bit(each->mem.index);
            effects->reads_others |= each->mem.type != ZYDIS_MEMOP_TYPE_AGEN &&
                                     instruction.mnemonic != ZYDIS_MNEMONIC_NOP;
        } else if (is_vector(each) || is_mask(each)) {
            effects->writes_vectors |= is_written;
            effects->reads_others = true;
        } else if (each->type == ZYDIS_OPERAND_TYPE_REGISTER) {
            *(is_written ? &effects->writes : &effects->reads) |= register_bit(each->reg.value);
            effects->writes_others |= is_written;
        }
    }
    effects->writes_vectors |= instruction.mnemonic == ZYDIS_MNEMONIC_VZEROUPPER;
    return true;
}

static bool is_small(const Image *image)
{
    size_t count = 0, total = 0;
    const CodeSegment *segments = image_segments(image, &count);
    for (size_t i = 0; i < count; i++)
        total += segments[i].size;
    return total <= MAX_CODE_BYTES;
}

Rewind rewinder_find(Rewinder *rewinder, Image *image, uint64_t vaddr)
{
    Rewind rewind = {0};
    if (!is_small(image) || may_be_under_way(image, vaddr))
        return rewind;
    CodeSpan function = image_function_at(image, vaddr);
    const uint8_t *marks = function.end ? marks_of(rewinder, image, function) : NULL;
    uint64_t at = vaddr - function.start;
    uint32_t overwritten = 0;
    for (int i = 0; marks && i < MAX_REWOUND_INSTRUCTIONS && marks[at] == MARK_INSTRUCTION; i++) {
        uint64_t after = at;
        while (!(marks[--at] & MARK_INSTRUCTION))
            continue;
        Effects effects;
        if (!find_effects(image, function.start + at, &effects) || !can_pass(&effects, overwritten))
            break;
        overwritten |= effects.writes;
        if (effects.writes_vectors) {
            rewind.vaddrs[rewind.count] = function.start + at;
            rewind.lengths[rewind.count++] = after - at;
        }
    }
    return rewind;
}
