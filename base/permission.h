/*
 * Who may read a file, by the modes and POSIX ACLs of the file and the folders above it. The rules
 * are applied here, and not by the kernel, because only root can ask it on another's behalf.
 */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <sys/stat.h>

/* Someone of whom nothing is known, and who can so read only what everyone can. */
#define ANY_USER ((uid_t)-1)

/* Who decides what a file holds. */
static inline uid_t permission_author(const struct stat *status)
{
    return status->st_mode & S_IWOTH ? ANY_USER : status->st_uid;
}

/* Of a file that this process has opened. False too if `path` no longer leads to the file whose
 * status is `opened`. */
bool permission_can_read(uid_t user, const char *path, const struct stat *opened);

/* The files that a new one is derived from. NULL in place of the list means private data. */
#define INPUTS(...) ((const char *const[]){__VA_ARGS__, NULL})

/*
 * Gives a file as much of the mode `most` as lets in no one who cannot read all its inputs. It may
 * take the group of the first input for that. Locks on the file stay.
 */
bool permission_derive(const char *path, mode_t most, const char *const *inputs, GError **error);

/* The same, where `most` is the mode that it has. A missing file or a device is left alone. */
bool permission_narrow(const char *path, const char *const *inputs, GError **error);
