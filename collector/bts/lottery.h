/* Chooses the next thread to trace, so that each gets bursts in proportion to its CPU time. */
#pragma once

#include "collector/process/procfs.h"

typedef struct Lottery Lottery;

/* Of the process and its descendants. */
Lottery *lottery_new(pid_t pid);
void lottery_free(Lottery *lottery);

/* Returns false if no thread has been running. */
bool lottery_choose(Lottery *lottery, TaskId *task);
