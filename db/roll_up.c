/*
 * Replaces the old segments of an hour, a day or a week with their sum. Totals and counters are
 * added, and the partial paths at or above a common floor move to the sum as they are. The sum
 * lists the recordings in it (db/lineage.h), and its UUID is a hash of that list.
 */
#include "db/maintain_private.h"

#include "base/clock.h"
#include "db/drafts.h"
#include "db/instructions.h"
#include "db/lineage.h"
#include "db/path_chunks.h"
#include "db/totals.h"

/* The epoch fell on a Thursday, and weeks begin on Monday. */
#define MONDAY_OFFSET_NS (3 * NS_PER_DAY)

enum {
    /* Bounds the daemon's memory. A period with more different transfers gets several roll-ups. */
    MAX_HOST_TALLIES = 1 << 18,
    /* A roll-up is removed whole, so it must be short beside the time that it is kept. */
    PERIODS_IN_MAX_AGE = 4,
};

/* Periods nest, so of the roll-ups that two copies of a database make, one covers the other. */
typedef struct {
    const char *name;
    int64_t period_ns, wait_ns;
} RollUpTier;

static const RollUpTier schedule[] = {{"week", 7 * NS_PER_DAY, 14 * NS_PER_DAY},
                                      {"day", NS_PER_DAY, 2 * NS_PER_DAY},
                                      {"hour", NS_PER_HOUR, NS_PER_HOUR}};

/* Adds the segment's totals, unless the sum would then have more than `most` of either kind. */
static bool add_if_room(Store *store, int64_t segment, TallySum *totals, size_t most)
{
    g_autoptr(GArray) transfers = totals_read(store, segment, OF_TRANSFERS);
    g_autoptr(GArray) ranges = totals_read(store, segment, OF_RANGES);
    if (tally_sum_size_with(totals, OF_TRANSFERS, transfers) > most ||
        tally_sum_size_with(totals, OF_RANGES, ranges) > most)
        return false;
    tally_sum_add_all(totals, OF_TRANSFERS, transfers);
    tally_sum_add_all(totals, OF_RANGES, ranges);
    return true;
}

/* Moves all but the totals from the member to the sum, and removes the member. */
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
        sql_run(store, statements[i], sum, member);
    instructions_add_segment(store, sum, member);
    sql_run(store, "UPDATE path_chunk SET segment = ? WHERE segment = ? AND level >= ?", sum,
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
    sql_run(store, "UPDATE segment SET uuid = ? WHERE id = ?", uuid, sum);
}

static void replace_members(Store *store, const int64_t *members, guint count, TallySum *totals,
                            const char *period)
{
    int64_t floor = path_chunks_common_floor(store, members, count);
    for (guint i = 0; i < count; i++) {
        int64_t own = sql_run(store, "SELECT path_floor FROM segment WHERE id = ?", members[i]);
        floor = MAX(floor, own);
    }
    int64_t sum = sql_insert(store,
                             "INSERT INTO segment (uuid, host, source, weighting, start_ns, end_ns,"
                             " elapsed_ns, order_ns, recordings, path_floor)"
                             " SELECT '', host, source, weighting, start_ns, end_ns, elapsed_ns,"
                             " order_ns, 0, ? FROM segment WHERE id = ?",
                             floor, members[0]);
    for (guint i = 0; i < count; i++)
        absorb(store, sum, members[i], floor);
    instructions_trim(store, sum);
    tally_sum_write(totals, store, sum);
    path_chunks_count_kept(store, sum);
    name_roll_up(store, sum);
    g_autofree char *what = segment_describe(store, sum);
    sql_note(store, "replaced %u recordings with %s: they are past the age for one sum per %s",
             count, what, period);
}

/* Takes UUIDs from `*next` on, and returns how many segments it replaced. */
static uint32_t roll_up_some(Store *store, const GPtrArray *uuids, guint *next, size_t most_tallies,
                             const char *period)
{
    g_autoptr(GArray) members = g_array_new(FALSE, FALSE, sizeof(int64_t));
    g_auto(TallySum) totals = tally_sum_new();
    transaction_begin(store);
    for (; *next < uuids->len; ++*next) {
        /* Another writer may have been here since the list was made. */
        int64_t segment = sql_run(store,
                                  "SELECT id FROM segment WHERE uuid = ? AND NOT EXISTS"
                                  " (SELECT 1 FROM overlap WHERE overlap.segment = id)",
                                  (const char *)uuids->pdata[*next]);
        if (segment == 0)
            continue;
        if (!add_if_room(store, segment, &totals, members->len > 0 ? most_tallies : SIZE_MAX))
            break;
        g_array_append_val(members, segment);
    }
    bool is_useful = members->len > 1;
    if (is_useful)
        replace_members(store, (const int64_t *)members->data, members->len, &totals, period);
    return transaction_commit(store) && is_useful ? members->len : 0;
}

/*
 * Lists of UUIDs, one for each period, host, source and weighting. Segments that know of
 * mispredicts stay apart from those that do not, whose branches would count as well predicted. So
 * do those that got the same dates before and after the clock was set back.
 */
static GPtrArray *find_groups(Store *store, const RollUpTier *tier, const Retention *retention,
                              const char *open_id, AgeBase now)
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
        now.elapsed_ns, now.trusted_ns, tier->period_ns, MONDAY_OFFSET_NS, tier->wait_ns,
        retention->sum_hosts, open_id);
    while (sql_next(store, row)) {
        if (sql_int(row, 1) == 1 || groups->len == 0)
            g_ptr_array_add(groups, g_ptr_array_new_with_free_func(g_free));
        g_ptr_array_add(groups->pdata[groups->len - 1], g_strdup(sql_text(row, 0)));
    }
    return groups;
}

uint32_t roll_up_by_schedule(Store *store, const Retention *retention, const char *open_id,
                             AgeBase now)
{
    size_t most_tallies = retention->sum_hosts ? MAX_BLOB_TALLIES : MAX_HOST_TALLIES;
    uint32_t replaced = 0;
    for (const RollUpTier *tier = schedule; tier < schedule + G_N_ELEMENTS(schedule); tier++) {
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
                           AgeBase now)
{
    g_autoptr(GHashTable) due = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    for (const RollUpTier *tier = schedule; tier < schedule + G_N_ELEMENTS(schedule); tier++) {
        g_autoptr(GPtrArray) groups = find_groups(store, tier, retention, open_id, now);
        for (guint i = 0; i < groups->len; i++) {
            const GPtrArray *uuids = groups->pdata[i];
            for (guint j = 0; uuids->len > 1 && j < uuids->len; j++)
                g_hash_table_add(due, g_strdup(uuids->pdata[j]));
        }
    }
    return g_hash_table_size(due);
}
