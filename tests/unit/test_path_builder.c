/* The oracle is the real CPU, single-stepped, with objdump to say what each instruction was. */
#include <string.h>
#include <sys/ptrace.h>
#include <sys/user.h>
#include <sys/wait.h>
#include <unistd.h>

#include "binary/code/path_builder.h"
#include "tests/support/toolchain.h"

#define NONE NO_CODE_ADDRESS
#define AT(label) symbol_address("program", label)

enum {
    NOT_A_BRANCH = TRANSFER_KINDS,
};

static GArray *run; /* a Transfer from each instruction that ran to the next, branch or not */

static uint32_t kind_in_listing(const char *text)
{
    while (g_str_has_prefix(text, "bnd ") || g_str_has_prefix(text, "notrack ") ||
           g_str_has_prefix(text, "repz ") || g_str_has_prefix(text, "addr32 "))
        text = strchr(text, ' ') + 1;
    bool indirect = strchr(text, '*');
    if (g_str_has_prefix(text, "jmp"))
        return indirect ? TRANSFER_INDIRECT_JUMP : TRANSFER_JUMP;
    if (g_str_has_prefix(text, "call"))
        return indirect ? TRANSFER_INDIRECT_CALL : TRANSFER_CALL;
    if (g_str_has_prefix(text, "ret"))
        return TRANSFER_RETURN;
    return text[0] == 'j' || g_str_has_prefix(text, "loop") ? TRANSFER_TAKEN : NOT_A_BRANCH;
}

static GHashTable *disassemble(void)
{
    GHashTable *listing = g_hash_table_new_full(g_int64_hash, g_int64_equal, g_free, NULL);
    g_autofree char *text = shell_output("objdump -dw program");
    char *rest = text;
    for (char *line; (line = strsep(&rest, "\n"));) {
        char *address = strsep(&line, "\t"), *bytes = strsep(&line, "\t");
        if (!line)
            continue;
        Transfer instruction = {g_ascii_strtoull(address, NULL, 16), 0, kind_in_listing(line),
                                (strlen(g_strchomp(bytes)) + 1) / 3};
        g_hash_table_add(listing, g_memdup2(&instruction, sizeof instruction));
    }
    return listing;
}

static int single_step_the_program(void **state)
{
    assert_int_equal(scratch_enter(state), 0);
    shell("gcc -O2 -static $PROGRAMS/odd_branches.c -o program");
    g_autoptr(GHashTable) listing = disassemble();
    pid_t child = fork();
    if (child == 0) {
        ptrace(PTRACE_TRACEME, 0, NULL, NULL);
        execve("program", (char *[]){"program", NULL}, (char *[]){NULL});
        _exit(1);
    }
    run = g_array_new(FALSE, FALSE, sizeof(Transfer));
    const Transfer *previous = NULL;
    for (int status; waitpid(child, &status, 0) == child && WIFSTOPPED(status);) {
        struct user_regs_struct registers;
        ptrace(PTRACE_GETREGS, child, NULL, &registers);
        /* A repeated string instruction stops once for each round. */
        if (previous && registers.rip != previous->from) {
            Transfer step = {previous->from, registers.rip, previous->kind, previous->length};
            if (step.kind == TRANSFER_TAKEN && step.to == step.from + step.length)
                step.kind = TRANSFER_NOT_TAKEN;
            g_array_append_val(run, step);
        }
        previous = g_hash_table_lookup(listing, &registers.rip);
        assert_non_null(previous);
        ptrace(PTRACE_SINGLESTEP, child, NULL, NULL);
    }
    assert_true(run->len > 2000);
    return 0;
}

static PathBuilder *builder_of_two_copies(void)
{
    PathBuilder *builder = path_builder_new();
    assert_int_equal(path_builder_add_image(builder, must_open_image("program")), 0);
    assert_int_equal(path_builder_add_image(builder, must_open_image("program")), 1);
    return builder;
}

static const Transfer *step_of(const Batch *batch, size_t step)
{
    return &g_array_index(batch->transfers, Transfer, g_array_index(batch->steps, uint32_t, step));
}

/* Adds that part of the run as a stack, and appends what it should show to `expected`. */
static void add_window(PathBuilder *builder, size_t begin, size_t end, GArray *expected,
                       uint64_t *bytes_run)
{
    const Transfer *steps = (const Transfer *)run->data;
    g_autoptr(GArray) branches = g_array_new(FALSE, FALSE, sizeof(Branch));
    for (size_t i = begin; i < end; i++) {
        if (steps[i].kind != NOT_A_BRANCH)
            g_array_append_val(expected, steps[i]);
        if (steps[i].kind != NOT_A_BRANCH && steps[i].kind != TRANSFER_NOT_TAKEN)
            g_array_append_vals(branches, &(Branch){steps[i].from, steps[i].to}, 1);
        else if (i + 1 < end)
            *bytes_run += steps[i].length;
    }
    path_builder_add(builder, &(BranchStack){steps[begin].from, steps[end - 1].to,
                                             (Branch *)branches->data, branches->len, 0.5});
}

static void check_tallies(const Batch *batch, uint64_t bytes_run)
{
    g_autofree uint64_t *counts = g_new0(uint64_t, batch->transfers->len);
    uint64_t edges = 0;
    for (size_t i = 0; i < batch->steps->len; i++) {
        counts[g_array_index(batch->steps, uint32_t, i)]++;
        edges += transfer_is_edge(step_of(batch, i));
    }
    assert_int_equal(batch->counters[COUNTER_EDGES], edges);
    for (size_t i = 0; i < batch->transfers->len; i++) {
        Tally tally = g_array_index(batch->transfer_tallies, Tally, i);
        assert_int_equal(tally.count, counts[i]);
        assert_true(tally.count > 0 && tally.weight == 0.5 * tally.count);
    }
    for (size_t i = 0; i < batch->ranges->len; i++) {
        RangeTally range = g_array_index(batch->ranges, RangeTally, i);
        bytes_run -= (range.last - range.first) * range.tally.count;
    }
    assert_int_equal(bytes_run, 0);
}

/* A batch with so many entries that the builder forgets those that it does not have. */
static void crowd_out_half_of_the_run(PathBuilder *builder)
{
    g_autoptr(GArray) expected = g_array_new(FALSE, FALSE, sizeof(Transfer));
    add_window(builder, run->len / 2, run->len, expected, &(uint64_t){0});
    for (CodeAddress end = 1; end < 200000; end++)
        path_builder_add(builder, &(BranchStack){.start = 0, .end = end});
    batch_free(path_builder_take(builder));
}

static void windows_of_a_real_run_are_rebuilt(void **state G_GNUC_UNUSED)
{
    g_autoptr(PathBuilder) builder = builder_of_two_copies();
    g_autoptr(GRand) random = g_rand_new_with_seed(1);
    for (int round = 0; round < 3; round++) {
        g_autoptr(GArray) expected = g_array_new(FALSE, FALSE, sizeof(Transfer));
        uint64_t bytes_run = 0, paths = 1;
        add_window(builder, 0, run->len, expected, &bytes_run);
        for (int i = 1; i < 3000; i++) {
            size_t length = g_rand_int_range(random, 1, i % 2 ? 6 : 300), before = expected->len;
            size_t begin = g_rand_int_range(random, 0, run->len - length);
            add_window(builder, begin, begin + length, expected, &bytes_run);
            paths += expected->len > before;
        }
        g_autoptr(Batch) batch = path_builder_take(builder);
        assert_int_equal(batch->modules->len, 2);
        assert_int_equal(batch->counters[COUNTER_SAMPLES], 3000);
        assert_int_equal(batch->counters[COUNTER_CUT_RANGE], 0);
        assert_int_equal(batch->paths->len, paths);
        assert_int_equal(batch->steps->len, expected->len);
        for (size_t i = 0; i < expected->len; i++)
            assert_memory_equal(step_of(batch, i), &g_array_index(expected, Transfer, i),
                                sizeof(Transfer));
        check_tallies(batch, bytes_run);
        if (round == 1)
            crowd_out_half_of_the_run(builder);
    }
}

static void ranges_that_do_not_fit_split_the_path(void **state G_GNUC_UNUSED)
{
    uint64_t leaf = AT("leaf"), wide = AT("wide"), jump = AT("direct_jump");
    uint64_t call = AT("direct_call"), own = AT("own_fall_through"), trap = AT("trap");
    Branch jump_to_leaf = {jump, leaf};
    const struct {
        const char *name;
        CodeAddress start, end;
        Branch branches[3];
        const char *paths; /* the TransferKind of each step */
        uint64_t cuts;
    } cases[] = {
        {"sound", NONE, NONE, {{leaf, wide}, jump_to_leaf}, "604 ", 0},
        {"empty", NONE, NONE, {{0}}, "", 0},
        {"nothing ran", wide, wide, {{0}}, "", 0},
        {"backwards", NONE, NONE, {{leaf, leaf}, jump_to_leaf}, "6 4 ", 1},
        {"two modules", NONE, NONE, {{leaf, wide}, {code_address(1, leaf), wide}}, "6 6 ", 1},
        {"no such module", NONE, NONE, {{leaf, code_address(2, wide)}}, "", 1},
        {"ends inside an instruction", wide, wide + 3, {{0}}, "", 1},
        {"crosses a jump", NONE, NONE, {{leaf, wide}, {leaf, wide}}, "6 6 ", 1},
        {"crosses a call", call, NONE, {jump_to_leaf}, "4 ", 1},
        {"crosses a trap", trap, trap + 2, {{0}}, "", 1},
        {"too long", AT("far_away"), NONE, {{AT("far_end"), wide}}, "6 ", 1},
        {"no branch", NONE, NONE, {{leaf, wide}, {wide, wide}, jump_to_leaf}, "6 4 ", 1},
        {"wrong target", NONE, NONE, {{call, wide}, jump_to_leaf}, "4 ", 1},
        {"outside the code", NONE, NONE, {{leaf, 1}}, "", 1},
        {"own fall-through, taken", own, NONE, {{own, own + 2}}, "0 ", 0},
        {"own fall-through, not taken", own, own + 2, {{0}}, "0 ", 0},
        {"leaves known code", wide, NONE, {jump_to_leaf, {leaf, NONE}}, "04 ", 0},
        {"and comes back", leaf, jump, {{leaf, NONE}, {NONE, NONE}, {NONE, wide}}, "0 ", 1},
    };

    g_autoptr(PathBuilder) builder = builder_of_two_copies();
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        BranchStack stack = {cases[i].start, cases[i].end, cases[i].branches, 0, 1};
        while (stack.branch_count < 3 && stack.branches[stack.branch_count].from)
            stack.branch_count++;
        path_builder_add(builder, &stack);
        g_autoptr(Batch) batch = path_builder_take(builder);
        g_autoptr(GString) paths = g_string_new(NULL);
        for (size_t p = 0; p < batch->paths->len; p++) {
            PartialPath path = g_array_index(batch->paths, PartialPath, p);
            for (size_t step = 0; step < path.step_count; step++)
                g_string_append_c(paths, '0' + step_of(batch, path.first_step + step)->kind);
            g_string_append_c(paths, ' ');
        }
        if (strcmp(paths->str, cases[i].paths) != 0 ||
            batch->counters[COUNTER_CUT_RANGE] != cases[i].cuts)
            fail_msg("%s: '%s', %d cuts", cases[i].name, paths->str,
                     (int)batch->counters[COUNTER_CUT_RANGE]);
    }
}

static void a_limited_batch_keeps_its_tallies_and_weight(void **state G_GNUC_UNUSED)
{
    enum {
        LIMIT = 20000,
        SAMPLES = 20000,
    };
    g_random_set_seed(1);
    g_autoptr(PathBuilder) builder = builder_of_two_copies();
    path_builder_limit_paths(builder, LIMIT);
    for (int round = 0; round < 2; round++) {
        g_autoptr(GArray) all = g_array_new(FALSE, FALSE, sizeof(Transfer));
        uint64_t bytes_run = 0;
        size_t early_steps = 0;
        for (int i = 0; i < SAMPLES; i++) {
            add_window(builder, 0, i < SAMPLES / 2 ? 100 : 200, all, &bytes_run);
            early_steps = i == 0 ? all->len : early_steps;
        }
        g_autoptr(Batch) batch = path_builder_take(builder);
        assert_in_range(batch->steps->len, LIMIT / 3, LIMIT);
        uint64_t tallied = 0, early = 0;
        for (guint i = 0; i < batch->transfers->len; i++)
            tallied += g_array_index(batch->transfer_tallies, Tally, i).count;
        assert_int_equal(tallied, all->len);
        double mass = 0;
        for (guint i = 0; i < batch->paths->len; i++) {
            PartialPath path = g_array_index(batch->paths, PartialPath, i);
            mass += path.weight * path.step_count;
            early += path.step_count == early_steps;
            for (uint32_t j = 0; j < path.step_count; j++)
                assert_memory_equal(step_of(batch, path.first_step + j),
                                    &g_array_index(all, Transfer, early_steps * (SAMPLES / 2) + j),
                                    sizeof(Transfer));
        }
        assert_in_range(2 * mass + 0.5, all->len, all->len);
        assert_in_range(100 * early / MAX(batch->paths->len, 1), 42, 58);
    }
}

static void a_full_batch_counts_what_it_drops(void **state G_GNUC_UNUSED)
{
    g_autoptr(PathBuilder) builder = builder_of_two_copies();
    BranchStack stack = {.start = 0, .end = 1};
    for (; !path_builder_is_full(builder); stack.end++)
        path_builder_add(builder, &stack);
    path_builder_add(builder, &stack);
    g_autoptr(Batch) batch = path_builder_take(builder);
    assert_int_equal(batch->counters[COUNTER_SAMPLES], stack.end - 1);
    assert_int_equal(batch->counters[COUNTER_LOST_OVERFLOW], 1);
    assert_false(path_builder_is_full(builder));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(windows_of_a_real_run_are_rebuilt),
        cmocka_unit_test(ranges_that_do_not_fit_split_the_path),
        cmocka_unit_test(a_limited_batch_keeps_its_tallies_and_weight),
        cmocka_unit_test(a_full_batch_counts_what_it_drops),
    };
    return cmocka_run_group_tests(tests, single_step_the_program, scratch_leave);
}
