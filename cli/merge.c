/* pathprof merge */
#include "recorder/merge.h"
#include "cli/options.h"

static QueryArguments selection;
static char *output;

static bool run(char **operands, GError **error)
{
    if (!output)
        return fail_usage(error, "name the database to add to with -o");
    if (!*operands)
        return fail_usage(error, "name at least one database to merge");
    QueryOptions options;
    return parse_query_options(&selection, &options, error) &&
           merge_databases(output, operands, &options.filter);
}

static const GOptionEntry entries[] = {
    OUTPUT_OPTION(&output, "Create FILE, or add to it"),
    FILTER_OPTIONS(selection),
    G_OPTION_ENTRY_NULL,
};

static const Command command = {
    .name = "merge",
    .arguments = "DATABASE...",
    .summary = "Add databases together, counting nothing twice",
    .example = "pathprof merge -o fleet.db hosts/*.db",
    .options = entries,
    .execute = run,
};
REGISTER_COMMAND(command);
