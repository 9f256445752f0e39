/* Threads that fill, search and empty one code cache at once, as look-aheads on many CPUs do. */
#include <glib.h>

#include "collector/interpreter/code_cache.h"
#include "tests/support/toolchain.h"

enum {
    THREADS = 4,
    POSITIONS = 3000,
    BLOCK_UOPS = 2000, /* so that the cache is often full */
    LEAST_EPOCHS = 200,
};

typedef struct {
    CodeCache cache;
    int seed, hits, faults;
} Shared;

/* Only a block's two ends are written, and both must stay its own for as long as we are a user. */
static void visit(Shared *shared, uint32_t position, uint32_t epoch, uint32_t *uop)
{
    CodeCache *cache = &shared->cache;
    if ((*uop = cache_find(cache, position, epoch)) != NO_UOP) {
        g_atomic_int_inc(&shared->hits);
    } else if ((*uop = cache_allocate(cache, BLOCK_UOPS)) != NO_UOP) {
        cache->uops[*uop].position = cache->uops[*uop + BLOCK_UOPS - 1].position = position;
        cache_publish(cache, position, epoch, *uop);
    }
}

static void *use_cache(void *context)
{
    Shared *shared = context;
    CodeCache *cache = &shared->cache;
    g_autoptr(GRand) dice = g_rand_new_with_seed(g_atomic_int_add(&shared->seed, 1));
    for (uint32_t epoch = 0; epoch < LEAST_EPOCHS; g_thread_yield()) {
        epoch = cache_epoch(cache_renew(cache, cache_enter(cache), 0));
        uint32_t positions[8], uops[8];
        for (int i = 0; i < 8; i++)
            visit(shared, positions[i] = g_rand_int_range(dice, 1, POSITIONS), epoch, &uops[i]);
        if (g_rand_int_range(dice, 0, 8) == 0)
            g_thread_yield();
        for (int i = 0; i < 8; i++)
            if (uops[i] != NO_UOP &&
                (cache->uops[uops[i]].position != positions[i] ||
                 cache->uops[uops[i] + BLOCK_UOPS - 1].position != positions[i]))
                g_atomic_int_inc(&shared->faults);
        cache_leave(cache);
    }
    return NULL;
}

static void no_user_sees_its_micro_ops_reused(void **state G_GNUC_UNUSED)
{
    g_autofree Shared *shared = g_new0(Shared, 1);
    GThread *threads[THREADS];
    for (int i = 0; i < THREADS; i++)
        threads[i] = g_thread_new("user", use_cache, shared);
    for (int i = 0; i < THREADS; i++)
        g_thread_join(threads[i]);
    assert_int_equal(shared->faults, 0);
    assert_true(shared->hits > LEAST_EPOCHS);
}

/* Each of its instructions has one micro-op and two bytes. */
static void add_block(CodeCache *cache, uint32_t position, const Operation *operations, int count)
{
    uint32_t first = cache_allocate(cache, count);
    for (int i = 0; i < count; i++)
        cache->uops[first + i] = (Uop){operations[i], .position = position + 2 * i};
    cache_publish(cache, position, 0, first);
}

static void a_block_is_entered_only_at_its_own_instructions(void **state G_GNUC_UNUSED)
{
    g_autofree CodeCache *cache = g_new0(CodeCache, 1);
    add_block(cache, 1024, (const Operation[]){UOP_MOVE, UOP_BRANCH, UOP_JUMP}, 3);
    cache->uops[4] = (Uop){UOP_MOVE, .position = 1030}; /* left over from an earlier epoch */
    const uint32_t expected[] = {1, NO_UOP, 2, NO_UOP, 3, NO_UOP, NO_UOP};
    for (uint32_t i = 0; i < G_N_ELEMENTS(expected); i++)
        assert_int_equal(cache_find(cache, 1024 + i, 0), expected[i]);
    add_block(cache, 1040, (const Operation[]){UOP_MOVE, UOP_GOTO}, 2);
    assert_int_equal(cache_find(cache, 1042, 0), NO_UOP);
}

static void an_entry_does_not_come_back_with_its_epochs_number(void **state G_GNUC_UNUSED)
{
    g_autofree CodeCache *cache = g_new0(CodeCache, 1);
    cache_enter(cache);
    for (uint32_t position = 1; position < POSITIONS; position++)
        add_block(cache, position * BLOCK_BYTES, (const Operation[]){UOP_RETURN}, 1);
    assert_int_equal(cache_find(cache, 7 * BLOCK_BYTES, 0), 7);
    for (int i = 0; i < EPOCHS; i++) {
        cache_spoil(cache);
        cache_renew(cache, cache->state, 0);
    }
    assert_int_equal(cache_epoch(cache->state), 0);
    for (uint32_t position = 1; position < POSITIONS; position++)
        assert_int_equal(cache_find(cache, position * BLOCK_BYTES, 0), NO_UOP);
}

static void a_stale_cache_is_not_used_until_its_last_user_has_left(void **state G_GNUC_UNUSED)
{
    g_autofree CodeCache *cache = g_new0(CodeCache, 1);
    assert_true(cache_is_current(cache_renew(cache, cache_enter(cache), 0), 0));
    assert_false(cache_is_current(cache_renew(cache, cache_enter(cache), 2), 2));
    cache_leave(cache);
    cache_leave(cache);
    assert_true(cache_is_current(cache_renew(cache, cache_enter(cache), 2), 2));
    assert_int_equal(cache_epoch(cache->state), 1);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(no_user_sees_its_micro_ops_reused),
        cmocka_unit_test(a_block_is_entered_only_at_its_own_instructions),
        cmocka_unit_test(an_entry_does_not_come_back_with_its_epochs_number),
        cmocka_unit_test(a_stale_cache_is_not_used_until_its_last_user_has_left),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
