/* `pathprof cc`: runs a compiler's command line with the flags that pathprof adds. */
#pragma once

#include <glib.h>
#include <stdbool.h>

/* With neither `deps` nor `profiles`, it builds a program that will be sampled. */
typedef struct {
    bool deps;       /* instrument the program for `pathprof deps` */
    char **profiles; /* optimize with these JSON profiles, or folders of them */
    bool trusts_dependences;
} CcOptions;

/* `argv` begins with the compiler. Logs any failure, and returns the exit status, if it returns. */
int cc_run(const CcOptions *options, char **argv);
