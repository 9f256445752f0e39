#include <stdlib.h>

#include "base/log.h"
#include "base/output.h"
#include "cli/loops_query.h"
#include "cli/query_paths.h"
#include "db/loops.h"
#include "report/correlation.h"
#include "report/html/page.h"

enum {
    DEFAULT_TOP = 20,
    MOST_TOP = 200,
};

typedef struct {
    QueryOptions query;
    PathOptions paths;
    PathQuestion question;
    uint32_t top;
    char *output;
    gboolean no_source;
} Request;

static void request_clear(Request *request)
{
    query_options_clear(&request->query);
    path_options_clear(&request->paths);
    path_question_clear(&request->question);
    g_free(request->output);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Request, request_clear)

static const Command command;

/* The hot paths, and the short ones from which correlations are found. */
static bool find_paths(Query *query, const PathQuestion *question, bool exactly, HotPaths *hot,
                       HotPaths *short_paths, GError **error)
{
    PathQuestion short_question = *question;
    short_question.paths.length = CORRELATION_LENGTH;
    short_question.paths.top = CORRELATION_PATHS;
    if (exactly)
        return query_top_paths(query, question, true, hot, error) &&
               query_top_paths(query, &short_question, true, short_paths, error);
    g_autoptr(Model) model = query_model(query, error);
    if (!model)
        return false;
    log_progress("searching for the hottest paths");
    *hot = model_top_paths(model, question->method, &question->paths);
    *short_paths = model_top_paths(model, METHOD_CONTEXT, &short_question.paths);
    log_progress_clear();
    return true;
}

/* With --function, a path that merely begins in the function says too little of a later branch. */
static void keep_wanted(GArray *paths, const uint8_t *wanted)
{
    guint kept = 0;
    for (guint i = 0; i < paths->len; i++)
        if (!wanted || wanted[g_array_index(paths, HotPath, i).edges[CORRELATION_LENGTH - 1]])
            g_array_index(paths, HotPath, kept++) = g_array_index(paths, HotPath, i);
    g_array_set_size(paths, kept);
}

static char *name_sources(const GArray *segments)
{
    g_autofree const char **sources = g_new0(const char *, segments->len + 1);
    for (guint i = 0, count = 0; i < segments->len; i++) {
        const char *source = g_array_index(segments, SegmentSummary, i).segment.source;
        if (!g_strv_contains(sources, source))
            sources[count++] = source;
    }
    return g_strjoinv(", ", (char **)sources);
}

static bool add_samples(Page *page, Request *request, const Query *whole, GError **error)
{
    QueryOptions options = request->query;
    options.beside = whole;
    g_autoptr(Query) query = query_load(&options, error);
    PathQuestion *question = &request->question;
    if (!query || !path_question_bind(question, query, request->paths.function, error) ||
        !query_check_edges(query, error))
        return false;
    bool exactly = !request->paths.method && query_is_exact(query);
    g_auto(HotPaths) hot = {0}, short_paths = {0};
    if (!find_paths(query, question, exactly, &hot, &short_paths, error))
        return false;
    PathsView view = {.hot = &hot,
                      .top = request->top,
                      .binary = request->query.binary,
                      .function = request->paths.function};
    g_autoptr(CodeMap) map = query_fill_view(query, question, exactly, &view, error)
                                 ? query_code_map(query, error)
                                 : NULL;
    if (!map)
        return false;

    keep_wanted(short_paths.paths, question->wanted);
    g_autoptr(GArray) correlations =
        correlations_find(query->profile->transfers, short_paths.paths);
    page_add_code(page, &view, map, correlations, query->module);
    const GArray *segments = snapshot_segments(query->snapshot);
    g_autofree char *sources = name_sources(segments), *span = segments_describe_span(segments);
    page_add_quality(page, &view, map,
                     &(Provenance){query->counters, sources, span, segments->len});
    return symbolized_profile_check(query->symbols, error);
}

/* A database may hold samples, loops or both. With neither, the error is about samples. */
static bool add_all(Page *page, Request *request, GError **error)
{
    g_autoptr(Query) whole = query_open(&(QueryOptions){request->query.db, .quiet = true}, error);
    g_autoptr(GArray) runs = whole ? snapshot_loop_runs(whole->snapshot, error) : NULL;
    if (!runs)
        return false;
    bool has_samples = snapshot_segments(whole->snapshot)->len > 0;
    if ((has_samples || runs->len == 0) && !add_samples(page, request, whole, error))
        return false;
    if (runs->len == 0)
        return true;
    g_autoptr(Findings) findings = query_findings(&request->query, error);
    if (findings)
        page_add_loops(page, findings);
    return findings != NULL;
}

static bool write_report(Request *request, GError **error)
{
    g_autoptr(Page) page = page_new(!request->no_source);
    if (!add_all(page, request, error))
        return false;
    log_progress("laying out the graphs");
    g_autoptr(GBytes) html = page_finish(page, error);
    log_progress_clear();
    /* Those who share the database need not share the source. */
    g_autoptr(GPtrArray) inputs = g_ptr_array_new_null_terminated(1, NULL, TRUE);
    g_ptr_array_add(inputs, (void *)query_database(&request->query));
    if (page_sources(page))
        source_text_list_quoted(page_sources(page), inputs);
    return html && output_write(request->output, html, (const char *const *)inputs->pdata, error);
}

static int run(int argc, char **argv)
{
    g_auto(Request) request = {.top = DEFAULT_TOP};
    g_autofree char *top_text = NULL;
    const GOptionEntry entries[] = {
        {"output", 'o', 0, G_OPTION_ARG_FILENAME, &request.output,
         "Write the page to FILE; - is standard output", "FILE"},
        FLAG_OPTION("no-source", &request.no_source, "Put no source text in the page"),
        QUERY_BINARY_OPTION(request.query),
        PATH_OPTIONS(request.paths),
        TEXT_OPTION("top", &top_text, "How many paths and branches to show (default: 20)", "N"),
        QUERY_SELECTION_OPTIONS(request.query),
        G_OPTION_ENTRY_NULL,
    };
    if (!command_parse(&command, entries, &argc, &argv) ||
        !query_options_check(&command, &request.query) ||
        !path_question_parse(&request.question, &command, &request.paths) ||
        !option_number(&command, "top", top_text, MOST_TOP, &request.top))
        return EXIT_USAGE;
    if (!request.output)
        return command_misused(&command, "name the page to write, as in -o report.html");
    if (output_is_precious(request.output))
        return command_misused(
            &command, "-o names a program, a debug file or a database, which would be lost");
    request.question.paths.top = paths_needed_for_text(request.top, request.question.paths.length);
    g_autoptr(GError) error = NULL;
    return write_report(&request, &error) ? EXIT_SUCCESS : command_failed(error);
}

static const Command command = {
    .name = "report",
    .summary = "Write one HTML page of the hot paths, branches and loops",
    .example = "pathprof report -o report.html",
    .run = run,
};
REGISTER_COMMAND(command);
