/* From the totals in a database to the counts of one module's blocks and transfers. */
#pragma once

#include "base/profile.h"
#include "compiler/profile/module_profile.h"

/* Sets the blocks, the transfers and the scale. `ranges` holds RangeTally. */
void block_counts_set(ModuleProfile *result, const Profile *profile, const GArray *ranges,
                      uint32_t module);
