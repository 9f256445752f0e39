/* Runs as GCC loads the plugin, and registers the dependence pass if the options ask for it. */
#pragma once

void install_deps();
