/*
 * The code cache: the micro-ops that look-aheads have translated, for all CPUs and processes.
 *
 * Look-aheads run in interrupts, so they can take no lock and cannot wait. One word, `state`,
 * coordinates them:
 *
 * 1. A look-ahead takes room by adding to the count of micro-ops, fills it, and only then publishes
 *    it, in an entry or in the `target` of a branch. Two that race to publish the same code both
 *    write a right answer. An entry that is overwritten only costs a second translation.
 * 2. Each look-ahead counts as a user while it runs. The cache is emptied only by one that finds
 *    itself alone, in one compare-and-swap. So no micro-op is reused while anyone can refer to it.
 * 3. Emptying starts a new epoch, and an entry holds only in its own. Each emptying also clears a
 *    few entries in turn, so none survives until its epoch's number comes round again.
 *
 * Emptying begins before the cache is full, since on many CPUs it takes a moment to be alone.
 */
#pragma once

#include "collector/interpreter/bpf_compat.h"
#include "collector/interpreter/code_tables.h"

enum {
    NO_UOP = 0,
    UOP_BITS = 20,
    MAX_UOPS = 1 << UOP_BITS,
    NEARLY_FULL_UOPS = MAX_UOPS / 16 * 15,
    MAX_FAST_UOPS = 16, /* in one run of the fast path, which checks no bounds */
    EPOCHS = 1 << (32 - UOP_BITS),
    BLOCK_BYTES = 256, /* no instruction of a block begins beyond the next multiple of this */
    MAX_SEARCHED_UOPS = 96,
    ENTRY_ROW_BITS = 15,
    ENTRY_WAYS = 8,
    ROWS_CLEARED_IN_EPOCH = (1 << ENTRY_ROW_BITS) / EPOCHS,
};

/* In the `target` of a direct branch, with an offset in its segment, until it is first taken. */
#define UNLINKED (1U << 31)

/* The fields of CodeCache.state, each as its lowest bit. The count of micro-ops is below them. */
#define STATE_USER (1ULL << 24)
#define STATE_SPOILED (1ULL << 38) /* it may hold code that is not its file's */
#define STATE_EPOCH (1ULL << 39)
#define STATE_GENERATION (STATE_EPOCH * EPOCHS) /* of the code tables that it was filled from */

typedef struct {
    __u64 state;
    __u64 padding[7];
    /* For each block, in its entry_row(): its entry_tag() << UOP_BITS | its first micro-op. */
    __u64 entries[1 << ENTRY_ROW_BITS][ENTRY_WAYS];
    Uop uops[MAX_UOPS + MAX_FAST_UOPS];
} CodeCache;

INLINE __u32 cache_epoch(__u64 state)
{
    return state / STATE_EPOCH % EPOCHS;
}

INLINE bool cache_is_current(__u64 state, __u32 generation)
{
    return !(state & STATE_SPOILED) && (state ^ generation * STATE_GENERATION) < STATE_GENERATION;
}

/* Makes the caller a user until cache_leave(), and returns the state. */
INLINE __u64 cache_enter(CodeCache *cache)
{
    return __sync_fetch_and_add(&cache->state, STATE_USER) + STATE_USER;
}

INLINE __u64 cache_leave(CodeCache *cache)
{
    return __sync_fetch_and_add(&cache->state, -STATE_USER);
}

INLINE void cache_spoil(CodeCache *cache)
{
    __sync_fetch_and_or(&cache->state, STATE_SPOILED);
}

/* For a user that has not begun: empties the cache if that is due and safe. Returns the state. */
INLINE __u64 cache_renew(CodeCache *cache, __u64 state, __u32 generation)
{
    bool is_alone = state % STATE_SPOILED / STATE_USER == 1;
    if (!is_alone || (cache_is_current(state, generation) && state % STATE_USER < NEARLY_FULL_UOPS))
        return state;
    __u64 epoch = cache_epoch(state + STATE_EPOCH);
    __u64 empty = generation * STATE_GENERATION + epoch * STATE_EPOCH + STATE_USER;
    if (__sync_val_compare_and_swap(&cache->state, state, empty) != state)
        return state;
    volatile __u64 *entries = (__u64 *)cache->entries + epoch * ROWS_CLEARED_IN_EPOCH * ENTRY_WAYS;
    for (int i = 0; i < ROWS_CLEARED_IN_EPOCH * ENTRY_WAYS; i++)
        entries[i] = 0;
    return empty;
}

/* The first of `count` new micro-ops, or NO_UOP. Looking first keeps the count within its field. */
INLINE __u32 cache_allocate(CodeCache *cache, __u64 count)
{
    if (*(volatile __u64 *)&cache->state % STATE_USER >= MAX_UOPS)
        return NO_UOP;
    __u64 used = __sync_fetch_and_add(&cache->state, count) % STATE_USER;
    return used + count < MAX_UOPS ? used + 1 : NO_UOP;
}

INLINE __u64 entry_tag(__u32 position, __u32 epoch)
{
    return (__u64)position * EPOCHS + epoch;
}

INLINE volatile __u64 *entry_row(CodeCache *cache, __u32 position)
{
    __u64 row = hash_bits(position / BLOCK_BYTES, ENTRY_ROW_BITS);
    OPAQUE(row);
    return cache->entries[row % (1 << ENTRY_ROW_BITS)];
}

/* The first micro-op of the nearest block that begins at or before a position, or NO_UOP. */
INLINE __u32 cache_find_block(CodeCache *cache, __u32 position, __u32 epoch)
{
    volatile __u64 *row = entry_row(cache, position);
    __u64 nearest = BLOCK_BYTES * EPOCHS, uop = NO_UOP;
    for (int way = 0; way < ENTRY_WAYS; way++) {
        __u64 entry = row[way], distance = entry_tag(position, epoch) - (entry >> UOP_BITS);
        __u64 is_nearer =
            ~mask_if(distance % EPOCHS | distance >> 32) & (__s64)(distance - nearest) >> 63;
        nearest = choose(is_nearer, distance, nearest);
        uop = choose(is_nearer, entry, uop);
    }
    return uop % MAX_UOPS;
}

/* A block can be entered at any instruction. The search must not run past the block's end. */
INLINE __u32 cache_find(CodeCache *cache, __u32 position, __u32 epoch)
{
    const __u32 ends =
        1 << UOP_END | 1 << UOP_GOTO | 1 << UOP_JUMP | 1 << UOP_JUMP_INDIRECT | 1 << UOP_RETURN;
    __u32 index = cache_find_block(cache, position, epoch);
    KEEP_LOOP
    for (int i = 0; i < MAX_SEARCHED_UOPS && index != NO_UOP; i++, index++) {
        const Uop *uop = &cache->uops[index % MAX_UOPS];
        if (uop->position == position && uop->operation != UOP_GOTO)
            return index;
        if (uop->position > position || (__u64)ends >> uop->operation % 64 & 1)
            break;
    }
    return NO_UOP;
}

/* The oldest entry of the row gives way. */
INLINE void cache_publish(CodeCache *cache, __u32 position, __u32 epoch, __u32 uop)
{
    volatile __u64 *row = entry_row(cache, position);
    RELEASE_FENCE();
    for (int way = ENTRY_WAYS - 1; way > 0; way--)
        row[way] = row[way - 1];
    row[0] = entry_tag(position, epoch) << UOP_BITS | uop;
}
