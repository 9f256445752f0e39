/* The forms of random instructions, against Zydis and against each other. */
#include <string.h>

#include "collector/interpreter/encoding.h"
#include "collector/interpreter/x86/emitter.h"
#include "tests/support/random_code.h"
#include "tests/support/toolchain.h"

enum {
    PICKS_PER_MNEMONIC = 60,
};

typedef void (*Check)(const uint8_t *code, const Decoded *decoded, void *context);

static void for_random_instructions(Check check, void *context)
{
    g_autoptr(GRand) dice = g_rand_new_with_seed(1);
    InstructionPool *pool = instruction_pool_new(dice);
    ZydisDecoder decoder;
    ZydisDecoderInit(&decoder, ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_STACK_WIDTH_64);
    for (int i = 0; i < ZYDIS_MNEMONIC_MAX_VALUE * PICKS_PER_MNEMONIC; i++) {
        const RandomInstruction *picked =
            instruction_pool_pick(pool, 1 + i % ZYDIS_MNEMONIC_MAX_VALUE, dice);
        uint8_t code[ARCH_BYTES_READ] = {0};
        Decoded decoded;
        if (picked && memcpy(code, picked->bytes, sizeof picked->bytes) &&
            ZYAN_SUCCESS(ZydisDecoderDecodeFull(&decoder, code, sizeof picked->bytes,
                                                &decoded.instruction, decoded.operands)))
            check(code, &decoded, context);
    }
    instruction_pool_free(pool);
}

static char *describe(const uint8_t *code, const Decoded *decoded)
{
    GString *text = g_string_new(ZydisMnemonicGetString(decoded->instruction.mnemonic));
    for (int i = 0; i < decoded->instruction.length; i++)
        g_string_append_printf(text, " %02x", code[i]);
    return g_string_free(text, FALSE);
}

/* Compilers write none of these, so their forms may end a look-ahead. */
static bool is_odd(const uint8_t *code, const ZydisDecodedInstruction *instruction)
{
    int repeats = 0, segments = 0;
    for (int i = 0; i < instruction->raw.prefix_count; i++) {
        if (code[i] >> 4 == 4 && i + 1 < instruction->raw.prefix_count)
            return true;
        repeats += code[i] == 0xf2 || code[i] == 0xf3;
        segments += legacy_prefixes[code[i]] >= PREFIX_FS;
    }
    return repeats > 1 || segments > 1 || instruction->raw.disp.size == 64 ||
           (instruction->opcode_map == 0 && instruction->opcode >> 2 == 0xa0 >> 2) ||
           instruction->encoding == ZYDIS_INSTRUCTION_ENCODING_MVEX ||
           instruction->encoding == ZYDIS_INSTRUCTION_ENCODING_3DNOW ||
           instruction->encoding == ZYDIS_INSTRUCTION_ENCODING_XOP ||
           instruction->meta.isa_ext == ZYDIS_ISA_EXT_SSE4A ||
           instruction->meta.isa_ext == ZYDIS_ISA_EXT_KNC ||
           instruction->meta.isa_ext == ZYDIS_ISA_EXT_KNCV ||
           (instruction->meta.branch_type &&
            instruction->attributes & ZYDIS_ATTRIB_HAS_OPERANDSIZE);
}

static void check_is_translated(const uint8_t *code, const Decoded *decoded, void *context)
{
    static Translation translation;
    translate_form(code, &translation);
    Instruction split;
    arch_split(code, 0, &split);
    g_autofree char *text = describe(code, decoded);
    if (translation.templates[0].uop.operation != UOP_END) {
        assert_int_equal(split.length, decoded->instruction.length);
        ++*(int *)context;
        return;
    }
    /* The translators expect an address in general registers. */
    Decoded plain = *decoded;
    for (Operand *each = plain.operands; each < plain.operands + plain.instruction.operand_count;
         each++)
        if (each->type == ZYDIS_OPERAND_TYPE_MEMORY)
            each->mem.base = each->mem.index = ZYDIS_REGISTER_RBX;
    UopList direct;
    translate_instruction(&plain, 0, true, &direct);
    if (direct.uops[0].operation != UOP_END && !is_odd(code, &decoded->instruction))
        fail_msg("%s has no templates", text);
}

static void each_instruction_that_can_be_translated_has_templates(void **state G_GNUC_UNUSED)
{
    int translated = 0;
    for_random_instructions(check_is_translated, &translated);
    assert_true(translated > 20 * ZYDIS_MNEMONIC_MAX_VALUE);
}

typedef struct {
    GHashTable *first; /* the first Translation of each key */
    int repeated;
} SeenForms;

static void check_is_alike(const uint8_t *code, const Decoded *decoded, void *context)
{
    SeenForms *seen = context;
    g_autofree Translation *new = g_new0(Translation, 1);
    translate_form(code, new);
    const Translation *old = g_hash_table_lookup(seen->first, &new->form.key);
    if (!old) {
        g_hash_table_add(seen->first, g_steal_pointer(&new));
        return;
    }
    g_autofree char *text = describe(code, decoded);
    bool is_alike = old->form.count == new->form.count &&
                    old->form.count_without_flags == new->form.count_without_flags &&
                    old->form.writes_flags == new->form.writes_flags &&
                    old->form.reads_flags == new->form.reads_flags &&
                    old->form.displacement_shift == new->form.displacement_shift;
    for (int i = 0; i < new->form.count + new->form.count_without_flags; i++)
        is_alike &= memcmp(&old->templates[i].uop, &new->templates[i].uop, sizeof(Uop)) == 0 &&
                    memcmp(&old->templates[i].adds, &new->templates[i].adds,
                           sizeof new->templates[i].adds) == 0;
    if (!is_alike)
        fail_msg("%s differs from another instruction of its form", text);
    seen->repeated++;
}

static void instructions_with_one_key_have_the_same_templates(void **state G_GNUC_UNUSED)
{
    g_autoptr(GHashTable) first = g_hash_table_new_full(g_int64_hash, g_int64_equal, g_free, NULL);
    SeenForms seen = {first, 0};
    for_random_instructions(check_is_alike, &seen);
    assert_true(seen.repeated > 10 * ZYDIS_MNEMONIC_MAX_VALUE);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_instruction_that_can_be_translated_has_templates),
        cmocka_unit_test(instructions_with_one_key_have_the_same_templates),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
