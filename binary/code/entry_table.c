#include "binary/code/entry_table.h"

#include "binary/x86/processor.h"

enum {
    /* Beyond so many, those that the last batch did not count are forgotten. */
    MAX_KEPT_ENTRIES = 1 << 17,
    MAX_HELD_ENTRIES = MAX_KEPT_ENTRIES + (1 << 19),
    TRANSFER_KEY_SIZE = offsetof(Transfer, kind),
};
G_STATIC_ASSERT(MAX_INSTRUCTION_BYTES < 1 << 4 && MAX_RANGE_BYTES < 1 << 24);

EntryTable entry_table_new(const GPtrArray *images)
{
    return (EntryTable){
        .walker = code_walker_new(images),
        .entries = index_table_new(sizeof(StackEntry), sizeof(EntryKey)),
        .transfers = index_table_new(sizeof(Transfer), TRANSFER_KEY_SIZE),
        .steps = g_array_new(FALSE, FALSE, sizeof(uint32_t)),
        .scratch = g_array_new(FALSE, FALSE, sizeof(Transfer)),
    };
}

void entry_table_clear(EntryTable *table)
{
    code_walker_free(table->walker);
    index_table_clear(&table->entries);
    index_table_clear(&table->transfers);
    g_array_unref(table->steps);
    g_array_unref(table->scratch);
}

/* Fills in what the code says of the entry, and leaves its transfers in table->scratch. */
static void check_entry(EntryTable *table, StackEntry *entry)
{
    const EntryKey *key = &entry->key;
    g_array_set_size(table->scratch, 0);
    if (key->from == NO_CODE_ADDRESS) {
        entry->damaged = key->first != NO_CODE_ADDRESS;
        entry->reaches_to = true;
        return;
    }

    /* Either end of a branch that does not fit may be the false one, so neither is used. */
    Transfer taken = {0};
    bool has_branch = key->to != NO_CODE_ADDRESS && key->to != END_OF_STACK;
    if (has_branch && !code_walker_branch(table->walker, key->from, key->to, &taken)) {
        entry->damaged = true;
        return;
    }
    if (key->first != NO_CODE_ADDRESS) {
        CodeAddress before = key->from;
        entry->joined =
            code_walker_run(table->walker, key->first, key->from, table->scratch, &before);
        entry->damaged = !entry->joined;
        entry->has_range = entry->joined && (key->to != END_OF_STACK || before != key->from);
        entry->last_gap = entry->has_range && key->to == END_OF_STACK ? key->from - before : 0;
    }
    if (has_branch)
        g_array_append_val(table->scratch, taken);
    entry->reaches_to = has_branch;
}

uint32_t entry_table_add(EntryTable *table, EntryKey key)
{
    StackEntry entry = {key, .first_step = table->steps->len};
    check_entry(table, &entry);
    entry.step_count = table->scratch->len;
    for (guint i = 0; i < table->scratch->len; i++) {
        const Transfer *transfer = &g_array_index(table->scratch, Transfer, i);
        uint32_t index = index_table_find(&table->transfers, transfer, TRANSFER_KEY_SIZE);
        if (index == NO_INDEX)
            index = index_table_add(&table->transfers, transfer);
        g_array_append_val(table->steps, index);
    }
    return index_table_add(&table->entries, &entry);
}

bool entry_table_is_full(const EntryTable *table)
{
    return table->entries.records->len >= MAX_HELD_ENTRIES;
}

/* Gives the batch its ranges, and a tally for each of the table's transfers. */
static void spread_tallies(const EntryTable *table, Batch *batch)
{
    const GArray *entries = table->entries.records;
    const uint32_t *steps = (const uint32_t *)table->steps->data;
    g_array_set_size(batch->transfer_tallies, table->transfers.records->len);
    Tally *tallies = (Tally *)batch->transfer_tallies->data;
    RangeTally *ranges = (RangeTally *)g_array_set_size(batch->ranges, entries->len)->data;
    guint range_count = 0;
    for (guint i = 0; i < entries->len; i++) {
        const StackEntry *entry = &g_array_index(entries, StackEntry, i);
        if (entry->tally.count == 0)
            continue;
        for (uint32_t step = 0; step < entry->step_count; step++)
            tally_add(&tallies[steps[entry->first_step + step]], entry->tally);
        if (entry->has_range)
            ranges[range_count++] =
                (RangeTally){entry->key.first, entry->key.from - entry->last_gap, entry->tally};
    }
    g_array_set_size(batch->ranges, range_count);
}

/* Gives the batch the transfers that were counted, and returns the index that each has there. */
static uint32_t *select_transfers(const EntryTable *table, Batch *batch)
{
    const GArray *all = table->transfers.records;
    uint32_t *indices = g_new(uint32_t, all->len + 1);
    Transfer *transfers = (Transfer *)g_array_set_size(batch->transfers, all->len)->data;
    Tally *tallies = (Tally *)batch->transfer_tallies->data;
    guint count = 0;
    for (guint i = 0; i < all->len; i++) {
        indices[i] = count;
        if (tallies[i].count == 0)
            continue;
        transfers[count] = g_array_index(all, Transfer, i);
        batch->counters[COUNTER_EDGES] += transfer_is_edge(&transfers[count]) * tallies[i].count;
        tallies[count++] = tallies[i];
    }
    g_array_set_size(batch->transfers, count);
    g_array_set_size(batch->transfer_tallies, count);
    return indices;
}

static void renumber(GArray *steps, const uint32_t *indices)
{
    uint32_t *all = (uint32_t *)steps->data;
    for (size_t i = 0, count = steps->len; i < count; i++)
        all[i] = indices[all[i]];
}

/* The table's transfers become those of the batch. */
static void forget_uncounted(EntryTable *table, const Batch *batch, const uint32_t *indices)
{
    StackEntry *entries = (StackEntry *)table->entries.records->data;
    uint32_t *steps = (uint32_t *)table->steps->data;
    uint32_t kept = 0, step_count = 0;
    for (guint i = 0; i < table->entries.records->len && kept < MAX_KEPT_ENTRIES; i++) {
        StackEntry entry = entries[i];
        if (entry.tally.count == 0)
            continue;
        for (uint32_t step = 0; step < entry.step_count; step++)
            steps[step_count + step] = indices[steps[entry.first_step + step]];
        entry.first_step = step_count;
        step_count += entry.step_count;
        entries[kept++] = entry;
    }
    index_table_keep(&table->entries, kept);
    g_array_set_size(table->steps, step_count);
    g_array_append_vals(g_array_set_size(table->transfers.records, 0), batch->transfers->data,
                        batch->transfers->len);
    index_table_keep(&table->transfers, batch->transfers->len);
}

void entry_table_take(EntryTable *table, Batch *batch)
{
    spread_tallies(table, batch);
    g_autofree uint32_t *indices = select_transfers(table, batch);
    renumber(batch->steps, indices);
    if (table->entries.records->len > MAX_KEPT_ENTRIES)
        forget_uncounted(table, batch, indices);
    for (guint i = 0; i < table->entries.records->len; i++)
        g_array_index(table->entries.records, StackEntry, i).tally = (Tally){0};
}
