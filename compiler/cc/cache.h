/* A folder of files that many processes want at once, each made only once. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

/* The absolute path for `name` in the user's cache or, if that is not safe to use, in TMPDIR. */
char *cache_folder(const char *name);

/*
 * Adds to `*key` what changes whenever the file does. Fails if the file is missing, or so new that
 * it could change again within one tick of its file system's clock.
 */
bool cache_hash_status(const char *path, uint64_t *key);

typedef GBytes *(*CacheMaker)(void *context, GError **error);

/*
 * Returns the path of the file `name` in `folder`, after making it if it is missing. Making one
 * deletes the least recently used files beyond `limit` bytes, except those that a compiler may be
 * about to open.
 */
char *cache_obtain(const char *folder, uint64_t limit, const char *name, CacheMaker make,
                   void *context, GError **error);
