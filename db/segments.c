#include "db/segments.h"

#include "db/lineage.h"

static int64_t find_segment(Store *store, const char *id)
{
    return sql_run(store, "SELECT id FROM segment WHERE uuid = ?", "t", id);
}

bool store_remove_segment(Store *store, const char *id, GError **error)
{
    sql_begin_writing(store);
    segment_remove(store, find_segment(store, id));
    return sql_finish(store, error);
}

static int64_t edges_of(Store *store, int64_t segment)
{
    return sql_run(store, "SELECT value FROM counter WHERE segment = ? AND name = ?", "it", segment,
                   counter_info[COUNTER_EDGES].name);
}

bool store_rank_below_recording(Store *store, const char *draft_id, uint32_t overlap,
                                GError **error)
{
    sql_begin_writing(store);
    int64_t draft = find_segment(store, draft_id);
    sql_run(store, "UPDATE segment SET revision = ? WHERE id = ?", "ii",
            MAX(edges_of(store, draft) / overlap, 1), draft);
    return sql_finish(store, error);
}

static bool have_one_source(Store *store, int64_t one, int64_t other)
{
    return sql_run(store, "SELECT count(DISTINCT source) = 1 FROM segment WHERE id IN (?, ?)", "ii",
                   one, other);
}

bool store_settle_segment(Store *store, const char *draft_id, const char *id, Settled *settled,
                          GError **error)
{
    sql_begin_writing(store);
    int64_t draft = find_segment(store, draft_id), earlier = find_segment(store, id);
    *settled = SETTLED_NEW;
    if (lineage_is_rolled_up(store, id)) {
        *settled = SETTLED_DISCARDED;
        segment_remove(store, draft);
    } else if (earlier) {
        bool is_better = have_one_source(store, draft, earlier) &&
                         edges_of(store, draft) > edges_of(store, earlier);
        *settled = is_better ? SETTLED_REPLACED : SETTLED_DISCARDED;
        segment_remove(store, is_better ? earlier : draft);
    }
    sql_run(store, "UPDATE segment SET uuid = ? WHERE id = ?", "ti", id, draft);
    return sql_finish(store, error);
}
