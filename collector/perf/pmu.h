/* The processor's performance units, and the event that each is best sampled on. */
#pragma once

#include "collector/perf/kernel.h"

#define TAKEN_BRANCHES_EVENT "taken-branches"

enum {
    MAX_PMUS = 3,
};

typedef struct {
    const char *name;
    uint32_t type;
    uint32_t depth; /* of its branch stack; 0 if it has none */
    bool is_hybrid;
} Pmu;

/* Fills in up to MAX_PMUS, and returns how many. */
size_t pmu_list(Pmu *pmus);
/* Whether the PMU of that name serves a CPU that is online. */
bool pmu_has_cpu(const char *name, int cpu);

/*
 * Sets the type and configuration to count taken branches, or all branches where no such event is
 * known. A `name` other than NULL or TAKEN_BRANCHES_EVENT overrides that, as libpfm4 or perf's
 * rNNNN would spell it.
 */
bool pmu_encode(const Pmu *pmu, const char *name, struct perf_event_attr *attributes,
                GError **error);

/* As opposed to cycles, instructions or anything else that follows time. */
bool event_counts_branches(const struct perf_event_attr *attributes);
/* The same for an event as perf script names it. */
bool event_name_counts_branches(const char *name, size_t length);

/* "event 0x20c4", or the like. The caller frees it. */
char *pmu_describe_event(const struct perf_event_attr *attributes);
