/* Private to estimator/: the input of Pang and Sun's method, partial paths of one length. */
#pragma once

#include "estimator/sample_set.h"

typedef struct {
    const uint32_t *edges;
    double count;
    double error;
} CountedPath;

typedef struct {
    uint32_t length; /* the edges that most samples have, but no more than the query's */
    GArray *paths;   /* CountedPath: the samples' windows of that length, each once, by edges */
    double total;    /* of all windows; the rarest are left out of a very long list */
    uint32_t *edges;
} PartialPaths;

/* The set owns it, but for `paths`, which the caller frees. */
PartialPaths *partial_paths_new(const SampleSet *set);

/* Those that begin with `head`, which is not empty. They are in a row; returns their number. */
size_t partial_paths_find(const PartialPaths *partial, const uint32_t *head, uint32_t head_length,
                          const CountedPath **first);
