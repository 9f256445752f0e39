/* A run that has no use for an option must not get it: Clang warns, and -Werror fails. */
#include "compiler/cc_flags.h"

#include "base/error.h"
#include "base/log.h"
#include "compiler/cc_plugin.h"
#include "compiler/cc_profile.h"

/* Inference fills in the blocks that have no line of their own, of which C++ has many. */
#define FIRST_CLANG_THAT_INFERS_COUNTS 16

#define BY_LINE "using counts by line, which gain less"

GStrv flags_to_mark(const CompilerCall *call, GError **error)
{
    g_autoptr(GStrvBuilder) flags = g_strv_builder_new();
    bool compiles = call->sources->len > 0;
    if (!compiles && !(call->links && call->uses_lto))
        return g_strv_builder_end(flags);
    Compiler compiler;
    if (!compiler_identify(call, &compiler, error))
        return NULL;
    if (compiles)
        g_strv_builder_add(flags, "-g");
    if (compiler.family == COMPILER_CLANG && compiles)
        g_strv_builder_add(flags, "-fdebug-info-for-profiling");
    if (compiler.family == COMPILER_GCC &&
        plugin_add_or_warn(flags, call, compiler,
                           "making no marks, so this build can get counts only by line"))
        g_strv_builder_add(flags, PLUGIN_MARKS);
    return g_strv_builder_end(flags);
}

/* Each version of GCC has other blocks, so only counts by line carry over. */
static void warn_of_other_version(const CompilerCall *call, Compiler gcc, GccVersions marked_by)
{
    if (!compiler_call_is_probe(call))
        log_line(BY_LINE ": the profile has the marks of GCC %d, and %s is GCC %u; record a build "
                         "that this compiler marked",
                 __builtin_ctzll(marked_by), compiler_call_program(call), gcc.version);
}

/* The new build is marked too, if it has debug information, and so can be profiled in its turn. */
static bool add_block_counts(GStrvBuilder *flags, const CompilerCall *call, Compiler gcc,
                             const char *json_path, bool *added, GError **error)
{
    GccVersions marked_by = 0;
    g_autofree char *path = profile_for_plugin(json_path, &marked_by, error);
    if (!path || !marked_by)
        return path;
    if (!(marked_by & gcc_versions_of(gcc.version))) {
        warn_of_other_version(call, gcc, marked_by);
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

GStrv flags_to_optimize(const CompilerCall *call, const char *json_path, GError **error)
{
    g_autoptr(GStrvBuilder) flags = g_strv_builder_new();
    bool compiles = call->sources->len > 0 && call->optimizes;
    if (!compiles && !(call->links && call->uses_lto))
        return g_strv_builder_end(flags);
    if (call->own_profile) {
        fail(error, "%s cannot be combined with --profile; leave one of them out",
             call->own_profile);
        return NULL;
    }
    Compiler compiler;
    if (!compiler_identify(call, &compiler, error))
        return NULL;
    bool by_blocks = false;
    if (compiler.family == COMPILER_GCC &&
        !add_block_counts(flags, call, compiler, json_path, &by_blocks, error))
        return NULL;
    /* GCC keeps the counts in its objects, whereas Clang's ThinLTO reads them again. */
    if (by_blocks || (!compiles && compiler.family == COMPILER_GCC))
        return g_strv_builder_end(flags);

    const char *source = call->sources->len == 1 ? call->sources->pdata[0] : NULL;
    g_autofree char *path = profile_for_compiler(json_path, compiler, source, error);
    if (!path)
        return NULL;
    g_autofree char *use = g_strconcat(
        compiler.family == COMPILER_GCC ? "-fauto-profile=" : "-fprofile-sample-use=", path, NULL);
    g_strv_builder_add(flags, use);
    if (compiler.family == COMPILER_GCC)
        g_strv_builder_add(flags, GCC_REPORTS_CRASHES);
    /* Without it, or -g, Clang knows no linkage names by which to find inlined C++ functions. */
    if (compiler.family == COMPILER_CLANG && compiles)
        g_strv_builder_add(flags, "-fdebug-info-for-profiling");
    if (compiler.family == COMPILER_CLANG && compiles &&
        compiler.version >= FIRST_CLANG_THAT_INFERS_COUNTS)
        g_strv_builder_add(flags, "-fsample-profile-use-profi");
    return g_strv_builder_end(flags);
}
