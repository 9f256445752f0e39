/* These run as GCC loads the plugin. Each registers its passes if the options ask for them. */
#pragma once

#include "base/gcc/plugin.h"

void install_branch_free();
void install_counts();
void install_marks();
void install_prefetch();
void install_superblocks();
void install_trust();
void install_untrained();
