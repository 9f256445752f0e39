/*
 * Private to estimator/: where sequences of steps occur in the samples, as a lazy suffix array.
 *
 * The array has a suffix for each position in the samples. At first it is sorted only by their
 * first step. The suffixes that begin with one sequence are an interval of it, and sorting that
 * interval by the next step splits it into the intervals of the sequences that are one step longer.
 * This is one pass of a most-significant-digit radix sort, and it is done only where a search asks
 * for it.
 *
 * Two invariants hold. An interval is split at most once, because splitting overwrites it and drops
 * the suffixes that end there. And the sort is stable, so within an interval the suffixes of one
 * span are neighbours, which lets their errors be added up span by span.
 */
#pragma once

#include "estimator/flow_graph.h"

enum {
    MAX_SUFFIX_DEPTH = UINT8_MAX,
};

typedef struct {
    uint32_t first, count;
} SuffixInterval;

/* The occurrences of a sequence that are followed by one step. */
typedef struct {
    uint32_t step;
    SuffixInterval interval;
    double weight;
    double preceded; /* the weight of those that show the step before the sequence */
    double squares;  /* of the weights of their samples */
    Sketch sketch;   /* of the weight */
} Occurrences;

typedef struct SuffixArray SuffixArray;

/* The graph's set owns it. */
SuffixArray *suffix_array_new(const FlowGraph *graph);

/* The interval of a sequence of one step. `*preceded` is as in Occurrences. */
SuffixInterval suffix_array_of_step(const SuffixArray *suffixes, uint32_t step, double *preceded);

/*
 * Splits the interval of a sequence of `depth` steps, at most MAX_SUFFIX_DEPTH. `occurrences` name
 * some outcomes of the site that follows, and are otherwise zero. Returns how many of them occur.
 */
uint32_t suffix_array_split(SuffixArray *suffixes, SuffixInterval interval, uint32_t depth,
                            Occurrences *occurrences, uint32_t count);
