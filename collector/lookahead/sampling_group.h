/*
 * A sampling group is the timers that share one overhead budget, and one Account in the BPF
 * program. It counts what they cost, and pauses or closes them as its controller says.
 */
#pragma once

#include "collector/lookahead/controller.h"
#include "collector/lookahead/hardware_counter.h"
#include "collector/lookahead/timer_set.h"
#include "collector/pipeline.h"

/* What each group starts from. */
typedef struct {
    Pipeline *pipeline;
    TimerContext context;
    Controller steady; /* for timers that stay open */
    Controller bursts; /* for those that are closed between bursts */
    bool has_counter;  /* in place of the clock */
    HardwareCounter counter;
    bool is_shared; /* there may be several groups, for a long time */
} GroupConfig;

typedef struct SamplingGroup SamplingGroup;

/* Its timers stand still until sampling_group_start(). */
SamplingGroup *sampling_group_new(const GroupConfig *config, uint32_t account);
void sampling_group_free(SamplingGroup *group);

/* As timer_set_add(), with the group's own trigger. */
bool sampling_group_add(SamplingGroup *group, const void *owner, const GArray *points,
                        bool starts_at_exec, GError **error);
TimerSet *sampling_group_timers(const SamplingGroup *group);
/* Whether its threads need dummy events that it does not open itself. */
bool sampling_group_wants_dummies(const SamplingGroup *group);

void sampling_group_start(SamplingGroup *group, bool starts_at_exec);
/* Does what is due, and returns when it should be called again. */
int64_t sampling_group_pace(SamplingGroup *group);
/* Counts the last stretch. */
void sampling_group_stop(SamplingGroup *group);

/* What one of its traces stands for. */
TraceWorth sampling_group_weigh(SamplingGroup *group, const Trace *trace);
