/* Whether JSON profiles are good enough, and what some builds received of them. */
#pragma once

#include "compiler/check/applied.h"
#include "estimator/adequacy.h"
#include "report/format/table.h"

typedef struct {
    GPtrArray *profiles; /* ModuleProfile */
    GArray *modules;     /* CheckedModule, of each of those */
    GPtrArray *builds;   /* BuildFile; may be empty */
    Adequacy adequacy;
    Applied applied;
} Check;

/* `profiles` are as profile_files_list() takes them. The names of `builds` must outlive it. */
Check *check_new(char **profiles, char **builds, GError **error);
void check_free(Check *check);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Check, check_free)

/* From 0 to 1. */
double check_applied(const Check *check);

void check_print_text(const Check *check, const Console *console);
void check_print_json(const Check *check, FILE *stream);
