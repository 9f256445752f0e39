/* A run that has no use for an option must not get it: Clang warns, and -Werror fails. */
#include "compiler/cc/flags.h"

#include <string.h>

#include "base/error.h"
#include "compiler/cc/clang.h"
#include "compiler/cc/cmake.h"
#include "compiler/cc/foreign.h"
#include "compiler/cc/notice.h"
#include "compiler/cc/plugin.h"
#include "compiler/cc/unit.h"
#include "compiler/discriminators.h"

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

bool takes_counts(const CompilerCall *call, Compiler compiler)
{
    return optimizes_sources(call, compiler) || optimizes_objects(call);
}

static void explain_missing_marks(const CompilerCall *call, Compiler gcc)
{
    g_auto(CmakeBuild) cmake = call->uses_lto ? cmake_build_of(call) : (CmakeBuild){0};
    if (!optimizes(call, gcc))
        notice_once(call, "%s gets no marks, because it is compiled without optimization; add -O2",
                    (const char *)call->sources->pdata[0]);
    else if (cmake.links_without_us)
        notice_once(call, "this build gets no marks, because with -flto the link writes them; give "
                          "CMAKE_C_LINKER_LAUNCHER and CMAKE_CXX_LINKER_LAUNCHER the value of the "
                          "compiler's launcher");
}

GStrv flags_to_mark(const CompilerCall *call, Compiler compiler)
{
    g_autoptr(GStrvBuilder) flags = g_strv_builder_new();
    bool compiles = call->sources->len > 0;
    if (compiles)
        g_strv_builder_add(flags, "-g");
    if (compiler.family == COMPILER_CLANG && compiles)
        g_strv_builder_add(flags, "-fdebug-info-for-profiling");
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
        if (compiles)
            explain_missing_marks(call, compiler);
    }
    return g_strv_builder_end(flags);
}

/* What the profile has of one source. */
typedef struct {
    Definitions *definitions;
    const char *unit;
    ProfileView view;
} Match;

static void match_clear(Match *match)
{
    definitions_free(match->definitions);
    profile_view_clear(&match->view);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Match, match_clear)

static Match match_source(const CompilerCall *call, const ProfileIndex *index, const char *source)
{
    Match match = {.definitions = definitions_read(source)};
    match.unit = unit_of_source(index, source, match.definitions);
    g_autofree char *suffix = clang_unique_suffix(call, source);
    match.view = profile_view_of(index, source, match.unit, match.definitions, suffix);
    return match;
}

/* A link that optimizes must have the shared view. */
static bool serves_one_source(const CompilerCall *call)
{
    return call->sources->len == 1 && !optimizes_objects(call);
}

static bool has_block_counts(CachedProfile *profile, Compiler compiler)
{
    GccVersions marked_by = 0;
    if (compiler.family == COMPILER_GCC)
        g_free(profile_for_plugin(profile, &marked_by, NULL));
    return marked_by & gcc_versions_of(compiler.version);
}

/* The plugin knows a static function by its file's name too, and among namesakes by its path. */
static bool has_moved(const char *source, const char *unit)
{
    g_autofree char *path = g_canonicalize_filename(source, NULL);
    return unit && strcmp(path, unit) != 0;
}

bool sources_need_own_flags(const CompilerCall *call, Compiler compiler, CachedProfile *profile)
{
    /* The compiler refuses one output for several sources, and a header gives no object. */
    if (!optimizes_sources(call, compiler) || serves_one_source(call) || call->own_profile ||
        (!call->links && call->output) || call->precompiles_header)
        return false;
    bool by_blocks = has_block_counts(profile, compiler);
    const ProfileIndex *index = profile_index(profile, NULL);
    for (guint i = 0; index && i < call->sources->len; i++) {
        g_auto(Match) match = match_source(call, index, call->sources->pdata[i]);
        if (by_blocks ? has_moved(call->sources->pdata[i], match.unit)
                      : profile_view_is_needed(&match.view))
            return true;
    }
    return false;
}

/* The new build is marked too, if it has debug information, and so can be profiled in its turn. */
static bool add_block_counts(GStrvBuilder *flags, const CompilerCall *call, Compiler gcc,
                             CachedProfile *profile, bool *added, GError **error)
{
    GccVersions marked_by = 0;
    g_autofree char *path = profile_for_plugin(profile, &marked_by, error);
    if (!path || !marked_by)
        return path;
    /* Each version of GCC has other blocks, so only counts by line carry over. */
    if (!(marked_by & gcc_versions_of(gcc.version))) {
        notice_once(call,
                    BY_LINE ": the profile has the marks of GCC %d, and %s is GCC %u; record a "
                            "build that this compiler marked",
                    __builtin_ctzll(marked_by), compiler_call_program(call), gcc.version);
        return true;
    }
    *added = plugin_add_or_warn(flags, call, gcc, BY_LINE);
    if (*added)
        g_strv_builder_add(flags, PLUGIN_MARKS);
    if (*added && call->sources->len > 0) {
        g_autofree char *counts = g_strconcat("-fplugin-arg-pathprof-counts=", path, NULL);
        g_strv_builder_add_many(flags, counts, "-fbranch-probabilities", GCC_REPORTS_CRASHES, NULL);
    }
    return true;
}

static bool add_line_counts(GStrvBuilder *flags, const CompilerCall *call, Compiler compiler,
                            CachedProfile *profile, const ProfileView *view, GError **error)
{
    g_autofree char *path = profile_for_compiler(profile, compiler, view, error);
    if (!path)
        return false;
    g_autofree char *use = g_strconcat(
        compiler.family == COMPILER_GCC ? "-fauto-profile=" : "-fprofile-sample-use=", path, NULL);
    g_strv_builder_add(flags, use);
    if (compiler.family == COMPILER_GCC)
        g_strv_builder_add(flags, GCC_REPORTS_CRASHES);
    else if (optimizes_sources(call, compiler))
        clang_add_profile_flags(flags, call, compiler);
    return true;
}

static void explain_losses(const CompilerCall *call, Compiler compiler, CachedProfile *profile,
                           const char *source, const Match *match)
{
    if (match->view.is_foreign)
        foreign_check_source(call, profile, source, match->definitions);
    if (match->view.lacks_unique_names)
        notice_once(call,
                    "the static functions of %s get no counts, because their names are unique only "
                    "in this build; give the profiled one -funique-internal-linkage-names too",
                    source);
    const GPtrArray *entries =
        match->unit ? g_hash_table_lookup(profile_index(profile, NULL)->sources, match->unit)
                    : NULL;
    if (entries &&
        producer_differs(((const IndexEntry *)entries->pdata[0])->producer, producer_of(compiler)))
        notice_once(
            call,
            "%s gets only some of its counts, because %s did not build the profiled program; "
            "record a build by this compiler",
            source, compiler.family == COMPILER_GCC ? "GCC" : "Clang");
}

GStrv flags_to_optimize(const CompilerCall *call, Compiler compiler, CachedProfile *profile,
                        GError **error)
{
    g_autoptr(GStrvBuilder) flags = g_strv_builder_new();
    if (call->sources->len > 0 && !optimizes(call, compiler))
        notice_once(call, "%s gets no counts, because it is compiled without optimization; add -O2",
                    (const char *)call->sources->pdata[0]);
    if (!takes_counts(call, compiler))
        return g_strv_builder_end(flags);
    if (call->own_profile) {
        fail(error, "%s cannot be combined with --profile; leave one of them out",
             call->own_profile);
        return NULL;
    }
    const ProfileIndex *index = profile_index(profile, error);
    bool by_blocks = false;
    if (!index || (compiler.family == COMPILER_GCC &&
                   !add_block_counts(flags, call, compiler, profile, &by_blocks, error)))
        return NULL;

    g_auto(Match) match = {0};
    for (guint i = 0; i < call->sources->len; i++) {
        match_clear(&match);
        match = match_source(call, index, call->sources->pdata[i]);
        explain_losses(call, compiler, profile, call->sources->pdata[i], &match);
    }
    if (by_blocks && call->sources->len == 1) {
        g_autofree char *unit = g_strconcat("-fplugin-arg-pathprof-unit=", match.unit, NULL);
        g_strv_builder_add(flags, unit);
    }
    /* GCC keeps the counts in its objects, whereas Clang reads them again as it links. */
    bool by_line =
        !by_blocks && (compiler.family == COMPILER_CLANG || optimizes_sources(call, compiler));
    const ProfileView *view = serves_one_source(call) ? &match.view : &(ProfileView){0};
    if (by_line && !add_line_counts(flags, call, compiler, profile, view, error))
        return NULL;
    return g_strv_builder_end(flags);
}
