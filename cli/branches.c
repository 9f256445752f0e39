/* pathprof branches */
#include "report/branches.h"
#include "base/output.h"
#include "cli/options.h"

enum {
    DEFAULT_TEXT_TOP = 20,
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
    if (!query)
        return false;
    BranchesView view = {query->symbols, weighting_name(query->weighting), .top = top};
    branches_rank(&view, query->module);
    g_autoptr(GArray) ranking = view.ranking;
    if (ranking->len == 0)
        return fail(error, "no taken branch was observed within %s; record a longer run",
                    options.binary ?: "any module");

    output_narrow_stdout(INPUTS(query->path));
    Console console = console_for_stream(stdout);
    if (selection.json)
        branches_print_json(&view, stdout);
    else
        branches_print_text(&view, &console);
    return symbolized_profile_check(query->symbols, error);
}

static const GOptionEntry entries[] = {
    BINARY_OPTION(selection),
    TEXT_OPTION("top", &top_text, "How many to show (default: 20, or all with --json)", "N"),
    QUERY_OPTIONS(selection),
    G_OPTION_ENTRY_NULL,
};

static const Command command = {
    .name = "branches",
    .summary = "List the taken branches, calls and returns that were observed",
    .example = "pathprof branches --binary ./server --top 50",
    .options = entries,
    .execute = run,
};
REGISTER_COMMAND(command);
