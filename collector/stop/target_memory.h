/*
 * A stopped thread's address space, as the interpreter sees it during one sample. Nothing here may
 * wait, since the thread is held meanwhile: no page is faulted in, and no file system is asked.
 */
#pragma once

#include "collector/interpreter/emulator.h"
#include "collector/pipeline.h"
#include "collector/process/procfs.h"

typedef struct TargetMemory TargetMemory;

TargetMemory *target_memory_new(Pipeline *pipeline);
void target_memory_free(TargetMemory *memory);

/* Begins a sample. Call it only after the stop, since an exec may come just before that. */
bool target_memory_open(TargetMemory *memory, TaskId task, TargetAccess *access);
/* Ends the sample, whether or not it could begin. */
void target_memory_close(TargetMemory *memory);

/* The FileKeyer that agrees with the keys in its mappings. Its context is the TargetMemory. */
uint64_t target_memory_file_key(void *context, int fd);
