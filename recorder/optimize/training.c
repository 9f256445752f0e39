#include "recorder/optimize/training.h"

#include <string.h>

#include "base/clock.h"
#include "base/compare.h"
#include "base/error.h"
#include "base/figure.h"
#include "base/log.h"
#include "base/spawn.h"

/* Nobody is waiting for this run, so it can spare much more than a service can. */
#define OVERHEAD_PERCENT "25"
#define MOST_NS (30 * NS_PER_SECOND)

enum {
    ENOUGH_SAMPLES = 20000,
    MOST_RUNS = 10,
};

void training_clear(Training *training)
{
    g_free(training->database);
    g_clear_pointer(&training->modules, g_ptr_array_unref);
}

/* Never lbr, which sees no loads. */
static const char *choose_source(const char *pathprof, const char *files)
{
    g_autofree char *database = g_build_filename(files, "probe.db", NULL);
    g_auto(SpawnResult) result = {0};
    const char *const *words =
        WORDS(pathprof, "record", "--source", "lookahead", "--db", database, "--", "true");
    return spawn_run(&(SpawnCommand){.words = words}, &result, NULL) && result.wait_status == 0
               ? "lookahead"
               : "stop";
}

static bool run_recorded(const Training *training, Verifier *verifier, const char *pathprof,
                         const char *source, GError **error)
{
    g_autofree char *program = g_shell_quote(pathprof),
                    *database = g_shell_quote(training->database);
    g_autofree char *run = g_shell_quote(verifier->options->run);
    g_autofree char *command = g_strdup_printf("exec %s record --quiet --overhead " OVERHEAD_PERCENT
                                               " --source %s --db %s -- /bin/sh -c %s",
                                               program, source, database, run);
    g_autoptr(Results) results = scratch_tree_run(
        verifier->tree, COPY_TRIAL, &(TrialRun){command, .limit_ns = verifier->limit_ns}, error);
    if (!results || results->wait_status == 0)
        return results != NULL;
    return fail(error, "recording the --run command failed: %s", results->complaint);
}

typedef struct {
    const char *path;
    double weight;
} WeighedModule;

static int heaviest_first(const void *left, const void *right)
{
    return COMPARE(((const WeighedModule *)right)->weight, ((const WeighedModule *)left)->weight);
}

static void list_modules(Training *training, const Profile *profile, const char *copy)
{
    g_autofree WeighedModule *modules = g_new0(WeighedModule, profile->modules->len + 1);
    for (guint i = 0; i < profile->modules->len; i++)
        modules[i].path = ((const Module *)profile->modules->pdata[i])->path;
    for (guint i = 0; i < profile->transfers->len; i++)
        modules[code_module(g_array_index(profile->transfers, Transfer, i).from)].weight +=
            g_array_index(profile->transfer_tallies, Tally, i).weight;
    qsort(modules, profile->modules->len, sizeof *modules, heaviest_first);
    for (guint i = 0; i < profile->modules->len && modules[i].weight > 0; i++)
        if (g_str_has_prefix(modules[i].path, copy) && modules[i].path[strlen(copy)] == '/')
            g_ptr_array_add(training->modules, g_strdup(modules[i].path + strlen(copy) + 1));
}

bool training_record(Training *training, Verifier *verifier, const char *pathprof,
                     const char *files, GError **error)
{
    static unsigned serial;
    *training = (Training){g_strdup_printf("%s/%u.db", files, serial++),
                           g_ptr_array_new_with_free_func(g_free)};
    g_autoptr(Query) query = NULL;
    const char *source = choose_source(pathprof, files);
    int64_t start_ns = clock_now();
    for (uint64_t runs = 0, samples = 0;
         runs < MOST_RUNS && samples < ENOUGH_SAMPLES && clock_now() - start_ns < MOST_NS; runs++) {
        log_progress("recording: %s so far", figure_counted(samples, "sample").text);
        g_clear_pointer(&query, query_free);
        if (!run_recorded(training, verifier, pathprof, source, error) ||
            !(query = query_open(&(QueryOptions){training->database, .quiet = true}, error)))
            return false;
        samples = query->counters[COUNTER_SAMPLES];
    }
    if (query && query_read_profile(query, NULL))
        list_modules(training, query->profile, scratch_tree_path(verifier->tree, COPY_ACTIVE));
    return training->modules->len > 0 ||
           fail(error,
                "no sample fell in a program below this folder; make --run give what --build "
                "has built a second or more of work, and name it by a relative path");
}

bool training_export(const Training *training, const Verifier *verifier, ExportFormat format,
                     const char *output, GError **error)
{
    g_autoptr(GPtrArray) files = g_ptr_array_new_null_terminated(0, g_free, TRUE);
    guint count = export_formats[format].sources == SOURCES_UNUSED ? 1 : training->modules->len;
    for (guint i = 0; i < count; i++)
        g_ptr_array_add(files, g_build_filename(scratch_tree_path(verifier->tree, COPY_TRIAL),
                                                training->modules->pdata[i], NULL));
    return query_export(&(ExportOptions){{training->database, .quiet = true},
                                         (char **)files->pdata,
                                         .format = format,
                                         .output = output},
                        error);
}
