/* The gzipped protocol buffer that pprof and fleet profile stores read. */
#pragma once

#include "compiler/profile/module_profile.h"

GBytes *pprof_write(const ModuleProfile *exported, GError **error);
