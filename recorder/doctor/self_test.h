/* Records a known program through one source, as a user would, and scores the paths it gives. */
#pragma once

#include "collector/source.h"

typedef struct {
    uint64_t samples, edges;
    uint64_t dropped_branches; /* which did not fit the code */
    double false_share;        /* of the sampled paths: those that never ran */
    double coverage, overlap;  /* of the estimated top paths, as in estimator/accuracy.h */
    bool has_passed;
} SelfTest;

bool self_test_run(const SourceType *source, const char *event, SelfTest *result, GError **error);
