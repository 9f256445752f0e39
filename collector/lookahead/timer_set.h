/* The timers of one group, which start and stop together. Each has an owner, such as a process. */
#pragma once

#include "collector/lookahead/dummy_events.h"
#include "collector/lookahead/sampler.h"
#include "collector/lookahead/timer.h"

enum {
    MAX_CLOSED_THREADS = 64,
};

typedef struct {
    Sampler *sampler;
    DummyEvents *dummies;
    /* Adds the AttachPoints that an owner has now. Fails if they may not reach all its threads. */
    bool (*list_points)(void *data, const void *owner, GArray *points);
    /* One of an owner's threads could not get its timer back. */
    void (*report_failure)(void *data, const void *owner, const GError *error);
    void *data;
} TimerContext;

typedef struct {
    uint64_t cpu_ns, switches;
    uint64_t events; /* of a hardware counter */
} TimerTotals;

typedef struct TimerSet TimerSet;

TimerSet *timer_set_new(TimerContext context);
void timer_set_free(TimerSet *set);

/* Opens timers on all of the AttachPoints that still exist, or on none. */
bool timer_set_add(TimerSet *set, const void *owner, const GArray *points,
                   struct perf_event_attr trigger, GError **error);
void timer_set_remove(TimerSet *set, const void *owner);
size_t timer_set_size(const TimerSet *set);
bool timer_set_is_inherited(const TimerSet *set);

void timer_set_run(TimerSet *set, bool is_running);
void timer_set_change_period(TimerSet *set, uint64_t period);

/* What has happened since the last call. */
TimerTotals timer_set_take_totals(TimerSet *set);

/* Whether the timers, once closed, could be opened again on all the threads, and cheaply. */
bool timer_set_can_close(TimerSet *set);
/* With their threads' dummy events, so that the kernel has nothing of ours to switch. */
void timer_set_close(TimerSet *set);
/* On the threads that the owners have now. Fails if one gets no timer, and reports each such. */
bool timer_set_open_again(TimerSet *set, struct perf_event_attr trigger, bool is_burst);

/* How many periods a sample of that thread stands for. Call it once for each that is not early. */
double timer_set_weigh_tick(TimerSet *set, pid_t thread);
