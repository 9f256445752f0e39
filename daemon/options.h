/* The daemon's command line, and the configuration that it and the file come to. */
#pragma once

#include "daemon/config.h"

/* The command line. Each may be NULL or 0. */
typedef struct {
    char *config, *database, *flush, *source, *event, *overhead;
    pid_t pid; /* the only target, in place of those in the file */
} ServiceOptions;

/* The file, if one is named or the usual one exists, and then the options. */
Config *service_configure(const ServiceOptions *options, GError **error);
