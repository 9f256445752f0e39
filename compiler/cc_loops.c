#include "compiler/cc_loops.h"

#include "base/error.h"
#include "compiler/cc_flags.h"
#include "compiler/cc_plugin.h"
#include "compiler/cc_profile.h"
#include "compiler/independent.h"
#include "compiler/json_profile.h"
#include "compiler/loop_list.h"
#include "parallel/source_file.h"

/* The cached list begins with a line of these letters, which the plugin passes over. */
#define HAS_COUNTS 'c'
#define HAS_LOOPS 'l'

static GBytes *list_loops(void *json_path, GError **error)
{
    g_autoptr(GError) problem = NULL;
    Node root = {json_profile_parse(json_path), .error = &problem};
    if (!root.value) {
        /* The reader of counts says why. */
        feedback_free(feedback_load(json_path, &problem));
        fail(error, "%s", problem ? problem->message : "the profile changed while it was read");
        return NULL;
    }
    json_object *loops = loop_list_read(&root);
    json_object *ranges = json_object_object_get(root.value, "ranges");
    bool has_counts = !loops || (json_object_is_type(ranges, json_type_array) &&
                                 json_object_array_length(ranges) > 0);
    bool has_loops = loops && json_object_array_length(loops) > 0;
    g_autofree char *list = independent_list(loops);
    char *text = g_strdup_printf("%c%c\n%s", has_counts ? HAS_COUNTS : '-',
                                 has_loops ? HAS_LOOPS : '-', list);
    json_object_put(loops);
    json_object_put(root.value);
    g_autoptr(GBytes) bytes = g_bytes_new_take(text, strlen(text));
    if (!problem)
        return g_steal_pointer(&bytes);
    fail(error, "%s is not a valid profile: %s", (const char *)json_path, problem->message);
    return NULL;
}

/* A compiler that cannot load the plugin goes without the report, but cannot be told to trust. */
static bool add_plugin(GStrvBuilder *flags, const CompilerCall *call, const char *list, bool trusts,
                       GError **error)
{
    Compiler compiler;
    if (!compiler_identify(call, &compiler, error))
        return false;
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

static bool names_fortran(const CompilerCall *call)
{
    for (char **word = call->words + call->program_size; *word; word++)
        if (**word != '-' && source_syntax(*word) != SYNTAX_C)
            return true;
    return false;
}

GStrv flags_with_loops(const CompilerCall *call, const char *json_path, bool trusts, GError **error)
{
    bool compiles = (call->sources->len > 0 || names_fortran(call)) && call->optimizes;
    if (call->own_profile || (!compiles && !(call->links && call->uses_lto)))
        return flags_to_optimize(call, json_path, error);
    g_autofree char *path = profile_convert(json_path, "loops", list_loops, error), *list = NULL;
    gsize size = 0;
    if (!path || !g_file_get_contents(path, &list, &size, error))
        return NULL;
    g_autoptr(GStrvBuilder) flags = g_strv_builder_new();
    if (list[0] != '-') {
        g_auto(GStrv) for_counts = flags_to_optimize(call, json_path, error);
        if (!for_counts)
            return NULL;
        g_strv_builder_addv(flags, (const char **)for_counts);
    }
    bool has_loops = size > 1 && list[1] == HAS_LOOPS;
    if (trusts && !has_loops) {
        fail(error, "%s has no loops to trust; run 'pathprof deps' and export it again", json_path);
        return NULL;
    }
    if (compiles && has_loops && !add_plugin(flags, call, path, trusts, error))
        return NULL;
    return g_strv_builder_end(flags);
}
