/*
 * A model of a processor's branch predictor, which tells outcomes that follow from the path before
 * them from those that are a coin toss.
 *
 * Like TAGE, it has tables for histories of 0, 4, 8, 16, 32 and 64 events, and the longest history
 * that it has met before gives the prediction. It sees a small part of what the processor does, so
 * it learns faster: each outcome is entered in every table.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

enum {
    PREDICTOR_TABLES = 6,
    PREDICTOR_BITS = 15,
};

typedef struct {
    uint16_t tag : 14;
    uint16_t counter : 2; /* from 2 up it predicts that the condition holds */
} PredictorEntry;

/* It starts as all zeros. */
typedef struct {
    uint64_t histories[PREDICTOR_TABLES];
    PredictorEntry tables[PREDICTOR_TABLES][1 << PREDICTOR_BITS];
} Predictor;

/* Adds an event to the history. Any number will do that tells events apart. */
void predictor_pass(Predictor *predictor, uint64_t event);

/* Returns whether it would have missed this outcome at `place`, and learns it. */
bool predictor_misses(Predictor *predictor, uint64_t place, bool holds);
