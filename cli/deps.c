#include <stdlib.h>
#include <sys/wait.h>

#include "base/figure.h"
#include "base/log.h"
#include "base/output.h"
#include "base/scratch.h"
#include "base/signals.h"
#include "cli/options.h"
#include "query/hot_loops.h"
#include "query/loops.h"
#include "recorder/deps/profiling.h"
#include "recorder/deps/slicing.h"
#include "report/format/table.h"

typedef struct {
    char *db, *tracker, *jobs, *slices, *slice, *plan;
    char **loops;
    gboolean hot, exhaustive, list, quiet;
} Options;

static const Command command;

static void options_clear(Options *options)
{
    char *texts[] = {options->db,     options->tracker, options->jobs,
                     options->slices, options->slice,   options->plan};
    for (size_t i = 0; i < G_N_ELEMENTS(texts); i++)
        g_free(texts[i]);
    g_strfreev(options->loops);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Options, options_clear)

/* NULL if there is none. */
static const char *misuse_of(const Options *options, bool has_command)
{
    if (!options->plan && (options->slice || options->list))
        return "--slice and --list need the --plan that --slices wrote";
    if (options->plan &&
        (!!options->slices + !!options->slice + options->list != 1 || options->jobs))
        return "--plan goes with one of --slices, --list and --slice, and not with --jobs";
    if ((options->slice || options->list) &&
        (options->tracker || options->loops || options->hot || options->exhaustive))
        return "the plan holds --tracker, --loop, --hot and --exhaustive; give them with --slices";
    if (options->plan && options->slices &&
        (!*options->plan || output_is_precious(options->plan) || g_str_equal(options->plan, "-")))
        return "--plan takes the name of a new file, or of an earlier plan";
    if (options->list)
        return has_command ? "--list takes no command" : NULL;
    return has_command ? NULL : "give a command after --";
}

static bool interpret(const Options *options, ProfilingOptions *profiling, GError **error)
{
    uint32_t tracker = TRACKER_TAGS, jobs = 1, slice = 1;
    if (!option_choice("tracker", options->tracker, tracker_names, G_N_ELEMENTS(tracker_names),
                       &tracker, error) ||
        !option_number("jobs", options->jobs, MAX_SLICES, &jobs, error) ||
        !option_number("slice", options->slice, MAX_SLICES, &slice, error))
        return false;
    uint32_t slices = jobs;
    if (!option_number("slices", options->slices, MAX_SLICES, &slices, error))
        return false;
    *profiling = (ProfilingOptions){
        .database = options->db ?: DEFAULT_DATABASE,
        .run = {.tracker = tracker, .exhaustive = options->exhaustive},
        .mode = options->slice  ? PROFILE_ONE_SLICE
                : options->plan ? PROFILE_TO_PLAN
                : slices > 1    ? PROFILE_IN_SLICES
                                : PROFILE_WHOLE,
        .plan = options->plan,
        .jobs = jobs,
        .slices = slices,
        .slice = slice - 1,
    };
    return true;
}

static bool list_slices(const char *path, GError **error)
{
    g_autoptr(Scratch) scratch = scratch_new(error);
    g_autoptr(Slicing) slicing = scratch ? slicing_load(path, scratch, error) : NULL;
    if (!slicing)
        return false;
    Console console = console_for_stream(stdout);
    g_autoptr(Table) table = table_new(&console, "lllll");
    for (guint i = 0; i < slicing->plan->slices->len; i++) {
        const Slice *slice = &g_array_index(slicing->plan->slices, Slice, i);
        table_row(table, "");
        table_cell(table, EMPHASIS_BOLD, "%u", i + 1);
        table_cell(table, EMPHASIS_NONE, "checks: %s", figure_count(slice->cost).text);
        table_cell(table, EMPHASIS_NONE, "accesses: %s", figure_count(slice->accesses).text);
        table_cell(table, EMPHASIS_NONE, "classes: %s", figure_count(slice->classes).text);
        table_cell(table, EMPHASIS_NONE, "%s", slice->by_edges ? "shares a class" : "");
    }
    table_print(table);
    return true;
}

static void summarize(const ProfilingOptions *options, const ProfilingResult *result)
{
    guint loops = result->run->loops->len;
    g_autofree char *slices = g_strdup_printf(", from %u slices,", result->slices);
    if (options->mode == PROFILE_TO_PLAN)
        log_line("%s plans %u slice%s; run each with --slice N", options->plan, result->slices,
                 plural(result->slices));
    else if (options->mode == PROFILE_ONE_SLICE)
        log_line("%s slice %u of %u in %s", result->is_new ? "stored" : "there already is",
                 options->slice + 1, result->slices, options->database);
    else if (loops > 0)
        log_line("stored %s loop%s%s in %s; 'pathprof loops' shows the verdicts",
                 figure_count(loops).text, plural(loops), result->slices > 1 ? slices : "",
                 options->database);
}

static int profile(const ProfilingOptions *options, const GArray *named, bool is_quiet)
{
    g_autoptr(GError) error = NULL;
    ProfilingResult result = profiling_run(options, &error);
    g_autoptr(Run) run = result.run;
    if (run && !is_quiet)
        summarize(options, &result);
    if (run && run->hit_limit)
        log_line("the run passed a limit of the profiler, so some loops are unknown");
    if (run && options->mode <= PROFILE_IN_SLICES && loops_check_named(run->loops, named, &error) &&
        run->loops->len == 0)
        log_line("no %sloop ran in the instrumented code, so nothing was stored",
                 options->run.only ? "hot " : "");
    int status = error ? command_failed(error) : EXIT_SUCCESS;
    if (result.exec_errno)
        return exit_status_not_run(result.exec_errno);
    if (result.signal || WIFSIGNALED(result.wait_status))
        return signals_die_by(result.signal ?: WTERMSIG(result.wait_status));
    return WEXITSTATUS(result.wait_status) ?: status;
}

/* GLib does not read -j4, which people know from make. Returns the word that took its place. */
static char *spell_out_jobs(char **argv)
{
    /* Without --, any word that is no option may begin the command. */
    for (char **word = argv + 1; *word && strcmp(*word, "--") != 0; word++) {
        if (g_regex_match_simple("^-j[0-9]+$", *word, G_REGEX_RAW, 0))
            return *word = g_strconcat("--jobs=", *word + strlen("-j"), NULL);
        if (**word != '-' &&
            (word[-1][0] != '-' || !g_strv_contains((const char *const *)word, "--")))
            break;
    }
    return NULL;
}

static int run(int argc, char **argv)
{
    g_auto(Options) options = {0};
    const GOptionEntry entries[] = {
        TEXT_OPTION("db", &options.db, "The database to add to (" DEFAULT_DATABASE ")", "FILE"),
        LOOP_OPTION(&options.loops, "Watch only this loop; may be repeated"),
        FLAG_OPTION("hot", &options.hot,
                    "Watch only the loops that the database's samples find hot"),
        FLAG_OPTION("exhaustive", &options.exhaustive,
                    "Keep watching loops that cannot be parallel"),
        TEXT_OPTION("tracker", &options.tracker, "Memory tags, or the slow complete graph (tags)",
                    "tags|hash"),
        {"jobs", 'j', 0, G_OPTION_ARG_FILENAME, &options.jobs,
         "Run the command again in slices, N at a time", "N"},
        TEXT_OPTION("slices", &options.slices, "How many slices to make (as many as jobs)", "N"),
        TEXT_OPTION("plan", &options.plan, "With --slices: only write their plan to FILE", "FILE"),
        FLAG_OPTION("list", &options.list, "With --plan: list its slices"),
        TEXT_OPTION("slice", &options.slice, "With --plan: run this one of its slices", "N"),
        {"quiet", 'q', 0, G_OPTION_ARG_NONE, &options.quiet, "Print only problems", NULL},
        G_OPTION_ENTRY_NULL,
    };
    g_autofree G_GNUC_UNUSED char *jobs = spell_out_jobs(argv);
    ProfilingOptions profiling;
    if (!command_parse(&command, entries, &argc, &argv))
        return EXIT_USAGE;
    g_autoptr(GError) error = NULL;
    if (!interpret(&options, &profiling, &error))
        return command_misused(&command, "%s", error->message);
    const char *misuse = misuse_of(&options, argc > 1);
    if (misuse)
        return command_misused(&command, "%s", misuse);
    g_autoptr(GArray) named = parse_loop_options(options.loops, &error);
    if (!named)
        return command_misused(&command, "%s", error->message);

    if (options.list)
        return list_slices(options.plan, &error) ? EXIT_SUCCESS : command_failed(error);
    g_autoptr(GArray) only = g_array_copy(named);
    if (options.hot && !query_hot_loops(profiling.database, only, &error))
        return command_failed(error);
    profiling.command = argv + 1;
    profiling.run.only = only->len > 0 ? only : NULL;
    return profile(&profiling, named, options.quiet);
}

static const Command command = {
    .name = "deps",
    .conflicts = (const OptionConflict[]){{"db", "list"}, {0}},
    .arguments = "-- COMMAND...",
    .options_end_at_operand = true,
    .summary = "Run a program built with 'cc --deps', and store its loops' dependences",
    .example = "pathprof deps -- ./solver small.input",
    .run = run,
};
REGISTER_COMMAND(command);
