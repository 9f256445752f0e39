/*
 * What inherited events take from a program, apart from their samples. The kernel copies each for
 * every new thread, even while it is disabled. Only closing them ends that.
 *
 * Paused events report no new threads, and closed ones no CPU time. So the program is taken to go
 * on as it last did.
 */
#pragma once

#include <stdint.h>

/* The part of the budget that copies may take while the events stay open. */
#define MAX_COPY_PART 0.5

typedef enum {
    EVENTS_RUNNING,
    EVENTS_DISABLED,
    EVENTS_CLOSED,
    EVENTS_ONLY_CLOCKS, /* for good */
} EventState;

typedef struct {
    double cost_ns, unseen_cpu_ns; /* totals; the latter is the estimate for closed events */
    double copy_share;             /* the copies' share of CPU time when the events last ran */
    double busy_cpus;              /* how many CPUs the program used at that time */

    uint64_t cpu_ns; /* at the last update */
    int64_t updated_ns;
    struct {
        double cost_ns, cpu_ns, wall_ns;
    } pending; /* too short yet to give those two rates */
} EventCost;

void event_cost_add_copies(EventCost *cost, double cost_ns);

/* The events were in that state since the last call. `cpu_ns` is all that they have measured. */
void event_cost_update(EventCost *cost, EventState state, uint64_t cpu_ns, int64_t now_ns);
