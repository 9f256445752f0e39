/* Opening and closing. Nothing is written, even beside the file, until it is known to be ours. */
#include "db/store.h"

#include <fcntl.h>
#include <stdlib.h>
#include <sys/stat.h>

#include "base/error.h"
#include "base/fd.h"
#include "db/catalog.h"
#include "db/connection.h"

enum {
    CLOSE_WAIT_MS = 2000,
};

const char *weighting_name(Weighting weighting)
{
    return weighting == WEIGHTING_TIME ? "time" : "count";
}

static bool check_access(const char *path, StoreMode mode, const struct stat *status,
                         GError **error)
{
    const char *verb = mode == STORE_WRITE ? "write" : "read";
    if (faccessat(AT_FDCWD, path, mode == STORE_WRITE ? R_OK | W_OK : R_OK, AT_EACCESS) == 0)
        return true;
    /* What `sudo pathprof record` leaves behind. */
    if (errno == EACCES && status->st_uid == 0 && geteuid() != 0)
        return fail(error,
                    "cannot %s %s, which belongs to root; use sudo, or chown it and its -wal and "
                    "-shm files",
                    verb, path);
    return fail_errno(error, errno, "cannot %s %s", verb, path);
}

static bool prepare_file(const char *path, StoreMode mode, GError **error)
{
    struct stat status;
    if (stat(path, &status) == 0) {
        if (!S_ISREG(status.st_mode))
            return fail(error, "%s is not a pathprof database: it is not a regular file", path);
        return check_access(path, mode, &status, error);
    }
    if (errno != ENOENT)
        return fail_errno(error, errno, "cannot open %s", path);
    if (mode == STORE_READ) {
        g_set_error(error, PATHPROF_ERROR, ENOENT,
                    "%s does not exist; make it with `pathprof record`, or name a database with "
                    "--db",
                    path);
        return false;
    }
    /* SQLite would let everyone read it. It gives the -wal and -shm files the same mode. */
    AUTO_FD int fd = open(path, O_WRONLY | O_CREAT | O_CLOEXEC, 0600);
    return fd >= 0 || fail_errno(error, errno, "cannot create %s", path);
}

static void finalize(void *statement)
{
    sqlite3_finalize(statement);
}

Store *store_open(const char *path, StoreMode mode, GError **error)
{
    if (!prepare_file(path, mode, error))
        return NULL;
    g_autoptr(Store) store = g_new0(Store, 1);
    store->path = g_strdup(path);
    store->file = realpath(path, NULL);
    store->statements = g_hash_table_new_full(NULL, NULL, NULL, finalize);
    store->notes = g_ptr_array_new_with_free_func(g_free);
    store->wait_ms = LOCK_WAIT_MS;
    store->log_fd = -1;
    if (!store->file)
        fail_errno(&store->error, errno, "cannot open %s", path);
    else if (mode == STORE_WRITE)
        connect_for_writing(store);
    else
        connect_for_reading(store);
    if (mode == STORE_WRITE && !store->error)
        store->catalog = catalog_new(store);
    return sql_check(store, error) ? g_steal_pointer(&store) : NULL;
}

void store_set_lock_wait(Store *store, int milliseconds)
{
    store->wait_ms = milliseconds;
    sqlite3_busy_timeout(store->db, milliseconds);
}

void store_close(Store *store)
{
    if (!store)
        return;
    g_clear_error(&store->error);
    if (store->catalog && !store->is_shared) {
        /* Makes the main file whole, and empties the log so that it can harm no other file. */
        store_set_lock_wait(store, CLOSE_WAIT_MS);
        connection_acquire(store);
        sql_script(store, "PRAGMA wal_checkpoint(TRUNCATE)");
        connection_release(store);
    }
    disconnect(store);
    catalog_free(store->catalog);
    g_hash_table_unref(store->statements);
    g_ptr_array_unref(store->notes);
    g_clear_error(&store->error);
    g_free(store->path);
    free(store->file);
    g_free(store);
}
