/*
 * DATABASE-daemon, a file beside the database. The daemon holds a lock on it, which keeps a second
 * daemon out, and writes its health there as JSON for `pathprof status`. The file is padded and
 * overwritten in place, so that it can still be written when the disk is full.
 */
#pragma once

#include "base/json/write.h"

/* Returns a descriptor that holds the lock, or -1. */
int health_file_claim(const char *database, GError **error);
/* Once the database exists: lets no one read the file who cannot read that. */
bool health_file_narrow(const char *database, GError **error);
/* Whether a daemon has used the database. */
bool health_file_exists(const char *database);
void health_file_write(int fd, json_object *health);

/* NULL if no daemon has used the database. It adds the key `running`. */
json_object *health_file_read(const char *database);
