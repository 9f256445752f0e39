/*
 * Go's compiler writes a wrapper where an interface holds a value or a method is bound to its
 * receiver. It expects a profile to leave them out, and to show a call of the method itself.
 */
#pragma once

#include "compiler/profile/module_profile.h"

/* From each wrapper's name to that of the function that it calls. All are interned. */
GHashTable *go_wrappers_of(const ModuleProfile *profile);
