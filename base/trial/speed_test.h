/*
 * Decides from pairs of timed runs whether a change is faster, beyond the noise. It is a sequential
 * t-test on the logarithms of their ratios: a clear case ends after three pairs, and a close one
 * gets more.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* It starts as all zeros. */
typedef struct {
    unsigned rounds, wins;
    int64_t before_ns, after_ns; /* the fastest runs without and with the change */
    int64_t spent_ns;
    double mean, squares; /* of the logarithms, and of their distances from the mean */
} SpeedTest;

typedef enum {
    SPEED_UNDECIDED,
    SPEED_FASTER,
    SPEED_NO_FASTER,
} SpeedVerdict;

SpeedVerdict speed_test_add(SpeedTest *test, int64_t before_ns, int64_t after_ns);

/* The geometric mean of the ratios, and its standard error. */
double speed_test_gain(const SpeedTest *test);
double speed_test_error(const SpeedTest *test);
