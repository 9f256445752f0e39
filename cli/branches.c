#include <stdlib.h>

#include "base/error.h"
#include "base/output.h"
#include "cli/query.h"
#include "report/branches.h"

enum {
    DEFAULT_TEXT_TOP = 20,
};

static const Command command;

static bool show(const QueryOptions *options, uint32_t top, GError **error)
{
    g_autoptr(Query) query = query_load(options, error);
    if (!query)
        return false;
    BranchesView view = {query->symbols, weighting_name(query->weighting), .top = top};
    branches_rank(&view, query->module);
    g_autoptr(GArray) ranking = view.ranking;
    if (ranking->len == 0)
        return fail(error, "no taken branch was observed within %s; record a longer run",
                    options->binary ?: "any module");

    output_narrow_stdout(INPUTS(query->path));
    Output output = output_for_stream(stdout);
    if (options->json)
        branches_print_json(&view, stdout);
    else
        branches_print_text(&view, &output);
    return symbolized_profile_check(query->symbols, error);
}

static int run(int argc, char **argv)
{
    g_auto(QueryOptions) options = {0};
    g_autofree char *top_text = NULL;
    const GOptionEntry entries[] = {
        QUERY_BINARY_OPTION(options),
        TEXT_OPTION("top", &top_text, "How many to show (default: 20, or all with --json)", "N"),
        QUERY_OPTIONS(options),
        G_OPTION_ENTRY_NULL,
    };
    if (!command_parse(&command, entries, &argc, &argv) || !query_options_check(&command, &options))
        return EXIT_USAGE;
    uint32_t top = options.json ? UINT32_MAX : DEFAULT_TEXT_TOP;
    if (!option_number(&command, "top", top_text, INT32_MAX, &top))
        return EXIT_USAGE;

    g_autoptr(GError) error = NULL;
    return show(&options, top, &error) ? EXIT_SUCCESS : command_failed(error);
}

static const Command command = {
    .name = "branches",
    .summary = "List the taken branches, calls and returns that were observed",
    .example = "pathprof branches --binary ./server --top 50",
    .run = run,
};
REGISTER_COMMAND(command);
