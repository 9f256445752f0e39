#include "compiler/cc/loops.h"

#include "base/error.h"
#include "compiler/cc/flags.h"
#include "compiler/cc/notice.h"
#include "compiler/cc/plugin.h"

/* A compiler that cannot load the plugin goes without the report, but cannot be told to trust. */
static bool add_plugin(GStrvBuilder *flags, const CompilerCall *call, Compiler compiler,
                       const char *list, bool trusts, GError **error)
{
    if (compiler.family != COMPILER_GCC)
        return !trusts || fail(error, "--trust-dependences works through a plugin of GCC; build "
                                      "with gcc, g++ or gfortran");
    if (trusts && !plugin_require(flags, call, compiler, error)) {
        g_prefix_error(error, "--trust-dependences needs the plugin: ");
        return false;
    }
    if (!trusts && !plugin_add_or_warn(flags, call, compiler, "giving no notes on loops"))
        return true;
    g_autofree char *loops = g_strconcat("-fplugin-arg-pathprof-loops=", list, NULL);
    g_strv_builder_add_many(flags, loops, trusts ? "-fplugin-arg-pathprof-trust" : NULL, NULL);
    return true;
}

GStrv flags_with_loops(const CompilerCall *call, Compiler compiler, CachedProfile *profile,
                       bool trusts, GError **error)
{
    if (call->own_profile || !flags_take_counts(call, compiler))
        return flags_to_optimize(call, compiler, profile, error);
    const ProfileIndex *index = cached_profile_prepare(profile, compiler, error)
                                    ? cached_profile_index(profile, error)
                                    : NULL;
    if (!index)
        return NULL;
    bool has_counts = index->has_counts, has_loops = index->has_loops;
    g_autoptr(GStrvBuilder) flags = g_strv_builder_new();
    if (has_counts) {
        g_auto(GStrv) for_counts = flags_to_optimize(call, compiler, profile, error);
        if (!for_counts)
            return NULL;
        g_strv_builder_addv(flags, (const char **)for_counts);
    }
    if (!has_counts && compiler.family == COMPILER_CLANG && !trusts)
        notice_once(call,
                    "%s has only loops, which are of use only to GCC; record samples of the "
                    "program, and export it again",
                    cached_profile_path(profile));
    if (trusts && !has_loops) {
        fail(error, "%s has no loops to trust; run 'pathprof deps' and export it again",
             cached_profile_path(profile));
        return NULL;
    }
    if (call->sources->len == 0 || !has_loops)
        return g_strv_builder_end(flags);
    g_autofree char *list = cached_profile_loops(profile, error);
    return list && add_plugin(flags, call, compiler, list, trusts, error)
               ? g_strv_builder_end(flags)
               : NULL;
}
