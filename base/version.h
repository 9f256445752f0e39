/* The release that `--version` prints. */
#pragma once

#define PATHPROF_VERSION "0.1.0"
