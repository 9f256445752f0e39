/* Listing, copying and removing folders with all that they hold. Links are never followed. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <sys/stat.h>

/* Maps paths to the size and change time that each file had. */
typedef GHashTable FileList;

FileList *file_list_new(void);
void file_list_add(FileList *list, const char *path, const struct stat *status);
/* The paths that are new or changed in `after`, sorted. They stay the list's. */
GPtrArray *file_list_changes(FileList *before, FileList *after);

/*
 * The regular files, by their paths below the folder, without those of its .git. Fails
 * for a folder that is too large to copy.
 */
FileList *folder_list(const char *folder, GError **error);

/* These take a single file too. The first is `cp -a`, and the second removes as much as it can. */
bool folder_copy(const char *from, const char *to, GError **error);
void folder_remove(const char *path);
