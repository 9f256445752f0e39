/*
 * Private to db/: a database that several hosts may reach. WAL mode needs memory that all users
 * share, and many network file systems keep locks and caches to one host. So such a database has a
 * rollback journal, and relies only on exclusive creation and on close-to-open consistency.
 */
#pragma once

#include "base/scratch.h"
#include "db/sql.h"

/* Its presence also tells the file server that the database is shared. */
#define LOCK_FOLDER_SUFFIX "-lock"

/* Unless its file system is known to be local. */
bool file_is_remote(const char *path);

bool has_lock_folder(const char *path);

/* Opens a file to read what other hosts have written, and not what this one has cached. */
int open_fresh(const char *path);

/* Does so for a database and its journal or log. It drops this process's POSIX locks. */
void file_refresh(const char *path);

/*
 * Copies the file and its journal or log as they were at one instant, without any lock, and returns
 * the copy's path. SQLite then recovers it as it would after a crash. NULL after an error.
 */
char *shared_file_copy(Store *store, const Scratch *folder);
