/*
 * The mappings of a process as they are now. This is the only parser of /proc/PID/maps.
 *
 * From Linux 6.11 the kernel can be asked for the mapping at one address. On older kernels, and to
 * walk from one mapping to another, the whole text is read once and kept until maps_close().
 */
#pragma once

#include <limits.h>

#include "binary/x86/processor.h"
#include "collector/interpreter/mapping.h"
#include "collector/process/procfs.h"

typedef struct {
    uint64_t device, inode;
} FileId;

static inline bool file_id_equal(FileId a, FileId b)
{
    return a.device == b.device && a.inode == b.inode;
}

typedef struct {
    Mapping mapping; /* without `file` and MAPPING_MODIFIED */
    FileId file;     /* the inode is 0 for none */
    char name[PATH_MAX];
} MapsEntry;

typedef struct {
    int fd;
    GString *text; /* NULL until it is needed */
} Maps;

#define MAPS_INIT ((Maps){.fd = -1})

/* Sets errno on failure. */
bool maps_open(Maps *maps, TaskId task);
void maps_close(Maps *maps);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Maps, maps_close)

bool maps_find(Maps *maps, uint64_t address, MapsEntry *entry);

/* Changes the entry to the next one above or below it. */
bool maps_step(Maps *maps, bool goes_up, MapsEntry *entry);

/* Gives each entry in turn. `*position` starts at 0. */
bool maps_next(Maps *maps, size_t *position, MapsEntry *entry);
