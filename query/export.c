#include "query/export.h"

#include "base/error.h"
#include "base/log.h"
#include "base/output.h"
#include "compiler/cc/toolchain.h"
#include "compiler/check/enough.h"
#include "compiler/formats/afdo.h"
#include "compiler/formats/bolt.h"
#include "compiler/formats/json_profile.h"
#include "compiler/formats/llvm.h"
#include "compiler/formats/pprof.h"
#include "compiler/formats/propeller.h"
#include "compiler/lines/discriminators.h"
#include "compiler/module_file.h"
#include "estimator/model.h"
#include "query/module_profile.h"

#define GAP_WORTH_A_WARNING 0.1

/* What a format is written from. */
struct Export {
    const ExportOptions *options;
    ModuleProfile *profile;
    ModuleFile *file; /* NULL if it is gone, or was not named beside a JSON profile */
};

static void export_clear(Export *export)
{
    module_profile_free(export->profile);
    module_file_free(export->file);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Export, export_clear)

static GBytes *as_json(const Export *export, GError **error G_GNUC_UNUSED)
{
    return json_profile_write(export->profile);
}

static GBytes *as_gcc(const Export *export, GError **error)
{
    if (export->options->gcc_version)
        return afdo_write(export->profile, export->options->gcc_version, error);
    Compiler compiler;
    if (compiler_identify("gcc", &compiler, NULL) && compiler.family == COMPILER_GCC &&
        compiler.version >= OLDEST_GCC)
        return afdo_write(export->profile, compiler.version, error);
    fail(error,
         "the layout depends on GCC's version, and no gcc of version %d or later is in PATH; name "
         "the version with --gcc-version",
         OLDEST_GCC);
    return NULL;
}

static GBytes *as_llvm(const Export *export, GError **error)
{
    return llvm_write(export->profile, LLVM_CUT_NAMES, error);
}

static GBytes *as_bolt(const Export *export, GError **error)
{
    return bolt_write(export->profile, error);
}

static GBytes *as_pprof(const Export *export, GError **error)
{
    return pprof_write(export->profile, error);
}

static GBytes *as_propeller(const Export *export, GError **error)
{
    g_auto(LlvmBlocks) map = llvm_blocks_new();
    if (!export->file)
        fail(error, "this format needs the list of blocks in %s; name that program with --binary",
             export->profile->module->path);
    else if (module_file_llvm_blocks(export->file, export->profile, &map, error))
        return propeller_write(export->profile, &map, error);
    return NULL;
}

const ExportFormatInfo export_formats[EXPORT_FORMAT_COUNT] = {
    [EXPORT_JSON] = {"json", as_json, SOURCES_OPTIONAL, .has_paths = true, .is_text = true},
    [EXPORT_GCC] = {"gcc", as_gcc, SOURCES_NEEDED, .is_text = false},
    [EXPORT_LLVM] = {"llvm", as_llvm, SOURCES_NEEDED, .is_text = true},
    [EXPORT_BOLT] = {"bolt", as_bolt, SOURCES_UNUSED, .is_text = true},
    [EXPORT_PROPELLER] = {"propeller", as_propeller, SOURCES_UNUSED, .has_paths = true,
                          .is_text = true},
    [EXPORT_PPROF] = {"pprof", as_pprof, SOURCES_OPTIONAL, .is_text = false},
};

/* Beside a JSON profile, a file is named only to give source lines, so it must give them. */
static bool add_sources(Export *export, GError **error)
{
    SourceUse use = export_formats[export->options->format].sources;
    if (use == SOURCES_UNUSED)
        return true;
    g_autoptr(GError) problem = NULL;
    if (!export->file)
        fail(&problem,
             "%s is gone or was rebuilt; name a copy of it or its debug file with --binary",
             export->profile->module->path);
    else if (module_file_annotate(export->file, export->profile, &problem))
        return true;
    if (use == SOURCES_NEEDED || export->options->from)
        return fail(error, "%s", problem->message);
    log_line("the export has only addresses, because %s", problem->message);
    return true;
}

static bool read_json(Export *export, GError **error)
{
    if (!(export->profile = json_profile_read_file(export->options->from, error)))
        return false;
    const Module *module = export->profile->module;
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
    export->profile = takes_loops ? query_module_profile_for_loops(query) : NULL;
    if (!export->profile) {
        size_t steps = USUAL_MODEL_STEPS / (options->low_memory ? 4 : 1);
        export->profile = query_module_profile(
            query, export_formats[options->format].has_paths ? steps : 0, &export->file, error);
        /* The profile and the DWARF can both be large, so they are not in memory together. */
        g_clear_pointer(&query, query_free);
        if (!export->profile || !add_sources(export, error))
            return false;
    }
    return !takes_loops || query_add_loops(options->query.db, export->profile, error);
}

static void warn_of_shared_names(const ModuleProfile *profile)
{
    g_autoptr(GTree) names = module_profile_namesakes(profile);
    if (g_tree_nnodes(names) > 0)
        log_line("different static functions share a name (%s%s), and this format keeps only the "
                 "hottest; 'pathprof cc' gives each its own counts",
                 (const char *)g_tree_node_key(g_tree_node_first(names)),
                 g_tree_nnodes(names) > 1 ? ", and others" : "");
}

static bool fit_lines(ModuleProfile *profile, ExportFormat format, GError **error)
{
    Producer reader = format == EXPORT_GCC ? PRODUCER_GCC : PRODUCER_OTHER;
    double share = discriminators_share_of_other(profile, reader);
    if (share > GAP_WORTH_A_WARNING)
        log_line("%.0f%% of the counts are of code that %s did not build, so lines with several "
                 "blocks are left out; record a build by that compiler",
                 100 * share, reader == PRODUCER_GCC ? "GCC" : "Clang");
    llvm_join_coroutines(profile);
    return discriminators_fit(profile, reader, error);
}

bool query_export(const ExportOptions *options, GError **error)
{
    const ExportFormatInfo *format = &export_formats[options->format];
    g_auto(Export) export = {.options = options};
    if (!(options->from ? read_json : read_database)(&export, error))
        return false;
    ModuleProfile *profile = export.profile;
    g_autoptr(GPtrArray) modules = g_ptr_array_new();
    g_ptr_array_add(modules, profile);
    if (!options->force && profile->blocks->len > 0 && !profile_require_enough(modules, error))
        return false;
    if (format->sources == SOURCES_NEEDED && !fit_lines(profile, options->format, error))
        return false;
    g_autoptr(GBytes) contents = format->write(&export, error);
    if (!contents)
        return false;
    if (format->sources == SOURCES_NEEDED)
        warn_of_shared_names(profile);
    double lacking = module_profile_share_without_lines(profile);
    if (format->sources != SOURCES_UNUSED && profile->functions->len > 0 &&
        lacking > GAP_WORTH_A_WARNING)
        log_line("%.0f%% of the code that ran has no source lines, so a compiler cannot use its "
                 "counts; build every file with -g",
                 100 * lacking);
    return output_write(options->output, contents,
                        INPUTS(options->from ?: query_database(options->query.db)), error);
}
