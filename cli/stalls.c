/* pathprof stalls */
#include "base/output.h"
#include "cli/options.h"
#include "query/instructions.h"

enum {
    DEFAULT_TEXT_TOP = 10,
};

static QueryArguments selection;
static char *top_text;

static bool run(char **operands G_GNUC_UNUSED, GError **error)
{
    QueryOptions options;
    uint32_t top = selection.json ? UINT32_MAX : DEFAULT_TEXT_TOP;
    if (!parse_query_options(&selection, &options, error) ||
        !option_number("top", top_text, INT32_MAX, &top, error))
        return false;
    g_autoptr(Query) query = query_load(&options, error);
    g_auto(StallsView) view = {0};
    if (!query || !query_stalls(query, top, &view, error))
        return false;

    output_narrow_stdout(INPUTS(query->path));
    Console console = console_for_stream(stdout);
    if (selection.json)
        stalls_print_json(&view, stdout);
    else
        stalls_print_text(&view, &console);
    return symbolized_profile_check(query->symbols, error);
}

static const GOptionEntry entries[] = {
    BINARY_OPTION(selection),
    TEXT_OPTION("top", &top_text, "How many of each to show (default: 10, or all with --json)",
                "N"),
    QUERY_OPTIONS(selection),
    G_OPTION_ENTRY_NULL,
};

static const Command command = {
    .name = "stalls",
    .summary = "List the loads that stall, and the branches that history does not predict",
    .example = "pathprof stalls --binary ./server",
    .options = entries,
    .execute = run,
};
REGISTER_COMMAND(command);
