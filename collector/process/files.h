/* The mapped files of a process that runs on this machine. */
#pragma once

#include "collector/perf/feed.h"

/* An EVENT_MAPPING for each that is executable. The thread matters once the first has ended. */
void process_list_mappings(uint32_t pid, uint32_t tid, EventVisitor visit, void *context);

/* A descriptor of the very file that was mapped, or -1. */
int process_open_file(const FileUse *use);
