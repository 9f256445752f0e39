/* `pathprof doctor`: finds out which sources work here, by opening each on a child of our own. */
#pragma once

#include "collector/source.h"

typedef struct {
    const SourceType *source; /* NULL for all */
    const char *event;
    bool runs_self_test, prints_json;
} DoctorOptions;

/*
 * Prints its findings. Call it before any thread starts. It returns whether `record` could sample
 * and each self-test passed, and sets the error only if it could not find out.
 */
bool doctor_run(const DoctorOptions *options, GError **error);
