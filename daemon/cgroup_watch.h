/* Tells when cgroups come or go, so that a quiet host need not be searched each second. */
#pragma once

#include <glib.h>
#include <stdbool.h>

typedef struct CgroupWatch CgroupWatch;

CgroupWatch *cgroup_watch_new(void);
void cgroup_watch_free(CgroupWatch *watch);

/* A search begins with this, and then names what it has read with the next two. */
void cgroup_watch_begin(CgroupWatch *watch);
/* `units` is from cgroups_list_units(). */
void cgroup_watch_units(CgroupWatch *watch, const char *root, const GPtrArray *units);
void cgroup_watch_glob(CgroupWatch *watch, const char *root, const char *pattern);

/*
 * Readable when the last search may be out of date. It is -1 if another is needed anyway: the
 * cgroups were changing, or some were not watched before they were read.
 */
int cgroup_watch_fd(const CgroupWatch *watch);
