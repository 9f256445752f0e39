/* Folders of files: listing, copying and removing them. Links are never followed. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

#define MAX_TREE_BYTES (UINT64_C(8) << 30)
#define MAX_TREE_FILES 500000

typedef struct {
    int64_t changed_ns;
    uint64_t size;
} FileState;

/* The FileState of each regular file, by its path below the folder. Leaves out .git. */
GHashTable *tree_list(const char *folder, GError **error);

/* The same of the regular files that a shell command names by absolute paths, by those. */
GHashTable *tree_list_named(const char *command);

/* The paths that are new or changed in `after`, sorted. They stay the table's. */
GPtrArray *tree_changes(GHashTable *before, GHashTable *after);

/* Makes `to`, with all of `from` except its .git and any folder that holds `to`. */
bool tree_copy(const char *from, const char *to, GError **error);
bool tree_copy_file(const char *from, const char *to, GError **error);
