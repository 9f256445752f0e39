/* Whether a profile has enough samples to help a compiler. `modules` holds ModuleProfile. */
#pragma once

#include "compiler/profile/module_profile.h"
#include "estimator/adequacy.h"

Adequacy profile_adequacy(const GPtrArray *modules);

/* Fails with ERROR_NOT_SAMPLED, and the remedy, if it is too thin to help at all. */
bool profile_require_enough(const GPtrArray *modules, GError **error);
