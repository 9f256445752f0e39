#include "db/roll_up.h"

#include "base/clock.h"
#include "db/lineage.h"
#include "db/path_chunks.h"
#include "db/segments.h"
#include "db/totals.h"

/* The epoch fell on a Thursday, and weeks begin on Monday. */
#define MONDAY_SHIFT_NS (3 * NS_PER_DAY)

enum {
    /* Bounds the daemon's memory. A period with more different transfers gets several roll-ups. */
    MAX_HOST_TALLIES = 1 << 18,
    /* A roll-up is removed whole, so it must be short beside the time that it is kept. */
    PERIODS_IN_MAX_AGE = 4,
};

/* Periods nest, and so do the roll-ups that any two copies of a host's database make. */
typedef struct {
    const char *name;
    int64_t period_ns, wait_ns;
} Tier;

static const Tier schedule[] = {{"week", 7 * NS_PER_DAY, 14 * NS_PER_DAY},
                                {"day", NS_PER_DAY, 2 * NS_PER_DAY},
                                {"hour", NS_PER_HOUR, NS_PER_HOUR}};

typedef struct {
    Store *store;
    size_t most_tallies;
    const char *period;
    GArray *members; /* int64_t rows */
    TallySum *sums[TALLY_COLUMNS];
    GArray *tallies[TALLY_COLUMNS]; /* of the segment in hand */
} RollUp;

static void roll_up_clear(RollUp *roll)
{
    g_array_unref(roll->members);
    for (int column = 0; column < TALLY_COLUMNS; column++) {
        tally_sum_free(roll->sums[column]);
        g_array_unref(roll->tallies[column]);
    }
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(RollUp, roll_up_clear)

/* Returns false if the roll-up is full. */
static bool admit(RollUp *roll, int64_t segment)
{
    for (int column = 0; column < TALLY_COLUMNS; column++)
        if (totals_read(roll->store, segment, column, roll->tallies[column]) &&
            roll->members->len > 0 &&
            tally_sum_size_with(roll->sums[column], roll->tallies[column]) > roll->most_tallies)
            return false;
    for (int column = 0; column < TALLY_COLUMNS; column++)
        tally_sum_add(roll->sums[column], roll->tallies[column]);
    g_array_append_val(roll->members, segment);
    return true;
}

static void absorb(Store *store, int64_t sum, int64_t member, int64_t floor)
{
    static const char *const statements[] = {
        ("UPDATE segment AS s SET host = iif(s.host = m.host, s.host, '" SEVERAL_HOSTS "'),"
         " start_ns = min(s.start_ns, m.start_ns), end_ns = max(s.end_ns, m.end_ns),"
         " elapsed_ns = max(s.elapsed_ns, m.elapsed_ns), order_ns = max(s.order_ns, m.order_ns),"
         " revision = s.revision + m.revision, recordings = s.recordings + m.recordings,"
         " path_steps = s.path_steps + m.path_steps, path_mass = s.path_mass + m.path_mass"
         " FROM segment AS m WHERE s.id = ?1 AND m.id = ?2"),
        "UPDATE rolled_up SET segment = ?1 WHERE segment = ?2",
        ("INSERT INTO rolled_up SELECT ?1, uuid, revision FROM segment"
         " WHERE id = ?2 AND recordings = 1"),
        ("INSERT INTO counter SELECT ?1, name, value FROM counter WHERE segment = ?2"
         " ON CONFLICT DO UPDATE SET value = value + excluded.value"),
        ("INSERT INTO ending SELECT ?1, module, address, reason, instruction, count FROM ending"
         " WHERE segment = ?2 ON CONFLICT DO UPDATE SET count = count + excluded.count"),
        ("INSERT INTO mispredict SELECT ?1, transfer, count FROM mispredict WHERE segment = ?2"
         " ON CONFLICT DO UPDATE SET count = count + excluded.count"),
    };
    for (size_t i = 0; i < G_N_ELEMENTS(statements); i++)
        sql_run(store, statements[i], "ii", sum, member);
    sql_run(store, "UPDATE path_chunk SET segment = ? WHERE segment = ? AND level >= ?", "iii", sum,
            member, floor);
    segment_remove(store, member);
}

/* Named after what it holds, so that whoever rolls up the same recordings gets the same segment. */
static void name_roll_up(Store *store, int64_t sum)
{
    g_autoptr(GChecksum) text = g_checksum_new(G_CHECKSUM_SHA256);
    sqlite3_stmt *row = lineage_query(store, sum);
    while (sql_next(store, row)) {
        g_autofree char *line = g_strconcat(sql_text(row, 0), " ", sql_text(row, 1), "\n", NULL);
        g_checksum_update(text, (const guchar *)line, -1);
    }
    char uuid[UUID_SIZE];
    lineage_derive_uuid(uuid, text);
    sql_run(store, "UPDATE segment SET uuid = ? WHERE id = ?", "ti", uuid, sum);
}

static void replace_members(RollUp *roll)
{
    Store *store = roll->store;
    const int64_t *members = (const int64_t *)roll->members->data;
    int64_t floor = path_chunks_common_floor(store, members, roll->members->len);
    for (guint i = 0; i < roll->members->len; i++) {
        int64_t own =
            sql_run(store, "SELECT path_floor FROM segment WHERE id = ?", "i", members[i]);
        floor = MAX(floor, own);
    }
    int64_t sum = sql_insert(store,
                             "INSERT INTO segment (uuid, host, source, weighting, start_ns, end_ns,"
                             " elapsed_ns, order_ns, recordings, path_floor)"
                             " SELECT '', host, source, weighting, start_ns, end_ns, elapsed_ns,"
                             " order_ns, 0, ? FROM segment WHERE id = ?",
                             "ii", floor, members[0]);
    for (guint i = 0; i < roll->members->len; i++)
        absorb(store, sum, members[i], floor);
    g_autoptr(GArray) transfers = tally_sum_take(roll->sums[OF_TRANSFERS]);
    g_autoptr(GArray) ranges = tally_sum_take(roll->sums[OF_RANGES]);
    totals_write(store, sum, transfers, ranges);
    path_chunks_count_kept(store, sum);
    name_roll_up(store, sum);
    g_autofree char *what = segment_describe(store, sum);
    sql_note(store, "replaced %u recordings with %s: they are past the age for one sum per %s",
             roll->members->len, what, roll->period);
}

/* Takes UUIDs from `*next` on, and returns how many segments it replaced. */
static uint32_t roll_up_some(Store *store, const GPtrArray *uuids, guint *next, size_t most_tallies,
                             const char *period)
{
    g_auto(RollUp) roll = {store,
                           most_tallies,
                           period,
                           g_array_new(FALSE, FALSE, sizeof(int64_t)),
                           .sums = {tally_sum_new(), tally_sum_new()},
                           .tallies = {tallies_new(), tallies_new()}};
    sql_begin_writing(store);
    for (; *next < uuids->len; ++*next) {
        /* Another writer may have been here since the list was made. */
        int64_t segment = sql_run(store,
                                  "SELECT id FROM segment WHERE uuid = ? AND NOT EXISTS"
                                  " (SELECT 1 FROM overlap WHERE overlap.segment = id)",
                                  "t", uuids->pdata[*next]);
        if (segment != 0 && !admit(&roll, segment))
            break;
    }
    bool is_useful = roll.members->len > 1;
    if (is_useful)
        replace_members(&roll);
    return sql_commit(store) && is_useful ? roll.members->len : 0;
}

/*
 * Lists of UUIDs, one for each period, host, source and weighting. Segments that know of
 * mispredicts stay apart from those that do not, whose branches would count as well predicted. So
 * do those that got the same dates before and after the clock was set back.
 */
static GPtrArray *find_groups(Store *store, const Tier *tier, const Retention *retention,
                              const char *open_id, Present now)
{
    GPtrArray *groups = g_ptr_array_new_with_free_func((GDestroyNotify)g_ptr_array_unref);
    if (retention->max_age_ns > 0 && tier->period_ns > retention->max_age_ns / PERIODS_IN_MAX_AGE)
        return groups;
    sqlite3_stmt *row = sql_query(
        store,
        "SELECT uuid, row_number() OVER (PARTITION BY period_end, iif(?6, '', host), source,"
        "  weighting, EXISTS (SELECT 1 FROM mispredict WHERE segment = id),"
        "  round(1.0 * (order_ns - end_ns) / ?3) ORDER BY start_ns, uuid)"
        " FROM (SELECT *, ((start_ns + ?4) / ?3 + 1) * ?3 - ?4 AS period_end FROM segment)"
        " WHERE " SQL_AGE " >= period_end - end_ns + ?5 AND end_ns <= period_end AND run_steps = 0"
        " AND uuid IS NOT ?7 AND uuid NOT GLOB '" DRAFT_UUID_PATTERN "'",
        "iiiiiit", now.elapsed_ns, now.trusted_ns, tier->period_ns, MONDAY_SHIFT_NS, tier->wait_ns,
        (int64_t)retention->sum_hosts, open_id);
    while (sql_next(store, row)) {
        if (sqlite3_column_int64(row, 1) == 1 || groups->len == 0)
            g_ptr_array_add(groups, g_ptr_array_new_with_free_func(g_free));
        g_ptr_array_add(groups->pdata[groups->len - 1], g_strdup(sql_text(row, 0)));
    }
    return groups;
}

uint32_t roll_up_by_schedule(Store *store, const Retention *retention, const char *open_id,
                             Present now)
{
    size_t most_tallies = retention->sum_hosts ? MAX_BLOB_TALLIES : MAX_HOST_TALLIES;
    uint32_t replaced = 0;
    for (const Tier *tier = schedule; tier < schedule + G_N_ELEMENTS(schedule); tier++) {
        g_autoptr(GPtrArray) groups = find_groups(store, tier, retention, open_id, now);
        for (guint i = 0; i < groups->len; i++) {
            const GPtrArray *uuids = groups->pdata[i];
            for (guint next = 0; next + 1 < uuids->len && !store->error;)
                replaced += roll_up_some(store, uuids, &next, most_tallies, tier->name);
        }
    }
    return replaced;
}

uint32_t roll_up_count_due(Store *store, const Retention *retention, const char *open_id,
                           Present now)
{
    g_autoptr(GHashTable) due = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    for (const Tier *tier = schedule; tier < schedule + G_N_ELEMENTS(schedule); tier++) {
        g_autoptr(GPtrArray) groups = find_groups(store, tier, retention, open_id, now);
        for (guint i = 0; i < groups->len; i++) {
            const GPtrArray *uuids = groups->pdata[i];
            for (guint j = 0; uuids->len > 1 && j < uuids->len; j++)
                g_hash_table_add(due, g_strdup(uuids->pdata[j]));
        }
    }
    return g_hash_table_size(due);
}
