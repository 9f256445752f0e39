/* pathprof report */
#include "cli/options.h"
#include "query/views.h"

enum {
    DEFAULT_TOP = 20,
    MOST_TOP = 200,
};

static QueryArguments selection;
static PathArguments path_arguments;
static char *output, *top_text;
static gboolean no_source;

static bool run(char **operands G_GNUC_UNUSED, GError **error)
{
    QueryOptions options;
    PathOptions paths;
    if (!parse_query_options(&selection, &options, error) ||
        !parse_path_options(&path_arguments, &paths, error))
        return false;
    paths.top = DEFAULT_TOP;
    if (!option_number("top", top_text, MOST_TOP, &paths.top, error))
        return false;
    if (!output)
        return fail_usage(error, "name the page to write, as in -o report.html");
    return check_output_option(output, error) &&
           query_write_page(&options, &paths, !no_source, output, error);
}

static const GOptionEntry entries[] = {
    OUTPUT_OPTION(&output, "Write the page to FILE; - is standard output"),
    FLAG_OPTION("no-source", &no_source, "Put no source text in the page"),
    BINARY_OPTION(selection),
    PATH_OPTIONS(path_arguments),
    TEXT_OPTION("top", &top_text, "How many paths and branches to show (default: 20)", "N"),
    DATABASE_OPTION(selection),
    FILTER_OPTIONS(selection),
    G_OPTION_ENTRY_NULL,
};

static const Command command = {
    .name = "report",
    .summary = "Write one HTML page of the hot paths, branches and loops",
    .example = "pathprof report -o report.html",
    .options = entries,
    .execute = run,
};
REGISTER_COMMAND(command);
