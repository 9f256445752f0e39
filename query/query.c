#include "query/query.h"

#include <errno.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/counter_group.h"
#include "base/error.h"
#include "base/figure.h"
#include "base/log.h"
#include "base/moment.h"
#include "db/loops.h"
#include "query/lookup.h"
#include "report/status/status.h"

#define LOSS_WORTH_A_WARNING 0.1
/* The clocks of two hosts may differ by this much, and neither be called wrong. */
#define MAX_SKEW_NS (NS_PER_HOUR / 6)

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

SegmentFilter query_time_filter(int64_t since_ns, int64_t until_ns, int64_t now_ns)
{
    bool is_past = since_ns != 0 && MAX(since_ns, until_ns) <= now_ns;
    return (SegmentFilter){.since_ns = since_ns,
                           .until_ns = until_ns,
                           .latest_ns = is_past ? now_ns + MAX_SKEW_NS : 0};
}

/* Sets the fields that describe the selected recordings. */
static void add_up_segments(Query *query, const SegmentFilter *filter)
{
    query->start_ns = query->segments->len ? summary_at(query->segments, 0)->segment.start_ns : 0;
    query->is_exact = query->segments->len > 0;
    for (guint i = 0; i < query->segments->len; i++) {
        const SegmentSummary *summary = summary_at(query->segments, i);
        const Segment *segment = &summary->segment;
        query->end_ns = MAX(query->end_ns, segment->end_ns);
        query->partly_outside += segment->start_ns < filter->since_ns ||
                                 (filter->until_ns != 0 && segment->end_ns > filter->until_ns);
        query->is_exact &= summary->exact_steps > 0 || summary->counters[COUNTER_EDGES] == 0;
        query->has_exact |= summary->exact_steps > 0;
        for (int counter = 0; counter < COUNTER_COUNT; counter++)
            query->counters[counter] += summary->counters[counter];
    }
}

/* It replaces only a selection that was empty, so the sums start from 0. */
static bool select_segments(Query *query, const SegmentFilter *filter, GError **error)
{
    /* The old one is closed last, so that the new one shows the same state. */
    g_autoptr(Snapshot) old = query->snapshot;
    if (!(query->snapshot = snapshot_open(query->store, filter, error)))
        return false;
    query->segments = snapshot_segments(query->snapshot);
    add_up_segments(query, filter);
    return true;
}

char *query_describe_span(const Query *query)
{
    g_autofree char *start = moment_text(query->start_ns), *end = moment_text(query->end_ns);
    return g_strconcat(start, " to ", end, NULL);
}

void query_warn_of_future(uint64_t count, const char *where)
{
    if (count > 0)
        log_line("%s in %s %s left out, for being dated in the future; that clock or "
                 "this one is wrong, and an --until in the future takes %s in",
                 figure_counted(count, "recording").text, where, count == 1 ? "is" : "are",
                 count == 1 ? "it" : "them");
}

static void warn_of_selection(const Query *query)
{
    uint32_t partly = query->partly_outside;
    if (partly > 0) {
        g_autofree char *span = query_describe_span(query);
        log_line("%s in %s %s only partly within the times asked for, and cannot be "
                 "split; this covers %s",
                 figure_counted(partly, "recording").text, query->path,
                 partly == 1 ? "lies" : "lie", span);
    }
    query_warn_of_future(snapshot_in_future(query->snapshot), query->path);
    uint32_t aside = snapshot_set_aside(query->snapshot);
    if (aside > 0)
        log_line("%s in %s %s left out, for sharing samples with a larger roll-up; "
                 "see pathprof-merge(1)",
                 figure_counted(aside, "recording").text, query->path, aside == 1 ? "is" : "are");
}

/* If nothing matches, it drops one filter after another to say what there is. */
static bool select_recordings(Query *query, GError **error)
{
    SegmentFilter filter = query->options.filter;
    if (!select_segments(query, &filter, error))
        return false;
    if (!query->options.quiet)
        warn_of_selection(query);
    if (query->segments->len > 0)
        return true;

    filter.since_ns = filter.until_ns = filter.latest_ns = 0;
    if (!select_segments(query, &filter, error))
        return false;
    if (query->segments->len > 0) {
        g_autofree char *span = query_describe_span(query);
        return fail_code(error, ERROR_NOT_SAMPLED,
                         "no recording in %s lies within the times asked for; they run from %s",
                         query->path, span);
    }
    if (!select_segments(query, &(SegmentFilter){0}, error))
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
    return g_steal_pointer(&query);
}

void query_free(Query *query)
{
    if (!query)
        return;
    log_progress_clear();
    g_clear_pointer(&query->flags, g_ptr_array_unref);
    g_clear_pointer(&query->instructions, g_array_unref);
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
    if (lost > LOSS_WORTH_A_WARNING * taken && !query->options.quiet)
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
    if (!whole->has_exact) {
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
                  snapshot_module_owners(query->snapshot, i, &origin.has_unknown_owner, error)))
            return NULL;
        source_guard_add(query->guard, origin);
    }
    return query->guard;
}

bool query_has_loops(const Query *query)
{
    g_autoptr(GArray) runs = snapshot_loop_runs(query->snapshot, NULL);
    return runs && runs->len > 0;
}
