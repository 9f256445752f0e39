/*
 * Private to estimator/: loops that run about the same number of times whenever they are entered.
 *
 * A sample that is shorter than such a loop never shows all of it. The context tree alone would
 * then let it end after any number of rounds. But the flows give the mean, and samples that show
 * the entry prove that it does not end early. So a path counts its rounds, and trip_counts.c
 * explains the rest.
 */
#pragma once

#include "estimator/flow_graph.h"

enum {
    LOOPS_TRACKED = 3,
};

typedef struct {
    uint16_t loop;      /* from 1; 0 in an unused slot */
    uint8_t rounds;     /* times that its test chose to stay */
    uint8_t from_entry; /* else there may have been more */
} LoopRounds;

/* What some steps say of the loops that they end in, innermost first. All zero says nothing. */
typedef struct {
    LoopRounds loops[LOOPS_TRACKED];
} TripProgress;

typedef struct TripCounts TripCounts;

/* The graph's set owns it. */
TripCounts *trip_counts_new(const FlowGraph *graph);

/* Updates the progress for one more step. */
void trip_counts_advance(const TripCounts *trips, TripProgress *progress, uint32_t step);

/* How much likelier `step` is after `path` than after `context`, which is the end of that path. */
double trip_counts_factor(const TripCounts *trips, const TripProgress *path,
                          const TripProgress *context, uint32_t step);
