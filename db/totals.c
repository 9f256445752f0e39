#include "db/totals.h"

#include "base/compare.h"

enum {
    /* Totals of fewer tallies are cheap to rewrite. */
    LEAST_FOR_ADDITIONS = 4096,
    /* Up to so many ids for each tally, going through them all is quicker than sorting. */
    DENSE_IDS = 64,
};

static GArray *tallies_new(void)
{
    return g_array_new(FALSE, FALSE, sizeof(IdTally));
}

/* Both are by rising id. It spoils `part`. */
static void merge_tallies(GArray *sum, GArray *part)
{
    IdTally *all = (IdTally *)sum->data, *more = (IdTally *)part->data;
    size_t old = sum->len, fresh = 0;
    for (size_t i = 0, at = 0; i < part->len; i++) {
        while (at < old && all[at].id < more[i].id)
            at++;
        if (at < old && all[at].id == more[i].id) {
            all[at].tally.count += more[i].tally.count;
            all[at].tally.weight += more[i].tally.weight;
        } else {
            more[fresh++] = more[i];
        }
    }
    all = (IdTally *)g_array_set_size(sum, old + fresh)->data;
    for (size_t end = old + fresh; fresh > 0;)
        all[--end] = old > 0 && all[old - 1].id > more[fresh - 1].id ? all[--old] : more[--fresh];
}

static bool decode_tallies(sqlite3_stmt *row, GArray *tallies)
{
    g_autoptr(GBytes) blob = sql_bytes(row, 0);
    return blob_to_tallies(blob, g_array_set_size(tallies, 0));
}

GArray *totals_read(Store *store, int64_t segment, TallyColumn column)
{
    static const char *const totals[] = {"SELECT transfers FROM tally WHERE segment = ?",
                                         "SELECT ranges FROM tally WHERE segment = ?"};
    static const char *const additions[] = {
        "SELECT transfers FROM tally_addition WHERE segment = ? ORDER BY id",
        "SELECT ranges FROM tally_addition WHERE segment = ? ORDER BY id"};
    GArray *tallies = tallies_new();
    g_autoptr(GArray) addition = tallies_new();
    sqlite3_stmt *row = sql_query(store, totals[column], segment);
    bool is_sound = sql_next(store, row) && decode_tallies(row, tallies);
    for (row = sql_query(store, additions[column], segment); is_sound && sql_next(store, row);) {
        is_sound = decode_tallies(row, addition) && tallies->len <= MAX_BLOB_TALLIES;
        if (is_sound)
            merge_tallies(tallies, addition);
    }
    if (is_sound && !store->error)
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
    uint32_t *positions = (uint32_t *)sum->positions[column]->data;
    size_t id_count = sum->positions[column]->len;
    if (id_count > (size_t)DENSE_IDS * tallies->len) {
        sum->tallies[column] = tallies_new();
        for (guint i = 0; i < tallies->len; i++)
            positions[g_array_index(tallies, IdTally, i).id] = 0;
        g_array_sort(tallies, compare_ids);
        return tallies;
    }
    GArray *sorted = g_array_set_size(tallies_new(), tallies->len);
    for (size_t id = 0, count = 0; count < tallies->len; id++)
        if (positions[id] != 0) {
            g_array_index(sorted, IdTally, count++) =
                g_array_index(tallies, IdTally, positions[id] - 1);
            positions[id] = 0;
        }
    g_array_set_size(tallies, 0);
    return sorted;
}

/* Takes a column of the sum, with the segment's totals unless that is 0, and adds to `*count`. */
static GBytes *take_blob(TallySum *sum, TallyColumn column, Store *store, int64_t segment,
                         int64_t *count)
{
    g_autoptr(GArray) tallies = tally_sum_take(sum, column);
    if (segment != 0) {
        g_autoptr(GArray) addition = tallies;
        tallies = totals_read(store, segment, column);
        merge_tallies(tallies, addition);
    }
    if (tallies->len > MAX_BLOB_TALLIES)
        sql_fail(store, "one recording can hold %d different branches; record a shorter one",
                 MAX_BLOB_TALLIES);
    *count += tallies->len;
    return blob_from_tallies(g_array_set_size(tallies, store->error ? 0 : tallies->len));
}

/* Returns how many tallies it wrote. */
static int64_t write_totals(TallySum *sum, Store *store, int64_t segment, bool has_earlier)
{
    int64_t count = 0, earlier = has_earlier ? segment : 0;
    g_autoptr(GBytes) transfers = take_blob(sum, OF_TRANSFERS, store, earlier, &count);
    g_autoptr(GBytes) ranges = take_blob(sum, OF_RANGES, store, earlier, &count);
    sql_run(store, "DELETE FROM tally_addition WHERE segment = ?", segment);
    sql_run(store, "REPLACE INTO tally VALUES (?, ?, ?)", segment, transfers, ranges);
    return count;
}

void tally_sum_write(TallySum *sum, Store *store, int64_t segment)
{
    write_totals(sum, store, segment, false);
}

static void write_addition(TallySum *sum, Store *store, int64_t segment, int64_t room)
{
    int64_t count = 0;
    g_autoptr(GBytes) transfers = take_blob(sum, OF_TRANSFERS, store, 0, &count);
    g_autoptr(GBytes) ranges = take_blob(sum, OF_RANGES, store, 0, &count);
    sql_run(store, "INSERT INTO tally_addition VALUES (NULL, ?, ?, ?, ?)", segment, room - count,
            transfers, ranges);
}

void tally_sum_append(TallySum *sum, Store *store, int64_t segment)
{
    int64_t room =
        sql_run(store, "SELECT room FROM tally_addition WHERE segment = ? ORDER BY id DESC LIMIT 1",
                segment);
    if (room > (int64_t)sum->tallies[OF_TRANSFERS]->len + sum->tallies[OF_RANGES]->len) {
        write_addition(sum, store, segment, room);
        return;
    }
    bool has_earlier = sql_run(store, "SELECT 1 FROM tally WHERE segment = ?", segment);
    int64_t count = write_totals(sum, store, segment, has_earlier);
    /* An empty addition tells how much may follow, which never takes the totals past the limit. */
    if (count >= LEAST_FOR_ADDITIONS)
        write_addition(sum, store, segment, MIN(2 * count, MAX_BLOB_TALLIES - count));
}
