/* What the library functions that we know do, for the compiler plugin. */
#pragma once

#include "depprof/runtime/abi.h"

typedef struct {
    Routine routine;
    uint32_t hazards;       /* LoopHazard */
    uint32_t first, second; /* AccessKind: how the sites of pathprof_routine() touch memory */
} LibraryFunction;

/* By the linker's name. One that we do not know has HAZARD_UNINSTRUMENTED. */
LibraryFunction library_function(const char *name);
