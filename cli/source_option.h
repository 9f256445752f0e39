/* --source and --event, of the commands that sample. */
#pragma once

#include "cli/command.h"
#include "collector/source.h"

#define EVENT_OPTION(target)                                                                       \
    TEXT_OPTION("event", target, "What triggers lbr (taken-branches) or lookahead (cpu-clock)",    \
                "NAME")

/* `*source` and `*event` become NULL for "auto". */
bool option_source(const char *name, const SourceType **source, const char **event, GError **error);
