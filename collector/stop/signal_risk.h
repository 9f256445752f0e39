/*
 * Whether stopping one thread could disturb another thread of its process.
 *
 * The kernel gives a signal for the whole process to another thread while the one that it is
 * addressed to is stopped. A handled signal then runs its handler there, which ends any system
 * call. An ignored signal is normally discarded, but not while that thread is traced, so it too
 * wakes the other thread, and ends an unsafe call (sleep_history.h).
 *
 * So the other threads are surveyed now and then, for the signals that would disturb one of them.
 */
#pragma once

#include "collector/process/procfs.h"

typedef struct SignalRisk SignalRisk;

SignalRisk *signal_risk_new(void);
void signal_risk_free(SignalRisk *risk);

/* Whether that could happen while `task` is stopped. */
bool signal_risk_exists(SignalRisk *risk, TaskId task, const TaskStatus *status);
