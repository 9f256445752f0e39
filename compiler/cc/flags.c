/* A run that has no use for an option must not get it: Clang warns, and -Werror fails. */
#include "compiler/cc/flags.h"

#include <string.h>

#include "base/error.h"
#include "base/sorted_lines.h"
#include "compiler/cc/clang_flags.h"
#include "compiler/cc/coin_tosses.h"
#include "compiler/cc/diagnostics.h"
#include "compiler/cc/notice.h"
#include "compiler/cc/plugin.h"
#include "compiler/cc/receipt.h"
#include "compiler/sum/profile_sum.h"

#define BY_LINE "using counts by line, which gain less"

static bool optimizes(const CompilerCall *call, Compiler compiler)
{
    if (!call->level)
        return compiler.optimizes_by_default;
    return strcmp(call->level, "-O0") != 0 && strcmp(call->level, "--optimize=0") != 0;
}

static bool optimizes_sources(const CompilerCall *call, Compiler compiler)
{
    return call->sources->len > 0 && optimizes(call, compiler);
}

static bool optimizes_objects(const CompilerCall *call)
{
    return (call->links && call->uses_lto) || call->is_thin_backend;
}

bool flags_take_counts(const CompilerCall *call, Compiler compiler)
{
    return optimizes_sources(call, compiler) || optimizes_objects(call);
}

GStrv flags_to_mark(const CompilerCall *call, Compiler compiler)
{
    g_autoptr(GStrvBuilder) flags = g_strv_builder_new();
    bool compiles = call->sources->len > 0;
    if (compiles)
        g_strv_builder_add(flags, "-g");
    if (compiler.family == COMPILER_CLANG)
        clang_flags_to_mark(flags, call, compiler);
    /*
     * A debug file is matched by build id, which some compilers do not add. The user's own option
     * comes later, and wins. An object from a partial link would bring its id into the program.
     */
    if (compiler_call_links_program(call))
        g_strv_builder_add(flags, "-Wl,--build-id");
    /* GCC optimizes the objects of -flto in any link, whatever its options. */
    if (compiler.family == COMPILER_GCC && (compiles || call->links) &&
        plugin_add_or_warn(flags, call, compiler,
                           "making no marks, so this build can get counts only by line")) {
        g_strv_builder_add(flags, PLUGIN_MARKS);
        if (optimizes_sources(call, compiler))
            diagnose_lto(call, "gets no marks");
        else if (compiles)
            notice_once(call,
                        "%s gets no marks, because it is compiled without optimization; add -O2",
                        (const char *)call->sources->pdata[0]);
    }
    return g_strv_builder_end(flags);
}

/* A link that optimizes must have the conversion that all sources share. */
static bool serves_one_source(const CompilerCall *call)
{
    return call->sources->len == 1 && !optimizes_objects(call);
}

/* Those of the modules that have the source, since a profile's modules may be built differently. */
static GccVersions marks_for(const ProfileIndex *index, const SourceMatch *source)
{
    if (!source->unit)
        return index->marked_by;
    const GPtrArray *entries = profile_index_of_source(index, source->unit);
    GccVersions marked_by = 0;
    for (guint i = 0; i < entries->len; i++)
        marked_by |= ((const IndexEntry *)entries->pdata[i])->marked_by;
    return marked_by;
}

bool sources_need_own_flags(const CompilerCall *call, Compiler compiler, CachedProfile *profile)
{
    /* The compiler refuses one output for several sources, and a header gives no object. */
    if (!optimizes_sources(call, compiler) || serves_one_source(call) || call->own_profile ||
        (!call->links && call->output) || call->precompiles_header)
        return false;
    const ProfileIndex *index = cached_profile_index(profile, NULL);
    for (guint i = 0; index && i < call->sources->len; i++) {
        g_auto(SourceMatch) source = source_match(index, call->sources->pdata[i]);
        g_auto(NameRemap) remap = name_remap_of(index, call, &source);
        /* The plugin must be told the old path, by which it knows the static functions. */
        bool has_moved = source.unit && strcmp(source.path, source.unit) != 0;
        bool has_marks = compiler_has_marks(compiler, marks_for(index, &source));
        if (has_marks != compiler_has_marks(compiler, index->marked_by) ||
            (has_marks ? has_moved : name_remap_is_needed(&remap)))
            return true;
    }
    return false;
}

/* The new build is marked too, if it has debug information, and so can be profiled in its turn. */
static bool add_plugin(GStrvBuilder *flags, const CompilerCall *call, Compiler gcc,
                       GccVersions marked_by)
{
    if (compiler_has_marks(gcc, marked_by) && plugin_add_or_warn(flags, call, gcc, BY_LINE)) {
        g_strv_builder_add_many(flags, PLUGIN_MARKS, "-fplugin-arg-pathprof-optimize", NULL);
        return true;
    }
    if (marked_by && !compiler_has_marks(gcc, marked_by))
        notice_once(call,
                    BY_LINE ": the profile has the marks of GCC %d, and %s is GCC %u; record a "
                            "build that this compiler marked",
                    __builtin_ctzll(marked_by), compiler_call_program(call), gcc.version);
    return false;
}

static bool add_block_counts(GStrvBuilder *flags, CachedProfile *profile, GError **error)
{
    g_autofree char *path = cached_profile_by_mark(profile, error);
    if (!path)
        return false;
    words_add(flags, "-fplugin-arg-pathprof-counts=%s", path);
    g_strv_builder_add_many(flags, "-fbranch-probabilities", GCC_REPORTS_CRASHES, NULL);
    return true;
}

/* A link needs them too, since under -flto it runs the passes that use them. */
static bool add_hints(GStrvBuilder *flags, CachedProfile *profile, GError **error)
{
    g_autofree char *path = cached_profile_hints(profile, error);
    if (path)
        words_add(flags, "-fplugin-arg-pathprof-hints=%s", path);
    return path != NULL;
}

/* `source` is NULL for the conversion that all share. */
static bool add_line_counts(GStrvBuilder *flags, const CompilerCall *call, Compiler compiler,
                            CachedProfile *profile, const NameRemap *remap,
                            const SourceMatch *source, GError **error)
{
    g_autofree char *path =
        source ? cached_profile_part_by_line(profile, compiler, remap, source, error)
               : cached_profile_by_line(profile, compiler, remap, error);
    if (!path)
        return false;
    words_add(flags, "%s=%s",
              compiler.family == COMPILER_GCC ? "-fauto-profile" : "-fprofile-sample-use", path);
    if (compiler.family == COMPILER_GCC)
        g_strv_builder_add(flags, GCC_REPORTS_CRASHES);
    else
        clang_flags_to_optimize(flags, call, compiler, cached_profile_index(profile, NULL),
                                optimizes_sources(call, compiler));
    return true;
}

GStrv flags_to_optimize(const CompilerCall *call, Compiler compiler, CachedProfile *profile,
                        GError **error)
{
    g_autoptr(GStrvBuilder) flags = g_strv_builder_new();
    if (call->sources->len > 0 && !optimizes(call, compiler))
        notice_once(call, "%s gets no counts, because it is compiled without optimization; add -O2",
                    (const char *)call->sources->pdata[0]);
    if (!flags_take_counts(call, compiler))
        return g_strv_builder_end(flags);
    if (call->own_profile) {
        fail(error, "%s cannot be combined with --profile; leave one of them out",
             call->own_profile);
        return NULL;
    }
    const ProfileIndex *index = cached_profile_index(profile, error);
    if (!index)
        return NULL;
    if (index->mixes_weightings)
        notice_once(call, "the profiles in %s " MIXED_WEIGHTINGS, cached_profile_path(profile));
    g_autoptr(GArray) sources = g_array_new(FALSE, FALSE, sizeof(SourceMatch));
    g_array_set_clear_func(sources, (GDestroyNotify)source_match_clear);
    for (guint i = 0; i < call->sources->len; i++) {
        SourceMatch source = source_match(index, call->sources->pdata[i]);
        g_array_append_val(sources, source);
    }
    GccVersions marked_by =
        sources->len == 1 ? marks_for(index, (SourceMatch *)sources->data) : index->marked_by;
    bool by_blocks =
        compiler.family == COMPILER_GCC && add_plugin(flags, call, compiler, marked_by);
    if (by_blocks && call->sources->len > 0)
        diagnose_lto(call, "optimizes unsampled code for size");
    if (by_blocks && call->sources->len > 0 && !add_block_counts(flags, profile, error))
        return NULL;
    if (by_blocks && !add_hints(flags, profile, error))
        return NULL;
    /* GCC keeps the counts in its objects, whereas Clang reads them again as it links. */
    bool by_line =
        !by_blocks && (compiler.family == COMPILER_CLANG || optimizes_sources(call, compiler));
    for (guint i = 0; i < call->sources->len; i++) {
        const SourceMatch *source = &g_array_index(sources, SourceMatch, i);
        g_auto(NameRemap) remap = name_remap_of(index, call, source);
        diagnose_source(call, compiler, profile, source, &remap);
        if (by_blocks && call->sources->len == 1)
            words_add(flags, "-fplugin-arg-pathprof-unit=%s", source->unit ?: "");
        if (by_line && serves_one_source(call) &&
            !add_line_counts(flags, call, compiler, profile, &remap, source, error))
            return NULL;
    }
    if (by_line && !serves_one_source(call) &&
        !add_line_counts(flags, call, compiler, profile, &(NameRemap){0}, NULL, error))
        return NULL;
    return receipt_add_flags(flags, call, compiler, profile, sources, by_blocks, error)
               ? g_strv_builder_end(flags)
               : NULL;
}

bool flags_keep_moves(GStrvBuilder *flags, const CompilerCall *call, CachedProfile *profile,
                      GError **error)
{
    const ProfileIndex *index = cached_profile_index(profile, error);
    g_autofree char *path = index ? cached_profile_coin_tosses(profile, error) : NULL;
    g_autoptr(GBytes) units = path ? file_map(path, error) : NULL;
    bool keeps = units && g_bytes_get_size(units) > 1;
    for (guint i = 0; keeps && i < call->sources->len; i++) {
        g_auto(SourceMatch) source = source_match(index, call->sources->pdata[i]);
        keeps = source.unit && coin_tosses_has_unit(units, source.unit);
    }
    if (keeps)
        clang_flags_add_llvm_option(flags, call, call->sources->len > 0,
                                    "-x86-cmov-converter=false");
    return units != NULL;
}
