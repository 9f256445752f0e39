/* Keeps apart the marks of static functions that have one name in several modules. */
#pragma once

#include "compiler/sum/releases.h"

/* Renames mark counts. The modules still have their own paths, and there is a move for each. */
void mark_units_separate(GPtrArray *modules, const TreeMove *moves);
