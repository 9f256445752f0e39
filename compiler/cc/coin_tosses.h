/*
 * Clang takes no hint for one branch. But it turns conditional moves in loops into branches, and
 * can be told not to for a whole source.
 */
#pragma once

#include "compiler/profile/module_profile.h"

/*
 * The sources that have a coin toss with a large share of all mispredictions, and no load that
 * stalls. Each name has a NUL before and after it.
 */
GBytes *coin_tosses_list_units(const ModuleProfile *profile);

bool coin_tosses_has_unit(GBytes *list, const char *unit);
