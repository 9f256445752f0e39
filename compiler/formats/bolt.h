/* BOLT's pre-aggregated profile, for `llvm-bolt -pa -p FILE`. It needs only addresses. */
#pragma once

#include "compiler/profile/module_profile.h"

GBytes *bolt_write(const ModuleProfile *profile, GError **error);
