/*
 * The fallback for a function whose blocks cannot be matched: its marks have no signature, or other
 * options have changed most of its blocks.
 *
 * An edit shifts the lines below it. A callee that both versions call on just one line shows by how
 * much, and that shift holds up to the next such anchor. A block then has the highest count of the
 * lines that begin in it. A successor that has such a count and no other predecessor
 * gets that much of a block's flow, and the other successors share the rest.
 */
#include "compiler/plugin/stale/translation.h"

#include <glib.h>
#include <math.h>

#include "base/binary_search.h"

#define SEVERAL_LINES GSIZE_TO_POINTER(SIZE_MAX)
#define UNKNOWN (-1.0)

typedef struct {
    double by_line; /* or UNKNOWN */
    double inflow;
    uint32_t predecessors;
} Block;

/* From each callee to one more than its line, or to SEVERAL_LINES. */
static GHashTable *find_anchors(MarkCounts lines)
{
    GHashTable *anchors = g_hash_table_new(NULL, NULL);
    for (const MarkCount *line = lines.begin; line < lines.end; line++) {
        void *callee = GUINT_TO_POINTER(line->to), *place = GSIZE_TO_POINTER(line->from + 1UL);
        void *known = g_hash_table_lookup(anchors, callee);
        if (callee)
            g_hash_table_insert(anchors, callee, known && known != place ? SEVERAL_LINES : place);
    }
    return anchors;
}

/* The records of one old line give the shift anew if they have an anchor. */
static int64_t shift_at(MarkCounts line, GHashTable *before, GHashTable *after, int64_t shift)
{
    for (const MarkCount *call = line.begin; call < line.end; call++) {
        void *old = g_hash_table_lookup(before, GUINT_TO_POINTER(call->to)),
             *new = g_hash_table_lookup(after, GUINT_TO_POINTER(call->to));
        if (new &&new != SEVERAL_LINES && old != SEVERAL_LINES)
            return (int64_t)GPOINTER_TO_SIZE(new) - (int64_t)GPOINTER_TO_SIZE(old);
    }
    return shift;
}

/* Any code has lines, so only its calls can show that it is the same function. */
static bool keeps_most_callees(GHashTable *before, GHashTable *after, bool if_none)
{
    guint kept = 0;
    GHashTableIter each;
    g_hash_table_iter_init(&each, before);
    for (void *callee; g_hash_table_iter_next(&each, &callee, NULL);)
        kept += g_hash_table_contains(after, callee);
    return g_hash_table_size(before) > 0 ? 2 * kept > g_hash_table_size(before) : if_none;
}

/* Returns the share of the counts that fell on lines with code. */
static double count_blocks(MarkCounts old, MarkCounts lines, bool needs_proof, Block *blocks)
{
    g_autoptr(GHashTable) before = find_anchors(old), after = find_anchors(lines);
    if (!keeps_most_callees(before, after, !needs_proof))
        return 0;
    double all = 0, placed = 0;
    int64_t shift = 0;
    FOR_EACH_GROUP (line, old) {
        shift = shift_at(line, before, after, shift);
        int64_t number = line.begin->from + shift;
        double count = (double)line.begin->count;
        size_t first = FIRST_INDEX(i, lines.end - lines.begin, lines.begin[i].from >= number);
        MarkCounts own = mark_counts_first_group((MarkCounts){lines.begin + first, lines.end});
        /* The machine code ahead of the first statement is the prologue. */
        all += first > 0 || line.begin->from > 1 ? count : 0;
        if (own.begin == own.end || own.begin->from != number)
            continue;
        placed += count;
        /* Of the blocks of one line, only the first is sure to have run as often as the line. */
        uint32_t block = NO_BLOCK;
        for (const MarkCount *each = own.begin; each < own.end; each++)
            block = MIN(block, each->block);
        blocks[block].by_line = fmax(blocks[block].by_line, count);
    }
    return placed / fmax(fmax(all, placed), 1);
}

static bool gives_its_count(const Block *block)
{
    return block->predecessors == 1 && block->by_line != UNKNOWN;
}

static void add_flow(MarkCounts edges, Block *blocks, GArray *records)
{
    const Block *from = &blocks[edges.begin->from];
    double count = from->by_line == UNKNOWN ? from->inflow : from->by_line, known = 0, others = 0;
    for (const MarkCount *edge = edges.begin; edge < edges.end; edge++) {
        known += gives_its_count(&blocks[edge->to]) ? blocks[edge->to].by_line : 0;
        others += !gives_its_count(&blocks[edge->to]);
    }
    for (const MarkCount *edge = edges.begin; edge < edges.end; edge++) {
        Block *to = &blocks[edge->to];
        double flow = gives_its_count(to) ? to->by_line : fmax(count - known, 0) / fmax(others, 1);
        MarkCount found = {0, COUNT_OF_TRANSITION, edge->from, edge->to, .count = (uint64_t)flow};
        to->inflow += flow;
        if (found.count > 0)
            g_array_append_val(records, found);
    }
    g_array_append_vals(
        records, &(MarkCount){0, COUNT_OF_BLOCK, edges.begin->from, .count = (uint64_t)count}, 1);
}

Translation stale_counts_by_lines(MarkCounts old, MarkCounts lines, MarkCounts current,
                                  bool needs_proof)
{
    MarkCounts hashes = mark_counts_of_kind(current, SIGNATURE_BLOCK);
    MarkCounts edges = mark_counts_of_kind(current, SIGNATURE_EDGE);
    size_t block_count = hashes.end - hashes.begin;
    g_autofree Block *blocks = g_new0(Block, block_count);
    for (size_t i = 0; i < block_count; i++)
        blocks[i].by_line = UNKNOWN;
    for (const MarkCount *edge = edges.begin; edge < edges.end; edge++)
        blocks[edge->to].predecessors++;
    double share = count_blocks(old, lines, needs_proof, blocks);
    /* The function's first line has the count of its entries. */
    if (old.begin < old.end && old.begin->from == 0)
        blocks[ENTRY_NUMBER].by_line = (double)old.begin->count;

    GArray *records = g_array_new(FALSE, FALSE, sizeof(MarkCount));
    FOR_EACH_GROUP (some, edges)
        add_flow(some, blocks, records);
    size_t count = records->len;
    return (Translation){(MarkCount *)g_array_free(records, FALSE), count, share};
}
