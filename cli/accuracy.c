/* pathprof accuracy */
#include "cli/options.h"
#include "query/views.h"

#define DEFAULT_TOPS "10,50,100,1000"

static QueryArguments selection;
static PathArguments path_arguments;
static char *exact, *tops;

/* Sets the K of each score, and `*largest` to the largest of them. */
static bool parse_tops(const char *text, AccuracyView *view, uint32_t *largest, GError **error)
{
    g_auto(GStrv) items = g_strsplit(text, ",", -1);
    view->score_count = g_strv_length(items);
    if (view->score_count == 0 || view->score_count > MAX_ACCURACY_SCORES)
        return fail_usage(error, "--top takes from 1 to %d numbers, such as 50,1000",
                          MAX_ACCURACY_SCORES);
    for (size_t i = 0; i < view->score_count; i++) {
        if (!option_number("top", g_strstrip(items[i]), MAX_TOP_PATHS, &view->scores[i].top, error))
            return false;
        *largest = MAX(*largest, view->scores[i].top);
    }
    return true;
}

static bool run(char **operands G_GNUC_UNUSED, GError **error)
{
    QueryOptions options;
    PathOptions paths;
    AccuracyView view = {0};
    if (!check_exact_option(exact, error) || !parse_query_options(&selection, &options, error) ||
        !parse_path_options(&path_arguments, &paths, error) ||
        !parse_tops(tops ?: DEFAULT_TOPS, &view, &paths.top, error) ||
        !query_accuracy(&options, exact, &paths, &view, error))
        return false;
    (selection.json ? accuracy_print_json : accuracy_print_text)(&view);
    return true;
}

static const GOptionEntry entries[] = {
    EXACT_OPTION(&exact),
    BINARY_OPTION(selection),
    PATH_OPTIONS(path_arguments),
    TEXT_OPTION("top", &tops, "Score the K hottest paths, for each K (default: " DEFAULT_TOPS ")",
                "K,..."),
    QUERY_OPTIONS(selection),
    G_OPTION_ENTRY_NULL,
};

static const Command command = {
    .name = "accuracy",
    .summary = "Score the estimated paths against an exact profile",
    .example = "pathprof record --source exact --db exact.db -- bzip2 -kf book.txt\n"
               "  pathprof record -- bzip2 -kf book.txt\n"
               "  pathprof accuracy --exact exact.db --top 50,1000",
    .options = entries,
    .execute = run,
};
REGISTER_COMMAND(command);
