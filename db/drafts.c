#include "db/drafts.h"

#include "db/connection.h"
#include "db/lineage.h"

static int64_t find_segment(Store *store, const char *id)
{
    return sql_run(store, "SELECT id FROM segment WHERE uuid = ?", id);
}

bool store_remove_segment(Store *store, const char *id, GError **error)
{
    transaction_begin(store);
    segment_remove(store, find_segment(store, id));
    transaction_end(store);
    return sql_check(store, error);
}

static int64_t edges_of(Store *store, int64_t segment)
{
    return sql_run(store, "SELECT value FROM counter WHERE segment = ? AND name = ?", segment,
                   counter_info[COUNTER_EDGES].name);
}

static bool have_one_source(Store *store, int64_t one, int64_t other)
{
    return sql_run(store, "SELECT count(DISTINCT source) = 1 FROM segment WHERE id IN (?, ?)", one,
                   other);
}

bool store_finish_draft(Store *store, const char *draft_id, const char *id, uint32_t overlap,
                        DraftOutcome *outcome, GError **error)
{
    transaction_begin(store);
    int64_t draft = find_segment(store, draft_id), earlier = find_segment(store, id);
    if (overlap > 0)
        sql_run(store, "UPDATE segment SET revision = ? WHERE id = ?",
                MAX(edges_of(store, draft) / overlap, 1), draft);
    *outcome = DRAFT_ADDED;
    if (lineage_is_rolled_up(store, id)) {
        *outcome = DRAFT_DISCARDED;
        segment_remove(store, draft);
    } else if (earlier) {
        bool is_better = have_one_source(store, draft, earlier) &&
                         edges_of(store, draft) > edges_of(store, earlier);
        *outcome = is_better ? DRAFT_REPLACED_EARLIER : DRAFT_DISCARDED;
        segment_remove(store, is_better ? earlier : draft);
    }
    sql_run(store, "UPDATE segment SET uuid = ? WHERE id = ?", id, draft);
    transaction_end(store);
    return sql_check(store, error);
}
