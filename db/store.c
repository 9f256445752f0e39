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

Weighting weighting_named(const char *name)
{
    return g_str_equal(name, weighting_name(WEIGHTING_TIME)) ? WEIGHTING_TIME : WEIGHTING_COUNT;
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
        fail_code(error, ENOENT, "%s does not exist", path);
        return error_add_remedy(error,
                                "make it with `pathprof record`, or name a database with --db");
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
    store->statements = g_hash_table_new_full(NULL, NULL, NULL, finalize);
    store->notes = g_ptr_array_new_with_free_func(g_free);
    store->wait_ms = LOCK_WAIT_MS;
    store->log_fd = -1;
    if (!(store->file = realpath(path, NULL))) {
        fail_errno(error, errno, "cannot open %s", path);
        return NULL;
    }
    store->log_file = g_strconcat(store->file, "-wal", NULL);
    connection_open(store, mode);
    return sql_check(store, error) ? g_steal_pointer(&store) : NULL;
}

void store_set_lock_wait(Store *store, int milliseconds)
{
    store->wait_ms = milliseconds;
    sqlite3_busy_timeout(store->db, milliseconds);
}

uint64_t store_bytes(Store *store)
{
    struct stat file, log;
    return (stat(store->file, &file) == 0 ? file.st_size : 0) +
           (stat(store->log_file, &log) == 0 ? log.st_size : 0);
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
    connection_close(store);
    catalog_free(store->catalog);
    g_hash_table_unref(store->statements);
    g_ptr_array_unref(store->notes);
    g_clear_error(&store->error);
    g_free(store->path);
    free(store->file);
    g_free(store->log_file);
    g_free(store);
}
