/* pathprof superblocks */
#include "report/superblocks.h"
#include "base/output.h"
#include "cli/options.h"

enum {
    DEFAULT_TEXT_TOP = 20,
};

static QueryArguments selection;
static char *function, *growth_text, *top_text;
static gboolean with_blocks;

static bool run(char **operands G_GNUC_UNUSED, GError **error)
{
    QueryOptions options;
    bool no_growth = g_strcmp0(growth_text, "0") == 0;
    uint32_t top = selection.json ? UINT32_MAX : DEFAULT_TEXT_TOP;
    uint32_t growth = no_growth ? 0 : DEFAULT_GROWTH_PERCENT;
    if (!parse_query_options(&selection, &options, error) ||
        !option_number("top", top_text, INT32_MAX, &top, error) ||
        !(no_growth || option_number("growth", growth_text, MAX_GROWTH_PERCENT, &growth, error)))
        return false;
    g_autoptr(Query) query = query_load(&options, error);
    g_autoptr(GArray) superblocks =
        query ? query_superblocks(query, function, growth, error) : NULL;
    if (!superblocks)
        return false;

    SuperblocksView view = {query->symbols, weighting_name(query->weighting), superblocks, top,
                            with_blocks};
    output_narrow_stdout(INPUTS(query->path));
    Console console = console_for_stream(stdout);
    if (selection.json)
        superblocks_print_json(&view, stdout);
    else
        superblocks_print_text(&view, &console);
    return symbolized_profile_check(query->symbols, error);
}

static const GOptionEntry entries[] = {
    BINARY_OPTION(selection),
    TEXT_OPTION("function", &function, "Keep those with a branch in this function", "NAME"),
    TEXT_OPTION("growth", &growth_text, "What copies may add to the code that ran (default: 100)",
                "PERCENT"),
    TEXT_OPTION("top", &top_text, "How many to show (default: 20, or all with --json)", "N"),
    FLAG_OPTION("blocks", &with_blocks, "List the blocks of each"),
    QUERY_OPTIONS(selection),
    G_OPTION_ENTRY_NULL,
};

static const Command command = {
    .name = "superblocks",
    .summary = "Form superblocks from the hot paths, and list them",
    .example = "pathprof superblocks --binary ./server --function parse --blocks",
    .options = entries,
    .execute = run,
};
REGISTER_COMMAND(command);
