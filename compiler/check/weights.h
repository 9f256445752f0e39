/*
 * Divides a module's weight among its functions. The weight is the bytes of code that ran, each as
 * often as it did.
 */
#pragma once

#include "compiler/profile/module_profile.h"

typedef struct {
    double weight;
    const char *name;                /* the linkage name; "" if it is not known */
    const char *file;                /* where it is defined, or "" */
    const ProfiledFunction *emitted; /* whose code holds it; NULL if that is not known */
    FunctionKey key;                 /* 0 unless it is counted by its marks */
    uint64_t checksum;               /* 0 unless it is counted by its pseudo-probes */
} FunctionWeight;

typedef enum {
    WEIGH_BY_LINE,
    WEIGH_BY_MARK,
    WEIGH_BY_PROBE,
} Weighing;

/* Without the stubs of the PLT, which no compiler makes. */
double module_weight(const ModuleProfile *profile);

/*
 * FunctionWeight, whose sum is that. By line, a function holds all that was inlined into it. The
 * files that have marks or probes can be divided as a compiler takes those: by the functions of the
 * source, inlined or not, in proportion to the counts of their blocks. The code without lines has
 * neither `emitted` nor `key`.
 */
GArray *function_weights(const ModuleProfile *profile, Weighing weighing);
