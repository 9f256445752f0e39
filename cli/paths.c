#include <stdlib.h>

#include "base/error.h"
#include "base/output.h"
#include "cli/query_paths.h"
#include "report/dot_code.h"

enum {
    DEFAULT_TOP = 20,
};

static const Command command;

static bool explain_no_paths(const Query *query, const PathsView *view, GError **error)
{
    if (!query_check_edges(query, error))
        return false;
    g_autofree char *subject = paths_describe(view);
    const char *remedy = view->length > 1 ? "a smaller --length" : "without filters";
    if (!view->method)
        return fail(error, "no paths %s ran; try %s", subject, remedy);
    return fail(error, "the samples show no paths %s; try %s, or record for longer", subject,
                remedy);
}

static bool print_dot(Query *query, const PathsView *view, GError **error)
{
    g_autoptr(CodeMap) map = query_code_map(query, error);
    if (map)
        paths_print_dot(view, map, stdout);
    return map && symbolized_profile_check(query->symbols, error);
}

static bool show(const QueryOptions *options, const PathOptions *path_options,
                 PathQuestion *question, PathsView view, bool dot, GError **error)
{
    g_autoptr(Query) query = query_load(options, error);
    if (!query || !path_question_bind(question, query, path_options->function, error))
        return false;
    bool exactly = !path_options->method && query_is_exact(query);
    g_auto(HotPaths) hot = {0};
    view.hot = &hot;
    if (!query_top_paths(query, question, exactly, &hot, error) ||
        !query_fill_view(query, question, exactly, &view, error))
        return false;
    if (hot.paths->len == 0)
        return explain_no_paths(query, &view, error);
    output_narrow_stdout(INPUTS(query->path));
    if (dot)
        return print_dot(query, &view, error);

    Output output = output_for_stream(stdout);
    if (options->json)
        paths_print_json(&view, stdout);
    else
        paths_print_text(&view, &output);
    return symbolized_profile_check(query->symbols, error);
}

static int run(int argc, char **argv)
{
    g_auto(QueryOptions) options = {0};
    g_auto(PathOptions) path_options = {0};
    g_autofree char *top_text = NULL;
    gboolean addresses = FALSE, dot = FALSE;
    const GOptionEntry entries[] = {
        QUERY_BINARY_OPTION(options),
        PATH_OPTIONS(path_options),
        TEXT_OPTION("top", &top_text, "How many to show (default: 20)", "N"),
        FLAG_OPTION("addresses", &addresses, "Show the two addresses of each branch"),
        QUERY_OPTIONS(options),
        FLAG_OPTION("dot", &dot, "Print a graph for Graphviz"),
        G_OPTION_ENTRY_NULL,
    };
    g_auto(PathQuestion) question = {0};
    uint32_t top = DEFAULT_TOP;
    if (!command_parse(&command, entries, &argc, &argv) ||
        !query_options_check(&command, &options) ||
        !path_question_parse(&question, &command, &path_options) ||
        !option_number(&command, "top", top_text, MAX_TOP_PATHS, &top))
        return EXIT_USAGE;
    if (dot && options.json)
        return command_misused(&command, "--dot and --json exclude each other");
    question.paths.top = options.json ? top : paths_needed_for_text(top, question.paths.length);

    PathsView view = {.top = top,
                      .binary = options.binary,
                      .function = path_options.function,
                      .addresses = addresses};
    g_autoptr(GError) error = NULL;
    return show(&options, &path_options, &question, view, dot, &error) ? EXIT_SUCCESS
                                                                       : command_failed(error);
}

static const Command command = {
    .name = "paths",
    .conflicts = (const OptionConflict[]){{"addresses", "dot"}, {0}},
    .summary = "Show the hottest paths through the code",
    .example = "pathprof paths --function deflate --scope function --length 8",
    .run = run,
};
REGISTER_COMMAND(command);
