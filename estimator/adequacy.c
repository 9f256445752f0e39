/*
 * By Good and Turing, the branches that were seen r times truly hold the share of the execution
 * that those seen r + 1 times hold of the observations. So the share that was seen fewer than K
 * times, or never, is estimated by the observed share of those seen 1 to K times.
 *
 * That assumes independent observations. But one sample can see a loop hundreds of times, and a
 * loop that no sample hit leaves no rare branch behind. By Good and Turing again, such code holds
 * about as much as a few samples do, so that is added. Where the samples of some modules weigh more
 * than others', the mean is taken by weight.
 *
 * A recording t times as long reaches K observations where this one has K / t. Below one
 * observation nothing is known, and the share is taken to fall in proportion.
 *
 * docs/check.md compares both estimates with exact profiles.
 */
#include "estimator/adequacy.h"

#include <math.h>

/* The worth of the loops that no sample hit, in samples. It was fitted to look-ahead. */
#define SAMPLES_MISSED 4.0
/* Advice that aimed at the limit itself would fall short every other time. */
#define AIMED_THIN_SHARE (0.8 * MOST_THIN_SHARE)
#define MOST_UNSEEN_SHARE 0.5
#define FACTOR_STEP 1.05
#define MOST_SECONDS 1e9

void evidence_add(Evidence *evidence, double weight, double scale)
{
    double observations = fmax(round(weight / scale), 1);
    evidence->weight += weight;
    if (observations <= TRUSTED_OBSERVATIONS)
        evidence->rare[(int)observations - 1] += weight;
}

/* The weight of the branches with up to so many observations, interpolated. */
static double rare_weight(const Evidence *evidence, double observations)
{
    double weight = 0;
    for (int i = 0; i < TRUSTED_OBSERVATIONS && i < observations; i++)
        weight += evidence->rare[i] * fmin(observations - i, 1);
    return weight;
}

/* `all` is the weight of the modules together. */
static double thin_share(const Evidence *modules, size_t count, double all, double factor)
{
    double thin = 0;
    for (const Evidence *module = modules; module < modules + count; module++) {
        double share = module->weight / all;
        double of_a_sample = share / (factor * fmax((double)module->samples, 1));
        if (!module->is_exact)
            thin += fmin(share, rare_weight(module, TRUSTED_OBSERVATIONS / factor) / all +
                                    SAMPLES_MISSED * of_a_sample * share);
    }
    return fmin(thin, 1);
}

Adequacy adequacy_of(const Evidence *modules, size_t count)
{
    double weight = 0, sampled = 0, unseen = 0, samples = 0, cpu_seconds = 0;
    for (const Evidence *module = modules; module < modules + count; module++) {
        weight += module->weight;
        sampled += module->is_exact ? 0 : module->weight;
        unseen += module->is_exact ? 0 : rare_weight(module, 1);
        samples += (double)module->samples;
        cpu_seconds = fmax(cpu_seconds, module->cpu_seconds);
    }
    if (weight == 0)
        return (Adequacy){.is_empty = true, .thin_share = 1, .factor = 1};

    Adequacy adequacy = {
        .is_exact = sampled == 0,
        .thin_share = thin_share(modules, count, weight, 1),
        .factor = 1,
        .samples = (uint64_t)fmin(samples, 0x1p63),
    };
    adequacy.is_enough = adequacy.thin_share <= MOST_THIN_SHARE;
    adequacy.is_useful = sampled < weight ||
                         (samples >= LEAST_USEFUL_SAMPLES && unseen <= MOST_UNSEEN_SHARE * weight);
    while (!adequacy.is_enough &&
           thin_share(modules, count, weight, adequacy.factor) > AIMED_THIN_SHARE)
        adequacy.factor *= FACTOR_STEP;
    adequacy.more_cpu_seconds = fmin((adequacy.factor - 1) * cpu_seconds, MOST_SECONDS);
    return adequacy;
}
