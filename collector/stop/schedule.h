/* Which thread to stop next, and what its sample stands for. */
#pragma once

#include "collector/pipeline.h"
#include "collector/source.h"
#include "collector/stop/ptracer.h"
#include "collector/stop/sleep_history.h"

typedef struct Schedule Schedule;

/* A thread that is running and due. The turn must be ended, skipped or put off. */
typedef struct {
    TaskId task;
    TaskStat stat;
    TaskTimes times;
    SleepHistory *history; /* it has been told of the sleeps that were seen */
} Turn;

Schedule *schedule_new(const Target *target, Pipeline *pipeline);
void schedule_free(Schedule *schedule);

/* Returns false if it is nobody's turn. */
bool schedule_next_turn(Schedule *schedule, Turn *turn);
/* When to ask again. */
int64_t schedule_due_at(const Schedule *schedule);

/* `work_ns` is the CPU time that we spent on it. Returns the CPU time that the turn stands for. */
int64_t schedule_end_turn(Schedule *schedule, const Turn *turn, const StopResult *result,
                          bool has_sample, int64_t work_ns);
/* The CPU time that it stands for is lost. */
void schedule_skip_turn(Schedule *schedule, const Turn *turn);
/* Its next turn will stand for this one too. False if it has been put off for too long. */
bool schedule_put_off_turn(Schedule *schedule, const Turn *turn);

/* Finds new threads, and counts the CPU time used since the last scan. Call it once at the end. */
void schedule_scan(Schedule *schedule);
