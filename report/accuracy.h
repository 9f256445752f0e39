/* How well estimated paths match those of an exact run. */
#pragma once

#include "estimator/accuracy.h"

enum {
    MAX_ACCURACY_SCORES = 100,
};

typedef struct {
    const char *method, *scope;
    uint32_t length;
    uint64_t samples, exact_edges, distinct_paths;
    Accuracy scores[MAX_ACCURACY_SCORES];
    size_t score_count;
} AccuracyView;

void accuracy_print_text(const AccuracyView *view);
void accuracy_print_json(const AccuracyView *view);
