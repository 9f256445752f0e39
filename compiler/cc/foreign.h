/*
 * One CC builds a tree's tools and tests along with the program that was profiled, so another
 * program's profile cannot be refused. It is kept from the code that it is not of, and named.
 */
#pragma once

#include "compiler/cc/profile.h"

/* For a source that the profile lacks: says so if that is likely to be a mistake. */
void foreign_check_source(const CompilerCall *call, CachedProfile *profile, const char *source,
                          const Definitions *definitions);

/* Says so if the program, which was just linked, is not the one that was profiled. */
void foreign_check_program(const CompilerCall *call, CachedProfile *profile);
