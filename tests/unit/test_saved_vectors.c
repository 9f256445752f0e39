/* The reading of what xsave and xsavec store, against the registers of this CPU. */
#include <cpuid.h>
#include <string.h>

#include "collector/interpreter/emulator.h"
#include "tests/support/skip.h"
#include "tests/support/test_bed.h"
#include "tests/support/toolchain.h"

enum {
    ALL_PARTS = 0xff,
    ROUND_DOWN = 0x3f80,
    X87_SINGLE_PRECISION = 0x7f,
    XSAVEC_BIT = 1 << 1,
};

typedef struct {
    uint64_t ymm[NARROW_REGISTERS][NARROW_LANES];
    uint64_t zmm[32 - NARROW_REGISTERS][MAX_LANES];
    uint64_t masks[MASK_WORDS];
    uint32_t mxcsr, old_mxcsr;
    uint16_t x87_control, old_x87_control;
} Contents;

#define EACH(numbers, instruction) ".irp n," numbers "\n" instruction "\n.endr\n"
#define SIXTEEN "0,1,2,3,4,5,6,7,8,9,10,11,12,13,14,15"

static void load_and_save(Contents *contents, void *area, bool has_avx512, bool compacts)
{
    __asm__ volatile(
        "stmxcsr %[old]; fnstcw %[old_x87]; ldmxcsr %[mxcsr]; fldcw %[x87]\n" EACH(
            SIXTEEN,
            "vmovdqu \\n*32(%[ymm]), %%ymm\\n") "test %[wide], %[wide]; jz 1f\n" EACH("16,17,18,19,"
                                                                                      "20,21,22,23,"
                                                                                      "24,25,26,27,"
                                                                                      "28,29,30,31",
                                                                                      "vmovdqu64 "
                                                                                      "(\\n-16)*64("
                                                                                      "%[zmm]), "
                                                                                      "%%zmm\\n")
            EACH("0,1,2,3,4,5,6,7",
                 "kmovq \\n*8(%[masks]), %%k\\n") "1: test %[compacts], %[compacts]; jz 2f; xsavec "
                                                  "(%[area]); jmp 3f\n"
                                                  "2: xsave (%[area])\n"
                                                  "3: ldmxcsr %[old]; fldcw %[old_x87]; vzeroupper"
        : [old] "+m"(contents->old_mxcsr), [old_x87] "+m"(contents->old_x87_control)
        : [mxcsr] "m"(contents->mxcsr), [x87] "m"(contents->x87_control), [ymm] "r"(contents->ymm),
          [zmm] "r"(contents->zmm), [masks] "r"(contents->masks), [area] "r"(area),
          [wide] "r"(has_avx512), [compacts] "r"(compacts), "a"(ALL_PARTS), "d"(0)
        : "memory", "cc", "xmm0", "xmm1", "xmm2", "xmm3", "xmm4", "xmm5", "xmm6", "xmm7", "xmm8",
          "xmm9", "xmm10", "xmm11", "xmm12", "xmm13", "xmm14", "xmm15");
}

static void expect_slots(const Machine *machine, int first, const void *words, size_t size)
{
    for (size_t i = 0; i < size / 8; i++) {
        assert_int_equal(machine->slots[first + i].bits, ((const uint64_t *)words)[i]);
        assert_int_equal(machine->slots[first + i].unknown, 0);
    }
}

static void check_layout(bool compacts)
{
    unsigned features = 0, unused = 0;
    __get_cpuid_count(0xd, 1, &features, &unused, &unused, &unused);
    if (!__builtin_cpu_supports("avx") || (compacts && !(features & XSAVEC_BIT)))
        skip_for_missing_feature("AVX or xsavec");
    Contents contents = {.mxcsr = ROUND_DOWN, .x87_control = X87_SINGLE_PRECISION};
    g_autoptr(GRand) random = g_rand_new_with_seed(1);
    for (size_t i = 0; i < offsetof(Contents, mxcsr); i++)
        ((uint8_t *)&contents)[i] = g_rand_int(random);
    static _Alignas(64) SavedVectors saved;
    memset(&saved, 0, sizeof saved);
    bool has_avx512 = __builtin_cpu_supports("avx512bw");
    load_and_save(&contents, &saved, has_avx512, compacts);

    g_autoptr(Emulator) emulator = emulator_new(NULL);
    const Machine *machine =
        machine_of(emulator_run(emulator, &(struct user_regs_struct){0}, &saved, NULL, 1, false));
    expect_slots(machine, SLOT_VECTOR, contents.ymm, sizeof contents.ymm);
    if (has_avx512) {
        expect_slots(machine, SLOT_WIDE_VECTOR, contents.zmm, sizeof contents.zmm);
        expect_slots(machine, SLOT_MASK, contents.masks, sizeof contents.masks);
    }
    assert_int_equal(machine->slots[SLOT_MODES].bits,
                     (uint64_t)X87_SINGLE_PRECISION << X87_CONTROL_BIT | ROUND_DOWN);
    assert_int_equal(machine->slots[SLOT_MODES].unknown, MXCSR_STATUS);
}

static void the_standard_layout_is_read(void **state G_GNUC_UNUSED)
{
    check_layout(false);
}

static void the_compacted_layout_is_read(void **state G_GNUC_UNUSED)
{
    check_layout(true);
}

static void a_part_that_is_not_in_use_is_zeros(void **state G_GNUC_UNUSED)
{
    static SavedVectors saved;
    memset(&saved, 0xff, sizeof saved);
    saved.parts_in_use = PART_XMM;
    g_autoptr(Emulator) emulator = emulator_new(NULL);
    const Machine *machine =
        machine_of(emulator_run(emulator, &(struct user_regs_struct){0}, &saved, NULL, 1, false));
    expect_slots(machine, SLOT_VECTOR, (const uint64_t[]){ALL_BITS, ALL_BITS, 0, 0}, 32);
    expect_slots(machine, SLOT_WIDE_VECTOR, (const uint64_t[MAX_LANES]){0}, 64);
    assert_int_equal(machine->slots[SLOT_MODES].bits >> X87_CONTROL_BIT, INITIAL_X87_CONTROL);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_standard_layout_is_read),
        cmocka_unit_test(the_compacted_layout_is_read),
        cmocka_unit_test(a_part_that_is_not_in_use_is_zeros),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
