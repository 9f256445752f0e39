#include <string.h>
#include <sys/wait.h>

#include "base/clock.h"
#include "base/path.h"
#include "base/quantity.h"
#include "base/signals.h"
#include "cli/command.h"
#include "cli/source_option.h"
#include "recorder/recording.h"

#define DEFAULT_OVERHEAD "5"
#define MIN_OVERHEAD_PERCENT 0.01
#define MAX_OVERHEAD_PERCENT 50.0
#define MAX_PERIOD 1e12

static const Command command;

/* A number within the bounds, which the unit may follow. */
static bool parse_number(const char *text, const char *unit, double low, double high,
                         double *number)
{
    char *end = NULL;
    *number = g_ascii_strtod(text, &end);
    return end != text && (!*end || strcmp(end, unit) == 0) && *number >= low && *number <= high;
}

static bool parse_duration(const char *text, double *seconds)
{
    g_autofree char *with_unit = g_strconcat(text, "s", NULL);
    int64_t ns = 0;
    bool is_bare = g_ascii_isdigit(text[strlen(text) - 1]);
    if (!quantity_parse_duration(is_bare ? with_unit : text, &ns))
        return false;
    *seconds = (double)ns / NS_PER_SECOND;
    return ns > 0;
}

static const char *parse_target(RecordingOptions *options, const char *pid, const char *duration)
{
    guint64 id = 0;
    if (!pid == !options->command)
        return pid ? "give a command or --pid, not both" : "give a command after --, or --pid";
    if (pid && !g_ascii_string_to_unsigned(pid, 10, 1, INT_MAX, &id, NULL))
        return "--pid takes one process id";
    options->pid = id;
    if (duration && !pid)
        return "--duration goes with --pid; put 'timeout SECONDS' before a command";
    if (duration && !parse_duration(duration, &options->duration_seconds))
        return "--duration takes a positive number of seconds, or a time such as 5m";
    return NULL;
}

/* They need not exist yet. */
static bool is_same_file(const char *first, const char *second)
{
    g_autofree char *a = g_canonicalize_filename(first, NULL),
                    *b = g_canonicalize_filename(second, NULL);
    return strcmp(a, b) == 0 || path_is_same_file(a, b);
}

static const char *parse_dump(RecordingOptions *options, const char *depth, const char *period)
{
    guint64 branches = 0;
    if (!options->dump.path)
        return depth || period ? "--depth and --period go with --dump; 'pathprof simulate' samples "
                                 "an exact profile into a database"
                               : NULL;
    if (strcmp(options->dump.path, "-") == 0)
        return "--dump takes a file, because standard output is the command's";
    if (is_same_file(options->dump.path, options->database))
        return "--dump would overwrite the database";
    if (depth && !g_ascii_string_to_unsigned(depth, 10, 1, DUMP_MAX_DEPTH, &branches, NULL))
        return "--depth takes a number of branches from 1 to 4096";
    options->dump.depth = branches;
    if (period && options->source != &exact_source)
        return "--period goes with --source exact; --overhead sets the rate of the others";
    if (period && !parse_number(period, "", 1, MAX_PERIOD, &options->dump.period))
        return "--period takes a number of taken branches, at least 1";
    return NULL;
}

static int exit_status(RecordingResult result, bool has_command)
{
    if (result.exec_errno)
        return exit_status_not_run(result.exec_errno);
    if (WIFSIGNALED(result.wait_status))
        return signals_die_by(WTERMSIG(result.wait_status));
    if (WEXITSTATUS(result.wait_status))
        return WEXITSTATUS(result.wait_status);
    /* A short command that succeeds must not fail the script or the build around it. */
    return result.is_stored && (has_command || !result.is_empty) ? EXIT_SUCCESS : EXIT_FAILURE;
}

static int run(int argc, char **argv)
{
    g_autofree char *database = NULL, *source = NULL, *overhead = NULL, *pid = NULL,
                    *duration = NULL, *dump = NULL, *depth = NULL, *period = NULL, *event = NULL;
    gboolean is_quiet = FALSE;
    const GOptionEntry entries[] = {
        ADD_TO_DATABASE_OPTION(&database),
        TEXT_OPTION("source", &source, "auto, lbr, lookahead, stop, bts or exact (auto)", "NAME"),
        EVENT_OPTION(&event),
        TEXT_OPTION("overhead", &overhead,
                    "CPU time to take from the program (" DEFAULT_OVERHEAD ")", "PERCENT"),
        {"pid", 'p', 0, G_OPTION_ARG_FILENAME, &pid, "Record a running process and its descendants",
         "N"},
        TEXT_OPTION("duration", &duration, "With --pid: stop after so many seconds, or 5m or 2h",
                    "TIME"),
        TEXT_OPTION("dump", &dump, "Also write the stacks as perf script's text", "FILE"),
        TEXT_OPTION("depth", &depth, "With --dump: taken branches in a stack", "N"),
        TEXT_OPTION("period", &period, "With --dump and exact: a stack every N taken branches",
                    "N"),
        QUIET_OPTION(&is_quiet),
        G_OPTION_ENTRY_NULL,
    };
    if (!command_parse(&command, entries, &argc, &argv))
        return EXIT_USAGE;

    RecordingOptions options = {
        .database = database ? database : DEFAULT_DATABASE,
        .dump.path = dump,
        .is_quiet = is_quiet,
        .command = argc > 1 ? argv + 1 : NULL,
    };
    const char *mistake = parse_target(&options, pid, duration);
    if (mistake)
        return command_misused(&command, "%s", mistake);
    if (!parse_number(overhead ? overhead : DEFAULT_OVERHEAD, "%", MIN_OVERHEAD_PERCENT,
                      MAX_OVERHEAD_PERCENT, &options.overhead))
        return command_misused(&command, "--overhead takes a percentage from %g to %g",
                               MIN_OVERHEAD_PERCENT, MAX_OVERHEAD_PERCENT);
    options.overhead /= 100;
    if (!option_source(&command, source, &event, &options.source))
        return EXIT_USAGE;
    options.event = event;
    if (overhead && options.source == &exact_source)
        return command_misused(&command, "--overhead does nothing with --source exact, which "
                                         "traces every branch; leave one of them out");
    mistake = parse_dump(&options, depth, period);
    if (mistake)
        return command_misused(&command, "%s", mistake);
    return exit_status(recording_run(&options), options.command != NULL);
}

static const Command command = {
    .name = "record",
    .arguments = "(-- COMMAND... | --pid N)",
    .options_end_at_operand = true,
    .summary = "Sample a program's branches into the database",
    .example = "pathprof record -- xz -k big.tar",
    .run = run,
};
REGISTER_COMMAND(command);
