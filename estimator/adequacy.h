/* Whether a profile has enough samples for a compiler, and if not, how many more it needs. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum {
    /* A count of fewer observations has a standard error of over 30%. */
    TRUSTED_OBSERVATIONS = 10,
    LEAST_USEFUL_SAMPLES = 10,
};

/* Of the branches that ran, the share that may have fewer observations than that. */
#define MOST_THIN_SHARE 0.05

/* What was observed of one module. evidence_add() fills in the weights, which begin at 0. */
typedef struct {
    uint64_t samples; /* its part of them: those of all modules add up */
    bool is_exact;
    double cpu_seconds; /* of the recordings that hold it; 0 if it is not known */
    double weight;
    double rare[TRUSTED_OBSERVATIONS]; /* the weight of the branches seen once, twice, and so on */
} Evidence;

/* Adds one outcome of one branch. `scale` is the mean weight of an observation. */
void evidence_add(Evidence *evidence, double weight, double scale);

typedef struct {
    bool is_enough;
    bool is_useful; /* a much lower bar */
    bool is_exact, is_empty;
    double thin_share; /* estimated: of the branches that ran, those with too few observations */
    double factor;     /* estimated: a recording so many times as long would be enough; or 1 */
    double more_cpu_seconds; /* what that adds; 0 if it is not known */
    uint64_t samples;
} Adequacy;

Adequacy adequacy_of(const Evidence *modules, size_t count);
