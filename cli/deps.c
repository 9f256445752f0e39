/* pathprof deps */
#include "recorder/deps/deps.h"
#include "base/output.h"
#include "cli/options.h"

static char *db, *tracker, *jobs, *slices, *slice, *plan, **loops;
static gboolean hot, exhaustive, list, quiet;

static bool check(char **operands, GError **error)
{
    if (!plan && (slice || list))
        return fail_usage(error, "--slice and --list need the --plan that --slices wrote");
    if (plan && (!!slices + !!slice + list != 1 || jobs))
        return fail_usage(
            error, "--plan goes with one of --slices, --list and --slice, and not with --jobs");
    if ((slice || list) && (tracker || loops || hot || exhaustive))
        return fail_usage(error, "the plan holds --tracker, --loop, --hot and --exhaustive; give "
                                 "them with --slices");
    if (plan && slices && (output_is_precious(plan) || g_str_equal(plan, "-")))
        return fail_usage(error, "--plan takes the name of a new file, or of an earlier plan");
    if (list)
        return !*operands || fail_usage(error, "--list takes no command");
    return *operands || fail_usage(error, "give a command after --");
}

static int run(char **operands, GError **error)
{
    uint32_t kind = TRACKER_TAGS, job_count = 1, slice_count = 0, number = 1;
    g_autoptr(GArray) named = NULL;
    if (!option_choice("tracker", tracker, tracker_names, G_N_ELEMENTS(tracker_names), &kind,
                       error) ||
        !option_number("jobs", jobs, MAX_SLICES, &job_count, error) ||
        !option_number("slice", slice, MAX_SLICES, &number, error) ||
        !option_number("slices", slices, MAX_SLICES, &slice_count, error) ||
        !check(operands, error) || !(named = parse_loop_options(loops, error)))
        return EXIT_USAGE;
    slice_count = slice_count ?: job_count;
    return deps_run(&(DepsOptions){
        .mode = list              ? DEPS_LIST_PLAN
                : slice           ? DEPS_ONE_SLICE
                : plan            ? DEPS_WRITE_PLAN
                : slice_count > 1 ? DEPS_IN_SLICES
                                  : DEPS_WHOLE,
        .database = db ?: DEFAULT_DATABASE,
        .plan = plan,
        .command = operands,
        .run = {.tracker = kind, .exhaustive = exhaustive, .only = named, .slice = number - 1},
        .jobs = job_count,
        .slices = slice_count,
        .adds_hot_loops = hot,
        .is_quiet = quiet,
    });
}

/* GLib does not read -j4, which people know from make. */
static void spell_out_jobs(char **argv)
{
    /* Without --, any word that is no option may begin the command. */
    for (char **word = argv + 1; *word && strcmp(*word, "--") != 0; word++) {
        if (g_regex_match_simple("^-j[0-9]+$", *word, G_REGEX_RAW, 0)) {
            g_autofree char *spelled = g_strconcat("--jobs=", *word + strlen("-j"), NULL);
            *word = (char *)g_intern_string(spelled);
            return;
        }
        if (**word != '-' &&
            (word[-1][0] != '-' || !g_strv_contains((const char *const *)word, "--")))
            return;
    }
}

static const GOptionEntry entries[] = {
    ADD_TO_DATABASE_OPTION(&db),
    LOOP_OPTION(&loops, "Watch only this loop; may be repeated"),
    FLAG_OPTION("hot", &hot, "Watch only the loops that the database's samples find hot"),
    FLAG_OPTION("exhaustive", &exhaustive, "Keep watching loops that cannot be parallel"),
    TEXT_OPTION("tracker", &tracker, "Memory tags, or the slow complete graph (tags)", "tags|hash"),
    {"jobs", 'j', 0, G_OPTION_ARG_FILENAME, &jobs, "Run the command again in slices, N at a time",
     "N"},
    TEXT_OPTION("slices", &slices, "How many slices to make (as many as jobs)", "N"),
    TEXT_OPTION("plan", &plan, "With --slices: only write their plan to FILE", "FILE"),
    FLAG_OPTION("list", &list, "With --plan: list its slices"),
    TEXT_OPTION("slice", &slice, "With --plan: run this one of its slices", "N"),
    QUIET_OPTION(&quiet),
    G_OPTION_ENTRY_NULL,
};

static const Command command = {
    .name = "deps",
    .conflicts = (const OptionConflict[]){{"db", "list"}, {0}},
    .arguments = "-- COMMAND...",
    .options_end_at_operand = true,
    .summary = "Run a program built with 'cc --deps', and store its loops' dependences",
    .example = "pathprof deps -- ./solver small.input",
    .options = entries,
    .respell = spell_out_jobs,
    .execute_for_status = run,
};
REGISTER_COMMAND(command);
