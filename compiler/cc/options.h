/* What `pathprof cc` is asked to do. */
#pragma once

#include <stdbool.h>

/* Holds the options where a build tool takes only a program's path, as Cargo does. */
#define CC_OPTIONS_VARIABLE "PATHPROF_CC"

/* Those that --without takes. The list ends with NULL. */
extern const char *const cc_transformations[];

/* With neither `deps` nor `profiles`, it builds a program that will be sampled. */
typedef struct {
    bool deps;       /* instrument the program for `pathprof deps` */
    char **profiles; /* optimize with these JSON profiles, or folders of them */
    bool trusts_dependences;
    char **without; /* NULL, or which of `cc_transformations` to leave out */
} CcOptions;
