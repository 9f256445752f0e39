/* Messages that every run of the compiler has cause for, but that a build should print once. */
#pragma once

#include "compiler/cc/call.h"

/*
 * Prints nothing for a build system's test, or if this build has had one with that `format`. `call`
 * may be NULL if it is known to be no test.
 */
void notice_once(const CompilerCall *call, const char *format, ...) G_GNUC_PRINTF(2, 3);
