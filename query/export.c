#include "query/export.h"

#include "base/error.h"
#include "base/log.h"
#include "base/output.h"
#include "compiler/cc/toolchain.h"
#include "compiler/check/enough.h"
#include "compiler/formats/afdo.h"
#include "compiler/formats/bolt.h"
#include "compiler/formats/function_order.h"
#include "compiler/formats/json_profile.h"
#include "compiler/formats/llvm.h"
#include "compiler/formats/pprof.h"
#include "compiler/formats/propeller.h"
#include "compiler/lines/discriminators.h"
#include "compiler/module_file.h"
#include "compiler/sum/profile_sum.h"
#include "query/export_input.h"

#define GAP_WORTH_A_WARNING 0.1

/* What a format is written from. */
struct Export {
    const ExportOptions *options;
    ExportInput input;
    ModuleProfile *profile; /* the sum of the input's modules, for any format but JSON */
    char *file;             /* that of the first module, or NULL */
};

static void export_clear(Export *export)
{
    export_input_clear(&export->input);
    module_profile_free(export->profile);
    g_free(export->file);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Export, export_clear)

static GBytes *as_json(const Export *export, GError **error G_GNUC_UNUSED)
{
    return json_profile_write(export->input.modules);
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

static GBytes *as_order(const Export *export, GError **error)
{
    return function_order_write(export->profile, error);
}

static GBytes *as_propeller(const Export *export, GError **error)
{
    g_auto(LlvmBlocks) map = llvm_blocks_new();
    const Module *module = export->profile->module;
    if (!export->file) {
        fail(error, "this format needs the list of blocks in %s; name that program with --binary",
             module->path);
        return NULL;
    }
    g_autoptr(ModuleFile) file = module_file_open(module, export->file, error);
    return file && module_file_llvm_blocks(file, export->profile, &map, error)
               ? propeller_write(export->profile, &map, error)
               : NULL;
}

const ExportFormatInfo export_formats[EXPORT_FORMAT_COUNT] = {
    [EXPORT_JSON] = {"json", as_json, SOURCES_OPTIONAL, .has_paths = true, .is_text = true},
    [EXPORT_GCC] = {"gcc", as_gcc, SOURCES_NEEDED, .is_text = false},
    [EXPORT_LLVM] = {"llvm", as_llvm, SOURCES_NEEDED, .is_text = true},
    [EXPORT_BOLT] = {"bolt", as_bolt, SOURCES_UNUSED, .is_text = true},
    [EXPORT_PROPELLER] = {"propeller", as_propeller, SOURCES_UNUSED, .has_paths = true,
                          .is_text = true},
    [EXPORT_PPROF] = {"pprof", as_pprof, SOURCES_OPTIONAL, .is_text = false},
    [EXPORT_ORDER] = {"order", as_order, SOURCES_OPTIONAL, .is_text = true},
};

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

static bool require_enough(const GPtrArray *modules, GError **error)
{
    for (guint i = 0; i < modules->len; i++)
        if (((const ModuleProfile *)modules->pdata[i])->blocks->len > 0)
            return profile_require_enough(modules, error);
    return true;
}

/* Of the code that ran in the modules that have any lines. */
static double share_without_lines(const GPtrArray *modules)
{
    double all = 0, lacking = 0;
    for (guint i = 0; i < modules->len; i++) {
        const ModuleProfile *profile = modules->pdata[i];
        double total = profile->functions->len > 0 ? module_profile_total(profile) : 0;
        all += total;
        lacking += total * module_profile_share_without_lines(profile);
    }
    return lacking / (all ?: 1);
}

static bool add_up(Export *export, GError **error)
{
    GPtrArray *modules = export->input.modules;
    ExportFormat format = export->options->format;
    export->file = g_strdup(g_hash_table_lookup(export->input.files, modules->pdata[0]));
    if (profiles_mix_weightings(modules))
        log_line("the profiles " MIXED_WEIGHTINGS);
    profiles_weigh(modules);
    profiles_align(modules);
    export->profile = profiles_add(modules);
    if (export->profile->blocks->len == 0 && export->profile->functions->len == 0)
        return fail(error, "the profile has only loops, which only the format json holds");
    return export_formats[format].sources != SOURCES_NEEDED ||
           fit_lines(export->profile, format, error);
}

bool query_export(const ExportOptions *options, GError **error)
{
    const ExportFormatInfo *format = &export_formats[options->format];
    g_auto(Export) export = {options, .input.format = format};
    if (!export_input_read(&export.input, options, error) ||
        (!options->force && !require_enough(export.input.modules, error)))
        return false;
    double lacking = share_without_lines(export.input.modules);
    if (options->format != EXPORT_JSON && !add_up(&export, error))
        return false;
    g_autoptr(GBytes) contents = format->write(&export, error);
    if (!contents)
        return false;
    if (format->sources == SOURCES_NEEDED)
        warn_of_shared_names(export.profile);
    if (format->sources != SOURCES_UNUSED && lacking > GAP_WORTH_A_WARNING)
        log_line("%.0f%% of the code that ran has no source lines, so a compiler cannot use its "
                 "counts; build every file with -g",
                 100 * lacking);
    return output_write(options->output, contents, (const char *const *)export.input.paths, error);
}
