#include "db/pack_rows.h"

#include "db/keys.h"
#include "db/locations.h"

static bool is_address(int64_t number)
{
    return code_module(number) == 0;
}

static void pack_keys(Store *store, TallyColumn column, const char *select)
{
    g_autoptr(GArray) packed = g_array_new(FALSE, FALSE, sizeof(PackedKey));
    CatalogKey like = {0};
    int64_t first_id = 0;
    for (sqlite3_stmt *row = sql_query(store, select); sql_next(store, row);) {
        int64_t id = sql_int(row, 0), from = sql_int(row, 3), to = sql_int(row, 4);
        uint64_t kind = sql_int(row, 5), length = sql_int(row, 6);
        if (id < 1 || id > MAX_ROW_ID || !is_address(from) || !is_address(to) ||
            kind >= TRANSFER_KINDS || length > UINT8_MAX) {
            sql_damaged(store, "an impossible branch or range");
            return;
        }
        CatalogKey key = {sql_int(row, 1), sql_int(row, 2), packed_key(from, to, kind, length)};
        if (id != first_id + packed->len || key.from_module != like.from_module ||
            key.to_module != like.to_module || packed->len == MAX_BLOB_KEYS) {
            if (packed->len > 0)
                keys_write_chunk(store, column, &like, first_id, packed);
            g_array_set_size(packed, 0);
            like = key;
            first_id = id;
        }
        g_array_append_val(packed, key.packed);
    }
    if (packed->len > 0)
        keys_write_chunk(store, column, &like, first_id, packed);
}

static uint32_t append_frames(Store *store, int64_t module, int64_t vaddr, GArray *frames)
{
    sqlite3_stmt *row = sql_query(store,
                                  "SELECT function, file, line, col FROM frame"
                                  " WHERE module = ? AND address = ? ORDER BY depth LIMIT ?",
                                  module, vaddr, MAX_STORED_FRAMES);
    uint32_t count = 0;
    for (; sql_next(store, row); count++) {
        StoredFrame frame = {sql_int(row, 0), sql_int(row, 1), sql_int(row, 2), sql_int(row, 3)};
        g_array_append_val(frames, frame);
    }
    return count;
}

static void pack_locations(Store *store)
{
    g_auto(LocationList) list = location_list_new();
    int64_t module = 0;
    sqlite3_stmt *row = sql_query(
        store, "SELECT module, address, function_start, detail FROM location ORDER BY 1, 2");
    while (sql_next(store, row)) {
        if (sql_int(row, 0) != module)
            location_list_store(&list, store, module);
        module = sql_int(row, 0);
        int64_t vaddr = sql_int(row, 1);
        if (!is_address(vaddr) || (uint64_t)sql_int(row, 3) > MOST_DETAIL)
            sql_damaged(store, "an impossible source position");
        StoredLocation location = {vaddr, sql_int(row, 2), .detail = sql_int(row, 3),
                                   .frame_count = append_frames(store, module, vaddr, list.frames)};
        location_list_add(&list, store, module, location);
    }
    location_list_store(&list, store, module);
}

void pack_rows(Store *store)
{
    pack_keys(store, OF_TRANSFERS,
              "SELECT id, from_module, to_module, from_address, to_address, kind, length"
              " FROM transfer ORDER BY id");
    pack_keys(store, OF_RANGES,
              "SELECT id, module, module, first_address, last_address, 0, 0"
              " FROM code_range ORDER BY id");
    pack_locations(store);
}
