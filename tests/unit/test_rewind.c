/* Look-aheads that begin after a vector comparison, in functions that this program also runs. */
#include <fcntl.h>
#include <link.h>
#include <sys/mman.h>

#include "collector/interpreter/code_writer.h"
#include "collector/interpreter/emulator.h"
#include "tests/support/toolchain.h"

/*
 * Each returns a mask of the equal bytes at rdi and rsi, which it collects NAME_distance bytes in.
 * Code that took the address of that place would itself be a way in.
 */
#define FUNCTION_AT(name, before, between, middle, after)                                          \
    unsigned name(const char *a, const char *b, char *scratch);                                    \
    extern const uint8_t name##_distance;                                                          \
    __asm__(".pushsection .text.rewound; .fill 130, 1, 0xcc; " #name ": .cfi_startproc;" before    \
            "; movdqu (%rdi), %xmm0; movdqu (%rsi), %xmm1; pcmpeqb %xmm1, %xmm0;" between          \
            "; " #name "_middle:" middle "; pmovmskb %xmm0, %eax; ret;" after                      \
            "; .cfi_endproc; .fill 130, 1, 0xcc; .section .rodata;" #name                          \
            "_distance: .byte " #name "_middle - " #name "; .popsection")
#define FUNCTION(name, before, between, after) FUNCTION_AT(name, before, between, "", after)
#define MIDDLE(name) ((uintptr_t)(name) + name##_distance)

/* Constants in code that lay nearer could pass for distances to these. */
#define KEEP_AWAY __asm__(".pushsection .text.rewound; .fill 1 << 20, 1, 0xcc; .popsection")

KEEP_AWAY;
FUNCTION(plain, "", "", "");
FUNCTION(past_other_work, "", "lea 1(%rdi), %rcx; cmp %rcx, %rdi; je 1f", "1: ret");
FUNCTION(moved_pointer, "", "add $16, %rdi", "");
FUNCTION(past_a_store, "", "movb $0, (%rdx)", "");
FUNCTION(past_a_call, "", "call 1f", "1: ret");
FUNCTION(past_a_later_load, "", "mov (%rsi), %ecx", "");
FUNCTION(past_a_use_of_the_old_value, "", "movd %xmm1, %ecx", "");
FUNCTION(past_a_look_at_the_clock, "", "rdtsc", "");
FUNCTION_AT(in_a_repeated_copy, "", "", "rep movsb", "");
FUNCTION(joined, "test %rdi, %rdi; jz joined_middle", "", "");
FUNCTION(with_a_jump_table, "", "", "jmp *%rdx");
FUNCTION(entered_from_afar, "", "", "");
FUNCTION(address_taken, "", "", "");
FUNCTION(part_of_another, "", "", "jmp joined_middle");
FUNCTION(entered_by_a_neighbour, "", "",
         "ret; .cfi_endproc; jmp entered_by_a_neighbour_middle; .cfi_startproc");
__asm__(".pushsection .text.rewound; jmp entered_from_afar_middle; lea address_taken_middle(%rip), "
        "%rax;"
        ".popsection");
KEEP_AWAY;

static const char left[32] = "the same but for", right[32] = "the name bit far";

static uint64_t load_bias;

static int note_bias(struct dl_phdr_info *info, size_t size G_GNUC_UNUSED, void *data G_GNUC_UNUSED)
{
    load_bias = info->dlpi_addr;
    return 1;
}

/* All memory is one mapping, in which the code lies at its offset. */
static bool find_mapping(void *image, uint64_t address G_GNUC_UNUSED, Mapping *mapping)
{
    const CodeSegment *code = image_segment_at(image, (uintptr_t)plain - load_bias);
    *mapping = (Mapping){load_bias + code->vaddr - code->offset, UINT64_MAX, .file = 1,
                         .flags = MAPPING_READ | MAPPING_EXECUTE};
    return true;
}

__attribute__((no_sanitize("address"))) static bool
read_memory(void *image G_GNUC_UNUSED, uint64_t address, void *bytes, size_t size)
{
    for (size_t i = 0; i < size; i++)
        ((char *)bytes)[i] = ((const volatile char *)address)[i];
    return true;
}

static Value result_from(uintptr_t middle)
{
    dl_iterate_phdr(note_bias, NULL);
    g_autoptr(Image) image = image_open(open("/proc/self/exe", O_RDONLY), "self", NULL);
    g_autoptr(Emulator) emulator = emulator_new(NULL);
    CodeCache *cache = mmap(NULL, sizeof *cache, PROT_READ | PROT_WRITE, MAP_SHARED,
                            emulator_code_cache_fd(emulator), 0);
    g_autoptr(CodeWriter) writer = code_writer_new(cache);
    uint64_t stack = 0;
    struct user_regs_struct registers = {.rdi = (uintptr_t)left,
                                         .rsi = (uintptr_t)right,
                                         .rsp = (uintptr_t)&stack,
                                         .rip = middle,
                                         .cs = 0x33};
    TargetAccess access = {find_mapping, read_memory, image};

    const Trace *trace = emulator_run(emulator, &registers, NULL, &access, 1000);
    assert_true(code_writer_decode(writer, 1, image, 0, trace->wanted_offset));
    trace = emulator_run(emulator, &registers, NULL, &access, 1000);
    assert_int_equal(emulator_machine(emulator)->slots[SLOT_RAX].unknown, 0xffff);
    code_writer_rewind(writer, trace->first_uop);
    trace = emulator_run(emulator, &registers, NULL, &access, 1000);
    assert_int_equal(code_writer_address(writer, trace->first_uop, 0), registers.rip - load_bias);
    munmap(cache, sizeof *cache);
    return emulator_machine(emulator)->slots[SLOT_RAX];
}

static void the_only_way_in_gives_what_the_cpu_computes(void **state G_GNUC_UNUSED)
{
    Value expected = {plain(left, right, NULL), 0};
    assert_int_equal(expected.bits, past_other_work(left, right, NULL));
    assert_memory_equal(&expected, (Value[]){result_from(MIDDLE(plain))}, sizeof expected);
    assert_memory_equal(&expected, (Value[]){result_from(MIDDLE(past_other_work))},
                        sizeof expected);
}

static void inputs_that_may_have_changed_are_not_used(void **state G_GNUC_UNUSED)
{
    assert_int_equal(result_from(MIDDLE(moved_pointer)).unknown, 0xffff);
    assert_int_equal(result_from(MIDDLE(past_a_store)).unknown, 0xffff);
    assert_int_equal(result_from(MIDDLE(past_a_call)).unknown, 0xffff);
    assert_int_equal(result_from(MIDDLE(in_a_repeated_copy)).unknown, 0xffff);
}

static void old_and_new_values_of_memory_are_not_mixed(void **state G_GNUC_UNUSED)
{
    assert_int_equal(result_from(MIDDLE(past_a_later_load)).unknown, 0xffff);
    assert_int_equal(result_from(MIDDLE(past_a_use_of_the_old_value)).unknown, 0xffff);
    assert_int_equal(result_from(MIDDLE(past_a_look_at_the_clock)).unknown, 0xffff);
}

static void any_other_way_in_leaves_it_unknown(void **state G_GNUC_UNUSED)
{
    uintptr_t middles[] = {
        MIDDLE(joined),        MIDDLE(with_a_jump_table), MIDDLE(entered_from_afar),
        MIDDLE(address_taken), MIDDLE(part_of_another),   MIDDLE(entered_by_a_neighbour)};
    for (size_t i = 0; i < G_N_ELEMENTS(middles); i++)
        assert_int_equal(result_from(middles[i]).unknown, 0xffff);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_only_way_in_gives_what_the_cpu_computes),
        cmocka_unit_test(inputs_that_may_have_changed_are_not_used),
        cmocka_unit_test(old_and_new_values_of_memory_are_not_mixed),
        cmocka_unit_test(any_other_way_in_leaves_it_unknown),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
