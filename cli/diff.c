#include <stdlib.h>

#include "base/error.h"
#include "base/figure.h"
#include "base/log.h"
#include "base/output.h"
#include "cli/query_paths.h"
#include "report/diff/diff.h"

enum {
    DEFAULT_TOP = 10,
    /* A path that one side ranks high may rank much lower on the other. */
    DEPTH_FACTOR = 2,
};

static const Command command;

typedef struct {
    QueryOptions common, sides[SIDES];
    PathOptions paths;
    char *at, *top;
    gboolean addresses;
} Options;

static void options_clear(Options *options)
{
    query_options_clear(&options->common);
    for (int side = 0; side < SIDES; side++)
        query_options_clear(&options->sides[side]);
    path_options_clear(&options->paths);
    g_free(options->at);
    g_free(options->top);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Options, options_clear)

/* What a DiffSide points to. */
typedef struct {
    Query *query;
    HotPaths hot;
} Answer;

static void answer_clear(Answer *answer)
{
    hot_paths_clear(&answer->hot);
    query_free(answer->query);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Answer, answer_clear)

static void inherit(char **own, const char *common)
{
    *own = *own ?: g_strdup(common);
}

static bool differ(const QueryOptions *a, const QueryOptions *b)
{
    return g_strcmp0(a->times.since, b->times.since) || g_strcmp0(a->times.until, b->times.until) ||
           g_strcmp0(a->binary, b->binary);
}

/* Gives each side its database and the common options. Reports wrong use and returns false. */
static bool settle_sides(Options *options, int count, char **databases)
{
    const QueryOptions *common = &options->common;
    QueryOptions *a = &options->sides[SIDE_A], *b = &options->sides[SIDE_B];
    if (count > (common->db ? 0 : SIDES))
        return !command_misused(&command, "name two databases, or one");
    if (options->at && (a->times.until || b->times.since))
        return !command_misused(&command,
                                "--at stands for --until-a and --since-b; give it or them");
    if (options->at && !time_option_check(&command, "at", options->at))
        return false;
    inherit(&a->times.until, options->at);
    inherit(&b->times.since, options->at);
    if ((common->binary && a->binary && b->binary) ||
        (common->times.since && a->times.since && b->times.since) ||
        (common->times.until && a->times.until && b->times.until))
        return !command_misused(&command, "--binary, --since or --until does nothing where each "
                                          "side has its own; leave it out");
    for (int side = 0; side < SIDES; side++) {
        QueryOptions *own = &options->sides[side];
        inherit(&own->db, count == 0 ? common->db : databases[MIN(side, count - 1)]);
        inherit(&own->source, common->source);
        inherit(&own->weighting, common->weighting);
        inherit(&own->binary, common->binary);
        inherit(&own->times.since, common->times.since);
        inherit(&own->times.until, common->times.until);
        if (!time_options_check(&command, &own->times, side == SIDE_A ? "-a" : "-b") ||
            !query_options_check(&command, own))
            return false;
    }
    if (count < SIDES && !differ(a, b))
        return !command_misused(&command, "name two databases, or divide one with --at TIME, or "
                                          "with --binary-a and --binary-b");
    return true;
}

static bool load(Answer *answer, const Options *options, int side, const Query *other,
                 GError **error)
{
    QueryOptions own = options->sides[side];
    if (g_strcmp0(own.db, options->sides[!side].db) == 0)
        own.beside = other;
    answer->query = query_load(&own, error);
    if (answer->query)
        return true;
    if (options->sides[side].db && !options->common.db)
        error_drop_db_advice(*error);
    g_prefix_error(error, "%c: ", 'A' + side);
    return false;
}

static bool find_paths(Answer *answer, const Options *options, int index, DiffSide *side,
                       GError **error)
{
    Query *query = answer->query;
    g_auto(PathQuestion) question = {0};
    path_question_parse(&question, &command, &options->paths);
    question.paths.top = side->depth;
    bool exactly = !options->paths.method && query_is_exact(query);
    if (!path_question_bind(&question, query, options->paths.function, error) ||
        !query_top_paths(query, &question, exactly, &answer->hot, error) ||
        !query_fill_view(query, &question, exactly, &side->view, error))
        return false;

    const GArray *segments = snapshot_segments(query->snapshot);
    SegmentFilter filter = query_filter(&options->sides[index]);
    side->view.hot = &answer->hot;
    side->view.binary = options->sides[index].binary;
    side->module = query->module;
    side->database = query->path;
    side->recordings = segments->len;
    side->partly_outside = segments_partly_outside(segments, &filter);
    segments_span(segments, &side->start_ns, &side->end_ns);
    g_autofree char *subject = paths_describe(&side->view);
    return answer->hot.paths->len > 0 ||
           fail(error, "%s shows no paths %s; try a smaller --length, or a longer time",
                query->path, subject);
}

static const Module *module_of(const Query *query)
{
    return query->module == ANY_MODULE ? NULL : query->profile->modules->pdata[query->module];
}

static void warn_of_shared_recordings(const Query *a, const Query *b)
{
    if (module_of(a) && module_of(b) && !module_equal(module_of(a), module_of(b)))
        return;
    const GArray *of_a = snapshot_segments(a->snapshot), *of_b = snapshot_segments(b->snapshot);
    g_autoptr(GHashTable) ids = g_hash_table_new(g_str_hash, g_str_equal);
    for (guint i = 0; i < of_a->len; i++)
        g_hash_table_add(ids, (void *)g_array_index(of_a, SegmentSummary, i).segment.id);
    uint32_t shared = 0;
    for (guint i = 0; i < of_b->len; i++)
        shared += g_hash_table_contains(ids, g_array_index(of_b, SegmentSummary, i).segment.id);
    if (shared > 0)
        log_line("A and B share %s recording%s, which makes them look more alike",
                 figure_count(shared).text, plural(shared));
}

static bool show(const Options *options, const DiffSide *blank, GError **error)
{
    g_auto(Answer) a = {0}, b = {0};
    if (!load(&a, options, SIDE_A, NULL, error) || !load(&b, options, SIDE_B, a.query, error))
        return false;
    if (a.query->weighting != b.query->weighting)
        return fail(error,
                    "A is weighted by %s and B by %s, so their shares differ even where nothing "
                    "moved; record both with the same source",
                    weighting_name(a.query->weighting), weighting_name(b.query->weighting));
    warn_of_shared_recordings(a.query, b.query);
    DiffSide sides[SIDES] = {*blank, *blank};
    for (int side = 0; side < SIDES; side++) {
        if (!find_paths(side == SIDE_A ? &a : &b, options, side, &sides[side], error)) {
            g_prefix_error(error, "%c: ", 'A' + side);
            return false;
        }
    }
    g_autoptr(Diff) diff = diff_new(sides);
    output_narrow_stdout(INPUTS(a.query->path, b.query->path));
    Output output = output_for_stream(stdout);
    if (options->common.json)
        diff_print_json(diff, stdout);
    else
        diff_print_text(diff, &output);
    const char *mismatch = diff_explain_mismatch(diff);
    if (mismatch && fflush(stdout) == 0)
        log_line("most hot paths could not be compared: %s", mismatch);
    return symbolized_profile_check(a.query->symbols, error) &&
           symbolized_profile_check(b.query->symbols, error);
}

#define SIDE_OPTIONS(side, suffix, name)                                                           \
    TEXT_OPTION("since" suffix, &(side).times.since, "--since, for " name " alone", "TIME"),       \
        TEXT_OPTION("until" suffix, &(side).times.until, "--until, for " name " alone", "TIME"),   \
        TEXT_OPTION("binary" suffix, &(side).binary, "--binary, for " name " alone", "ELF")

static int run(int argc, char **argv)
{
    g_auto(Options) options = {0};
    const GOptionEntry entries[] = {
        TEXT_OPTION("at", &options.at, "A is what came before TIME, and B the rest", "TIME"),
        QUERY_BINARY_OPTION(options.common),
        PATH_OPTIONS(options.paths),
        TEXT_OPTION("top", &options.top, "How many moves to show (default: 10)", "N"),
        FLAG_OPTION("addresses", &options.addresses, "Show the two addresses of each branch"),
        QUERY_OPTIONS(options.common),
        SIDE_OPTIONS(options.sides[SIDE_A], "-a", "A"),
        SIDE_OPTIONS(options.sides[SIDE_B], "-b", "B"),
        G_OPTION_ENTRY_NULL,
    };
    g_auto(PathQuestion) question = {0};
    uint32_t top = DEFAULT_TOP;
    if (!command_parse(&command, entries, &argc, &argv) ||
        !query_options_check(&command, &options.common) ||
        !path_question_parse(&question, &command, &options.paths) ||
        !option_number(&command, "top", options.top, MAX_TOP_PATHS, &top) ||
        !settle_sides(&options, argc - 1, argv + 1))
        return EXIT_USAGE;

    DiffSide blank = {
        .view = {.top = top, .function = options.paths.function, .addresses = options.addresses},
        .depth = MIN(DEPTH_FACTOR * paths_needed_for_text(top, MAX(question.paths.length, 2)),
                     MAX_TOP_PATHS),
    };
    g_autoptr(GError) error = NULL;
    return show(&options, &blank, &error) ? EXIT_SUCCESS : command_failed(error);
}

static const Command command = {
    .name = "diff",
    .arguments = "[A [B]]",
    .summary = "Show how hot paths moved between two databases, times or builds",
    .example = "pathprof diff before.db after.db",
    .run = run,
};
REGISTER_COMMAND(command);
