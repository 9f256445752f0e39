/*
 * Private to estimator/: the sampling error of a quantity, as an AMS sketch (Alon, Matias,
 * Szegedy).
 *
 * Samples are independent, but the windows of one sample are not. So the variance of an estimate is
 * the sum, over samples, of the square of each sample's whole influence on it. Keeping every
 * influence would cost a number for each sample. Instead, each sample has a random bucket and sign,
 * and adds its influence to that bucket. In the buckets' sum of squares, the products of different
 * samples cancel on average, which leaves an unbiased estimate of the variance. With 16 buckets,
 * its root is good to about a fifth.
 *
 * A sketch is linear. That of a sum is the sum of the sketches, however the terms are correlated.
 * A path's count is a product, so the chain keeps the sketches of logarithms, and adds those.
 */
#pragma once

#include <math.h>

enum {
    SKETCH_BUCKETS = 16,
};

typedef struct {
    float buckets[SKETCH_BUCKETS];
} Sketch;

static inline void sketch_add(Sketch *restrict sum, const Sketch *restrict term, float factor)
{
    for (int i = 0; i < SKETCH_BUCKETS; i++)
        sum->buckets[i] += factor * term->buckets[i];
}

/* The standard error. */
static inline double sketch_error(const Sketch *sketch)
{
    double squares = 0;
    for (int i = 0; i < SKETCH_BUCKETS; i++)
        squares += (double)sketch->buckets[i] * sketch->buckets[i];
    return sqrt(squares);
}
