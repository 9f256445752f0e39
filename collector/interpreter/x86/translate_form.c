/*
 * Makes the templates of a form from one instruction of it.
 *
 * The translators of single instructions know nothing of parameters. So we translate the
 * instruction twice, with two sets of made-up registers and constants, between which each parameter
 * changes by another amount. A field of a micro-op that changes by one of those amounts is that
 * parameter plus a constant. This is sound because the translators decide nothing by a parameter's
 * value. If the two translations differ in any other way, the form ends the look-ahead.
 */
#include <string.h>

#include "collector/interpreter/x86/emitter.h"
#include "collector/interpreter/x86/encoding.h"

/* No two of the vector registers are neighbours, whose lanes could be moved as a pair. */
static const OperandFields examples[2] = {
    {.reg = 1, .rm = 5, .vvvv = 9, .index = 8, .scale = 0, 0x100, 0x21},
    {.reg = 2, .rm = 7, .vvvv = 12, .index = 13, .scale = 3, 0x300, 0x32},
};
static const int64_t example_high_halves[2] = {0x1000, 0x5000};
static const uint32_t example_ends[2] = {0x10000, 0x30000};

static bool decode(const uint8_t *code, Decoded *decoded)
{
    ZydisDecoder decoder;
    ZydisDecoderInit(&decoder, ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_STACK_WIDTH_64);
    return ZYAN_SUCCESS(ZydisDecoderDecodeFull(&decoder, code, ARCH_LONGEST_INSTRUCTION,
                                               &decoded->instruction, decoded->operands));
}

/* The key does not tell the order of prefixes, which matters where two contradict each other. */
static bool has_clear_prefixes(uint64_t key)
{
    uint64_t prefixes = key / KEY_PREFIXES;
    return __builtin_popcount(prefixes & (PREFIX_F2 | PREFIX_F3)) < 2 &&
           __builtin_popcount(prefixes & (PREFIX_FS | PREFIX_GS | PREFIX_OTHER_SEGMENT)) < 2;
}

/* Whether the opcode maps are right about the instruction, so that its key says all about it. */
static bool fits_key(const Decoded *decoded, const Instruction *split)
{
    bool has_reg = false, has_rm = split->key & KEY_MEMORY, has_mask = false;
    for (int i = 0; i < decoded->instruction.operand_count; i++) {
        has_reg |= decoded->operands[i].encoding == ZYDIS_OPERAND_ENCODING_MODRM_REG;
        has_rm |= decoded->operands[i].encoding == ZYDIS_OPERAND_ENCODING_MODRM_RM;
        has_mask |= is_mask(&decoded->operands[i]);
    }
    unsigned flags = traits_of(split->key)->flags;
    return decoded->instruction.length == split->length && has_clear_prefixes(split->key) &&
           (split->key & KEY_EXACT || (!has_mask && (has_reg || !(flags & REGISTER_IN_REG)) &&
                                       (has_rm || !(flags & HAS_MODRM))));
}

/* Registers of other kinds are not kept in slots, so it does not matter which they are. */
static void rename_register(Operand *operand, uint8_t number)
{
    ZydisRegisterClass class = ZydisRegisterGetClass(operand->reg.value);
    /* Zydis counts the four high bytes in between. */
    bool is_later_byte = class == ZYDIS_REGCLASS_GPR8 && number >= 4;
    if (is_general(operand) || is_vector(operand))
        operand->reg.value = ZydisRegisterEncode(class, is_later_byte ? number + 4 : number);
}

static void set_operand(Operand *operand, uint64_t key, const OperandFields *fields)
{
    ZydisOperandEncoding encoding = operand->encoding;
    if (operand->type == ZYDIS_OPERAND_TYPE_IMMEDIATE) {
        bool is_fixed = traits_of(key)->flags & IMMEDIATE_IN_KEY || (uint8_t)(key / KEY_IMMEDIATE);
        if (encoding != ZYDIS_OPERAND_ENCODING_NONE && !is_fixed)
            operand->imm.value.s = fields->immediate;
    } else if (operand->type == ZYDIS_OPERAND_TYPE_MEMORY) {
        if (encoding != ZYDIS_OPERAND_ENCODING_MODRM_RM)
            return;
        operand->mem.base = ZYDIS_REGISTER_RAX + fields->rm;
        operand->mem.index = ZYDIS_REGISTER_RAX + fields->index;
        operand->mem.scale = 1 << fields->scale;
        operand->mem.disp.value = fields->displacement;
    } else if (key & KEY_EXACT) {
        return;
    } else if (encoding == ZYDIS_OPERAND_ENCODING_MODRM_REG) {
        rename_register(operand, fields->reg);
    } else if (encoding == ZYDIS_OPERAND_ENCODING_NDSNDD) {
        rename_register(operand, fields->vvvv);
    } else if (encoding == ZYDIS_OPERAND_ENCODING_MODRM_RM ||
               encoding == ZYDIS_OPERAND_ENCODING_OPCODE) {
        rename_register(operand, fields->rm);
    }
}

/* One of the two made-up instructions. */
typedef struct {
    Decoded decoded;
    Instruction split;
    UopList uops;
} Example;

static void make_example(Example *example, const Decoded *decoded, uint64_t key, int which)
{
    OperandFields fields = examples[which];
    if (!(key & KEY_EXACT)) {
        fields.rm = key & KEY_REG_IS_RM ? fields.reg : fields.rm;
        fields.vvvv = key & KEY_REG_IS_VVVV  ? fields.reg
                      : key & KEY_RM_IS_VVVV ? fields.rm
                                             : fields.vvvv;
    }
    if (decoded->instruction.raw.imm[0].size == 64)
        fields.immediate += example_high_halves[which] << 32;
    *example = (Example){.decoded = *decoded};
    set_parameters(&example->split, fields, example_ends[which]);
    for (int i = 0; i < decoded->instruction.operand_count; i++)
        set_operand(&example->decoded.operands[i], key, &fields);
}

/*
 * Finds the parameter, from `first` to `last`, that explains the field's two values. Returns what
 * must be added to it. Clears *is_explained if there is none.
 */
static int64_t explain(const Example pair[2], int64_t before, int64_t after, int first, int last,
                       uint8_t *found, bool *is_explained)
{
    for (int i = first; before != after && i <= last; i++) {
        if (pair[1].split.parameters[i] - pair[0].split.parameters[i] == after - before) {
            *found = i;
            return before - pair[0].split.parameters[i];
        }
    }
    *is_explained &= before == after;
    return before;
}

static bool make_template(const Example pair[2], uint32_t index, Template *template)
{
    const Uop *before = &pair[0].uops.uops[index], *after = &pair[1].uops.uops[index];
    bool is_explained = before->operation == after->operation && before->shift == after->shift;
    *template = (Template){.uop = *before};
#define EXPLAIN(field, first, last)                                                                \
    template->uop.field = explain(pair, before->field, after->field, PARAMETER_##first,            \
                                  PARAMETER_##last, &template->adds.field, &is_explained)
    EXPLAIN(dst, REG, VECTOR_VVVV);
    EXPLAIN(a, REG, VECTOR_VVVV);
    EXPLAIN(b, REG, VECTOR_VVVV);
    EXPLAIN(condition, REG, VECTOR_VVVV);
    EXPLAIN(aux, SCALE, SCALE);
    EXPLAIN(imm, NEXT, FACTOR);
    EXPLAIN(target, NEXT, FACTOR);
#undef EXPLAIN
    if (uop_is_goto(before))
        template->adds.target = PARAMETER_FIRST_UOP;
    return is_explained;
}

/* Returns how many, or 0. */
static uint32_t make_templates(Example pair[2], bool keeps_flags, Template *templates)
{
    for (int i = 0; i < 2; i++)
        translate_instruction(&pair[i].decoded, example_ends[i], keeps_flags, &pair[i].uops);
    if (pair[0].uops.count != pair[1].uops.count)
        return 0;
    for (uint32_t i = 0; i < pair[0].uops.count; i++)
        if (!make_template(pair, i, &templates[i]))
            return 0;
    return pair[0].uops.count;
}

/* EVEX multiplies a displacement of one byte by a size that depends on the whole form. */
static uint8_t displacement_shift(const uint8_t *code, const Decoded *decoded)
{
    uint8_t changed[ARCH_LONGEST_INSTRUCTION];
    memcpy(changed, code, sizeof changed);
    changed[decoded->instruction.raw.disp.offset] = 1;
    Decoded unit;
    if (decode(changed, &unit))
        for (int i = 0; i < unit.instruction.operand_count; i++)
            if (unit.operands[i].type == ZYDIS_OPERAND_TYPE_MEMORY)
                return __builtin_ctzll(unit.operands[i].mem.disp.value);
    return 0;
}

static bool translate_decoded(const uint8_t *code, const Decoded *decoded, Translation *translation)
{
    Form *form = &translation->form;
    Example pair[2];
    for (int i = 0; i < 2; i++)
        make_example(&pair[i], decoded, form->key, i);
    translate_instruction(&pair[0].decoded, example_ends[0], false, &pair[0].uops);
    describe_flow(&decoded->instruction, pair[0].uops.uops[pair[0].uops.count - 1].operation, form);
    if (form->key & KEY_SHORT_DISPLACEMENT)
        form->displacement_shift = displacement_shift(code, decoded);
    if (form->writes_flags && !(form->count = make_templates(pair, true, translation->templates)))
        return false;
    form->count_without_flags = make_templates(pair, false, translation->templates + form->count);
    return form->count_without_flags > 0;
}

bool translate_form(const uint8_t *code, Translation *translation)
{
    Instruction split;
    arch_split(code, 0, &split);
    translation->form = (Form){.key = split.key};
    Decoded decoded;
    bool is_valid = decode(code, &decoded);
    if (is_valid && fits_key(&decoded, &split) && translate_decoded(code, &decoded, translation))
        return true;
    translation->form = (Form){split.key, .count_without_flags = 1};
    translation->templates[0] = (Template){.uop = {UOP_END, .aux = COUNTER_ENDED_INSTRUCTION}};
    return is_valid;
}
