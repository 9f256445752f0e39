/*
 * Keeps a roster in step with the machine: the cgroups and processes that the rules name. No thread
 * is in two subjects, so none is sampled twice.
 */
#pragma once

#include "daemon/config.h"

enum {
    MAX_SUBJECTS = 4096,
};

typedef struct Finder Finder;

/* The rules are Rule, and stay the caller's, as does the roster. */
Finder *finder_new(const GArray *rules, TargetSet *roster);
void finder_free(Finder *finder);

void finder_scan(Finder *finder);

typedef struct {
    unsigned matches;    /* cgroups or processes, even if another rule's subject covers them */
    const char *problem; /* NULL, or why one is not sampled; it lasts until the next scan */
} Finding;

Finding finder_finding(const Finder *finder, unsigned rule);
