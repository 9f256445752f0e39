/* The mappings of a process, as they are now. Nothing is remembered from one opening to the next.
 */
#pragma once

#include <limits.h>

#include "collector/interpreter/mapping.h"
#include "collector/process/procfs.h"

enum {
    HUGE_PAGE_BYTES = 2 << 20,
};

typedef struct {
    uint64_t device, inode;
} FileId;

typedef struct {
    Mapping mapping; /* without `file` and MAPPING_MODIFIED */
    FileId file;     /* the inode is 0 for none */
    char name[PATH_MAX];
} Region;

typedef struct {
    int fd;
    GString *text; /* read at the first look-up, where the kernel cannot be asked by address */
} Maps;

#define MAPS_INIT ((Maps){.fd = -1})

/* Sets errno on failure. */
bool maps_open(Maps *maps, TaskId task);
void maps_close(Maps *maps);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Maps, maps_close)

bool maps_find(Maps *maps, uint64_t address, Region *region);

/* Changes the region to the next one above or below it. */
bool maps_step(Maps *maps, bool goes_up, Region *region);

/* As maps_find(), in the text of /proc/PID/maps. */
bool maps_find_in_text(const char *text, size_t length, uint64_t address, Region *region);
