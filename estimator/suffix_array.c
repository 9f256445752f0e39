/*
 * A query spends most of its time here, waiting for memory. So a step is read as one byte, its rank
 * among the outcomes of its site, and the inner loops avoid branches that depend on the data.
 */
#include "estimator/suffix_array.h"

enum {
    /* Stands for this rank among a site's outcomes and any higher one. */
    HIGH_RANK = UINT8_MAX,
};

typedef struct {
    uint32_t start; /* in the set's steps */
    uint32_t span : 23;
    uint32_t preceded : 1; /* the step before it is known */
    uint32_t reach : 8;    /* how many later steps follow on from it, up to MAX_SUFFIX_DEPTH */
} Suffix;

G_STATIC_ASSERT(MAX_SAMPLE_SET_STEPS <= 1 << 23);

struct SuffixArray {
    const FlowGraph *graph;
    Suffix *all;
    uint8_t *ranks; /* of the set's steps */

    /* For each transfer. */
    uint32_t *rank_of_step;
    SuffixInterval *of_step;
    double *preceded;

    /* Scratch space for splitting. A slot is an index into the occurrences plus 1, or 0. */
    uint32_t *slot_of_rank, *slot_of_suffix, *cursors;
    Suffix *moved;
};

static void list_span(SuffixArray *suffixes, uint32_t index)
{
    const FlowGraph *graph = suffixes->graph;
    const uint32_t *steps = graph->set->steps;
    SampleSpan span = g_array_index(graph->set->spans, SampleSpan, index);
    for (uint32_t start = span.start, end = start + 1; start < span.end; start = end++) {
        /* A suffix ends where a step does not follow from the last, as at a signal handler. */
        while (end < span.end && graph->site[steps[end]] == graph->next_site[steps[end - 1]])
            end++;
        for (uint32_t at = start; at < end; at++) {
            SuffixInterval *list = &suffixes->of_step[steps[at]];
            suffixes->all[list->first + list->count++] =
                (Suffix){at, index, at > start, MIN(end - at - 1, MAX_SUFFIX_DEPTH)};
            suffixes->preceded[steps[at]] += at > start ? span.weight : 0;
            suffixes->ranks[at] = MIN(suffixes->rank_of_step[steps[at]], HIGH_RANK);
        }
    }
}

SuffixArray *suffix_array_new(const FlowGraph *graph)
{
    const SampleSet *set = graph->set;
    size_t transfers = set->transfer_count;
    SuffixArray *suffixes = sample_set_own(set, g_new(SuffixArray, 1));
    *suffixes = (SuffixArray){
        .graph = graph,
        .all = SAMPLE_SET_ALLOCATE(set, Suffix, set->step_count),
        .ranks = SAMPLE_SET_ALLOCATE(set, uint8_t, set->step_count + MAX_SUFFIX_DEPTH),
        .rank_of_step = SAMPLE_SET_ALLOCATE(set, uint32_t, transfers),
        .of_step = SAMPLE_SET_ALLOCATE(set, SuffixInterval, transfers),
        .preceded = SAMPLE_SET_ALLOCATE(set, double, transfers),
        .slot_of_rank = SAMPLE_SET_ALLOCATE(set, uint32_t, transfers + HIGH_RANK),
        .cursors = SAMPLE_SET_ALLOCATE(set, uint32_t, transfers),
    };
    for (uint32_t site = 0; site < graph->site_count; site++)
        for (uint32_t rank = 0; rank < graph->sites[site].count; rank++)
            suffixes->rank_of_step[graph->outcomes[graph->sites[site].first + rank]] = rank;
    for (uint32_t at = 0; at < set->step_count; at++)
        suffixes->of_step[set->steps[at]].count++;
    uint32_t longest = 0;
    for (uint32_t step = 0, first = 0; step < set->transfer_count; step++) {
        uint32_t count = suffixes->of_step[step].count;
        suffixes->of_step[step] = (SuffixInterval){first, 0};
        longest = MAX(longest, count);
        first += count;
    }
    suffixes->moved = SAMPLE_SET_ALLOCATE(set, Suffix, longest);
    suffixes->slot_of_suffix = SAMPLE_SET_ALLOCATE(set, uint32_t, longest);
    for (uint32_t i = 0; i < set->spans->len; i++)
        list_span(suffixes, i);
    return suffixes;
}

SuffixInterval suffix_array_of_step(const SuffixArray *suffixes, uint32_t step, double *preceded)
{
    *preceded = suffixes->preceded[step];
    return suffixes->of_step[step];
}

/* A suffix gets slot 0 if it ends before the next step. */
static void find_slots(SuffixArray *suffixes, const Suffix *list, uint32_t count, uint32_t depth)
{
    const uint8_t *ranks = suffixes->ranks + depth;
    const uint32_t *slot_of_rank = suffixes->slot_of_rank;
    uint32_t *slots = suffixes->slot_of_suffix;
    for (uint32_t i = 0; i < count; i++) {
        uint32_t rank = ranks[list[i].start], reaches = list[i].reach >= depth;
        if (G_UNLIKELY(rank == HIGH_RANK))
            rank = suffixes->rank_of_step[suffixes->graph->set->steps[list[i].start + depth]];
        slots[i] = slot_of_rank[rank] & -reaches;
    }
}

/* These two sort stably by slot, drop slot 0, and leave each slot's end in its cursor. */
static void group_two(SuffixArray *suffixes, Suffix *list, uint32_t count)
{
    const uint32_t *slots = suffixes->slot_of_suffix;
    Suffix *moved = suffixes->moved;
    uint32_t firsts = 0, seconds = 0;
    for (uint32_t i = 0; i < count; i++) {
        uint32_t slot = slots[i];
        list[firsts] = moved[seconds] = list[i];
        firsts += slot & 1;
        seconds += slot >> 1;
    }
    memcpy(list + firsts, moved, seconds * sizeof *list);
    suffixes->cursors[1] = firsts;
    suffixes->cursors[2] = firsts + seconds;
}

static void group_many(SuffixArray *suffixes, Suffix *list, uint32_t count, uint32_t slot_count)
{
    uint32_t *cursors = memset(suffixes->cursors, 0, (slot_count + 1) * sizeof *cursors);
    const uint32_t *slots = suffixes->slot_of_suffix;
    for (uint32_t i = 0; i < count; i++)
        cursors[slots[i]]++;
    uint32_t used = 0;
    for (uint32_t slot = 1; slot <= slot_count; slot++) {
        used += cursors[slot];
        cursors[slot] = used - cursors[slot];
    }
    cursors[0] = used;
    for (uint32_t i = 0; i < count; i++)
        suffixes->moved[cursors[slots[i]]++] = list[i];
    memcpy(list, suffixes->moved, used * sizeof *list);
}

static void add_up(const SuffixArray *suffixes, Occurrences *occurrences)
{
    const SampleSpan *spans = (const SampleSpan *)suffixes->graph->set->spans->data;
    const Suffix *list = suffixes->all + occurrences->interval.first;
    double weight = 0, opening = 0, squares = 0;
    for (uint32_t i = 0, count = occurrences->interval.count; i < count;) {
        uint32_t first = i, index = list[i].span, openings = 0;
        do
            openings += !list[i++].preceded;
        while (i < count && list[i].span == index);
        const SampleSpan *span = &spans[index];
        float deviation = (i - first) * span->deviation;
        weight += (double)(i - first) * span->weight;
        opening += (double)openings * span->weight;
        squares += deviation * span->deviation;
        occurrences->sketch.buckets[span->bucket] += deviation;
    }
    occurrences->weight = weight;
    occurrences->preceded = weight - opening;
    occurrences->squares = squares;
}

uint32_t suffix_array_split(SuffixArray *suffixes, SuffixInterval interval, uint32_t depth,
                            Occurrences *occurrences, uint32_t count)
{
    g_assert(depth <= MAX_SUFFIX_DEPTH);
    Suffix *first = suffixes->all + interval.first;
    for (uint32_t i = 0; i < count; i++)
        suffixes->slot_of_rank[suffixes->rank_of_step[occurrences[i].step]] = i + 1;
    find_slots(suffixes, first, interval.count, depth);
    if (count == 2)
        group_two(suffixes, first, interval.count);
    else
        group_many(suffixes, first, interval.count, count);
    uint32_t seen = 0;
    for (uint32_t i = 0, start = 0; i < count; start = suffixes->cursors[++i]) {
        suffixes->slot_of_rank[suffixes->rank_of_step[occurrences[i].step]] = 0;
        occurrences[i].interval =
            (SuffixInterval){interval.first + start, suffixes->cursors[i + 1] - start};
        add_up(suffixes, &occurrences[i]);
        seen += occurrences[i].interval.count > 0;
    }
    return seen;
}
