/*
 * Private to db/: a shared database, which is one that several hosts may reach.
 *
 * WAL mode needs memory that all of a database's users share, and many network file systems keep
 * their locks and caches to one host. So a shared database has a rollback journal, and relies on
 * only two things: that creating a file with O_EXCL is atomic, and that a file which is opened
 * shows all that another host wrote before closing it.
 */
#pragma once

#include "base/scratch.h"
#include "db/sql.h"

/* This folder also tells programs on the file server that their local file is shared. */
#define LOCK_FOLDER_SUFFIX "-lock"

/* True unless its file system is known to be local. */
bool shared_file_is_remote(const char *path);

bool shared_file_has_lock_folder(const char *path);

/* Opens a file to read what other hosts have written, and not what this one has cached. */
int shared_file_open(const char *path);

/* Does so for a database and its journal or log. It drops this process's POSIX locks. */
void shared_file_refresh(const char *path);

/*
 * Copies the file and its journal or log as they were at one instant, without any lock, and returns
 * the copy's path. SQLite then recovers it as it would after a crash. NULL after an error.
 */
char *shared_file_copy(Store *store, const Scratch *folder);
