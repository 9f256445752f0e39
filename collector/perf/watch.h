/*
 * The perf events on a target, which its new threads and processes inherit. An inherited event that
 * has a ring must be bound to one CPU, so each thread has one on each, which samples and tells of
 * mappings. One more, on any CPU, is its clock. All of a CPU's events write to one ring.
 */
#pragma once

#include "collector/perf/order.h"
#include "collector/perf/pmu.h"
#include "collector/perf/upkeep.h"
#include "collector/source.h"

/* The event that samples on the CPUs of one PMU. */
typedef struct {
    const char *pmu;
    struct perf_event_attr attributes;
} PmuEvent;

typedef struct {
    uint64_t cpu_ns;     /* of the target */
    uint64_t sampled_ns; /* the part of that for which the samplers were on the PMU */
    uint64_t events;     /* that they counted */
    uint64_t upkeep_ns;  /* the part of it that went on copying, stopping and starting events */
    uint64_t failures;   /* to open events again */
    size_t descriptors;  /* that had to be read for this */
    double copy_share;   /* as in Upkeep */
} WatchTotals;

typedef struct Watch Watch;

/* An event that counts nothing, with what all on a watch's rings need for their records to agree.
 */
struct perf_event_attr watch_attributes(void);

/* There may be no samplers. The events run from the target's exec, or else start disabled. */
Watch *watch_open(const Target *target, const PmuEvent *samplers, size_t count, GError **error);
void watch_close(Watch *watch);

/* Call watch_totals() just before. A cgroup's events cost no copies, and are only ever disabled. */
void watch_set_state(Watch *watch, EventState state);
/* Threads that have already inherited a sampler keep their period. */
void watch_set_period(Watch *watch, uint64_t period);
/*
 * Opens events on CPUs that have come online; a thread's events outlast a CPU's going offline.
 * Follows the set too. Returns whether mappings may have gone unreported since the last call.
 */
bool watch_follow_changes(Watch *watch);
bool watch_sees_children(const Watch *watch, pid_t pid);

WatchTotals watch_totals(Watch *watch);
/* That one total, as far as it is known without a system call. */
uint64_t watch_upkeep_ns(const Watch *watch);

/* One pass over the rings. */
bool watch_drain(Watch *watch, RecordVisitor visit, void *context, GError **error);

/* Totals are summed over threads that come and go, so one can seem to fall. */
static inline uint64_t growth(uint64_t then, uint64_t now)
{
    return now > then ? now - then : 0;
}
