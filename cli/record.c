/* pathprof record */
#include "recorder/record.h"

#include <string.h>

#include "base/clock.h"
#include "base/path.h"
#include "base/quantity.h"
#include "cli/options.h"

#define DEFAULT_OVERHEAD "5"
#define MAX_PERIOD 1e12

static char *database, *source, *event, *overhead, *pid, *duration, *dump, *depth, *period;
static gboolean is_quiet;

static const GOptionEntry entries[] = {
    ADD_TO_DATABASE_OPTION(&database),
    TEXT_OPTION("source", &source, "auto, lbr, lookahead, stop, bts or exact (auto)", "NAME"),
    EVENT_OPTION(&event),
    TEXT_OPTION("overhead", &overhead, "CPU time to take from the program (" DEFAULT_OVERHEAD ")",
                "PERCENT"),
    {"pid", 'p', 0, G_OPTION_ARG_FILENAME, &pid, "Record a running process and its descendants",
     "N"},
    TEXT_OPTION("duration", &duration, "With --pid: stop after so many seconds, or 5m or 2h",
                "TIME"),
    TEXT_OPTION("dump", &dump, "Also write the stacks as perf script's text", "FILE"),
    TEXT_OPTION("depth", &depth, "With --dump: taken branches in a stack", "N"),
    TEXT_OPTION("period", &period, "With --dump and exact: a stack every N taken branches", "N"),
    QUIET_OPTION(&is_quiet),
    G_OPTION_ENTRY_NULL,
};

/* A number within the bounds, which the unit may follow. */
static bool parse_number(const char *text, const char *unit, double low, double high,
                         double *number)
{
    char *end = NULL;
    *number = g_ascii_strtod(text, &end);
    return end != text && (!*end || strcmp(end, unit) == 0) && *number >= low && *number <= high;
}

/* Each of these three returns NULL, or what is wrong. */
static const char *parse_target(RecordOptions *options)
{
    guint64 id = 0;
    if (!pid == !options->command)
        return pid ? "give a command or --pid, not both" : "give a command after --, or --pid";
    if (pid && !g_ascii_string_to_unsigned(pid, 10, 1, INT_MAX, &id, NULL))
        return "--pid takes one process id";
    options->pid = id;
    if (!duration)
        return NULL;
    if (!pid)
        return "--duration goes with --pid; put 'timeout SECONDS' before a command";
    g_autofree char *time =
        g_strconcat(duration, g_ascii_isdigit(duration[strlen(duration) - 1]) ? "s" : "", NULL);
    if (!quantity_parse_duration(time, &options->duration_ns) || options->duration_ns == 0)
        return "--duration takes a positive number of seconds, or a time such as 5m";
    return NULL;
}

static const char *parse_overhead(RecordOptions *options)
{
    if (!parse_number(overhead ?: DEFAULT_OVERHEAD, "%", 0.01, 50, &options->overhead))
        return "--overhead takes a percentage from 0.01 to 50";
    options->overhead /= 100;
    if (overhead && options->source == &exact_source)
        return "--overhead does nothing with --source exact, which traces every branch; leave one "
               "of them out";
    return NULL;
}

static const char *parse_dump(RecordOptions *options)
{
    if (!dump)
        return depth || period ? "--depth and --period go with --dump; 'pathprof simulate' samples "
                                 "an exact profile into a database"
                               : NULL;
    if (strcmp(dump, "-") == 0)
        return "--dump takes a file, because standard output is the command's";
    /* Neither file need exist yet. */
    g_autofree char *dump_path = g_canonicalize_filename(dump, NULL),
                    *database_path = g_canonicalize_filename(options->database, NULL);
    if (strcmp(dump_path, database_path) == 0 || path_is_same_file(dump_path, database_path))
        return "--dump would overwrite the database";
    guint64 branches = 0;
    if (depth && !g_ascii_string_to_unsigned(depth, 10, 1, DUMP_MAX_DEPTH, &branches, NULL))
        return "--depth takes a number of branches from 1 to 4096";
    options->dump = (DumpOptions){dump, .depth = branches};
    if (period && options->source != &exact_source)
        return "--period goes with --source exact; --overhead sets the rate of the others";
    if (period && !parse_number(period, "", 1, MAX_PERIOD, &options->dump.period))
        return "--period takes a number of taken branches, at least 1";
    return NULL;
}

static int execute(char **operands, GError **error)
{
    RecordOptions options = {database ?: DEFAULT_DATABASE, .event = event, .is_quiet = is_quiet,
                             .command = operands[0] ? operands : NULL};
    if (!option_source(source, &options.source, &options.event, error))
        return EXIT_USAGE;
    const char *mistake = parse_target(&options) ?: parse_overhead(&options) ?: parse_dump(&options);
    if (!mistake)
        return record_run(&options);
    fail_usage(error, "%s", mistake);
    return EXIT_USAGE;
}

static const Command command = {
    .name = "record",
    .arguments = "(-- COMMAND... | --pid N)",
    .options_end_at_operand = true,
    .options = entries,
    .summary = "Sample a program's branches into the database",
    .example = "pathprof record -- xz -k big.tar",
    .execute_for_status = execute,
};
REGISTER_COMMAND(command);
