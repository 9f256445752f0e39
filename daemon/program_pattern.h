/*
 * The value of an `executable` rule. The kernel names a program by its path without links, while
 * people write /bin/sh, python3 or /opt/shop/current/bin, so the pattern's links are followed.
 */
#pragma once

#include <stdbool.h>

typedef struct ProgramPattern ProgramPattern;

/* Follows the links as they are now. The text must outlive it. */
ProgramPattern *program_pattern_new(const char *text);
void program_pattern_free(ProgramPattern *pattern);

/* `path` is as /proc/PID/exe shows it. */
bool program_pattern_fits(const ProgramPattern *pattern, const char *path);
