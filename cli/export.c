#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/error.h"
#include "base/log.h"
#include "base/output.h"
#include "base/path.h"
#include "cli/export_loops.h"
#include "cli/export_query.h"
#include "compiler/cc/identify.h"
#include "compiler/discriminators.h"
#include "compiler/formats/afdo.h"
#include "compiler/formats/bolt.h"
#include "compiler/formats/json_profile.h"
#include "compiler/formats/llvm.h"
#include "compiler/formats/pprof.h"
#include "compiler/formats/propeller.h"
#include "compiler/sources.h"
#include "estimator/model.h"

#define GAP_WORTH_A_WARNING 0.1

enum {
    SMALL_MODEL_STEPS = 750000,
};

typedef enum {
    SOURCES_UNUSED,
    SOURCES_WELCOME,
    SOURCES_NEEDED, /* and it knows a function only by its name */
} SourceUse;

typedef struct {
    QueryOptions query;
    char *from, *format, *output, *gcc_version;
    gboolean raw, small;
} Options;

typedef struct {
    const char *name;
    SourceUse sources;
    bool with_paths, is_text;
    /* The second is for a format that needs the program's file, and has no `write`. */
    GBytes *(*write)(const Feedback *feedback, const Options *options, GError **error);
    GBytes *(*write_with_file)(const Feedback *feedback, ModuleFile *file, GError **error);
} Format;

static const Command command;

static void options_clear(Options *options)
{
    query_options_clear(&options->query);
    g_free(options->from);
    g_free(options->format);
    g_free(options->output);
    g_free(options->gcc_version);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Options, options_clear)

static GBytes *as_json(const Feedback *feedback, const Options *options G_GNUC_UNUSED,
                       GError **error G_GNUC_UNUSED)
{
    return json_profile_write(feedback);
}

static GBytes *as_gcc(const Feedback *feedback, const Options *options, GError **error)
{
    if (options->gcc_version)
        return afdo_write(feedback, gcc_major_version(options->gcc_version), error);
    Compiler compiler;
    if (compiler_identify("gcc", &compiler, NULL) && compiler.family == COMPILER_GCC &&
        compiler.version >= OLDEST_GCC)
        return afdo_write(feedback, compiler.version, error);
    fail(error,
         "the layout depends on GCC's version, and no gcc of version %d or later is in PATH; name "
         "the version with --gcc-version",
         OLDEST_GCC);
    return NULL;
}

static GBytes *as_llvm(const Feedback *feedback, const Options *options G_GNUC_UNUSED,
                       GError **error)
{
    return llvm_write(feedback, LLVM_CUT_NAMES, error);
}

static GBytes *as_bolt(const Feedback *feedback, const Options *options G_GNUC_UNUSED,
                       GError **error)
{
    return bolt_write(feedback, error);
}

static GBytes *as_pprof(const Feedback *feedback, const Options *options G_GNUC_UNUSED,
                        GError **error)
{
    return pprof_write(feedback, error);
}

static GBytes *as_propeller(const Feedback *feedback, ModuleFile *file, GError **error)
{
    g_auto(LlvmBlocks) map = llvm_blocks_new();
    if (!file)
        fail(error, "this format needs the list of blocks in %s; name that program with --binary",
             feedback->module->path);
    else if (module_file_llvm_blocks(file, feedback, &map, error))
        return propeller_write(feedback, &map, error);
    return NULL;
}

static const Format formats[] = {
    {"json", SOURCES_WELCOME, .with_paths = true, .is_text = true, .write = as_json},
    {"gcc", SOURCES_NEEDED, .write = as_gcc},
    {"llvm", SOURCES_NEEDED, .is_text = true, .write = as_llvm},
    {"bolt", SOURCES_UNUSED, .is_text = true, .write = as_bolt},
    {"propeller", SOURCES_UNUSED, .with_paths = true, .is_text = true,
     .write_with_file = as_propeller},
    {"pprof", SOURCES_WELCOME, .write = as_pprof},
};

/* A file that was named with --from is there only to give source lines, so it must. */
static bool add_sources(Feedback *feedback, const Options *options, const Format *format,
                        ModuleFile *file, GError **error)
{
    if (format->sources == SOURCES_UNUSED || (options->from && !file))
        return true;
    g_autoptr(GError) problem = NULL;
    if (!file)
        fail(&problem,
             "%s is gone or was rebuilt; name a copy of it or its debug file with --binary",
             feedback->module->path);
    else if (module_file_annotate(file, feedback, &problem))
        return true;
    if (format->sources == SOURCES_NEEDED || options->from)
        return fail(error, "%s", problem->message);
    log_line("the export has only addresses, because %s", problem->message);
    return true;
}

static Feedback *load_json(const Options *options, ModuleFile **file, GError **error)
{
    g_autoptr(Feedback) feedback = feedback_load(options->from, error);
    const char *binary = options->query.binary;
    if (feedback && binary &&
        !(module_file_check(feedback->module, binary, error) &&
          (*file = module_file_open(feedback->module, binary, error))))
        return NULL;
    return g_steal_pointer(&feedback);
}

static Feedback *load(const Options *options, const Format *format, ModuleFile **file,
                      GError **error)
{
    ExportDetail detail = {options->raw, format->with_paths,
                           options->small ? SMALL_MODEL_STEPS : USUAL_MODEL_STEPS};
    bool takes_loops = format->write == as_json && !options->from;
    g_autoptr(Feedback) feedback = takes_loops ? export_without_samples(&options->query) : NULL;
    if (!feedback) {
        feedback = options->from ? load_json(options, file, error)
                                 : export_query(&options->query, detail, file, error);
        if (!feedback || !add_sources(feedback, options, format, *file, error))
            return NULL;
    }
    if (takes_loops && !export_add_loops(&options->query, feedback, error))
        return NULL;
    return g_steal_pointer(&feedback);
}

static void warn_of_namesakes(const Feedback *feedback)
{
    g_autoptr(GPtrArray) clashes = g_ptr_array_new();
    g_ptr_array_unref(feedback_by_name(feedback, clashes));
    if (clashes->len > 0)
        log_line("different static functions share a name (%s%s), and this format keeps only the "
                 "hottest; 'pathprof cc' gives each its own counts",
                 (const char *)clashes->pdata[0], clashes->len > 1 ? ", and others" : "");
}

static bool fit_lines(Feedback *feedback, const Format *format, GError **error)
{
    Producer reader = format->write == as_gcc ? PRODUCER_GCC : PRODUCER_OTHER;
    double share = feedback_share_of_other(feedback, reader);
    if (share > GAP_WORTH_A_WARNING)
        log_line("%.0f%% of the counts are of code that %s did not build, so lines with several "
                 "blocks are left out; record a build by that compiler",
                 100 * share, reader == PRODUCER_GCC ? "GCC" : "Clang");
    llvm_join_coroutines(feedback);
    return feedback_fit_discriminators(feedback, reader, error);
}

static bool export(const Options *options, const Format *format, GError **error)
{
    g_autoptr(ModuleFile) file = NULL;
    g_autoptr(Feedback) feedback = load(options, format, &file, error);
    if (!feedback)
        return false;
    if (format->sources == SOURCES_NEEDED && !fit_lines(feedback, format, error))
        return false;
    g_autoptr(GBytes) contents = format->write ? format->write(feedback, options, error)
                                               : format->write_with_file(feedback, file, error);
    if (!contents)
        return false;
    if (format->sources == SOURCES_NEEDED)
        warn_of_namesakes(feedback);
    double lacking = feedback_share_without_lines(feedback);
    if (format->sources != SOURCES_UNUSED && feedback->functions->len > 0 &&
        lacking > GAP_WORTH_A_WARNING)
        log_line("%.0f%% of the code that ran has no source lines, so a compiler cannot use its "
                 "counts; build every file with -g",
                 100 * lacking);
    return output_write(options->output, contents,
                        INPUTS(options->from ?: query_database(&options->query)), error);
}

/* NULL if there is none. */
static const char *misuse_of(const Options *options, const Format *format)
{
    const QueryOptions *query = &options->query;
    if (!options->from && !query->binary)
        return "name the program or library with --binary, or a JSON profile with --from";
    if (options->from && (query->db || query->source || query->weighting || query->times.since ||
                          query->times.until || options->raw))
        return "--db, --since, --until, --source, --weighting and --raw are for a database, which "
               "--from replaces";
    if (!options->format)
        return "choose a format with --format";
    if (format->write != as_gcc && options->gcc_version)
        return "--gcc-version goes with --format gcc";
    if (options->small && !format->with_paths)
        return "--low-memory goes with the formats that hold paths, json and propeller";
    if (options->gcc_version && gcc_major_version(options->gcc_version) < OLDEST_GCC)
        return "--gcc-version is 12 or later: pass $(gcc -dumpversion)";
    if (!options->output)
        return "name the file to write with -o; - is standard output";
    if (strcmp(options->output, "-") == 0)
        return !format->is_text && isatty(STDOUT_FILENO) ? "this format is not for a terminal"
                                                         : NULL;
    if (output_is_precious(options->output))
        return "-o names a program, a debug file or a database, which would be lost";
    if (format->write != as_json && options->from &&
        path_is_same_file(options->from, options->output))
        return "-o names one of the inputs, which would be lost";
    return NULL;
}

static int run(int argc, char **argv)
{
    g_auto(Options) options = {0};
    const GOptionEntry entries[] = {
        TEXT_OPTION("binary", &options.query.binary, "The program or library, or its debug file",
                    "ELF"),
        TEXT_OPTION("from", &options.from, "Read a JSON profile instead of a database", "FILE"),
        TEXT_OPTION("format", &options.format, "What to write",
                    "json|gcc|llvm|bolt|propeller|pprof"),
        TEXT_OPTION("gcc-version", &options.gcc_version,
                    "The GCC that will read it (default: that in PATH)", "VERSION"),
        {"output", 'o', 0, G_OPTION_ARG_FILENAME, &options.output, "Where to write it", "FILE"},
        FLAG_OPTION("raw", &options.raw, "Leave the counts as observed, without repair"),
        FLAG_OPTION("low-memory", &options.small, "Estimate paths from a quarter as many samples"),
        QUERY_SELECTION_OPTIONS(options.query),
        G_OPTION_ENTRY_NULL,
    };
    const char *names[G_N_ELEMENTS(formats)];
    for (size_t i = 0; i < G_N_ELEMENTS(formats); i++)
        names[i] = formats[i].name;
    uint32_t chosen = 0;
    if (!command_parse(&command, entries, &argc, &argv) ||
        !query_options_check(&command, &options.query) ||
        !option_choice(&command, "format", options.format, names, G_N_ELEMENTS(names), &chosen))
        return EXIT_USAGE;
    const char *misuse = misuse_of(&options, &formats[chosen]);
    if (misuse)
        return command_misused(&command, "%s", misuse);

    g_autoptr(GError) error = NULL;
    return export(&options, &formats[chosen], &error) ? EXIT_SUCCESS : command_failed(error);
}

static const Command command = {
    .name = "export",
    .conflicts = (const OptionConflict[]){{"low-memory", "from"}, {0}},
    .summary = "Write a profile for a compiler, or for other tools",
    .example = "pathprof export --binary ./app --format llvm -o app.prof",
    .run = run,
};
REGISTER_COMMAND(command);
