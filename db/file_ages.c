#include "db/file_ages.h"

#include "db/clocks.h"

bool store_age_files(Store *store, GArray *files, GError **error)
{
    sql_begin_writing(store);
    int64_t now = clocks_advance(store).elapsed_ns;
    int64_t listing = sql_run(store, "SELECT max(listing) + 1 FROM file", "");
    for (guint i = 0; i < files->len; i++) {
        AgedFile *file = &g_array_index(files, AgedFile, i);
        file->age_ns =
            sql_run(store,
                    "INSERT INTO file VALUES (?1, ?2, ?3, ?4) ON CONFLICT DO UPDATE"
                    " SET elapsed_ns = iif(modified_ns = ?2, elapsed_ns, ?3), modified_ns = ?2,"
                    " listing = ?4 RETURNING ?3 - elapsed_ns",
                    "tiii", file->path, file->modified_ns, now, listing);
    }
    sql_run(store, "DELETE FROM file WHERE listing != ?", "i", listing);
    sql_commit(store);
    return sql_check(store, error);
}
