#include "compiler/cc/loops.h"

#include "base/error.h"
#include "compiler/cc/flags.h"
#include "compiler/cc/notice.h"
#include "compiler/cc/plugin.h"
#include "compiler/formats/json_profile.h"
#include "compiler/independent.h"

/* The first line of the cached list is one of these. The plugin passes over it. */
#define WITH_COUNTS "counts\n"
#define ONLY_LOOPS "loops\n"

static void read_loops(const JsonNode *root, void *text)
{
    json_object *loops = json_profile_read_loops(root);
    bool has_counts = !loops || json_field_has_items(root, "ranges");
    g_autofree char *list = independent_list(loops);
    g_string_printf(text, "%s%s", has_counts ? WITH_COUNTS : ONLY_LOOPS, list);
    json_object_put(loops);
}

static GBytes *list_loops(void *json_path, GError **error)
{
    g_autoptr(GString) text = g_string_new(NULL);
    return json_profile_load(json_path, read_loops, text, error)
               ? g_string_free_to_bytes(g_steal_pointer(&text))
               : NULL;
}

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
    g_autofree char *path = cached_profile_convert(profile, "loops", list_loops, error),
                    *list = NULL;
    if (!path || !g_file_get_contents(path, &list, NULL, error))
        return NULL;
    bool has_counts = g_str_has_prefix(list, WITH_COUNTS);
    bool has_loops = strlen(list) > strlen(has_counts ? WITH_COUNTS : ONLY_LOOPS);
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
    if (call->sources->len > 0 && has_loops &&
        !add_plugin(flags, call, compiler, path, trusts, error))
        return NULL;
    return g_strv_builder_end(flags);
}
