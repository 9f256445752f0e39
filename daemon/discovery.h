/*
 * Keeps a target set in step with the machine: the cgroups and processes that the rules name.
 *
 * No thread is in two members of the set, so none is sampled twice. To that end a scan takes the
 * cgroups first, and leaves out each that lies below another. It then adds only processes that are
 * in none of those: the processes of cgroups that take no perf events, and those of `executable`
 * rules.
 */
#pragma once

#include "daemon/health.h"

typedef struct Discovery Discovery;

/* It keeps `health->rules` up to date. A change of the rules needs a new one. */
Discovery *discovery_new(const Config *config, TargetSet *set, Health *health);
void discovery_free(Discovery *discovery);

/* Logs each rule whose state has changed, and returns whether there was one. */
bool discovery_scan(Discovery *discovery);

/* Readable when another scan may find something else. It is -1 if only scanning can tell. */
int discovery_fd(const Discovery *discovery);
