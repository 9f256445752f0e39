#include "query/export.h"

#include "base/error.h"
#include "base/log.h"
#include "base/output.h"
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
#include "query/feedback.h"

#define GAP_WORTH_A_WARNING 0.1

typedef enum {
    SOURCES_UNUSED,
    SOURCES_OPTIONAL,
    SOURCES_NEEDED, /* such a format also knows a function only by its name */
} SourceUse;

/* What a format is written from. */
typedef struct {
    const ExportOptions *options;
    Feedback *feedback;
    ModuleFile *file; /* NULL if it is gone, or was not named beside a JSON profile */
} Export;

typedef struct {
    const char *name;
    GBytes *(*write)(const Export *export, GError **error);
    SourceUse sources;
    bool has_paths, is_text;
} Format;

static void export_clear(Export *export)
{
    feedback_free(export->feedback);
    module_file_free(export->file);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Export, export_clear)

static GBytes *as_json(const Export *export, GError **error G_GNUC_UNUSED)
{
    return json_profile_write(export->feedback);
}

static GBytes *as_gcc(const Export *export, GError **error)
{
    if (export->options->gcc_version)
        return afdo_write(export->feedback, export->options->gcc_version, error);
    Compiler compiler;
    if (compiler_identify("gcc", &compiler, NULL) && compiler.family == COMPILER_GCC &&
        compiler.version >= OLDEST_GCC)
        return afdo_write(export->feedback, compiler.version, error);
    fail(error,
         "the layout depends on GCC's version, and no gcc of version %d or later is in PATH; name "
         "the version with --gcc-version",
         OLDEST_GCC);
    return NULL;
}

static GBytes *as_llvm(const Export *export, GError **error)
{
    return llvm_write(export->feedback, LLVM_CUT_NAMES, error);
}

static GBytes *as_bolt(const Export *export, GError **error)
{
    return bolt_write(export->feedback, error);
}

static GBytes *as_pprof(const Export *export, GError **error)
{
    return pprof_write(export->feedback, error);
}

static GBytes *as_propeller(const Export *export, GError **error)
{
    g_auto(LlvmBlocks) map = llvm_blocks_new();
    if (!export->file)
        fail(error, "this format needs the list of blocks in %s; name that program with --binary",
             export->feedback->module->path);
    else if (module_file_llvm_blocks(export->file, export->feedback, &map, error))
        return propeller_write(export->feedback, &map, error);
    return NULL;
}

static const Format formats[EXPORT_FORMAT_COUNT] = {
    [EXPORT_JSON] = {"json", as_json, SOURCES_OPTIONAL, .has_paths = true, .is_text = true},
    [EXPORT_GCC] = {"gcc", as_gcc, SOURCES_NEEDED, .is_text = false},
    [EXPORT_LLVM] = {"llvm", as_llvm, SOURCES_NEEDED, .is_text = true},
    [EXPORT_BOLT] = {"bolt", as_bolt, SOURCES_UNUSED, .is_text = true},
    [EXPORT_PROPELLER] = {"propeller", as_propeller, SOURCES_UNUSED, .has_paths = true,
                          .is_text = true},
    [EXPORT_PPROF] = {"pprof", as_pprof, SOURCES_OPTIONAL, .is_text = false},
};

const char *export_format_name(ExportFormat format)
{
    return formats[format].name;
}

bool export_format_is_text(ExportFormat format)
{
    return formats[format].is_text;
}

bool export_format_has_paths(ExportFormat format)
{
    return formats[format].has_paths;
}

/* Beside a JSON profile, a file is named only to give source lines, so it must give them. */
static bool add_sources(Export *export, GError **error)
{
    SourceUse use = formats[export->options->format].sources;
    if (use == SOURCES_UNUSED)
        return true;
    g_autoptr(GError) problem = NULL;
    if (!export->file)
        fail(&problem,
             "%s is gone or was rebuilt; name a copy of it or its debug file with --binary",
             export->feedback->module->path);
    else if (module_file_annotate(export->file, export->feedback, &problem))
        return true;
    if (use == SOURCES_NEEDED || export->options->from)
        return fail(error, "%s", problem->message);
    log_line("the export has only addresses, because %s", problem->message);
    return true;
}

static bool read_json(Export *export, GError **error)
{
    if (!(export->feedback = feedback_load(export->options->from, error)))
        return false;
    const Module *module = export->feedback->module;
    const char *binary = export->options->query.binary;
    return !binary ||
           (module_file_check(module, binary, error) &&
            (export->file = module_file_open(module, binary, error)) && add_sources(export, error));
}

static bool read_database(Export *export, GError **error)
{
    const ExportOptions *options = export->options;
    g_autoptr(Query) query = query_open(&options->query, error);
    if (!query)
        return false;
    bool takes_loops = options->format == EXPORT_JSON;
    export->feedback = takes_loops ? query_feedback_for_loops(query) : NULL;
    if (!export->feedback) {
        FeedbackOptions how = {.raw = options->raw};
        if (formats[options->format].has_paths)
            how.model_steps = USUAL_MODEL_STEPS / (options->low_memory ? 4 : 1);
        export->feedback = query_feedback(query, how, &export->file, error);
        /* The profile and the DWARF can both be large, so they are not in memory together. */
        g_clear_pointer(&query, query_free);
        if (!export->feedback || !add_sources(export, error))
            return false;
    }
    return !takes_loops || query_add_loops(options->query.db, export->feedback, error);
}

static void warn_of_shared_names(const Feedback *feedback)
{
    g_autoptr(GPtrArray) clashes = g_ptr_array_new();
    g_ptr_array_unref(feedback_by_name(feedback, clashes));
    if (clashes->len > 0)
        log_line("different static functions share a name (%s%s), and this format keeps only the "
                 "hottest; 'pathprof cc' gives each its own counts",
                 (const char *)clashes->pdata[0], clashes->len > 1 ? ", and others" : "");
}

static bool fit_lines(Feedback *feedback, ExportFormat format, GError **error)
{
    Producer reader = format == EXPORT_GCC ? PRODUCER_GCC : PRODUCER_OTHER;
    double share = feedback_share_of_other(feedback, reader);
    if (share > GAP_WORTH_A_WARNING)
        log_line("%.0f%% of the counts are of code that %s did not build, so lines with several "
                 "blocks are left out; record a build by that compiler",
                 100 * share, reader == PRODUCER_GCC ? "GCC" : "Clang");
    llvm_join_coroutines(feedback);
    return feedback_fit_discriminators(feedback, reader, error);
}

bool query_export(const ExportOptions *options, GError **error)
{
    const Format *format = &formats[options->format];
    g_auto(Export) export = {.options = options};
    if (!(options->from ? read_json : read_database)(&export, error))
        return false;
    Feedback *feedback = export.feedback;
    if (format->sources == SOURCES_NEEDED && !fit_lines(feedback, options->format, error))
        return false;
    g_autoptr(GBytes) contents = format->write(&export, error);
    if (!contents)
        return false;
    if (format->sources == SOURCES_NEEDED)
        warn_of_shared_names(feedback);
    double lacking = feedback_share_without_lines(feedback);
    if (format->sources != SOURCES_UNUSED && feedback->functions->len > 0 &&
        lacking > GAP_WORTH_A_WARNING)
        log_line("%.0f%% of the code that ran has no source lines, so a compiler cannot use its "
                 "counts; build every file with -g",
                 100 * lacking);
    return output_write(options->output, contents,
                        INPUTS(options->from ?: query_database(options->query.db)), error);
}
