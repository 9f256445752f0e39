/* Records the specimen through one source, as a user would, and scores that against the truth. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

enum {
    SELF_TEST_LENGTH = 10,
    SELF_TEST_TOP = 50,
};

typedef struct {
    uint64_t samples, edges;
    uint64_t dropped_branches; /* which did not fit the code */
    double false_share;        /* of the sampled paths: those that never ran */
    double coverage, overlap;  /* of the estimated top paths, as in estimator/accuracy.h */
    bool has_passed;
} SelfTest;

bool self_test_run(const char *source, const char *event, SelfTest *result, GError **error);
