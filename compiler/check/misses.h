/* Which counts of one module a build did not receive, and why. */
#pragma once

#include "compiler/check/build_file.h"
#include "compiler/check/receipts.h"
#include "compiler/profile/module_profile.h"

typedef enum {
    MISS_NO_PROFILE,
    MISS_OTHER_PROFILE,
    MISS_FILE_WITHOUT_PROFILE,
    MISS_GONE,
    MISS_CHANGED_IN_PART,
    MISS_CHANGED_TOO_MUCH,
    MISS_OTHER_COMPILER,
    MISS_NOT_MARKED,
    MISS_NO_DEBUG_INFORMATION,
    MISS_REASONS,
} MissReason;

typedef struct {
    const char *name; /* as in JSON */
    const char *description, *remedy;
} MissReasonInfo;

extern const MissReasonInfo miss_reasons[MISS_REASONS];

typedef struct {
    const char *name, *file; /* interned, and "" if not known */
    MissReason reason;
    double weight; /* that was lost */
} Miss;

/* A build, and what its receipts say of the module's file. */
typedef struct {
    const BuildFile *file;
    Receipts *receipts;
    /* Some profiled file was compiled without the profile, and may give the inline functions. */
    bool lacks_units;
} Recipient;

/*
 * Appends a Miss for each function of which `recipient` lacks counts. A function that is gone from
 * it may have moved to one of `all`, which holds Recipient. Returns the weight that is taken as
 * received only because nothing shows otherwise.
 */
double misses_find(const ModuleProfile *profile, const Recipient *recipient, const GArray *all,
                   GArray *misses);
