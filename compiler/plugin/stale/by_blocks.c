/*
 * The result looks like a profile of the new version in which the unmatched blocks have lost their
 * marks. So mark_routing.c infers their counts from the flow, as it does for any lost mark.
 *
 * A transition into old blocks that are gone is led on to the matched blocks at which the flow came
 * out of them. Each gets a part in proportion to what came out there, so what leaves a matched
 * block stays the same.
 */
#include "compiler/plugin/stale/translation.h"

#include <glib.h>

#include "base/binary_search.h"

enum {
    MAX_GONE_BLOCKS = 256, /* that one transition is led through */
};

typedef struct {
    const BlockMatching *matching;
    MarkCounts transitions;
    GArray *records;
    const MarkCount **seen_by; /* for each old block, the last transition that was led through it */
} Translator;

static uint32_t new_number(const Translator *translator, uint32_t old)
{
    return old < translator->matching->old_count ? translator->matching->new_number[old] : NO_BLOCK;
}

static void add(Translator *translator, MarkCount record)
{
    record.function = 0;
    g_array_append_val(translator->records, record);
}

static MarkCounts group_from(MarkCounts counts, uint32_t from)
{
    counts.begin += FIRST_INDEX(i, counts.end - counts.begin, counts.begin[i].from >= from);
    return counts.begin < counts.end && counts.begin->from == from ? mark_counts_first_group(counts)
                                                                   : (MarkCounts){0};
}

static void add_transition(Translator *translator, const MarkCount *transition)
{
    g_autoptr(GPtrArray) ways = g_ptr_array_new();
    g_ptr_array_add(ways, (void *)transition);
    double out = 0;
    for (guint i = 0, gone = 0; i < ways->len; i++) {
        const MarkCount *way = ways->pdata[i];
        if (new_number(translator, way->to) != NO_BLOCK) {
            out += (double)way->count;
        } else if (way->to < translator->matching->old_count &&
                   translator->seen_by[way->to] != transition && gone++ < MAX_GONE_BLOCKS) {
            translator->seen_by[way->to] = transition;
            MarkCounts onward = group_from(translator->transitions, way->to);
            for (; onward.begin < onward.end; onward.begin++)
                g_ptr_array_add(ways, (void *)onward.begin);
        }
    }
    for (guint i = 0; i < ways->len && out > 0; i++) {
        const MarkCount *way = ways->pdata[i];
        uint64_t part = (uint64_t)((double)way->count / out * (double)transition->count);
        if (new_number(translator, way->to) != NO_BLOCK && part > 0)
            add(translator,
                (MarkCount){0, COUNT_OF_TRANSITION, new_number(translator, transition->from),
                            new_number(translator, way->to), 0, part});
    }
}

/* Calls are numbered in the order of their blocks. They are paired in order within each block. */
static void add_calls(Translator *translator, MarkCounts old, MarkCounts current)
{
    MarkCounts calls = mark_counts_of_kind(current, SIGNATURE_CALL);
    MarkCounts targets = mark_counts_of_kind(old, COUNT_OF_CALL);
    uint32_t last_block = NO_BLOCK;
    const MarkCount *same = calls.end;
    FOR_EACH_COUNT (call, old, SIGNATURE_CALL) {
        uint32_t block = new_number(translator, call->to);
        if (block != last_block)
            same =
                calls.begin + FIRST_INDEX(i, calls.end - calls.begin, calls.begin[i].to >= block);
        last_block = block;
        if (same == calls.end || same->to != block)
            continue;
        for (MarkCounts own = group_from(targets, call->from); own.begin < own.end; own.begin++)
            add(translator,
                (MarkCount){0, COUNT_OF_CALL, same->from, own.begin->to, 0, own.begin->count});
        same++;
    }
}

Translation stale_counts_by_blocks(MarkCounts old, MarkCounts current,
                                   const BlockMatching *matching)
{
    g_autofree const MarkCount **seen_by = g_new0(const MarkCount *, matching->old_count);
    Translator translator = {matching, mark_counts_of_kind(old, COUNT_OF_TRANSITION),
                             g_array_new(FALSE, FALSE, sizeof(MarkCount)), seen_by};
    double placed = 0;
    FOR_EACH_COUNT (block, old, COUNT_OF_BLOCK) {
        uint32_t number = new_number(&translator, block->from);
        if (number == NO_BLOCK)
            continue;
        add(&translator, (MarkCount){0, COUNT_OF_BLOCK, number, .count = block->count});
        placed += (double)block->count;
    }
    FOR_EACH_COUNT (transition, old, COUNT_OF_TRANSITION)
        if (new_number(&translator, transition->from) != NO_BLOCK)
            add_transition(&translator, transition);
    FOR_EACH_COUNT (step, old, COUNT_OF_STEP)
        if (new_number(&translator, step->block) != NO_BLOCK)
            add(&translator, (MarkCount){0, COUNT_OF_STEP, step->from, step->to,
                                         new_number(&translator, step->block), step->count});
    add_calls(&translator, old, current);
    size_t count = translator.records->len;
    return (Translation){(MarkCount *)g_array_free(translator.records, FALSE), count,
                         placed / MAX(mark_counts_weight(old), 1)};
}
