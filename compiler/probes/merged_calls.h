/* Gives back their probes to the indirect calls that Clang merged. */
#pragma once

#include "binary/probes/probe_records.h"
#include "compiler/profile/module_profile.h"

/* A ProbeKind. Such a call ran as often as the probe before it in the map. */
enum {
    PROBE_OF_MERGED_CALL = PROBE_OF_DIRECT_CALL + 1,
};

/* The map's ids must be in order. */
void merged_calls_restore(ProbeMap *map, const ModuleProfile *profile);
