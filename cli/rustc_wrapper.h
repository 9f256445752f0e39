/*
 * RUSTC_WRAPPER=pathprof. Cargo gives its wrapper no arguments but rustc's command line, so the
 * options of `cc` come from the environment.
 */
#pragma once

#include <stdbool.h>

/* For arguments that begin with no command's name. */
bool rustc_wrapper_is_meant(char **argv);

/* Passes `cc`, its options and `argv` to `run_command`. Returns the status to exit with. */
int rustc_wrapper_run(char **argv, int (*run_command)(int argc, char **argv));
