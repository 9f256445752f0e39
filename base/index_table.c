#include "base/index_table.h"

enum {
    LEAST_SLOTS = 64,
};

IndexTable index_table_new(size_t record_size, size_t key_size)
{
    IndexTable table = {g_array_new(FALSE, FALSE, record_size), record_size, key_size, NULL, 0};
    index_table_keep(&table, 0);
    return table;
}

void index_table_clear(IndexTable *table)
{
    g_clear_pointer(&table->records, g_array_unref);
    g_clear_pointer(&table->slots, g_free);
}

static void fill_slot(IndexTable *table, uint32_t index)
{
    uint32_t hash =
        index_table_hash(table->records->data + index * table->record_size, table->key_size);
    uint32_t at = hash;
    while (table->slots[at & table->mask])
        at++;
    table->slots[at & table->mask] = (hash & ~table->mask) | (index + 1);
}

void index_table_keep(IndexTable *table, uint32_t count)
{
    g_array_set_size(table->records, count);
    size_t slots = LEAST_SLOTS;
    while (slots <= 2 * (size_t)count)
        slots *= 2;
    g_free(table->slots);
    table->slots = g_new0(uint32_t, slots);
    table->mask = slots - 1;
    for (uint32_t i = 0; i < count; i++)
        fill_slot(table, i);
}

uint32_t index_table_add(IndexTable *table, const void *record)
{
    uint32_t count = g_array_append_vals(table->records, record, 1)->len;
    if (count > table->mask / 2)
        index_table_keep(table, count);
    else
        fill_slot(table, count - 1);
    return count - 1;
}
