/*
 * Tells when a CPU has come or gone, however briefly, as all but one do at a suspend. The kernel
 * takes a cgroup's events off a CPU that goes, and never puts them back.
 */
#pragma once

#include <stdbool.h>

typedef struct Hotplug Hotplug;

/* Without `has_cgroups` it opens no event, and misses a CPU that returns between two looks. */
Hotplug *hotplug_new(bool has_cgroups);
void hotplug_free(Hotplug *hotplug);

/* Since it was made. */
bool hotplug_has_happened(const Hotplug *hotplug);
