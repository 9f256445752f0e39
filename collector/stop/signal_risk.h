/*
 * The kernel discards an ignored signal, unless the thread that it is addressed to is traced. If
 * that thread is stopped, the signal wakes another, and ends any fragile call of that one.
 * A handled signal passes over a stopped thread in the same way, and its handler ends any call.
 */
#pragma once

#include "collector/process/procfs.h"

typedef struct Bystanders Bystanders;

Bystanders *bystanders_new(void);
void bystanders_free(Bystanders *bystanders);

/* Whether that could happen while `task` is stopped. */
bool bystanders_are_at_risk(Bystanders *bystanders, TaskId task, const TaskStatus *status);
