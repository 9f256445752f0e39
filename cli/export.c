/* pathprof export */
#include <unistd.h>

#include "cli/options.h"
#include "compiler/formats/afdo.h"
#include "compiler/profile/gcc_versions.h"
#include "query/export.h"

static QueryArguments selection;
static char **binaries, **from;
static char *format_name, *gcc_version, *output;
static gboolean all, raw, low_memory, force;

static bool check(ExportFormat format, GError **error)
{
    if (!from && !binaries && !all)
        return fail_usage(error, "name the program or library with --binary, take every module "
                                 "with --all, or name a JSON profile with --from");
    if (from && (selection.db || selection.source || selection.weighting || selection.since ||
                 selection.until || raw))
        return fail_usage(error, "--db, --since, --until, --source, --weighting and --raw are for "
                                 "a database, which --from replaces");
    if (!format_name)
        return fail_usage(error, "choose a format with --format");
    if (gcc_version && format != EXPORT_GCC)
        return fail_usage(error, "--gcc-version goes with --format gcc");
    if (low_memory && !export_formats[format].has_paths)
        return fail_usage(error,
                          "--low-memory goes with the formats that hold paths, json and propeller");
    if (gcc_version && gcc_major_version(gcc_version) < OLDEST_GCC)
        return fail_usage(error, "--gcc-version is 12 or later: pass $(gcc -dumpversion)");
    if (!output)
        return fail_usage(error, "name the file to write with -o; - is standard output");
    if (g_str_equal(output, "-"))
        return export_formats[format].is_text || !isatty(STDOUT_FILENO) ||
               fail_usage(error, "this format is not for a terminal");
    return check_output_option(output, error);
}

static bool run(char **operands G_GNUC_UNUSED, GError **error)
{
    const char *names[EXPORT_FORMAT_COUNT];
    for (ExportFormat format = 0; format < EXPORT_FORMAT_COUNT; format++)
        names[format] = export_formats[format].name;
    ExportOptions options = {.binaries = binaries,
                             .takes_all = all,
                             .from = from,
                             .low_memory = low_memory,
                             .force = force,
                             .output = output};
    uint32_t format = 0;
    if (!parse_query_options(&selection, &options.query, error) ||
        !option_choice("format", format_name, names, EXPORT_FORMAT_COUNT, &format, error) ||
        !check(format, error))
        return false;
    options.format = format;
    options.gcc_version = gcc_version ? gcc_major_version(gcc_version) : 0;
    return query_export(&options, error);
}

static const GOptionEntry entries[] = {
    LIST_OPTION("binary", &binaries, "A program or library, or its debug file; may be repeated",
                "ELF"),
    FLAG_OPTION("all", &all, "Every program and library that was sampled"),
    LIST_OPTION("from", &from, "Read a JSON profile, or a folder of them; may be repeated",
                "[WEIGHT,]FILE"),
    TEXT_OPTION("format", &format_name, "What to write",
                "json|gcc|llvm|bolt|propeller|pprof|order"),
    TEXT_OPTION("gcc-version", &gcc_version, "The GCC that will read it (default: that in PATH)",
                "VERSION"),
    OUTPUT_OPTION(&output, "Where to write it"),
    FLAG_OPTION("force", &force, "Write a profile that has too few samples to help"),
    FLAG_OPTION("raw", &raw, "No effect: counts are always as observed"),
    FLAG_OPTION("low-memory", &low_memory, "Estimate paths from a quarter as many samples"),
    DATABASE_OPTION(selection),
    FILTER_OPTIONS(selection),
    G_OPTION_ENTRY_NULL,
};

static const Command command = {
    .name = "export",
    .conflicts = (const OptionConflict[]){{"low-memory", "from"}, {"all", "from"}, {0}},
    .summary = "Write a profile for a compiler, or for other tools",
    .example = "pathprof export --all --format json -o app.json",
    .options = entries,
    .execute = run,
};
REGISTER_COMMAND(command);
