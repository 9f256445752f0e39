/* What the interpreter in the kernel must refuse to do, on this process's real mappings. */
#include <dlfcn.h>
#include <string.h>
#include <sys/mman.h>
#include <time.h>

#include "tests/support/test_bed.h"
#include "tests/support/toolchain.h"

#define CODE(...) (const uint8_t[]){__VA_ARGS__, 0xcc}, sizeof((const uint8_t[]){__VA_ARGS__, 0xcc})
#define LOAD_RAX_FROM_RDI 0x48, 0x8b, 0x07
#define STORE_RAX_AT_RDI 0x48, 0x89, 0x07
#define BRANCH_ON_RAX 0x48, 0x85, 0xc0, 0x74, 0x01, 0x90

enum {
    PAGE = 4096,
    BUDGET = 1000000,
};

static void begin(void **state, const uint8_t *code, size_t size)
{
    test_bed_teardown(state);
    *state = test_bed_new(ENGINE_BPF_BOUNDED, code, size);
}

static const Machine *run(void **state, const void *rdi)
{
    struct user_regs_struct registers = test_bed_registers(*state);
    registers.rip = BED_CODE_START;
    registers.rdi = (uintptr_t)rdi;
    registers.rax = 7;
    return test_bed_interpret(*state, &registers, BUDGET);
}

static char *map_pages(size_t count, int protection, int flags)
{
    char *pages = mmap(NULL, count * PAGE, protection, MAP_PRIVATE | MAP_ANONYMOUS | flags, -1, 0);
    assert_ptr_not_equal(pages, MAP_FAILED);
    return pages;
}

static void a_device_mapping_is_not_read(void **state)
{
    /* The kernel maps its clock data as it maps a device. */
    g_autofree char *maps = NULL;
    assert_true(g_file_get_contents("/proc/self/maps", &maps, NULL, NULL));
    char *name = strstr(maps, "[vvar]");
    assert_non_null(name);
    uint64_t device = g_ascii_strtoull(g_strrstr_len(maps, name - maps, "\n") + 1, NULL, 16);
    begin(state, CODE(LOAD_RAX_FROM_RDI));
    const Machine *machine = run(state, (void *)device);
    assert_int_equal(machine->trace.end, COUNTER_ENDED_DEVICE);
    assert_int_equal(machine->line_count, 0);
}

static void stores_reach_only_the_copy(void **state)
{
    static uint64_t word = 1;
    word++;
    begin(state, CODE(STORE_RAX_AT_RDI, 0x48, 0x8b, 0x0f /* mov (%rdi), %rcx */));
    assert_int_equal(run(state, &word)->slots[SLOT_RCX].bits, 7);
    assert_int_equal(word, 2);
}

static void an_access_that_would_fault_ends_the_sample(void **state)
{
    char *pages = map_pages(2, PROT_READ, MAP_POPULATE);
    mprotect(pages + PAGE, PAGE, PROT_NONE);
    begin(state, CODE(LOAD_RAX_FROM_RDI));
    assert_int_equal(run(state, pages + PAGE - 8)->trace.end, COUNTER_ENDED_INSTRUCTION);
    assert_int_equal(run(state, pages + PAGE - 7)->trace.end, COUNTER_ENDED_FAULT);
    assert_int_equal(run(state, NULL)->trace.end, COUNTER_ENDED_FAULT);
    assert_int_equal(run(state, (void *)0xffffffff81000000)->trace.end, COUNTER_ENDED_FAULT);
    begin(state, CODE(STORE_RAX_AT_RDI));
    assert_int_equal(run(state, pages)->trace.end, COUNTER_ENDED_FAULT);
    munmap(pages, 2 * PAGE);
}

static void a_page_that_is_not_resident_is_unknown_and_stays_out(void **state)
{
    char *page = map_pages(1, PROT_READ | PROT_WRITE, 0);
    begin(state, CODE(LOAD_RAX_FROM_RDI, BRANCH_ON_RAX));
    const Trace *trace = &run(state, page)->trace;
    assert_int_equal(trace->end, COUNTER_ENDED_UNKNOWN_BRANCH);
    assert_int_equal(trace->jump_count, 0);
    unsigned char resident = 1;
    assert_int_equal(mincore(page, PAGE, &resident), 0);
    assert_false(resident & 1);
    munmap(page, PAGE);
}

static void each_of_many_mappings_is_found(void **state)
{
    enum {
        PAGES = 5000
    }; /* enough for a tree of four levels */
    char *pages = map_pages(PAGES, PROT_READ | PROT_WRITE, MAP_POPULATE);
    for (size_t i = 0; i < PAGES; i += 2)
        mprotect(pages + i * PAGE, PAGE, PROT_READ);
    begin(state, CODE(STORE_RAX_AT_RDI));
    for (size_t i = 0; i < PAGES; i++)
        assert_int_equal(run(state, pages + i * PAGE + (i % 3 ? 0 : PAGE - 8))->trace.end,
                         i % 2 ? COUNTER_ENDED_INSTRUCTION : COUNTER_ENDED_FAULT);
    munmap(pages, (size_t)PAGES * PAGE);
}

static void data_never_leaves_as_a_branch_target(void **state)
{
    static char data[8];
    char *generated = map_pages(1, PROT_READ | PROT_EXEC, MAP_POPULATE);
    const void *targets[] = {data, generated, (void *)0x5ec2e7};
    begin(state, CODE(0xff, 0xe7 /* jmp *%rdi */));
    for (size_t i = 0; i < G_N_ELEMENTS(targets); i++) {
        const Trace *trace = &run(state, targets[i])->trace;
        assert_int_equal(trace->end, COUNTER_ENDED_FOREIGN_CODE);
        assert_int_equal(trace->jump_count, 0);
        assert_int_equal(trace->wanted_address, 0);
    }
    munmap(generated, PAGE);
}

static void waits_and_system_calls_end_the_sample(void **state)
{
    begin(state, CODE(0xf3, 0x90, 0xeb, 0xfc /* 1: pause; jmp 1b */));
    assert_int_equal(run(state, NULL)->trace.end, COUNTER_ENDED_SPIN_WAIT);
    begin(state, CODE(0x0f, 0x05));
    assert_int_equal(run(state, NULL)->trace.end, COUNTER_ENDED_SYSTEM_CALL);
    begin(state, CODE(0x0f, 0x31, 0x48, 0x89, 0x00 /* rdtsc; mov %rax, (%rax) */));
    assert_int_equal(run(state, NULL)->trace.end, COUNTER_ENDED_UNKNOWN_STORE);
}

static void loops_stop_at_the_limits(void **state)
{
    begin(state, CODE(0xeb, 0xfe /* 1: jmp 1b */));
    assert_int_equal(run(state, NULL)->trace.jump_count, TRACE_MAX_JUMPS);
    size_t pages = MAX_LINES * LINE_SIZE / PAGE + 1;
    char *memory = map_pages(pages, PROT_READ, MAP_POPULATE);
    /* 1: mov (%rdi), %rax; add $256, %rdi; jmp 1b */
    begin(state, CODE(LOAD_RAX_FROM_RDI, 0x48, 0x81, 0xc7, 0, 1, 0, 0, 0xeb, 0xf4));
    assert_int_equal(run(state, memory)->trace.end, COUNTER_ENDED_MEMORY_FULL);
    munmap(memory, pages * PAGE);
}

static void thread_local_data_is_known(void **state)
{
    begin(state, CODE(0x64, 0x48, 0x8b, 0x04, 0x25, 0, 0, 0, 0 /* mov %fs:0, %rax */));
    Value self = run(state, NULL)->slots[SLOT_RAX];
    assert_ptr_equal(self.bits, __builtin_thread_pointer());
    assert_int_equal(self.unknown, 0);
}

/* Returns a bit for each of the bytes that the look-ahead holds to be unknown after the call. */
static uint32_t foresee_call(void **state, void *routine, uintptr_t first, uintptr_t second,
                             const uint8_t *bytes, Value *result)
{
    struct user_regs_struct registers = test_bed_registers(*state);
    registers.rip = BED_CODE_START;
    registers.rsp = BED_DATA + PAGE;
    registers.rax = (uintptr_t)routine;
    registers.rdi = first;
    registers.rsi = second;
    const Machine *machine = test_bed_interpret(*state, &registers, BUDGET);
    assert_int_equal(test_bed_address(*state, machine->trace.last), BED_CODE_START + 2);
    assert_int_equal(machine->trace.jump_count, 2);
    assert_int_equal(test_bed_address(*state, machine->trace.jumps[0].to), 0);
    *result = machine->slots[SLOT_RAX];
    uint32_t unknown = 0;
    for (size_t line = 0; line < machine->line_count; line++)
        for (int i = 0; machine->lines[line].address == (uintptr_t)bytes && i < 32; i++)
            unknown |= (uint32_t)(machine->unknown_bytes[line * LINE_SIZE + i] != 0) << i;
    return unknown;
}

static void the_vdso_writes_only_what_is_then_unknown(void **state)
{
    static _Alignas(LINE_SIZE) uint8_t bytes[LINE_SIZE];
    const uintptr_t low = (uintptr_t)bytes, high = low + 16;
    const struct {
        const char *name;
        uintptr_t first, second;
    } calls[] = {
        {"__vdso_clock_gettime", CLOCK_REALTIME, high},
        {"__vdso_clock_gettime", CLOCK_THREAD_CPUTIME_ID, low},
        {"__vdso_clock_getres", CLOCK_BOOTTIME, low},
        {"__vdso_clock_getres", CLOCK_MONOTONIC, 0},
        {"__vdso_gettimeofday", low, high},
        {"__vdso_gettimeofday", low, 0},
        {"__vdso_time", low, 0},
        {"__vdso_time", 0, 0},
        {"__vdso_getcpu", low, high},
    };
    void *vdso = dlopen("linux-vdso.so.1", RTLD_LAZY | RTLD_NOLOAD);
    begin(state, CODE(0xff, 0xd0 /* call *%rax */));
    for (size_t i = 0; i < G_N_ELEMENTS(calls); i++) {
        long (*routine)(uintptr_t, uintptr_t) = dlsym(vdso, calls[i].name);
        uint32_t written = 0;
        long real = 0;
        for (int filler = 0; filler <= 0xff; filler += 0x55) {
            memset(bytes, filler, sizeof bytes);
            real = routine(calls[i].first, calls[i].second);
            for (int byte = 0; byte < 32; byte++)
                written |= (uint32_t)(bytes[byte] != filler) << byte;
        }
        Value result;
        assert_int_equal(
            foresee_call(state, routine, calls[i].first, calls[i].second, bytes, &result), written);
        assert_int_equal(result.unknown ? real != 0 : (int)real == (int)result.bits, true);
    }
}

static void a_clock_that_may_not_exist_ends_the_sample(void **state)
{
    begin(state, CODE(0xff, 0xd0 /* call *%rax */));
    struct user_regs_struct registers = test_bed_registers(*state);
    registers.rip = BED_CODE_START;
    registers.rsp = registers.rsi = BED_DATA + PAGE;
    registers.rdi = CLOCK_REALTIME_ALARM;
    registers.rax = (uintptr_t)dlsym(dlopen("linux-vdso.so.1", RTLD_LAZY | RTLD_NOLOAD),
                                     "__vdso_clock_gettime");
    assert_int_equal(test_bed_interpret(*state, &registers, BUDGET)->trace.end,
                     COUNTER_ENDED_SYSTEM_CALL);
}

static void a_full_code_cache_is_emptied_and_filled_again(void **state)
{
    enum {
        SIZE = 3 << 20,
        STRIDE = 250,
        STEPS = 2000
    };
    g_autofree uint8_t *code = memset(g_malloc(SIZE), 0x90 /* nop */, SIZE);
    *state = test_bed_new(ENGINE_BPF_BOUNDED, code, SIZE);
    struct user_regs_struct registers = test_bed_registers(*state);
    const Trace *trace = NULL;
    for (uint32_t offset = 0; offset < SIZE + 10 * STRIDE; offset += STRIDE) {
        registers.rip = BED_CODE_START + offset % (SIZE - 2 * STEPS);
        trace = &test_bed_interpret(*state, &registers, STEPS)->trace;
        assert_int_equal(test_bed_address(*state, trace->first), registers.rip);
        assert_in_range(test_bed_address(*state, trace->last) - registers.rip, 1, STEPS);
    }
    assert_true(trace && machine_of(trace)->epoch > 0);
}

static void code_that_is_not_resident_is_not_run(void **state)
{
    uint8_t code[2 * PAGE];
    memset(code, 0x90 /* nop */, sizeof code);
    memcpy(&code[PAGE - 2], (const uint8_t[]){0xb8, 1, 2, 3, 4, 0xcc}, 6); /* mov $..., %eax */
    begin(state, code, sizeof code);
    const volatile uint8_t *second = (const uint8_t *)BED_CODE_START + PAGE;
    assert_int_equal(madvise((void *)second, PAGE, MADV_DONTNEED), 0);
    const Trace *trace = &run(state, NULL)->trace;
    assert_int_equal(trace->end, COUNTER_ENDED_NOT_DECODED);
    assert_int_equal(test_bed_address(*state, trace->last), BED_CODE_START + PAGE - 2);
    assert_int_equal(*second, 2);
    assert_int_equal(run(state, NULL)->slots[SLOT_RAX].bits, 0x04030201);
}

static void a_sum_beyond_32_bits_is_not_cut(void **state)
{
    begin(state, CODE(0x48, 0x2d, 0, 0, 0, 0x80 /* sub $-0x80000000, %rax */));
    assert_int_equal(run(state, NULL)->slots[SLOT_RAX].bits, 0x80000007);
    begin(state, CODE(0x48, 0x8d, 0x05, 0xff, 0xff, 0xff, 0x7f /* lea 0x7fffffff(%rip), %rax */));
    assert_int_equal(test_bed_address(*state, run(state, NULL)->trace.last), BED_CODE_START);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_teardown(a_device_mapping_is_not_read, test_bed_teardown),
        cmocka_unit_test_teardown(stores_reach_only_the_copy, test_bed_teardown),
        cmocka_unit_test_teardown(an_access_that_would_fault_ends_the_sample, test_bed_teardown),
        cmocka_unit_test_teardown(a_page_that_is_not_resident_is_unknown_and_stays_out,
                                  test_bed_teardown),
        cmocka_unit_test_teardown(each_of_many_mappings_is_found, test_bed_teardown),
        cmocka_unit_test_teardown(data_never_leaves_as_a_branch_target, test_bed_teardown),
        cmocka_unit_test_teardown(waits_and_system_calls_end_the_sample, test_bed_teardown),
        cmocka_unit_test_teardown(loops_stop_at_the_limits, test_bed_teardown),
        cmocka_unit_test_teardown(a_full_code_cache_is_emptied_and_filled_again, test_bed_teardown),
        cmocka_unit_test_teardown(code_that_is_not_resident_is_not_run, test_bed_teardown),
        cmocka_unit_test_teardown(a_sum_beyond_32_bits_is_not_cut, test_bed_teardown),
        cmocka_unit_test_teardown(the_vdso_writes_only_what_is_then_unknown, test_bed_teardown),
        cmocka_unit_test_teardown(a_clock_that_may_not_exist_ends_the_sample, test_bed_teardown),
        cmocka_unit_test_teardown(thread_local_data_is_known, test_bed_teardown),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
