/* Finds the hot paths of two selections of recordings, and compares them. */
#include "query/views.h"

#include "base/error.h"
#include "base/figure.h"
#include "base/log.h"

enum {
    /* A path that one side ranks high may rank much lower on the other. */
    DEPTH_FACTOR = 2,
};

static bool load(Comparison *comparison, const DiffOptions *options, int side, GError **error)
{
    QueryOptions own = options->sides[side];
    if (g_strcmp0(own.db, options->sides[SIDE_A].db) == 0)
        own.beside = comparison->queries[SIDE_A];
    g_autoptr(GError) problem = NULL;
    Query *query = comparison->queries[side] = query_open(&own, &problem);
    if (query && query_read_profile(query, &problem))
        return true;
    g_autofree char *message =
        !query && options->drops_db_remedy ? error_cause(problem) : g_strdup(problem->message);
    return fail_code(error, problem->code, "%c: %s", 'A' + side, message);
}

static bool find_paths(Comparison *comparison, const DiffOptions *options, int index,
                       GError **error)
{
    Query *query = comparison->queries[index];
    PathOptions paths = options->paths;
    paths.top =
        MIN(DEPTH_FACTOR * paths_needed_for_text(paths.top, MAX(paths.length, 2)), MAX_TOP_PATHS);
    const FoundPaths *found = comparison->paths[index] = query_find_paths(query, &paths, error);
    if (!found)
        return false;
    DiffSide *side = &comparison->sides[index];
    *side = (DiffSide){
        .view = found->view,
        .module = query->module,
        .depth = paths.top,
        .database = query->path,
        .recordings = query->segments->len,
        .partly_outside = query->partly_outside,
        .start_ns = query->start_ns,
        .end_ns = query->end_ns,
    };
    side->view.top = options->paths.top;
    side->view.addresses = options->addresses;
    g_autofree char *subject = paths_describe(&side->view);
    return found->hot.paths->len > 0 ||
           fail(error, "%s shows no paths %s; try a smaller --length, or a longer time",
                query->path, subject);
}

static void warn_of_shared_recordings(const Query *a, const Query *b)
{
    if (query_module(a) && query_module(b) && !module_equal(query_module(a), query_module(b)))
        return;
    g_autoptr(GHashTable) ids = g_hash_table_new(g_str_hash, g_str_equal);
    for (guint i = 0; i < a->segments->len; i++)
        g_hash_table_add(ids, (void *)summary_at(a->segments, i)->segment.id);
    uint32_t shared = 0;
    for (guint i = 0; i < b->segments->len; i++)
        shared += g_hash_table_contains(ids, summary_at(b->segments, i)->segment.id);
    if (shared > 0)
        log_line("A and B share %s, which makes them look more alike",
                 figure_counted(shared, "recording").text);
}

Comparison *query_compare(const DiffOptions *options, GError **error)
{
    g_autoptr(Comparison) comparison = g_new0(Comparison, 1);
    if (!load(comparison, options, SIDE_A, error) || !load(comparison, options, SIDE_B, error))
        return NULL;
    const Query *a = comparison->queries[SIDE_A], *b = comparison->queries[SIDE_B];
    if (a->weighting != b->weighting) {
        fail(error,
             "A is weighted by %s and B by %s, so their shares differ even where nothing "
             "moved; record both with the same source",
             weighting_name(a->weighting), weighting_name(b->weighting));
        return NULL;
    }
    warn_of_shared_recordings(a, b);
    for (int side = 0; side < SIDES; side++) {
        if (!find_paths(comparison, options, side, error)) {
            g_prefix_error(error, "%c: ", 'A' + side);
            return NULL;
        }
    }
    comparison->diff = diff_new(comparison->sides);
    return g_steal_pointer(&comparison);
}

void comparison_free(Comparison *comparison)
{
    if (!comparison)
        return;
    diff_free(comparison->diff);
    /* B may be using A's store. */
    for (int side = SIDES; side-- > 0;) {
        found_paths_free(comparison->paths[side]);
        query_free(comparison->queries[side]);
    }
    g_free(comparison);
}
