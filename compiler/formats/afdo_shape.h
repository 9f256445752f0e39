/* Rearranges a profile into what one version of GCC will read correctly and use well. */
#pragma once

#include "compiler/instance.h"

/* Takes and returns Instances sorted by name. The result is new, and owns its elements. */
GPtrArray *afdo_shape(const GPtrArray *functions, unsigned gcc_version);
