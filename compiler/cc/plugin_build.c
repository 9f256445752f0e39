#include "compiler/cc/plugin_build.h"

#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#include "base/error.h"
#include "base/log.h"
#include "base/output.h"
#include "compiler/cc/companion.h"
#include "compiler/cc/tool.h"

#define LIBRARY "libpathprof-plugin.so"

enum {
    /* Without a pause, each file of a build would repeat a compilation that fails. */
    RETRY_MINUTES = 10,
};

bool plugin_check(const char *gcc, const char *path, GError **error)
{
    g_autofree char *load = g_strconcat("-fplugin=", path, NULL);
    g_auto(SpawnResult) result = {0};
    if (!tool_ask(WORDS(gcc, load, "-E", "-xc", "/dev/null"), path, &result, error))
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
    bool answered = tool_run(WORDS(gcc, option), &result, NULL) && result.wait_status == 0;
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
    return tool_succeeds(WORDS(program, "-E", "-xc++", "/dev/null"));
}

/*
 * GCC's headers suit no compiler as surely as itself, and any of its drivers compiles C++ if that
 * is installed. The system's compiler is for one that lacks C++, and for a cross compiler.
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
    g_autofree char *from = companion_path(LIBRARY, error);
    g_autoptr(GMappedFile) file = from ? g_mapped_file_new(from, FALSE, error) : NULL;
    g_autoptr(GBytes) contents = file ? g_mapped_file_get_bytes(file) : NULL;
    return contents && output_write(to, contents, NULL, error);
}

typedef struct {
    const char *source, *headers, *library, *output;
} Paths;

static GStrv command_for(const char *cxx, const Paths *paths)
{
    g_autofree char *options = g_strconcat("@", paths->source, "/compiler/plugin/options", NULL);
    g_autofree char *own_headers = g_build_filename(paths->source, "base/gcc/include", NULL);
    g_autofree char *unit = g_build_filename(paths->source, "plugin_unit.cc", NULL);
    g_autofree char *map = g_strconcat("-ffile-prefix-map=", paths->source, "=.", NULL);
    /* A GCC outside /usr may have a newer libstdc++ than the one that the loader finds. */
    g_autofree char *archive = file_of_compiler(cxx, "libstdc++.a");
    g_autoptr(GStrvBuilder) words = g_strv_builder_new();
    /* With -isystem, CPATH would come first. */
    g_strv_builder_add_many(words, cxx, options, "-w", map, "-I", paths->source, "-I", own_headers,
                            "-I", paths->headers, "-xc++", unit, "-xnone", paths->library, NULL);
    /* Each driver has other default libraries. Ours stay private, so that none meets GCC's. */
    g_strv_builder_add_many(words, "-shared", "-nodefaultlibs",
                            strchr(archive, '/') ? archive : "-lstdc++", "-Wl,--as-needed", "-lm",
                            "-lc", "-lgcc", "-lgcc_s",
                            "-Wl,--exclude-libs,ALL,--gc-sections,-z,relro,-z,now,-rpath,$ORIGIN",
                            "-o", paths->output, NULL);
    return g_strv_builder_end(words);
}

/* Returns NULL unless `gcc` loads the result. */
static GBytes *compile(const char *gcc, const char *cxx, const Paths *paths, GString *log)
{
    g_auto(GStrv) words = command_for(cxx, paths);
    g_autofree char *line = g_strjoinv(" ", words);
    g_autoptr(GError) error = NULL;
    g_auto(SpawnResult) result = {0};
    char *contents = NULL;
    gsize size = 0;
    bool works = tool_run((const char *const *)words, &result, &error) && result.wait_status == 0 &&
                 plugin_check(gcc, paths->output, &error) &&
                 g_file_get_contents(paths->output, &contents, &size, &error);
    g_string_append_printf(log, "%s\n%s%s\n", line, result.messages ?: "",
                           error ? error->message : "");
    unlink(paths->output);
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

GBytes *plugin_build(const PluginBuild *build, GError **error)
{
    g_autofree char *headers = find_headers(build, error);
    g_autofree char *source = headers ? companion_path(PLUGIN_SOURCE, error) : NULL;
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
    Paths paths = {source, headers, library, output};
    g_autoptr(GString) log = g_string_new(NULL);
    for (guint i = 0; i < compilers->len; i++) {
        GBytes *plugin = compile(build->gcc, compilers->pdata[i], &paths, log);
        if (plugin) {
            unlink(log_path);
            return plugin;
        }
    }
    return g_file_set_contents(log_path, log->str, -1, error)
               ? report_failure(build, log_path, error)
               : NULL;
}
