/* What a database holds about some runs, added up: the types between the store and its readers. */
#pragma once

#include <glib.h>

#include "base/batch.h"

/* Of the observations of a transfer by hardware that tells of mispredicts. */
typedef struct {
    uint64_t judged, missed;
} Prediction;

typedef struct {
    GPtrArray *modules;       /* Module, each once, indexed by code_module() */
    GArray *transfers;        /* Transfer, each once, sorted by from, to and kind */
    GArray *transfer_tallies; /* Tally: the exact total of each transfer */
    GArray *predictions;      /* Prediction for each transfer, or empty if no recording tells */
} Profile;

Profile *profile_new(void);
void profile_free(Profile *profile);

/* The order of a profile's transfers; a GCompareFunc. */
int transfer_compare(const void *left, const void *right);

/* All zero where it is not known, as for every branch that was not taken. */
Prediction profile_prediction(const Profile *profile, uint32_t transfer);

/* An instruction at which samples ended early. The location's address is that in the module. */
typedef struct {
    Counter reason;
    uint64_t count;
    char *instruction;
    Module *module;
    Location *location;
} EndingPlace;

/* An array that owns what its EndingPlaces point to. */
GArray *ending_places_new(void);

/* Every transfer that one thread made in a row, in one sample or in several identical ones. */
typedef struct {
    const uint32_t *steps; /* indices into the profile's transfers */
    uint32_t step_count;
    uint32_t count; /* how many samples: at least 1 */
    double weight;  /* of all of them together */
    uint64_t seed;  /* tells it from equal samples when some must be dropped: a serial will do */
} Sample;

/* The steps are valid only during the call. */
typedef void (*SampleVisitor)(const Sample *sample, void *context);

/* The next steps of a thread's complete run. */
typedef void (*ExactRunVisitor)(uint32_t thread, const uint32_t *steps, size_t step_count,
                                void *context);
