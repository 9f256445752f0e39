/* Whether a profile has enough samples to help a compiler. */
#pragma once

#include "compiler/profile/module_profile.h"

/* `modules` holds ModuleProfile. Fails with ERROR_NOT_SAMPLED, and the remedy, if it is too thin.
 */
bool profile_require_enough(const GPtrArray *modules, GError **error);
