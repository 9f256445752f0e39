/*
 * Blocks are matched as Heckel's diff matches lines: what is unique in both versions is an anchor,
 * and the match spreads from the anchors to their neighbours, which here are those in the flow
 * graph. A block that is one of fifty alike is so found by the block that leads to it.
 *
 * Blocks are compared by a series of keys, from the strictest to the loosest, and each key has its
 * turn only when the stricter ones find no more. So an edit costs only the blocks that it touched.
 * Those are matched last, by their place alone: where both versions of a block have one unmatched
 * successor on the same side of their test, that is taken for the same block.
 *
 * No block is ever matched twice, and no match is undone. A wrong match gives wrong counts, which
 * make code slower but never wrong. The time is O(E log E) for E edges.
 */
#include "compiler/plugin/stale/block_matching.h"

#include <glib.h>

#include "base/compare.h"

/* Below this it is other code, whose blocks may well lie in the same places. */
#define LEAST_SIMILARITY_FOR_PLACES 0.5

typedef enum {
    KEY_CONTENTS_WITH_NEIGHBOURS,
    KEY_CONTENTS,
    KEY_OPERATIONS_WITH_NEIGHBOURS,
    KEY_OPERATIONS,
    KEY_TEST, /* ahead of the callees: the end of a block that was split keeps its successors */
    KEY_CALLEES,
    KEY_PLACE,
    KEYS,
} Key;

enum {
    OLD,
    NEW,
    VERSIONS
};
enum {
    SUCCESSORS,
    PREDECESSORS,
    SIDES
};

typedef struct Arc {
    uint32_t block;
    bool is_true;
    struct Arc *next;
} Arc;

typedef struct {
    uint64_t keys[KEYS]; /* 0 for one that says nothing */
    Arc *arcs[SIDES];
    uint32_t partner;
} Block;

typedef struct {
    uint64_t key;
    uint32_t block;
} Candidate;

typedef struct {
    uint32_t count;
    Block *blocks;
    Arc *arcs;
    GArray *candidates;
} Version;

typedef struct {
    Version versions[VERSIONS];
    GArray *matched; /* uint32_t: old blocks, in the order in which they found partners */
} Matcher;

static uint64_t mix(uint64_t first, uint64_t second)
{
    uint64_t product = (first * 0x9e3779b97f4a7c15 + second + 1) * 0xff51afd7ed558ccd;
    return (product ^ product >> 32) | 1;
}

/* A sum, because the order of neighbours follows from that of the blocks. */
static uint64_t with_neighbours(const Version *version, const Block *block, Key key)
{
    uint64_t sum = 0;
    for (int side = 0; side < SIDES; side++)
        for (const Arc *arc = block->arcs[side]; arc; arc = arc->next)
            sum += mix(version->blocks[arc->block].keys[key], 2 * side + arc->is_true);
    return mix(block->keys[key], sum);
}

static void link_blocks(Version *version, MarkCounts signature)
{
    MarkCounts edges = mark_counts_of_kind(signature, SIGNATURE_EDGE);
    Arc *arc = version->arcs = g_new(Arc, SIDES * (edges.end - edges.begin) + 1);
    for (const MarkCount *edge = edges.begin; edge < edges.end; edge++) {
        for (int side = 0; side < SIDES && MAX(edge->from, edge->to) < version->count; side++) {
            Arc **list = &version->blocks[side == SUCCESSORS ? edge->from : edge->to].arcs[side];
            *arc = (Arc){side == SUCCESSORS ? edge->to : edge->from, edge->block != 0, *list};
            *list = arc++;
        }
    }
}

static Version version_new(MarkCounts signature)
{
    MarkCounts records = mark_counts_of_kind(signature, SIGNATURE_BLOCK);
    uint32_t count = MAX(records.end - records.begin, EXIT_NUMBER + 1);
    Version version = {count, g_new0(Block, count), NULL,
                       g_array_new(FALSE, FALSE, sizeof(Candidate))};
    link_blocks(&version, signature);
    for (const MarkCount *record = records.begin; record < records.end; record++) {
        if (record->from >= count)
            continue;
        BlockHashes hashes = signature_hashes(record);
        uint64_t *keys = version.blocks[record->from].keys;
        keys[KEY_CONTENTS] = mix(hashes.contents, hashes.operations);
        keys[KEY_OPERATIONS] = hashes.operations;
        keys[KEY_TEST] = hashes.test;
        keys[KEY_CALLEES] = hashes.callees;
        keys[KEY_PLACE] = 1 + (hashes.test != 0);
    }
    for (Block *block = version.blocks; block < version.blocks + count; block++) {
        block->partner = NO_BLOCK;
        block->keys[KEY_CONTENTS_WITH_NEIGHBOURS] = with_neighbours(&version, block, KEY_CONTENTS);
        block->keys[KEY_OPERATIONS_WITH_NEIGHBOURS] =
            with_neighbours(&version, block, KEY_OPERATIONS);
    }
    return version;
}

static void pair(Matcher *matcher, uint32_t old, uint32_t new)
{
    uint32_t *of_old = &matcher->versions[OLD].blocks[old].partner,
             *of_new = &matcher->versions[NEW].blocks[new].partner;
    if (*of_old != NO_BLOCK || *of_new != NO_BLOCK)
        return;
    *of_old = new;
    *of_new = old;
    g_array_append_val(matcher->matched, old);
}

static int by_key_and_block(const void *left, const void *right)
{
    const Candidate *a = left, *b = right;
    return COMPARE(a->key, b->key) ?: COMPARE(a->block, b->block);
}

/*
 * Pairs the candidates that are alone with their key in both versions. With `by_order`, it also
 * pairs groups of the same size, block by block.
 */
static void pair_candidates(Matcher *matcher, bool by_order)
{
    GArray *olds = matcher->versions[OLD].candidates, *news = matcher->versions[NEW].candidates;
    g_array_sort(olds, by_key_and_block);
    g_array_sort(news, by_key_and_block);
    const Candidate *old = (Candidate *)olds->data, *new = (Candidate *)news->data;
    for (guint i = 0, j = 0; i < olds->len && j < news->len;) {
        uint64_t key = MIN(old[i].key, new[j].key);
        guint first_old = i, first_new = j;
        while (i < olds->len && old[i].key == key)
            i++;
        while (j < news->len && new[j].key == key)
            j++;
        guint size = i - first_old;
        for (guint k = 0; size == j - first_new && (size == 1 || by_order) && k < size; k++)
            pair(matcher, old[first_old + k].block, new[first_new + k].block);
    }
    g_array_set_size(olds, 0);
    g_array_set_size(news, 0);
}

/* Matched blocks are candidates too: to be the last one left of a common kind proves nothing. */
static void match_anywhere(Matcher *matcher, Key key, bool by_order)
{
    for (Version *version = matcher->versions; version < matcher->versions + VERSIONS; version++)
        for (uint32_t block = 0; block < version->count; block++)
            if (version->blocks[block].keys[key])
                g_array_append_vals(version->candidates,
                                    &(Candidate){version->blocks[block].keys[key], block}, 1);
    pair_candidates(matcher, by_order);
}

static void add_neighbours(Version *version, uint32_t block, int side, Key key)
{
    for (const Arc *arc = version->blocks[block].arcs[side]; arc; arc = arc->next) {
        const Block *other = &version->blocks[arc->block];
        if (other->partner == NO_BLOCK && other->keys[key])
            g_array_append_vals(version->candidates,
                                &(Candidate){mix(other->keys[key], arc->is_true), arc->block}, 1);
    }
}

static void match_neighbours(Matcher *matcher, uint32_t old, Key key)
{
    for (int side = 0; side < SIDES; side++) {
        add_neighbours(&matcher->versions[OLD], old, side, key);
        add_neighbours(&matcher->versions[NEW], matcher->versions[OLD].blocks[old].partner, side,
                       key);
        pair_candidates(matcher, false);
    }
}

/* Each key has a queue of the matched blocks, and the strictest that has one waiting goes next. */
static void spread(Matcher *matcher, Key loosest)
{
    guint done[KEYS] = {0};
    for (Key key = 0; key <= loosest;) {
        if (done[key] == matcher->matched->len) {
            key++;
            continue;
        }
        match_neighbours(matcher, g_array_index(matcher->matched, uint32_t, done[key]++), key);
        key = 0;
    }
}

static uint32_t count_filled(const Version *version, bool only_matched)
{
    uint32_t count = 0;
    for (const Block *block = version->blocks; block < version->blocks + version->count; block++)
        count += block->keys[KEY_OPERATIONS] && (!only_matched || block->partner != NO_BLOCK);
    return count;
}

BlockMatching stale_match_blocks(MarkCounts old, MarkCounts current)
{
    g_autoptr(GArray) matched = g_array_new(FALSE, FALSE, sizeof(uint32_t));
    Matcher matcher = {{version_new(old), version_new(current)}, matched};
    pair(&matcher, ENTRY_NUMBER, ENTRY_NUMBER);
    pair(&matcher, EXIT_NUMBER, EXIT_NUMBER);
    for (Key key = 0; key < KEY_PLACE; key++) {
        match_anywhere(&matcher, key, false);
        spread(&matcher, key);
    }
    match_anywhere(&matcher, KEY_CONTENTS_WITH_NEIGHBOURS, true);
    spread(&matcher, KEY_CALLEES);

    const Version *before = &matcher.versions[OLD];
    BlockMatching result = {
        before->count, g_new(uint32_t, before->count), count_filled(before, false),
        count_filled(&matcher.versions[NEW], false), count_filled(before, true)};
    if (matching_similarity(&result) >= LEAST_SIMILARITY_FOR_PLACES)
        spread(&matcher, KEY_PLACE);
    for (uint32_t block = 0; block < before->count; block++)
        result.new_number[block] = before->blocks[block].partner;
    for (Version *version = matcher.versions; version < matcher.versions + VERSIONS; version++) {
        g_free(version->blocks);
        g_free(version->arcs);
        g_array_unref(version->candidates);
    }
    return result;
}
