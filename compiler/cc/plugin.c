/*
 * GCC names a plugin's options after its file, so each plugin has a folder of its own. The folder's
 * name changes with the compiler and with the plugin's source. `make` leaves such folders beside
 * the program, and the rest are in the user's cache. None is ever deleted, because a build tree or
 * ccache may still name it.
 */
#include "compiler/cc/plugin.h"

#include <inttypes.h>
#include <string.h>
#include <xxhash.h>

#include "base/error.h"
#include "compiler/cc/cache.h"
#include "compiler/cc/companion.h"
#include "compiler/cc/notice.h"
#include "compiler/cc/plugin_build.h"
#include "compiler/gcc_versions.h"

#define PLUGINS "plugins"
#define PLUGIN_FILE "pathprof.so"

static bool check_support(const char *program, Compiler gcc, GError **error)
{
    if (gcc.version < OLDEST_GCC || gcc.version > NEWEST_GCC_WITH_PLUGIN)
        return fail(error, "%s is GCC %u, and the plugin is for GCC %d to %d; use one of those",
                    program, gcc.version, OLDEST_GCC, NEWEST_GCC_WITH_PLUGIN);
    if (gcc.has_plugins_disabled)
        return fail(error, "%s was configured with --disable-plugin; use a GCC that has plugins",
                    program);
    return true;
}

static char *folder_name(Compiler gcc, GError **error)
{
    g_autofree char *path = companion_path(PLUGIN_SOURCE "/digest", error), *digest = NULL;
    if (!path || !g_file_get_contents(path, &digest, NULL, error))
        return NULL;
    uint64_t key = XXH3_64bits_withSeed(digest, strlen(digest), gcc.build_hash);
    return g_strdup_printf("gcc-%u-%016" PRIx64, gcc.version, key);
}

static GBytes *build(void *context, GError **error)
{
    return plugin_build(context, error);
}

static char *obtain(const CompilerCall *call, Compiler gcc, GError **error)
{
    const char *program = compiler_call_program(call);
    g_autofree char *name = check_support(program, gcc, error) ? folder_name(gcc, error) : NULL;
    if (!name)
        return NULL;
    g_autofree char *relative = g_build_filename(PLUGINS, name, PLUGIN_FILE, NULL);
    char *prebuilt = companion_path(relative, NULL);
    if (prebuilt)
        return prebuilt;
    g_autofree char *plugins = cache_folder(PLUGINS);
    g_autofree char *folder = g_build_filename(plugins, name, NULL);
    PluginBuild order = {program, gcc.version, folder, .is_quiet = compiler_call_is_probe(call)};
    return cache_obtain(folder, UINT64_MAX, PLUGIN_FILE, build, &order, error);
}

static void add_option(GStrvBuilder *flags, const char *plugin)
{
    g_autofree char *option = g_strconcat("-fplugin=", plugin, NULL);
    g_strv_builder_add(flags, option);
}

bool plugin_require(GStrvBuilder *flags, const CompilerCall *call, Compiler gcc, GError **error)
{
    g_autofree char *plugin = obtain(call, gcc, error);
    if (plugin)
        add_option(flags, plugin);
    return plugin;
}

bool plugin_add_or_warn(GStrvBuilder *flags, const CompilerCall *call, Compiler gcc,
                        const char *loss)
{
    g_autoptr(GError) error = NULL;
    g_autofree char *plugin = obtain(call, gcc, &error);
    if (plugin && plugin_check(compiler_call_program(call), plugin, &error)) {
        add_option(flags, plugin);
        return true;
    }
    notice_once(call, "%s: %s", loss, error->message);
    return false;
}
