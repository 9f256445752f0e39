/*
 * A build is known by the process of its outermost build tool. An empty file in the cache stands
 * for each message that it has printed.
 */
#include "compiler/cc/notice.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>
#include <xxhash.h>

#include "base/log.h"
#include "base/path.h"
#include "compiler/cc/cache.h"

enum {
    CACHE_LIMIT_BYTES = 1 << 20,
    /* In /proc/PID/stat, counted from the state. */
    FIELD_PARENT = 1,
    FIELD_START_TIME = 19,
};

static const char *const build_tools[] = {"cargo", "cmake", "gmake", "make", "ninja",
                                          "samu",  "scons", "waf",   NULL};
static const char *const wrappers[] = {"ash",     "bash",     "ccache", "dash", "doltcompile",
                                       "libtool", "pathprof", "sh",     "zsh",  NULL};

typedef struct {
    char *name, *start_time;
    pid_t parent;
} Process;

static void process_clear(Process *process)
{
    g_free(process->name);
    g_free(process->start_time);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Process, process_clear)

static bool read_process(pid_t pid, Process *process)
{
    g_autofree char *path = g_strdup_printf("/proc/%d/stat", pid), *text = NULL;
    if (!g_file_get_contents(path, &text, NULL, NULL))
        return false;
    const char *open = strchr(text, '('), *close = strrchr(text, ')');
    g_auto(GStrv) fields = g_strsplit(open && close && close[1] ? close + 2 : "", " ", -1);
    if (g_strv_length(fields) <= FIELD_START_TIME)
        return false;
    *process = (Process){g_strndup(open + 1, close - open - 1), g_strdup(fields[FIELD_START_TIME]),
                         (pid_t)strtol(fields[FIELD_PARENT], NULL, 10)};
    return true;
}

/* A script is the first argument of its interpreter. */
static bool runs_configure(pid_t pid)
{
    g_autofree char *path = g_strdup_printf("/proc/%d/cmdline", pid), *words = NULL;
    gsize size = 0;
    return g_file_get_contents(path, &words, &size, NULL) && strlen(words) < size &&
           g_regex_match_simple("(^|/)[Cc]onfigure(\\.\\w+)?$", words + strlen(words) + 1,
                                G_REGEX_RAW, 0);
}

/* Fails under a configure script. `*build` stays NULL if no build tool has started us. */
static bool find_build(char **build)
{
    for (pid_t pid = getppid(); pid > 0;) {
        g_auto(Process) process = {0};
        if (!*build && runs_configure(pid))
            return false;
        if (!read_process(pid, &process))
            break;
        if (g_strv_contains(build_tools, process.name)) {
            g_free(*build);
            *build = g_strdup_printf("%d-%s", pid, process.start_time);
        } else if (!g_strv_contains(wrappers, process.name)) {
            break;
        }
        pid = process.parent;
    }
    return true;
}

static GBytes *note_first(void *is_first, GError **error G_GNUC_UNUSED)
{
    *(bool *)is_first = true;
    return g_bytes_new_static("", 0);
}

static bool is_first_in(const char *build, const char *format)
{
    g_autofree char *folder = cache_folder("notices");
    g_autofree char *name =
        g_strdup_printf("%s-%016" PRIx64, build, XXH3_64bits(format, strlen(format)));
    bool is_first = false;
    g_autofree char *path =
        cache_obtain(folder, CACHE_LIMIT_BYTES, name, note_first, &is_first, NULL);
    return is_first || !path;
}

void notice_once(const CompilerCall *call, const char *format, ...)
{
    g_autofree char *build = NULL;
    /* A Makefile's own tests discard their messages, and must not use up the build's only one. */
    if ((call && compiler_call_is_probe(call)) ||
        path_is_same_file("/proc/self/fd/2", "/dev/null") || !find_build(&build) ||
        (build && !is_first_in(build, format)))
        return;
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *text = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    log_line("%s%s", text, build ? " (said once for this build)" : "");
}
