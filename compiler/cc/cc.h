/* `pathprof cc`: runs a compiler's command line with the flags that pathprof adds. */
#pragma once

#include "compiler/cc/options.h"

/* `argv` begins with the compiler. Logs any failure, and returns the exit status, if it returns. */
int cc_run(const CcOptions *options, char **argv);
