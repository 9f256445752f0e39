/*
 * Turns the packets of one traced process into runs. Each thread is a run, and so is each call of
 * a signal handler: the run that it interrupts goes on as if nothing had happened.
 */
#pragma once

#include "collector/exact/modules.h"
#include "collector/exact/run_builder.h"

typedef struct TracedProcess TracedProcess;

TracedProcess *traced_process_new(ExactModules *modules, RunBuilder *builder);
void traced_process_free(TracedProcess *process);

/* Takes over `fd`, which is -1 if none came with the packet. */
void traced_process_receive(TracedProcess *process, const void *packet, size_t size, int fd);
