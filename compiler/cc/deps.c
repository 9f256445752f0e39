#include "compiler/cc/deps.h"

#include "base/error.h"
#include "compiler/cc/plugin.h"

/* Our options come before the objects, where the linker would drop a library as unused. */
static bool add_runtime(const CompilerCall *call, Compiler gcc, GStrvBuilder *flags, GError **error)
{
    bool is_static = compiler_call_has(call, "-static") || compiler_call_has(call, "-static-pie");
    g_autofree char *library =
        support_file_path(is_static ? "libpathprof-deps.a" : "libpathprof-deps.so", error);
    if (!library)
        return false;
    g_autofree char *folder = g_path_get_dirname(library);
    g_strv_builder_add_many(flags, "-Wl,--push-state,--no-as-needed,--whole-archive", "-Xlinker",
                            library, "-Wl,--pop-state", NULL);
    if (!is_static)
        g_strv_builder_add_many(flags, "-Xlinker", "-rpath", "-Xlinker", folder, NULL);
    /* The program runs with the system's glibc, which may be newer than the sysroot's. */
    if (!is_static && gcc.has_sysroot)
        g_strv_builder_add(flags, "-Wl,--allow-shlib-undefined");
    return true;
}

GStrv flags_for_dependences(const CompilerCall *call, Compiler compiler, GError **error)
{
    if (compiler.family != COMPILER_GCC) {
        fail(error, "--deps works through a plugin of GCC; build with gcc, g++ or gfortran");
        return NULL;
    }
    g_autoptr(GStrvBuilder) flags = g_strv_builder_new();
    if (!plugin_require(flags, call, compiler, error)) {
        g_prefix_error(error, "--deps needs the plugin: ");
        return NULL;
    }
    g_strv_builder_add(flags, "-fplugin-arg-pathprof-deps");
    if (compiler_call_links_program(call) && !add_runtime(call, compiler, flags, error))
        return NULL;
    return g_strv_builder_end(flags);
}
