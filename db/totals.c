#include "db/totals.h"

#include "base/compare.h"

static GArray *tallies_new(void)
{
    return g_array_new(FALSE, FALSE, sizeof(IdTally));
}

GArray *totals_read(Store *store, int64_t segment, TallyColumn column)
{
    sqlite3_stmt *row =
        sql_query(store,
                  column == OF_TRANSFERS ? "SELECT transfers FROM tally WHERE segment = ?"
                                         : "SELECT ranges FROM tally WHERE segment = ?",
                  segment);
    GArray *tallies = tallies_new();
    g_autoptr(GBytes) blob = sql_next(store, row) ? sql_bytes(row, 0) : NULL;
    if (blob && blob_to_tallies(blob, tallies))
        return tallies;
    sql_damaged(store, "unreadable totals");
    return g_array_set_size(tallies, 0);
}

TallySum tally_sum_new(void)
{
    TallySum sum;
    for (int column = 0; column < TALLY_COLUMNS; column++) {
        sum.tallies[column] = tallies_new();
        sum.positions[column] = g_array_new(FALSE, TRUE, sizeof(uint32_t));
    }
    return sum;
}

void tally_sum_clear(TallySum *sum)
{
    for (int column = 0; column < TALLY_COLUMNS; column++) {
        g_array_unref(sum->tallies[column]);
        g_array_unref(sum->positions[column]);
    }
}

void tally_sum_add(TallySum *sum, TallyColumn column, IdTally each)
{
    GArray *tallies = sum->tallies[column], *positions = sum->positions[column];
    if (each.id >= positions->len)
        g_array_set_size(positions, each.id + 1);
    uint32_t *position = &g_array_index(positions, uint32_t, each.id);
    if (*position == 0) {
        *position = g_array_append_val(tallies, each)->len;
    } else {
        Tally *total = &g_array_index(tallies, IdTally, *position - 1).tally;
        total->count += each.tally.count;
        total->weight += each.tally.weight;
    }
}

void tally_sum_add_all(TallySum *sum, TallyColumn column, const GArray *tallies)
{
    for (guint i = 0; i < tallies->len; i++)
        tally_sum_add(sum, column, g_array_index(tallies, IdTally, i));
}

size_t tally_sum_size_with(const TallySum *sum, TallyColumn column, const GArray *tallies)
{
    const GArray *positions = sum->positions[column];
    size_t size = sum->tallies[column]->len;
    for (guint i = 0; i < tallies->len; i++) {
        uint32_t id = g_array_index(tallies, IdTally, i).id;
        size += id >= positions->len || g_array_index(positions, uint32_t, id) == 0;
    }
    return size;
}

static int compare_ids(const void *left, const void *right)
{
    return COMPARE(((const IdTally *)left)->id, ((const IdTally *)right)->id);
}

GArray *tally_sum_take(TallySum *sum, TallyColumn column)
{
    GArray *tallies = sum->tallies[column];
    sum->tallies[column] = tallies_new();
    for (guint i = 0; i < tallies->len; i++)
        g_array_index(sum->positions[column], uint32_t, g_array_index(tallies, IdTally, i).id) = 0;
    g_array_sort(tallies, compare_ids);
    return tallies;
}

void tally_sum_write(TallySum *sum, Store *store, int64_t segment)
{
    g_autoptr(GArray) transfers = tally_sum_take(sum, OF_TRANSFERS);
    g_autoptr(GArray) ranges = tally_sum_take(sum, OF_RANGES);
    if (MAX(transfers->len, ranges->len) > MAX_BLOB_TALLIES)
        sql_fail(store, "one recording can hold %d different branches; record a shorter one",
                 MAX_BLOB_TALLIES);
    if (store->error)
        return;
    g_autoptr(GBytes) transfers_blob = blob_from_tallies(transfers);
    g_autoptr(GBytes) ranges_blob = blob_from_tallies(ranges);
    sql_run(store, "REPLACE INTO tally VALUES (?, ?, ?)", segment, transfers_blob, ranges_blob);
}
