#include "db/owners.h"

#include <pwd.h>
#include <string.h>

#include "base/permission.h"
#include "db/catalog.h"
#include "db/locations.h"

#define DAEMON_USER "pathprof"

enum {
    MACHINE_DIGITS = 32,
};

/* Hosts may share a name, and clones an id. machine-id(5) asks that the id be kept secret. */
static const char *this_machine(void)
{
    static char *machine;
    if (g_once_init_enter(&machine)) {
        g_autofree char *id = NULL;
        g_file_get_contents("/etc/machine-id", &id, NULL, NULL);
        g_autofree char *text = g_strconcat("pathprof ", g_get_host_name(), " ", id, NULL);
        char *digest = g_compute_checksum_for_string(G_CHECKSUM_SHA256, text, -1);
        digest[MACHINE_DIGITS] = '\0';
        g_once_init_leave(&machine, digest);
    }
    return machine;
}

static void insert(Store *store, int64_t module, const char *machine, uid_t user)
{
    sql_run(store, "INSERT OR IGNORE INTO owner VALUES (?, ?, ?)", module, machine, user);
}

static void insert_unknown(Store *store, int64_t module)
{
    insert(store, module, "", 0);
}

static bool names_a_file(const Location *location)
{
    for (guint i = 0; i < location->frames->len; i++)
        if (*g_array_index(location->frames, Frame, i).file)
            return true;
    return false;
}

void owners_add(Store *store, const Batch *batch)
{
    const Location *last = NULL;
    for (guint i = 0; i < batch->locations->len; i++) {
        const Location *location = batch->locations->pdata[i];
        if (!names_a_file(location) ||
            (last && last->owner == location->owner &&
             code_module(last->address) == code_module(location->address)))
            continue;
        last = location;
        int64_t module = catalog_module(store->catalog, location->address);
        if (location->owner == ANY_USER)
            insert_unknown(store, module);
        else
            insert(store, module, this_machine(), location->owner);
    }
}

/* Whoever can write a database can make it say anything. The daemon can read all, as root can. */
static uid_t author_of(const Store *store)
{
    struct stat status;
    uid_t author = stat(store->file, &status) == 0 ? permission_author(&status) : ANY_USER;
    const struct passwd *daemon = author == 0 ? NULL : getpwnam(DAEMON_USER);
    return daemon && daemon->pw_uid == author ? 0 : author;
}

static bool has_file_names(Store *store, int64_t module)
{
    int64_t no_name = sql_run(store, "SELECT id FROM name WHERE text = ''");
    g_auto(LocationList) list = location_list_new();
    for (sqlite3_stmt *chunks = locations_select(store, module);
         location_list_next(&list, store, chunks);)
        for (guint i = 0; i < list.frames->len; i++)
            if (g_array_index(list.frames, StoredFrame, i).file != no_name)
                return true;
    return false;
}

static sqlite3_stmt *select_owners(Store *store, int64_t module)
{
    /* A module with file names and no row has an unknown owner. */
    if (!sql_run(store, "SELECT 1 FROM owner WHERE module = ?", module) &&
        has_file_names(store, module))
        return sql_query(store, "SELECT '', 0");
    return sql_query(store, "SELECT machine, user FROM owner WHERE module = ?", module);
}

void owners_copy(Store *out, int64_t copy, Store *in, int64_t module)
{
    bool has_any = false;
    for (sqlite3_stmt *row = select_owners(in, module); sql_next(in, row); has_any = true)
        insert(out, copy, sql_text(row, 0), sql_int(row, 1));
    uid_t author = has_any ? author_of(in) : 0;
    if (author != 0)
        insert(out, copy, this_machine(), author);
}

GArray *owners_read(Store *store, int64_t module, bool *has_unknown)
{
    GArray *owners = g_array_new(FALSE, FALSE, sizeof(uid_t));
    *has_unknown = false;
    for (sqlite3_stmt *row = select_owners(store, module); sql_next(store, row);) {
        uid_t user = sql_int(row, 1);
        if (strcmp(sql_text(row, 0), this_machine()) == 0)
            g_array_append_val(owners, user);
        else
            *has_unknown = true;
    }
    uid_t author = author_of(store);
    return author == 0 ? owners : g_array_append_val(owners, author);
}
