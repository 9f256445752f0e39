#include "query/query.h"

#include <errno.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/counter_group.h"
#include "base/error.h"
#include "base/figure.h"
#include "base/log.h"
#include "db/loops.h"
#include "query/module.h"
#include "query/selection.h"
#include "report/status/status.h"

#define LOSS_WORTH_A_WARNING 0.1

static bool is_absent(const char *path)
{
    struct stat status;
    return lstat(path, &status) != 0 && errno == ENOENT;
}

const char *query_database(const char *db)
{
    return db ?: is_absent(DEFAULT_DATABASE) ? DAEMON_DATABASE : DEFAULT_DATABASE;
}

static const char *choose_database(const QueryOptions *options, GError **error)
{
    if (options->db || !is_absent(DEFAULT_DATABASE))
        return query_database(options->db);
    const char *first =
        options->wants_loops ? HOW_TO_PROFILE_LOOPS : "run 'pathprof record -- COMMAND'";
    if (is_absent(DAEMON_DATABASE)) {
        fail(error,
             "there is no " DEFAULT_DATABASE " here, and no " DAEMON_DATABASE
             "; %s first, or name a database with --db",
             first);
        return NULL;
    }
    if (access(DAEMON_DATABASE, R_OK) != 0 && errno == EACCES) {
        fail(error,
             "there is no " DEFAULT_DATABASE " here, and you may not read " DAEMON_DATABASE
             "; %s first, or join the group pathprof and log in again",
             first);
        return NULL;
    }
    if (!options->quiet)
        log_line("there is no " DEFAULT_DATABASE " here, so this is from " DAEMON_DATABASE);
    return DAEMON_DATABASE;
}

/* Such as "--source lookahead (--weighting time), --source exact (--weighting count)". */
static char *list_sources(const GArray *segments)
{
    GString *list = g_string_new(NULL);
    for (guint i = 0; i < segments->len; i++) {
        const Segment *segment = &summary_at(segments, i)->segment;
        g_autofree char *choice = g_strdup_printf("--source %s (--weighting %s)", segment->source,
                                                  weighting_name(segment->weighting));
        if (!strstr(list->str, choice))
            g_string_append_printf(list, "%s%s", list->len ? ", " : "", choice);
    }
    return g_string_free(list, FALSE);
}

static bool reselect(Query *query, const SegmentFilter *filter, GError **error)
{
    /* The old one is closed last, so that the new one shows the same state. */
    g_autoptr(Snapshot) old = query->snapshot;
    query->snapshot = snapshot_open(query->store, filter, error);
    query->segments = query->snapshot ? snapshot_segments(query->snapshot) : NULL;
    return query->snapshot != NULL;
}

/* If nothing matches, it drops one filter after another to say what there is. */
static bool select_recordings(Query *query, GError **error)
{
    SegmentFilter filter = query->options.filter;
    if (!reselect(query, &filter, error))
        return false;
    if (!query->options.quiet)
        snapshot_warn_of_selection(query->snapshot, &filter, query->path);
    if (query->segments->len > 0)
        return true;

    filter.since_ns = filter.until_ns = filter.latest_ns = 0;
    if (!reselect(query, &filter, error))
        return false;
    if (query->segments->len > 0) {
        g_autofree char *span = segments_describe_span(query->segments);
        return fail_code(error, ERROR_NOT_SAMPLED,
                         "no recording in %s lies within the times asked for; they run from %s",
                         query->path, span);
    }
    if (!reselect(query, NULL, error))
        return false;
    g_autofree char *sources = list_sources(query->segments);
    return !*sources ||
           fail_code(error, ERROR_NOT_SAMPLED, "no recording in %s matches; the choices are %s",
                     query->path, sources);
}

Query *query_open(const QueryOptions *options, GError **error)
{
    g_autoptr(Query) query = g_new(Query, 1);
    *query = (Query){*options, choose_database(options, error), .module = ANY_MODULE};
    if (!query->path)
        return NULL;
    query->store =
        options->beside ? options->beside->store : store_open(query->path, STORE_READ, error);
    if (!query->store || !select_recordings(query, error))
        return NULL;
    for (guint i = 0; i < query->segments->len; i++)
        for (int counter = 0; counter < COUNTER_COUNT; counter++)
            query->counters[counter] += summary_at(query->segments, i)->counters[counter];
    return g_steal_pointer(&query);
}

void query_free(Query *query)
{
    if (!query)
        return;
    log_progress_clear();
    g_clear_pointer(&query->flags, g_ptr_array_unref);
    source_guard_free(query->guard);
    symbolized_profile_free(query->symbols);
    snapshot_close(query->snapshot);
    if (!query->options.beside)
        store_close(query->store);
    g_free(query);
}

static Location *locate(void *snapshot, CodeAddress address, GError **error)
{
    return snapshot_location(snapshot, address, error);
}

static void warn_of_heavy_loss(const Query *query)
{
    double lost = counters_sum(query->counters, COUNTER_GROUP_LOST);
    double taken = lost + query->counters[COUNTER_SAMPLES];
    if (lost > LOSS_WORTH_A_WARNING * taken)
        log_line("%s of the samples were lost, so hot code may be missing; "
                 "'pathprof status' says why",
                 figure_percent(lost, taken).text);
}

bool query_read_profile(Query *query, GError **error)
{
    if (query->segments->len == 0 && query_has_loops(query))
        return fail_code(
            error, ERROR_NOT_SAMPLED,
            "%s holds loops, which 'pathprof loops' shows, but no samples; run 'pathprof "
            "record -- COMMAND'",
            query->path);
    if (query->segments->len == 0)
        return fail_code(
            error, ERROR_NOT_SAMPLED,
            "%s holds no recording: none was made, or its program was too short to sample; "
            "run 'pathprof record -- COMMAND'",
            query->path);
    if (!snapshot_weighting(query->snapshot, &query->weighting, NULL)) {
        g_autofree char *sources = list_sources(query->segments);
        return fail(error, "%s mixes weightings, which do not add up; choose one of %s",
                    query->path, sources);
    }
    log_progress("reading the branches");
    query->profile = snapshot_profile(query->snapshot, error);
    log_progress_clear();
    if (!query->profile)
        return false;
    if (query->profile->transfers->len == 0) {
        g_autofree char *cause = counters_explain_emptiness(query->counters);
        return fail_code(error, ERROR_NOT_SAMPLED, "the profile in %s is empty: %s", query->path,
                         cause);
    }
    warn_of_heavy_loss(query);
    query->flags = g_ptr_array_new_with_free_func(g_free);
    query->symbols = symbolized_profile_new(query->profile, locate, query->snapshot);
    return !query->options.binary ||
           query_find_module(query->profile, query->options.binary, &query->module, error);
}

Query *query_load(const QueryOptions *options, GError **error)
{
    g_autoptr(Query) query = query_open(options, error);
    return query && query_read_profile(query, error) ? g_steal_pointer(&query) : NULL;
}

Query *query_load_exact(const char *db, const char *binary, GError **error)
{
    g_autoptr(Query) whole = query_open(&(QueryOptions){.db = db}, error);
    if (!whole)
        return NULL;
    if (!query_has_exact(whole)) {
        fail(error, "%s holds no exact recording; make one with " HOW_TO_RECORD_EXACTLY, db);
        return NULL;
    }
    return query_load(&(QueryOptions){db, {.source = "exact"}, binary, .quiet = true}, error);
}

const Module *query_module(const Query *query)
{
    return query->module == ANY_MODULE ? NULL : query->profile->modules->pdata[query->module];
}

SourceGuard *query_guard(Query *query, GError **error)
{
    if (query->guard)
        return query->guard;
    query->guard = source_guard_new(query->symbols);
    for (guint i = 0; i < query->profile->modules->len; i++) {
        bool is_named = i == query->module && query_name_is_file(query->options.binary);
        ModuleOrigin origin = {.copy = is_named ? query->options.binary : NULL};
        if (!snapshot_module_first_ns(query->snapshot, i, &origin.recorded_ns, error) ||
            !(origin.owners =
                  snapshot_module_owners(query->snapshot, i, &origin.has_stranger, error)))
            return NULL;
        source_guard_add(query->guard, origin);
    }
    return query->guard;
}

bool query_is_exact(const Query *query)
{
    for (guint i = 0; i < query->segments->len; i++) {
        const SegmentSummary *summary = summary_at(query->segments, i);
        if (summary->run_steps == 0 && summary->counters[COUNTER_EDGES] > 0)
            return false;
    }
    return query->segments->len > 0;
}

bool query_has_exact(const Query *query)
{
    for (guint i = 0; i < query->segments->len; i++)
        if (summary_at(query->segments, i)->run_steps > 0)
            return true;
    return false;
}

bool query_has_loops(const Query *query)
{
    g_autoptr(GArray) runs = snapshot_loop_runs(query->snapshot, NULL);
    return runs && runs->len > 0;
}

void error_drop_db_advice(GError *error)
{
    char *advice = g_strrstr(error->message, "; ");
    if (advice && g_str_has_suffix(advice, " --db"))
        *advice = '\0';
}
