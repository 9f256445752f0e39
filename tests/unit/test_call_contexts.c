/* Calling contexts from samples, against a naive model that knows the real stack. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>

#include <cmocka.h>

#include "compiler/probes/call_contexts.h"

/* Function f lies at (f + 1) * SIZE. Each of its sites is a branch around a call of a later one. */
enum {
    FUNCTIONS = 6,
    SITES = 3,
    SIZE = 0x100,
    SITE_SIZE = 0x10,
    CALL_OFFSET = 4,
    LENGTH = 2,
    RUNS = 200,
};

typedef struct {
    GRand *random;
    GArray *transfers, *steps;
    GArray *chains; /* CallChain: the real one after each step */
    GArray *depths; /* int: of the stack after each step */
} Run;

static void step(Run *run, Transfer transfer, CallChain chain, int depth)
{
    guint at = 0;
    while (at < run->transfers->len &&
           memcmp(&g_array_index(run->transfers, Transfer, at), &transfer, sizeof transfer) != 0)
        at++;
    if (at == run->transfers->len)
        g_array_append_val(run->transfers, transfer);
    g_array_append_val(run->steps, at);
    g_array_append_val(run->chains, chain);
    g_array_append_val(run->depths, depth);
}

static uint64_t run_function(Run *run, uint64_t function, CallChain chain, int depth)
{
    uint64_t at = (function + 1) * SIZE;
    for (uint64_t callee = function + 1; callee <= function + SITES; callee++, at += SITE_SIZE) {
        if (callee >= FUNCTIONS || g_rand_boolean(run->random)) {
            step(run, (Transfer){at, at + SITE_SIZE, TRANSFER_TAKEN, LENGTH}, chain, depth);
            continue;
        }
        step(run, (Transfer){at, at + LENGTH, TRANSFER_NOT_TAKEN, LENGTH}, chain, depth);
        uint64_t call = at + CALL_OFFSET;
        CallChain inner = {{call, chain.calls[0], chain.calls[1]}};
        step(run, (Transfer){call, (callee + 1) * SIZE, TRANSFER_CALL, LENGTH}, inner, depth + 1);
        uint64_t end = run_function(run, callee, inner, depth + 1);
        step(run, (Transfer){end, call + LENGTH, TRANSFER_RETURN, 1}, chain, depth);
    }
    return at;
}

/* A sample shows a caller if the stack is ever shallow enough to lack that call. */
static uint64_t naive_count(const Run *run, guint first, guint end, CallChain chain, int length,
                            uint64_t address)
{
    const Transfer *transfers = (const Transfer *)run->transfers->data;
    const uint32_t *steps = (const uint32_t *)run->steps->data;
    const int *depths = (const int *)run->depths->data;
    int lowest = first > 0 ? depths[first - 1] : 0;
    for (guint i = first; i < end; i++)
        lowest = MIN(lowest, depths[i]);
    uint64_t count = 0;
    for (guint i = first; i + 1 < end; i++)
        count += depths[i] - length >= lowest &&
                 !memcmp(&g_array_index(run->chains, CallChain, i), &chain,
                         length * sizeof *chain.calls) &&
                 transfers[steps[i]].to <= address && address <= transfers[steps[i + 1]].from;
    return count;
}

static void test_a_sample_counts_under_the_callers_that_it_shows(void **state G_GNUC_UNUSED)
{
    uint64_t checked = 0;
    for (guint32 seed = 0; seed < RUNS; seed++) {
        g_autoptr(GRand) random = g_rand_new_with_seed(seed);
        g_autoptr(GArray) transfers = g_array_new(FALSE, FALSE, sizeof(Transfer));
        g_autoptr(GArray) steps = g_array_new(FALSE, FALSE, sizeof(uint32_t));
        g_autoptr(GArray) chains = g_array_new(FALSE, FALSE, sizeof(CallChain));
        g_autoptr(GArray) depths = g_array_new(FALSE, FALSE, sizeof(int));
        Run run = {random, transfers, steps, chains, depths};
        run_function(&run, 0, (CallChain){0}, 0);
        guint first = g_rand_int_range(random, 0, (gint32)steps->len);
        guint end = g_rand_int_range(random, (gint32)first, (gint32)steps->len) + 1;

        g_autoptr(CallContexts) contexts = call_contexts_new(transfers, 0);
        call_contexts_add(&(Sample){&g_array_index(steps, uint32_t, first), end - first, 1, 1, 0},
                          contexts);
        call_contexts_finish(contexts);
        for (guint i = first; i < end; i++) {
            CallChain chain = g_array_index(chains, CallChain, i);
            for (int length = CONTEXT_DEPTH; length > 0; chain.calls[--length] = 0) {
                if (!chain.calls[length - 1])
                    continue;
                g_autoptr(ModuleProfile) counts =
                    call_contexts_counts(contexts, chain, &(double){0});
                for (uint64_t at = SIZE; at < (FUNCTIONS + 1) * SIZE; at += CALL_OFFSET) {
                    const BlockCount *block = module_profile_block_in(counts, at, at + 1);
                    uint64_t expected = naive_count(&run, first, end, chain, length, at);
                    assert_int_equal(block ? block->count : 0, expected);
                    checked += expected;
                }
            }
        }
    }
    assert_true(checked > RUNS);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_a_sample_counts_under_the_callers_that_it_shows),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
