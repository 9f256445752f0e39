/* Chooses the loops for `deps --hot` from the samples of an ordinary build. */
#include "query/loops.h"

#include "base/error.h"
#include "base/log.h"
#include "db/loops.h"
#include "depprof/openmp/hot_loops.h"

/* Whether the source file may not be read. `told` holds the files that were already logged. */
static bool is_withheld(const Query *query, CodeAddress address, const char *path, GHashTable *told)
{
    struct stat status;
    const char *refusal = stat(path, &status) == 0
                              ? source_guard_refusal(query->guard, address, path, &status)
                              : NULL;
    if (refusal && g_hash_table_add(told, (void *)path))
        log_line("--hot passes over %s: %s", path, refusal);
    return refusal != NULL;
}

/* Every frame gets the weight, so a loop has the samples of what was inlined into it. */
static void add_frames(GArray *shares, const Query *query, CodeAddress address, double weight,
                       GHashTable *told)
{
    const Location *location = symbolized_location(query->symbols, address);
    for (guint i = 0; i < location->frames->len; i++) {
        const Frame *frame = location_frame(location, i);
        const char *path = g_intern_string(frame->file);
        if (*path && !is_withheld(query, address, path, told))
            g_array_append_val(shares, ((LineShare){path, frame->line, weight}));
    }
}

static GArray *list_shares(Query *query, GError **error)
{
    g_autoptr(GArray) ranges = snapshot_ranges(query->snapshot, error);
    g_autoptr(GArray) versions = ranges ? snapshot_source_versions(query->snapshot, error) : NULL;
    if (!versions || !query_guard(query, error))
        return NULL;
    g_autoptr(GHashTable) told = g_hash_table_new(NULL, NULL);
    g_autoptr(GArray) shares = g_array_new(FALSE, FALSE, sizeof(LineShare));
    double total = 0;
    for (guint i = 0; i < ranges->len; i++) {
        const RangeTally *range = &g_array_index(ranges, RangeTally, i);
        double weight = range->tally.weight * (double)(range->last - range->first + 1);
        total += weight;
        add_frames(shares, query, range->first, weight / 2, told);
        add_frames(shares, query, range->last, weight / 2, told);
    }
    for (guint i = 0; total > 0 && i < shares->len; i++)
        g_array_index(shares, LineShare, i).share /= total;
    for (guint i = 0; i < versions->len; i++)
        g_array_append_val(shares,
                           ((LineShare){g_array_index(versions, SourceVersion, i).path, 0, 0}));
    return symbolized_profile_check(query->symbols, error) ? g_steal_pointer(&shares) : NULL;
}

bool query_hot_loops(const char *database, GArray *places, GError **error)
{
    static const Weighting by_time = WEIGHTING_TIME;
    QueryOptions options = {.db = database, .quiet = true};
    /* If the recordings mix weightings, it takes those by time. */
    Query *any = query_open(&options, NULL);
    if (any && !snapshot_weighting(any->snapshot, &(Weighting){0}, NULL))
        options.filter.weighting = &by_time;
    query_free(any);

    g_autoptr(Query) query = query_load(&options, error);
    g_autoptr(GArray) shares = query ? list_shares(query, error) : NULL;
    if (!shares) {
        g_prefix_error(error, "--hot needs samples of the ordinary build: ");
        return false;
    }
    g_autoptr(GArray) hot = hot_loops_find(shares);
    g_array_append_vals(places, hot->data, hot->len);
    return hot->len > 0 ||
           fail(error,
                "the samples in %s lead to no loop; record a build with -g, and keep its sources "
                "where they were compiled",
                database);
}
