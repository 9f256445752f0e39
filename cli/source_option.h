/* --source and --event, of the commands that sample. */
#pragma once

#include "cli/command.h"
#include "collector/source.h"

#define EVENT_OPTION(target)                                                                       \
    TEXT_OPTION("event", target, "What triggers lbr (taken-branches) or lookahead (cpu-clock)",    \
                "NAME")

/* `*source` and `*event` become NULL for "auto". Reports wrong use, and returns false. */
bool option_source(const Command *command, const char *name, char **event,
                   const SourceType **source);
