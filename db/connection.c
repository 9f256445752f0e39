#include "db/connection.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/fd.h"
#include "base/log.h"
#include "db/catalog.h"
#include "db/schema.h"
#include "db/shared_file.h"
#include "db/write_lock.h"

enum {
    /* An older daemon never lets go, so a long wait would only put off the message. */
    UPGRADE_WAIT_MS = 5000,
    RETRY_MS = 20,
    HEADER_SIZE = 100,
    HEADER_WRITE_VERSION = 18,
    HEADER_USER_VERSION = 60,
    HEADER_APPLICATION_ID = 68,
    WRITE_VERSION_WAL = 2,
};

void connection_close(Store *store)
{
    g_hash_table_remove_all(store->statements);
    sqlite3_close(g_steal_pointer(&store->db));
    if (store->catalog)
        catalog_forget_rows(store->catalog);
}

static bool connect_with(Store *store, const char *file, const char *parameters)
{
    connection_close(store);
    g_autofree char *name = g_uri_escape_string(file, NULL, FALSE);
    g_autofree char *uri = g_strconcat("file:", name, "?", parameters, NULL);
    int flags =
        SQLITE_OPEN_READWRITE | SQLITE_OPEN_URI | SQLITE_OPEN_EXRESCODE | SQLITE_OPEN_NOMUTEX;
    int code = sqlite3_open_v2(uri, &store->db, flags, NULL);
    if (code != SQLITE_OK)
        return sql_fail_code(store, code);
    sqlite3_busy_timeout(store->db, store->wait_ms);
    sqlite3_file_control(store->db, "main", SQLITE_FCNTL_PERSIST_WAL, &(int){!store->is_shared});
    /* The file may come from anyone, so it gets no way to run SQL of its own. */
    sqlite3_db_config(store->db, SQLITE_DBCONFIG_DEFENSIVE, 1, NULL);
    sqlite3_db_config(store->db, SQLITE_DBCONFIG_TRUSTED_SCHEMA, 0, NULL);
    sqlite3_db_config(store->db, SQLITE_DBCONFIG_ENABLE_TRIGGER, 0, NULL);
    sqlite3_db_config(store->db, SQLITE_DBCONFIG_ENABLE_VIEW, 0, NULL);
    sql_script(store, "PRAGMA cell_size_check = ON");
    return !store->error;
}

static bool reconnect(Store *store)
{
    return connect_with(store, store->file,
                        store->lacks_posix_locks ? "mode=rw&nolock=1" : "mode=rw");
}

bool transaction_end(Store *store)
{
    /* A statement that stopped before its end would keep the transaction's view alive. */
    for (sqlite3_stmt *each = NULL; (each = sqlite3_next_stmt(store->db, each));)
        sqlite3_reset(each);
    sql_script(store, "COMMIT");
    if (!sqlite3_get_autocommit(store->db))
        sqlite3_exec(store->db, "ROLLBACK", NULL, NULL, NULL);
    if (store->is_writing)
        connection_release(store);
    store->is_writing = false;
    for (guint i = 0; i < store->notes->len && !store->error; i++)
        log_line("%s", (const char *)store->notes->pdata[i]);
    g_ptr_array_set_size(store->notes, 0);
    if (store->error && store->catalog)
        catalog_forget_rows(store->catalog);
    return !store->error;
}

/*
 * Gives the main file room for what the log holds, before the commit. Otherwise a disk that fills
 * could leave the log half copied into it for good, and the main file would not be whole alone.
 */
static void reserve_space(Store *store)
{
    if (store->is_shared)
        return;
    int page_size = sql_run(store, "PRAGMA page_size");
    sqlite3_int64 size = sql_run(store, "PRAGMA page_count") * page_size;
    if (store->error)
        return;
    sqlite3_file_control(store->db, "main", SQLITE_FCNTL_CHUNK_SIZE, &page_size);
    if (sqlite3_file_control(store->db, "main", SQLITE_FCNTL_SIZE_HINT, &size) != SQLITE_OK)
        sql_fail_code(store, SQLITE_FULL);
}

static int32_t header_field(const uint8_t *header, size_t offset)
{
    int32_t value;
    memcpy(&value, header + offset, sizeof value);
    return GINT32_FROM_BE(value);
}

/*
 * Returns the file's size. It reads through SQLite's descriptor, because closing one of our own
 * would drop this process's locks.
 */
static int64_t read_header(Store *store, uint8_t header[HEADER_SIZE])
{
    sqlite3_file *file = NULL;
    sqlite3_int64 size = 0;
    if (store->error)
        return 0;
    sqlite3_file_control(store->db, "main", SQLITE_FCNTL_FILE_POINTER, &file);
    int code = file->pMethods->xFileSize(file, &size);
    if (code == SQLITE_OK && size > 0)
        code = file->pMethods->xRead(file, header, HEADER_SIZE, 0);
    if (code != SQLITE_OK && code != SQLITE_IOERR_SHORT_READ)
        sql_fail_code(store, code);
    return size;
}

/* It reads the bytes, since any statement would first recover or checkpoint a foreign file. */
static bool check_header(Store *store, StoreMode mode)
{
    static const char magic[] = "SQLite format 3";
    uint8_t header[HEADER_SIZE] = {0};
    int64_t size = read_header(store, header);
    if (size == 0)
        return mode == STORE_WRITE
                   ? !store->error
                   : sql_fail(store, "%s is empty; fill it with `pathprof record`", store->path);
    if (size < HEADER_SIZE || memcmp(header, magic, sizeof magic) != 0)
        return sql_fail_advising(store, CHOOSE_ANOTHER, "%s is not a pathprof database",
                                 store->path);
    return schema_accept(store, header_field(header, HEADER_APPLICATION_ID),
                         header_field(header, HEADER_USER_VERSION));
}

static bool must_leave_wal_mode(Store *store)
{
    uint8_t header[HEADER_SIZE] = {0};
    return store->is_shared && read_header(store, header) > 0 &&
           header[HEADER_WRITE_VERSION] == WRITE_VERSION_WAL;
}

static bool has_log(const Store *store)
{
    struct statx status;
    return statx(AT_FDCWD, store->log_file, AT_STATX_FORCE_SYNC, STATX_SIZE, &status) == 0 &&
           status.stx_size > 0;
}

static void remove_log(const Store *store)
{
    g_autofree char *index = g_strconcat(store->file, "-shm", NULL);
    unlink(store->log_file);
    unlink(index);
}

/*
 * SQLite needs a log in order to leave WAL mode. A network file system may still cache the name of
 * a log that was removed, and O_EXCL makes it ask the server.
 */
static void create_log(const Store *store)
{
    int fd = open(store->log_file, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    fd_clear(&fd);
}

/* Before WAL mode, so that our application_id is in the main file's header from the start. */
static void create_if_empty(Store *store)
{
    if (sql_run(store, "PRAGMA page_count") > 0)
        return;
    /*
     * The pragma lets removed segments give their space back, and takes the write lock. On its own
     * it would commit a header without that id, and after BEGIN IMMEDIATE it would come too late.
     */
    sql_script(store, "BEGIN; PRAGMA auto_vacuum = INCREMENTAL");
    if (sql_run(store, "SELECT count(*) FROM sqlite_schema") == 0 && !store->error) {
        /* A deleted database may have left its log, with another owner or mode. */
        remove_log(store);
        schema_upgrade(store);
    }
    /* transaction_commit() would lengthen the file first, and others would find no header. */
    transaction_end(store);
}

/* The caller has the file to itself, in a transaction. */
static void upgrade_alone(Store *store)
{
    if (schema_check(store))
        schema_upgrade(store);
    reserve_space(store);
    transaction_end(store);
    sql_script(store, "PRAGMA wal_checkpoint(TRUNCATE)");
    if (store->is_shared)
        sql_script(store, "PRAGMA journal_mode = DELETE");
    if (store->is_shared && !must_leave_wal_mode(store) && !store->error)
        remove_log(store);
}

/*
 * After an upgrade, an older pathprof that is still recording could store nothing more. So we wait
 * until no other program has the file open. Exclusive locking also reads a log without shared
 * memory.
 */
static void upgrade(Store *store)
{
    gint64 end = g_get_monotonic_time() + UPGRADE_WAIT_MS * G_TIME_SPAN_MILLISECOND;
    while (must_leave_wal_mode(store) || schema_is_old(store)) {
        sqlite3_busy_timeout(store->db, 0);
        int code = sqlite3_exec(store->db, "PRAGMA locking_mode = EXCLUSIVE; BEGIN EXCLUSIVE", NULL,
                                NULL, NULL);
        if (code == SQLITE_OK)
            upgrade_alone(store);
        else if ((code & 0xff) != SQLITE_BUSY)
            sql_fail_code(store, code);
        else if (g_get_monotonic_time() > end)
            sql_fail_advising(
                store,
                "restart or stop any older pathprofd or pathprof that uses it, or " CHOOSE_ANOTHER,
                "cannot upgrade %s while another program has it open", store->path);
        /* Two that upgrade at once would otherwise keep each other out. */
        connection_close(store);
        sqlite3_sleep(code == SQLITE_OK ? 0 : g_random_int_range(1, RETRY_MS));
        reconnect(store);
    }
}

static void enter_wal_mode(Store *store)
{
    if (store->error)
        return;
    /* The change of mode upgrades a lock, where SQLite does not wait. */
    int code = SQLITE_BUSY;
    for (gint64 end = g_get_monotonic_time() + LOCK_WAIT_MS * G_TIME_SPAN_MILLISECOND;
         g_get_monotonic_time() < end; sqlite3_sleep(RETRY_MS)) {
        code = sqlite3_exec(store->db, "PRAGMA journal_mode = WAL", NULL, NULL, NULL);
        if ((code & 0xff) != SQLITE_BUSY)
            break;
    }
    if (code != SQLITE_OK)
        sql_fail_code(store, code);
    sql_script(store, "PRAGMA synchronous = NORMAL; PRAGMA journal_size_limit = 8388608");
}

static void prepare_for_writing(Store *store)
{
    if (must_leave_wal_mode(store))
        create_log(store);
    else
        create_if_empty(store);
    upgrade(store);
    /* Another host might go on seeing the name of a journal that was removed. */
    if (store->is_shared)
        sql_script(store, "PRAGMA journal_mode = TRUNCATE");
    else
        enter_wal_mode(store);
    /* Zeroing the pages of a removed segment would need as much free disk as it is to give back. */
    sql_script(store, "PRAGMA secure_delete = FAST");
}

void connection_acquire(Store *store)
{
    if (store->acquisitions++ > 0)
        return;
    if (!store->is_shared && shared_file_has_lock_folder(store->file)) {
        /* Another host has come, and waits for us to let go of the log. */
        store->is_shared = true;
        reconnect(store);
    }
    if (!write_lock_take(store) || !store->is_shared)
        return;
    shared_file_refresh(store->file);
    if (reconnect(store) && check_header(store, STORE_WRITE))
        prepare_for_writing(store);
}

void connection_release(Store *store)
{
    if (--store->acquisitions == 0)
        write_lock_release(store);
}

static void connect_for_writing(Store *store, bool is_remote)
{
    if (!reconnect(store) || !check_header(store, STORE_WRITE))
        return;
    if (is_remote && must_leave_wal_mode(store) && has_log(store))
        sql_fail(store,
                 "cannot write %s over a network file system while its log is in use: a recording "
                 "is running, perhaps on another host, or was killed; wait for it, or go on in a "
                 "copy made with `pathprof merge -o NEW.db %s`",
                 store->path, store->path);
    if (!store->is_shared)
        prepare_for_writing(store);
    /* Finds out now, and not after a recording, whether we may write. */
    connection_acquire(store);
    sql_script(store, "BEGIN IMMEDIATE; COMMIT");
    connection_release(store);
    if (!store->error)
        store->catalog = catalog_new(store);
}

/* The folder goes at once, and the open connection keeps the copy alive. */
static void connect_to_copy(Store *store)
{
    g_autoptr(Scratch) folder = store->error ? NULL : scratch_new(&store->error);
    g_autofree char *copy = folder ? shared_file_copy(store, folder) : NULL;
    if (copy && connect_with(store, copy, "mode=rw"))
        sql_script(store, "PRAGMA locking_mode = EXCLUSIVE; PRAGMA user_version");
}

static void connect_in_place(Store *store)
{
    int code = sqlite3_exec(store->db, "PRAGMA user_version", NULL, NULL, NULL), kind = code & 0xff;
    if (kind != SQLITE_CANTOPEN && kind != SQLITE_READONLY && kind != SQLITE_IOERR)
        return;
    /* The folder is read-only or full. What a killed writer left is recovered in a copy. */
    if (code == SQLITE_READONLY_ROLLBACK || has_log(store))
        connect_to_copy(store);
    else
        connect_with(store, store->file, "mode=ro&immutable=1");
}

static void connect_for_reading(Store *store)
{
    if (!connect_with(store, store->file, "mode=ro") || !check_header(store, STORE_READ))
        return;
    if (store->is_shared)
        connect_to_copy(store);
    else
        connect_in_place(store);
    sql_script(store, "PRAGMA temp_store = MEMORY; BEGIN");
    if (schema_is_old(store)) {
        /* The upgraded tables are right only for this state, so the transaction never ends. */
        schema_upgrade_in_memory(store);
        store->snapshots++;
    } else {
        sql_script(store, "COMMIT");
    }
}

void connection_open(Store *store, StoreMode mode)
{
    bool is_remote = shared_file_is_remote(store->file);
    store->is_shared = is_remote || shared_file_has_lock_folder(store->file);
    if (store->is_shared)
        shared_file_refresh(store->file);
    if (mode == STORE_WRITE)
        connect_for_writing(store, is_remote);
    else
        connect_for_reading(store);
}

bool transaction_begin(Store *store)
{
    if (!store->catalog)
        return sql_fail(store, "%s is open only for reading", store->path);
    g_assert(!store->is_writing);
    connection_acquire(store);
    store->is_writing = true;
    sql_script(store, "BEGIN IMMEDIATE");
    return schema_check(store) && !store->error;
}

bool transaction_commit(Store *store)
{
    reserve_space(store);
    return store->is_writing && transaction_end(store);
}
