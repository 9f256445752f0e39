/* Finds out how often each conditional branch is mispredicted. */
#pragma once

#include "base/profile.h"

typedef struct Mispredictions Mispredictions;

/* `steps` is about how many the samples have in all. The profile must outlive the result. */
Mispredictions *mispredictions_new(const Profile *profile, uint64_t steps);
void mispredictions_free(Mispredictions *mispredictions);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Mispredictions, mispredictions_free)

/* A SampleVisitor. */
void mispredictions_add(const Sample *sample, void *mispredictions);

/* Appends an InstructionTally for each branch that could be judged. */
void mispredictions_list(const Mispredictions *mispredictions, GArray *tallies);
