/* pathprof paths */
#include "base/output.h"
#include "cli/options.h"
#include "report/cfg/dot.h"

enum {
    DEFAULT_TOP = 20,
};

static QueryArguments selection;
static PathArguments path_arguments;
static char *top_text;
static gboolean addresses, dot;

static bool print(Query *query, const PathsView *view, GError **error)
{
    output_narrow_stdout(INPUTS(query->path));
    Console console = console_for_stream(stdout);
    g_autoptr(CodeMap) map = NULL;
    if (selection.json)
        paths_print_json(view, stdout);
    else if (!dot)
        paths_print_text(view, &console);
    else if ((map = query_code_map(query, error)))
        paths_print_dot(view, map, stdout);
    else
        return false;
    return symbolized_profile_check(query->symbols, error);
}

static bool run(char **operands G_GNUC_UNUSED, GError **error)
{
    QueryOptions options;
    PathOptions paths;
    uint32_t top = DEFAULT_TOP;
    if (!parse_query_options(&selection, &options, error) ||
        !parse_path_options(&path_arguments, &paths, error) ||
        !option_number("top", top_text, MAX_TOP_PATHS, &top, error))
        return false;
    if (dot && selection.json)
        return fail_usage(error, "--dot and --json exclude each other");
    paths.top = selection.json ? top : paths_needed_for_text(top, paths.length);

    g_autoptr(Query) query = query_load(&options, error);
    g_autoptr(FoundPaths) found = query ? query_find_paths(query, &paths, error) : NULL;
    if (!found || !query_check_paths(query, found, error))
        return false;
    found->view.top = top;
    found->view.addresses = addresses;
    return print(query, &found->view, error);
}

static const GOptionEntry entries[] = {
    BINARY_OPTION(selection),
    PATH_OPTIONS(path_arguments),
    TEXT_OPTION("top", &top_text, "How many to show (default: 20)", "N"),
    ADDRESSES_OPTION(&addresses),
    QUERY_OPTIONS(selection),
    FLAG_OPTION("dot", &dot, "Print a graph for Graphviz"),
    G_OPTION_ENTRY_NULL,
};

static const Command command = {
    .name = "paths",
    .conflicts = (const OptionConflict[]){{"addresses", "dot"}, {0}},
    .summary = "Show the hottest paths through the code",
    .example = "pathprof paths --function deflate --scope function --length 8",
    .options = entries,
    .execute = run,
};
REGISTER_COMMAND(command);
