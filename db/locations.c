#include "db/locations.h"

#include "base/compare.h"

LocationList location_list_new(void)
{
    return (LocationList){g_array_new(FALSE, FALSE, sizeof(StoredLocation)),
                          g_array_new(FALSE, FALSE, sizeof(StoredFrame))};
}

void location_list_clear(LocationList *list)
{
    g_array_unref(list->locations);
    g_array_unref(list->frames);
}

static LocationList *make_empty(LocationList *list)
{
    g_array_set_size(list->locations, 0);
    g_array_set_size(list->frames, 0);
    return list;
}

void location_list_store(LocationList *list, Store *store, int64_t module)
{
    if (list->locations->len == 0)
        return;
    g_autoptr(GBytes) blob = blob_from_locations(list);
    sql_run(store, "INSERT INTO location_chunk VALUES (NULL, ?, ?)", module, blob);
    make_empty(list);
}

void location_list_add(LocationList *list, Store *store, int64_t module, StoredLocation location)
{
    location.first_frame = list->frames->len - location.frame_count;
    g_array_append_val(list->locations, location);
    if (list->locations->len + list->frames->len >= FULL_LOCATION_LIST)
        location_list_store(list, store, module);
}

sqlite3_stmt *locations_select(Store *store, int64_t module)
{
    return sql_query(store, "SELECT locations FROM location_chunk WHERE module = ? ORDER BY id",
                     module);
}

bool location_list_next(LocationList *list, Store *store, sqlite3_stmt *chunks)
{
    if (!sql_next(store, chunks))
        return false;
    g_autoptr(GBytes) blob = sql_bytes(chunks, 0);
    return blob_to_locations(blob, make_empty(list)) ||
           sql_damaged(store, "unreadable source positions");
}

LocationTable *location_table_read(Store *store, int64_t module)
{
    LocationTable *table = g_new(LocationTable, 1);
    *table = (LocationTable){
        store, index_table_new(sizeof(StoredLocation), sizeof(uint64_t)),
        g_array_new(FALSE, FALSE, sizeof(StoredFrame)),
        g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)g_ref_string_release)};
    g_auto(LocationList) list = location_list_new();
    for (sqlite3_stmt *chunks = locations_select(store, module);
         location_list_next(&list, store, chunks);) {
        for (guint i = 0; i < list.locations->len; i++) {
            StoredLocation each = g_array_index(list.locations, StoredLocation, i);
            each.first_frame += table->frames->len;
            uint32_t index = index_table_find(&table->locations, &each, sizeof each.vaddr);
            if (index == NO_INDEX)
                index_table_add(&table->locations, &each);
            else
                g_array_index(table->locations.records, StoredLocation, index) = each;
        }
        g_array_append_vals(table->frames, list.frames->data, list.frames->len);
    }
    return table;
}

void location_table_free(LocationTable *table)
{
    if (!table)
        return;
    index_table_clear(&table->locations);
    g_array_unref(table->frames);
    g_hash_table_unref(table->names);
    g_free(table);
}

const StoredLocation *location_table_find(const LocationTable *table, uint64_t vaddr)
{
    uint32_t index = index_table_find(&table->locations, &vaddr, sizeof vaddr);
    return index == NO_INDEX ? NULL : location_table_at(table, index);
}

GRefString *location_table_name(LocationTable *table, uint32_t id)
{
    GRefString *text = g_hash_table_lookup(table->names, GUINT_TO_POINTER(id));
    if (text)
        return text;
    sqlite3_stmt *row = sql_query(table->store, "SELECT text FROM name WHERE id = ?", id);
    text = g_ref_string_new(sql_next(table->store, row) ? sql_text(row, 0) : "");
    g_hash_table_insert(table->names, GUINT_TO_POINTER(id), text);
    return text;
}

Location *location_table_get(LocationTable *table, CodeAddress address)
{
    Location *location = location_new(address);
    const StoredLocation *stored = location_table_find(table, code_vaddr(address));
    if (!stored)
        return location;
    location->function_start = stored->function_start;
    for (uint32_t depth = 0; depth < stored->frame_count; depth++) {
        const StoredFrame *frame = location_table_frame(table, stored, depth);
        location_share_frame(location, (Frame){location_table_name(table, frame->function),
                                               location_table_name(table, frame->file), frame->line,
                                               frame->column});
    }
    return location;
}

int location_table_compare(LocationTable *table, const StoredLocation *location,
                           LocationTable *other_table, const StoredLocation *other)
{
    int order = COMPARE(location->detail, other->detail)
                    ?: COMPARE(location->frame_count, other->frame_count)
                    ?: COMPARE(location->function_start, other->function_start);
    for (uint32_t depth = 0; order == 0 && depth < location->frame_count; depth++) {
        const StoredFrame *a = location_table_frame(table, location, depth);
        const StoredFrame *b = location_table_frame(other_table, other, depth);
        order = COMPARE(a->line, b->line)
                    ?: COMPARE(a->column, b->column)
                    ?: strcmp(location_table_name(table, a->function),
                              location_table_name(other_table, b->function))
                    ?: strcmp(location_table_name(table, a->file),
                              location_table_name(other_table, b->file));
    }
    return order;
}
