/*
 * Only the GCC that a plugin was compiled for can load it. So pathprof installs the plugin's C++ as
 * source, and compiles it for each GCC on first use. The plugin's C is a library that `make` has
 * built.
 *
 * GCC names a plugin's options after its file, so each plugin has a folder of its own. The folder's
 * name changes with the compiler and with the plugin's source. `make` leaves such folders beside
 * the program, and the rest are in the user's cache. None is ever deleted, because a build tree or
 * ccache may still name it.
 */
#include "compiler/cc/plugin.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>
#include <xxhash.h>

#include "base/error.h"
#include "base/log.h"
#include "base/output.h"
#include "compiler/cc/cache.h"
#include "compiler/cc/notice.h"
#include "compiler/profile/gcc_versions.h"

#define PLUGINS "plugins"
#define PLUGIN_FILE "pathprof.so"
#define PLUGIN_SOURCE "plugin-source"
#define LIBRARY "libpathprof-plugin.so"

enum {
    /* Without a pause, each file of a build would repeat a compilation that fails. */
    RETRY_MINUTES = 10,
};

typedef struct {
    const char *gcc;    /* the program that will load it */
    unsigned version;   /* major */
    const char *folder; /* where it will be, which the cache has locked */
    bool is_quiet;
    const char *source, *headers, *library, *output; /* paths; only while it is compiled */
} PluginBuild;

char *support_file_path(const char *name, GError **error)
{
    static const char *const places[] = {"lib/pathprof", "../lib/pathprof"};
    g_autofree char *self = g_file_read_link("/proc/self/exe", error);
    if (!self)
        return NULL;
    g_autofree char *folder = g_path_get_dirname(self);
    for (size_t i = 0; i < G_N_ELEMENTS(places); i++) {
        g_autofree char *path = g_build_filename(folder, places[i], name, NULL);
        if (g_file_test(path, G_FILE_TEST_EXISTS))
            return g_canonicalize_filename(path, NULL);
    }
    fail(error, "cannot find %s in %s/../lib/pathprof; run `make` or `make install` again", name,
         folder);
    return NULL;
}

static bool plugin_check(const char *gcc, const char *path, GError **error)
{
    g_autofree char *load = g_strconcat("-fplugin=", path, NULL);
    g_auto(SpawnResult) result = {0};
    if (!toolchain_ask(WORDS(gcc, load, "-E", "-xc", "/dev/null"), path, &result, error))
        return false;
    const char *said = g_strstrip(g_strdelimit(result.messages, "\n", ' '));
    return result.wait_status == 0 ||
           fail(error,
                "%s refuses %s (%s); name the compiler without a wrapper, or delete that "
                "file to have it built again",
                gcc, load, said[0] ? said : "it does not say why");
}

/* What `gcc` prints for -print-file-name. It is not absolute if there is no such file. */
static char *file_of_compiler(const char *gcc, const char *name)
{
    g_autofree char *option = g_strconcat("-print-file-name=", name, NULL);
    g_auto(SpawnResult) result = {0};
    bool answered = toolchain_run(WORDS(gcc, option), &result, NULL) && result.wait_status == 0;
    return g_strdup(answered ? g_strchomp(result.output) : name);
}

static char *find_headers(const PluginBuild *build, GError **error)
{
    g_autofree char *folder = file_of_compiler(build->gcc, "plugin");
    g_autofree char *header = g_build_filename(folder, "include", "gcc-plugin.h", NULL);
    if (strchr(folder, '/') && g_file_test(header, G_FILE_TEST_IS_REGULAR))
        return g_path_get_dirname(header);
    fail(error,
         "the plugin headers of %s are missing; install gcc-%u-plugin-dev (Debian, Ubuntu) or "
         "gcc-plugin-devel (Fedora, RHEL)",
         build->gcc, build->version);
    return NULL;
}

static bool compiles_cxx(const char *program)
{
    g_auto(SpawnResult) result = {0};
    return toolchain_run(WORDS(program, "-E", "-xc++", "/dev/null"), &result, NULL) &&
           result.wait_status == 0;
}

/*
 * The GCC itself is the surest to accept its own headers, and each of its drivers compiles C++ if
 * that is installed. The system's compiler serves a GCC without C++, and a cross compiler.
 */
static GPtrArray *list_cxx_compilers(const char *gcc)
{
    GPtrArray *compilers = g_ptr_array_new();
    if (compiles_cxx(gcc))
        g_ptr_array_add(compilers, (void *)gcc);
    for (const char *const *name = WORDS("g++", "c++", "clang++"); *name; name++)
        if (compiles_cxx(*name)) {
            g_ptr_array_add(compilers, (void *)*name);
            break;
        }
    return compilers;
}

static bool copy_library(const char *to, GError **error)
{
    g_autofree char *from = support_file_path(LIBRARY, error);
    g_autoptr(GMappedFile) file = from ? g_mapped_file_new(from, FALSE, error) : NULL;
    g_autoptr(GBytes) contents = file ? g_mapped_file_get_bytes(file) : NULL;
    return contents && output_write(to, contents, NULL, error);
}

static GStrv command_for(const char *cxx, const PluginBuild *build)
{
    g_autofree char *options = g_strconcat("@", build->source, "/compiler/plugin/options", NULL);
    g_autofree char *own_headers = g_build_filename(build->source, "base/gcc/include", NULL);
    g_autofree char *unit = g_build_filename(build->source, "plugin_unit.cc", NULL);
    g_autofree char *map = g_strconcat("-ffile-prefix-map=", build->source, "=.", NULL);
    /* A GCC outside /usr may have a newer libstdc++ than the one that the loader finds. */
    g_autofree char *archive = file_of_compiler(cxx, "libstdc++.a");
    g_autoptr(GStrvBuilder) words = g_strv_builder_new();
    /* With -isystem, CPATH would come first. */
    g_strv_builder_add_many(words, cxx, options, "-w", map, "-I", build->source, "-I", own_headers,
                            "-I", build->headers, "-xc++", unit, "-xnone", build->library, NULL);
    /* Each driver has other default libraries. Ours stay private, so that none meets GCC's. */
    g_strv_builder_add_many(words, "-shared", "-nodefaultlibs",
                            strchr(archive, '/') ? archive : "-lstdc++", "-Wl,--as-needed", "-lm",
                            "-lc", "-lgcc", "-lgcc_s",
                            "-Wl,--exclude-libs,ALL,--gc-sections,-z,relro,-z,now,-rpath,$ORIGIN",
                            "-o", build->output, NULL);
    return g_strv_builder_end(words);
}

/* Returns NULL unless the GCC loads the result. */
static GBytes *compile(const PluginBuild *build, const char *cxx, GString *log)
{
    g_auto(GStrv) words = command_for(cxx, build);
    g_autofree char *line = g_strjoinv(" ", words);
    g_autoptr(GError) error = NULL;
    g_auto(SpawnResult) result = {0};
    char *contents = NULL;
    gsize size = 0;
    bool works = toolchain_run((const char *const *)words, &result, &error) &&
                 result.wait_status == 0 && plugin_check(build->gcc, build->output, &error) &&
                 g_file_get_contents(build->output, &contents, &size, &error);
    g_string_append_printf(log, "%s\n%s%s\n", line, result.messages ?: "",
                           error ? error->message : "");
    unlink(build->output);
    return works ? g_bytes_new_take(contents, size) : NULL;
}

static bool failed_lately(const char *log_path)
{
    struct stat status;
    return stat(log_path, &status) == 0 && labs(time(NULL) - status.st_mtime) < RETRY_MINUTES * 60L;
}

static GBytes *report_failure(const PluginBuild *build, const char *log_path, GError **error)
{
    fail(error,
         "the plugin could not be built for %s; %s says why; delete that file to try again "
         "within %d minutes",
         build->gcc, log_path, RETRY_MINUTES);
    return NULL;
}

/* Returns the plugin, and puts the library in its folder. A failure may leave a log there. */
static GBytes *build_plugin(void *context, GError **error)
{
    PluginBuild *build = context;
    g_autofree char *headers = find_headers(build, error);
    g_autofree char *source = headers ? support_file_path(PLUGIN_SOURCE, error) : NULL;
    if (!source)
        return NULL;
    g_autofree char *log_path = g_build_filename(build->folder, "build.log", NULL);
    if (failed_lately(log_path))
        return report_failure(build, log_path, error);
    g_autoptr(GPtrArray) compilers = list_cxx_compilers(build->gcc);
    if (compilers->len == 0) {
        fail(error,
             "there is no C++ compiler to build the plugin for %s; install g++-%u (Debian, Ubuntu) "
             "or gcc-c++ (Fedora, RHEL)",
             build->gcc, build->version);
        return NULL;
    }
    g_autofree char *library = g_build_filename(build->folder, LIBRARY, NULL);
    if (!copy_library(library, error))
        return NULL;

    if (!build->is_quiet)
        log_line("building the plugin for %s, once; this takes 5 to 20 seconds", build->gcc);
    /* The linker of a build that was killed may still be writing its own file. */
    g_autofree char *output = g_strdup_printf("%s/new-%08x.so", build->folder, g_random_int());
    PluginBuild with_paths = {build->gcc, .source = source, .headers = headers, .library = library,
                              .output = output};
    g_autoptr(GString) log = g_string_new(NULL);
    for (guint i = 0; i < compilers->len; i++) {
        GBytes *plugin = compile(&with_paths, compilers->pdata[i], log);
        if (plugin) {
            unlink(log_path);
            return plugin;
        }
    }
    return g_file_set_contents(log_path, log->str, -1, error)
               ? report_failure(build, log_path, error)
               : NULL;
}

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
    g_autofree char *path = support_file_path(PLUGIN_SOURCE "/digest", error), *digest = NULL;
    if (!path || !g_file_get_contents(path, &digest, NULL, error))
        return NULL;
    uint64_t key = XXH3_64bits_withSeed(digest, strlen(digest), gcc.build_hash);
    return g_strdup_printf("gcc-%u-%016" PRIx64, gcc.version, key);
}

static char *obtain(const CompilerCall *call, Compiler gcc, GError **error)
{
    const char *program = compiler_call_program(call);
    g_autofree char *name = check_support(program, gcc, error) ? folder_name(gcc, error) : NULL;
    if (!name)
        return NULL;
    g_autofree char *relative = g_build_filename(PLUGINS, name, PLUGIN_FILE, NULL);
    char *prebuilt = support_file_path(relative, NULL);
    if (prebuilt)
        return prebuilt;
    g_autofree char *plugins = cache_folder(PLUGINS);
    g_autofree char *folder = g_build_filename(plugins, name, NULL);
    PluginBuild build = {program, gcc.version, folder, .is_quiet = compiler_call_is_probe(call)};
    return cache_obtain(folder, UINT64_MAX, PLUGIN_FILE, build_plugin, &build, error);
}

bool plugin_require(GStrvBuilder *flags, const CompilerCall *call, Compiler gcc, GError **error)
{
    g_autofree char *plugin = obtain(call, gcc, error);
    if (plugin)
        words_add(flags, "-fplugin=%s", plugin);
    return plugin;
}

bool plugin_add_or_warn(GStrvBuilder *flags, const CompilerCall *call, Compiler gcc,
                        const char *loss)
{
    g_autoptr(GError) error = NULL;
    g_autofree char *plugin = obtain(call, gcc, &error);
    if (plugin && plugin_check(compiler_call_program(call), plugin, &error)) {
        words_add(flags, "-fplugin=%s", plugin);
        return true;
    }
    notice_once(call, "%s: %s", loss, error->message);
    return false;
}
