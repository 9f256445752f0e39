/* Samples an exact recording as branch hardware would, and adds the samples to a database. */
#pragma once

#include "estimator/simulate.h"

enum {
    MAX_SAMPLED_UNITS = 20000000, /* all samples wait in memory, to be stored in one transaction */
};

/* By SamplingUnit. */
extern const char *const sampling_unit_names[2];

/* If `samples` is not 0, it replaces the period with that which gives about so many samples. */
bool simulate_recording(const char *exact_db, Sampling sampling, uint32_t samples, const char *db,
                        GError **error);
