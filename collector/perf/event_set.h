/*
 * The perf events on a target or a target set, for the lbr and bts sources.
 *
 * New threads and processes inherit the events. The kernel lets an inherited event have a ring only
 * if it is bound to one CPU, so each thread has one event on each CPU, which samples and reports
 * mappings, forks and exits. One more, on any CPU, measures its CPU time, and is called its clock.
 * All events on a CPU write to one ring.
 *
 * No thread may have two sets of events, or it would be counted twice. So threads are always listed
 * before any event is opened, when none of them can have inherited one.
 */
#pragma once

#include "collector/perf/event_cost.h"
#include "collector/perf/pmu.h"
#include "collector/perf/record.h"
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
    uint64_t cost_ns;    /* the part of it that went on copying, stopping and starting events */
    uint64_t failures;   /* to open events again */
    size_t descriptors;  /* that had to be read for this */
    double copy_share;   /* as in EventCost */
} EventTotals;

typedef struct EventSet EventSet;

/* There may be no samplers. The events run from the target's exec, or else start disabled. */
EventSet *event_set_open(const Target *target, const PmuEvent *samplers, size_t count,
                         GError **error);
void event_set_close(EventSet *set);

/* Call event_set_totals() just before. A cgroup's events cost no copies, and are only ever
 * disabled. */
void event_set_set_state(EventSet *set, EventState state);
/* Threads that have already inherited a sampler keep their period. */
void event_set_set_period(EventSet *set, uint64_t period);
/*
 * Opens events on CPUs that have come online; a thread's events outlast a CPU's going offline.
 * Follows the target set too. Returns whether mappings may have gone unreported since the last
 * call.
 */
bool event_set_follow_changes(EventSet *set);
bool event_set_sees_children(const EventSet *set, pid_t pid);

EventTotals event_set_totals(EventSet *set);
/* That one total, as far as it is known without a system call. */
uint64_t event_set_cost_ns(const EventSet *set);

/* As ring_next(), for one pass over the rings of all CPUs. */
const void *event_set_next_record(EventSet *set);

/* Totals are summed over threads that come and go, so one can seem to fall. */
static inline uint64_t total_growth(uint64_t then, uint64_t now)
{
    return now > then ? now - then : 0;
}
