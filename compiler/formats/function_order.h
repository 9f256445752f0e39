/* A script for GNU ld and LLD that puts the sampled functions together, each near its caller. */
#pragma once

#include "compiler/profile/module_profile.h"

GBytes *function_order_write(const ModuleProfile *profile, GError **error);
