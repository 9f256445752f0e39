#include "db/lineage.h"

#include "base/moment.h"

sqlite3_stmt *lineage_query(Store *store, int64_t segment)
{
    return sql_query(store,
                     "SELECT uuid, revision FROM rolled_up WHERE segment = ?1 UNION ALL"
                     " SELECT uuid, revision FROM segment WHERE id = ?1 AND recordings = 1"
                     " ORDER BY 1",
                     segment);
}

bool lineage_is_rolled_up(Store *store, const char *uuid)
{
    return sql_run(store, "SELECT 1 FROM rolled_up WHERE uuid = ? LIMIT 1", uuid);
}

/* Version 8 is for UUIDs of one's own making. Imports take the variant digits 8 and 9. */
void lineage_derive_uuid(char uuid[UUID_SIZE], const GChecksum *text)
{
    g_autoptr(GChecksum) copy = g_checksum_copy(text);
    const char *hex = g_checksum_get_string(copy);
    g_snprintf(uuid, UUID_SIZE, "%.8s-%.4s-8%.3s-a%.3s-%.12s", hex, hex + 8, hex + 12, hex + 15,
               hex + 18);
}

char *lineage_open_uuid(Store *store, const char *uuid)
{
    g_autoptr(GChecksum) text = g_checksum_new(G_CHECKSUM_SHA256);
    char next[UUID_SIZE];
    while (lineage_is_rolled_up(store, uuid) &&
           !sql_run(store, "SELECT 1 FROM segment WHERE uuid = ?", uuid)) {
        g_checksum_update(text, (const guchar *)uuid, -1);
        lineage_derive_uuid(next, text);
        uuid = next;
    }
    return g_strdup(uuid);
}

/* The highest revision comes first, so the choice depends only on the set of segments. */
GHashTable *lineage_set_aside(Store *store)
{
    GHashTable *aside = g_hash_table_new(NULL, NULL);
    sqlite3_stmt *row = sql_query(store, "SELECT segment, other FROM overlap CROSS JOIN segment"
                                         " ON id = segment ORDER BY revision DESC, uuid");
    while (sql_next(store, row))
        if (!g_hash_table_contains(aside, GSIZE_TO_POINTER(sql_int(row, 0))))
            g_hash_table_add(aside, GSIZE_TO_POINTER(sql_int(row, 1)));
    return aside;
}

char *segment_describe(Store *store, int64_t segment)
{
    sqlite3_stmt *row =
        sql_query(store,
                  "SELECT source, iif(recordings > 1, 'roll-up', 'recording'), uuid,"
                  " host, start_ns, end_ns FROM segment WHERE id = ?",
                  segment);
    if (!sql_next(store, row))
        return g_strdup("");
    g_autofree char *start = moment_text(sql_int(row, 4));
    g_autofree char *end = moment_text(sql_int(row, 5));
    return g_strdup_printf("the %s %s %s (host %s, %s to %s)", sql_text(row, 0), sql_text(row, 1),
                           sql_text(row, 2), sql_text(row, 3), start, end);
}

void segment_remove(Store *store, int64_t segment)
{
    static const char *const statements[] = {
        ("DELETE FROM overlap"
         " WHERE other = ?1 AND segment IN (SELECT other FROM overlap WHERE segment = ?1)"),
        "DELETE FROM overlap WHERE segment = ?",
        "DELETE FROM rolled_up WHERE segment = ?",
        "DELETE FROM counter WHERE segment = ?",
        "DELETE FROM tally WHERE segment = ?",
        "DELETE FROM tally_addition WHERE segment = ?",
        "DELETE FROM mispredict WHERE segment = ?",
        "DELETE FROM ending WHERE segment = ?",
        "DELETE FROM instruction WHERE segment = ?",
        "DELETE FROM path_chunk WHERE segment = ?",
        "DELETE FROM run_piece WHERE segment = ?",
        "DELETE FROM segment WHERE id = ?",
    };
    for (size_t i = 0; i < G_N_ELEMENTS(statements); i++)
        sql_run(store, statements[i], segment);
}
