/* pathprof diff */
#include "base/log.h"
#include "base/output.h"
#include "cli/options.h"
#include "query/views.h"

enum {
    DEFAULT_TOP = 10,
};

static QueryArguments common, sides[SIDES];
static PathArguments path_arguments;
static char *at, *top_text;
static gboolean addresses;

/* Gives each side its database, and the common options where it has none of its own. */
static bool parse_sides(char **databases, DiffOptions *options, GError **error)
{
    QueryArguments *a = &sides[SIDE_A], *b = &sides[SIDE_B];
    int count = g_strv_length(databases);
    if (count > (common.db ? 0 : SIDES))
        return fail_usage(error, "name two databases, or one");
    if (at && (a->until || b->since))
        return fail_usage(error, "--at stands for --until-a and --since-b; give it or them");
    if (!option_time("at", at, &(int64_t){0}, error))
        return false;
    if (at)
        a->until = b->since = at;
    if ((common.binary && a->binary && b->binary) || (common.since && a->since && b->since) ||
        (common.until && a->until && b->until))
        return fail_usage(error, "--binary, --since or --until does nothing where each "
                                 "side has its own; leave it out");
    for (int side = 0; side < SIDES; side++) {
        QueryArguments *own = &sides[side];
        own->db = count == 0 ? common.db : databases[MIN(side, count - 1)];
        own->source = common.source;
        own->weighting = common.weighting;
        own->binary = own->binary ?: common.binary;
        own->since = own->since ?: common.since;
        own->until = own->until ?: common.until;
        if (!parse_suffixed_query_options(own, side == SIDE_A ? "-a" : "-b", &options->sides[side],
                                          error))
            return false;
    }
    options->drops_db_remedy = count > 0;
    return count == SIDES || g_strcmp0(a->since, b->since) || g_strcmp0(a->until, b->until) ||
           g_strcmp0(a->binary, b->binary) ||
           fail_usage(error, "name two databases, or divide one with --at TIME, or "
                             "with --binary-a and --binary-b");
}

static bool run(char **operands, GError **error)
{
    DiffOptions options = {.addresses = addresses};
    uint32_t top = DEFAULT_TOP;
    if (!parse_query_options(&common, &(QueryOptions){0}, error) ||
        !parse_path_options(&path_arguments, &options.paths, error) ||
        !option_number("top", top_text, MAX_TOP_PATHS, &top, error) ||
        !parse_sides(operands, &options, error))
        return false;
    options.paths.top = top;
    g_autoptr(Comparison) comparison = query_compare(&options, error);
    if (!comparison)
        return false;

    const Query *a = comparison->queries[SIDE_A], *b = comparison->queries[SIDE_B];
    output_narrow_stdout(INPUTS(a->path, b->path));
    Console console = console_for_stream(stdout);
    if (common.json)
        diff_print_json(comparison->diff, stdout);
    else
        diff_print_text(comparison->diff, &console);
    const char *mismatch = diff_explain_mismatch(comparison->diff);
    if (mismatch && fflush(stdout) == 0)
        log_line("most hot paths could not be compared: %s", mismatch);
    return symbolized_profile_check(a->symbols, error) &&
           symbolized_profile_check(b->symbols, error);
}

#define SIDE_OPTIONS(side, suffix, name)                                                           \
    TEXT_OPTION("since" suffix, &(side).since, "--since, for " name " alone", "TIME"),             \
        TEXT_OPTION("until" suffix, &(side).until, "--until, for " name " alone", "TIME"),         \
        TEXT_OPTION("binary" suffix, &(side).binary, "--binary, for " name " alone", "ELF")

static const GOptionEntry entries[] = {
    TEXT_OPTION("at", &at, "A is what came before TIME, and B the rest", "TIME"),
    BINARY_OPTION(common),
    PATH_OPTIONS(path_arguments),
    TEXT_OPTION("top", &top_text, "How many moves to show (default: 10)", "N"),
    ADDRESSES_OPTION(&addresses),
    QUERY_OPTIONS(common),
    SIDE_OPTIONS(sides[SIDE_A], "-a", "A"),
    SIDE_OPTIONS(sides[SIDE_B], "-b", "B"),
    G_OPTION_ENTRY_NULL,
};

static const Command command = {
    .name = "diff",
    .arguments = "[A [B]]",
    .summary = "Show how hot paths moved between two databases, times or builds",
    .example = "pathprof diff before.db after.db",
    .options = entries,
    .execute = run,
};
REGISTER_COMMAND(command);
