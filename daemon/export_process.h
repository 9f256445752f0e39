/*
 * One export of a JSON profile, in a process of its own. An export can take much memory and time,
 * and the daemon must be able to end it and to outlive its crash. The daemon has threads, so a mere
 * fork would not do: it runs itself again, and that process calls the query layer. The module's
 * file is its standard input, and it writes the error, if any, to its standard output.
 */
#pragma once

#include "base/spawn.h"
#include "daemon/config.h"
#include "db/store.h"

typedef struct {
    ProcessGroup group; /* its pid is 0 if none runs */
    int result_fd;
} ExportProcess;

/* Exports the module that `module_fd` is a file of, from the configuration's database and span. */
bool export_process_start(ExportProcess *process, const Config *config, int module_fd,
                          Weighting weighting, const char *output, GError **error);
/* The same for the profile of a target. */
bool export_process_start_target(ExportProcess *process, const Config *config, const char *target,
                                 GError **error);
/* Kills it if it still runs. If the query layer failed, the error has its code and message. */
bool export_process_end(ExportProcess *process, GError **error);

/* If these are the arguments of such a process, does its work and exits. Otherwise it returns. */
void export_process_dispatch(int argc, char **argv);
