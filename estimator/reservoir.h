/*
 * Private to estimator/: a bounded, weighted selection of samples, by priority sampling. It keeps
 * the samples of highest weight / u that fit, where u comes from a hash of the sample. So what it
 * holds depends on the set of samples and not on their order.
 *
 * The threshold is the highest priority that was dropped. A sample lighter than that was kept with
 * probability weight / threshold, so raising its weight to the threshold keeps sums unbiased.
 */
#pragma once

#include "base/profile.h"

typedef struct Reservoir Reservoir;

/* Every sample takes a few steps of the capacity beside its own. */
Reservoir *reservoir_new(size_t capacity_steps);
void reservoir_free(Reservoir *reservoir);

void reservoir_add(Reservoir *reservoir, const Sample *sample);

/*
 * Sample, in an order that depends only on their contents, with weights that stand for the dropped
 * ones too and seeds that look random. Their steps are valid until the next reservoir_add().
 */
GArray *reservoir_samples(const Reservoir *reservoir);
