/* Makes the configuration from its file and from the command line. */
#pragma once

#include "daemon/config.h"

#define DEFAULT_CONFIG "/etc/pathprof/pathprof.conf"

/* The command line. Each may be NULL or 0. */
typedef struct {
    char *config, *database, *flush, *source, *event, *overhead;
    pid_t pid;
} DaemonOptions;

/*
 * Reads the file, if one is named or the usual one exists, and then the options. The error is the
 * first mistake. Those on later lines of the file are added to `more`, as text.
 */
Config *config_load(const DaemonOptions *options, GPtrArray *more, GError **error);

/* The same for the contents of a file alone. Each mistake begins with NAME:LINE. */
bool config_parse(Config *config, const char *name, const char *text, size_t size, GPtrArray *more,
                  GError **error);
