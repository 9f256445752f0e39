/* The files that hold the targets' code, with a key for each version of each. */
#pragma once

#include "collector/pipeline.h"
#include "collector/process/maps.h"

typedef struct Files Files;

Files *files_new(void);
void files_free(Files *files);

/* Never waits for a file system, so it is safe while a thread is held. */
uint64_t files_key(Files *files, const Region *region, uint64_t address);

/* Opens the file that `task` maps under `key`, and gives it to the pipeline if that lacks it. */
void files_offer(Files *files, uint64_t key, TaskId task, Pipeline *pipeline);
