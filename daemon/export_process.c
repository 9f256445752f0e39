#include "daemon/export_process.h"

#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#include "base/clock.h"
#include "base/error.h"
#include "base/fd.h"
#include "base/output.h"
#include "daemon/target_profile.h"
#include "query/export.h"

#define EXPORT_ARGUMENT "__export"
#define TARGET_ARGUMENT "__export-target"

typedef struct {
    int code;
    char message[1024];
} Failure;

static bool start(ExportProcess *process, const char *const *words, int input, GError **error)
{
    AUTO_FD int result_fd = memfd_create("export-result", MFD_CLOEXEC);
    if (result_fd < 0)
        return fail_errno(error, errno, "cannot start the export");
    if (!spawn_start(&process->group, &(SpawnCommand){words, .input = input, .output = result_fd},
                     error))
        return false;
    process->result_fd = g_steal_fd(&result_fd);
    return true;
}

bool export_process_start(ExportProcess *process, const Config *config, int module_fd,
                          Weighting weighting, const char *output, GError **error)
{
    g_autofree char *span_ns = g_strdup_printf("%" G_GINT64_FORMAT, config->profile_span_ns);
    return start(process,
                 WORDS("/proc/self/exe", EXPORT_ARGUMENT, config->database, span_ns,
                       weighting_name(weighting), output),
                 module_fd, error);
}

bool export_process_start_target(ExportProcess *process, const Config *config, const char *target,
                                 GError **error)
{
    g_autofree char *span_ns = g_strdup_printf("%" G_GINT64_FORMAT, config->profile_span_ns);
    g_autofree char *interval_ns =
        g_strdup_printf("%" G_GINT64_FORMAT, config->profile_interval_ns);
    return start(process,
                 WORDS("/proc/self/exe", TARGET_ARGUMENT, config->database, span_ns, interval_ns,
                       config->profile_folder, target),
                 -1, error);
}

bool export_process_end(ExportProcess *process, GError **error)
{
    int status = spawn_end(&process->group);
    AUTO_FD int result_fd = process->result_fd;
    Failure failure;
    if (status == 0)
        return true;
    if (pread(result_fd, &failure, sizeof failure, 0) == sizeof failure)
        return fail_code(error, failure.code, "%.*s", (int)sizeof failure.message, failure.message);
    if (WIFSIGNALED(status))
        return fail(error, "it was killed, or took too long");
    /* That is the status of exit_out_of_memory(). Any other is the dynamic linker's. */
    if (WEXITSTATUS(status) == EXIT_FAILURE)
        return fail(error, "it ran out of memory");
    return fail(error, "it could not start; if libraries were upgraded, restart pathprofd");
}

/* A module's own profile may be thin: only that of a whole target is judged. */
static bool export_module(char **argv, GError **error)
{
    int64_t now_ns = clock_read(CLOCK_REALTIME), span_ns = g_ascii_strtoll(argv[3], NULL, 10);
    Weighting weighting = weighting_named(argv[4]);
    ExportOptions options = {
        .query = {.db = argv[2]},
        .binaries = (char *[]){"/proc/self/fd/0", NULL},
        .force = true,
        .format = EXPORT_JSON,
        .low_memory = true,
        .output = argv[5],
    };
    options.query.filter = query_time_filter(now_ns - span_ns, 0, now_ns);
    options.query.filter.weighting = &weighting;
    if (output_is_precious(options.output))
        return fail(error, "%s is a program or a database, which would be lost", options.output);
    return query_export(&options, error);
}

static bool export_target(char **argv, GError **error)
{
    Config config = {.database = argv[2],
                     .profile_span_ns = g_ascii_strtoll(argv[3], NULL, 10),
                     .profile_interval_ns = g_ascii_strtoll(argv[4], NULL, 10),
                     .profile_folder = argv[5]};
    return target_profile_write(&config, argv[6], error);
}

void export_process_dispatch(int argc, char **argv)
{
    bool is_of_module = argc == 6 && strcmp(argv[1], EXPORT_ARGUMENT) == 0;
    if (!is_of_module && (argc != 7 || strcmp(argv[1], TARGET_ARGUMENT) != 0))
        return;
    prctl(PR_SET_NAME, "pathprof-export");
    GError *error = NULL;
    if ((is_of_module ? export_module : export_target)(argv, &error))
        exit(EXIT_SUCCESS);
    Failure failure = {.code = error->domain == PATHPROF_ERROR ? error->code : ERROR_OTHER};
    g_strlcpy(failure.message, error->message, sizeof failure.message);
    G_GNUC_UNUSED ssize_t written = write(STDOUT_FILENO, &failure, sizeof failure);
    _exit(EXIT_FAILURE);
}
