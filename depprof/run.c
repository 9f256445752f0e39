#include "depprof/run.h"

#include <string.h>

#include "base/error.h"
#include "base/permission.h"
#include "depprof/evidence.h"
#include "depprof/slices.h"

#define DEFAULT_PATIENCE (UINT64_C(1) << 19)
/* The rest of the clock's 32 bits is room for the times that a renumbering keeps. */
#define CLOCK_LIMIT (UINT64_C(15) << 28)

/* Tests make rare events common with these variables. */
static uint64_t tunable(char **environment, const char *name, uint64_t usual)
{
    const char *text = g_environ_getenv(environment, name);
    uint64_t value = text ? g_ascii_strtoull(text, NULL, 10) : 0;
    return value ? MIN(value, usual) : usual;
}

GStrv run_prepare(const char *folder, const RunOptions *options, char **environment, GError **error)
{
    g_autoptr(SlicePlan) plan = options->plan ? slice_plan_load(options->plan, error) : NULL;
    if (options->plan && !plan)
        return NULL;
    if (plan && options->slice >= plan->slices->len) {
        fail(error, "%s has only %u slices", options->plan, plan->slices->len);
        return NULL;
    }
    Settings settings = {
        .magic = FILES_MAGIC,
        .tracker = options->tracker,
        .slice = plan ? options->slice : 0,
        .has_plan = plan != NULL,
        .has_choice = options->only != NULL,
        .assignments = plan ? plan->assignments->len : 0,
        .choices = options->only ? options->only->len : 0,
        .patience = options->exhaustive || options->tracker != TRACKER_TAGS
                        ? 0
                        : tunable(environment, "PATHPROF_DEPS_PATIENCE", DEFAULT_PATIENCE),
        .clock_limit = tunable(environment, "PATHPROF_DEPS_CLOCK_LIMIT", CLOCK_LIMIT),
    };
    g_autoptr(GString) bytes = g_string_new_len((const char *)&settings, sizeof settings);
    if (plan)
        g_string_append_len(bytes, plan->assignments->data,
                            plan->assignments->len * sizeof(Assignment));
    for (size_t i = 0; i < settings.choices; i++) {
        const SourcePlace *place = &g_array_index(options->only, SourcePlace, i);
        g_string_append_printf(bytes, "%u:%s", place->line, place->file);
        g_string_append_c(bytes, '\0');
    }
    g_autofree char *absolute = g_canonicalize_filename(folder, NULL);
    g_autofree char *path = g_build_filename(absolute, SETTINGS_NAME, NULL);
    if (!g_file_set_contents_full(path, bytes->str, bytes->len, G_FILE_SET_CONTENTS_NONE, 0600,
                                  error))
        return NULL;
    return g_environ_setenv(g_strdupv(environment), FOLDER_VARIABLE, absolute, true);
}

typedef struct {
    Run *run;
    GHashTable *instances;
    bool is_first_slice;
} Reading;

static bool is_private(const char *path, uid_t owner, GHashTable *known)
{
    struct stat status;
    if (!g_hash_table_contains(known, path)) {
        bool is_closed = stat(path, &status) == 0 && !permission_can_read(owner, path, &status);
        g_hash_table_insert(known, (void *)path, GINT_TO_POINTER(is_closed));
    }
    return g_hash_table_lookup(known, path);
}

/* It is settled now, because the hashes tie the loops to the text that their files have now. */
static void mark_private_sources(GPtrArray *loops, guint first, uid_t owner)
{
    g_autoptr(GHashTable) known = g_hash_table_new(NULL, NULL);
    for (guint i = first; i < loops->len; i++) {
        Loop *loop = loops->pdata[i];
        bool has_private = is_private(loop->id.place.file, owner, known);
        for (guint j = 0; j < loop->dependences->len; j++) {
            const Dependence *dependence = &g_array_index(loop->dependences, Dependence, j);
            has_private |= is_private(dependence->source.file, owner, known) ||
                           is_private(dependence->sink.file, owner, known);
        }
        loop->obstacles |= has_private ? OBSTACLE_PRIVATE_SOURCE : 0;
    }
}

static void add_process(ProcessRecord *process, void *data)
{
    Reading *reading = data;
    Run *run = reading->run;
    reading->is_first_slice = process->slice == 0;
    run->processes++;
    run->work += process->work;
    run->checks += process->checks;
    run->fingerprint += process_fingerprint(process);
    run->left_plan |= process->left_plan;
    run->hit_limit |= process->hit_limit;
    g_array_append_vals(run->sources, process->sources->data, process->sources->len);
    loop_ids_normalize(run->sources);
    instances_add(reading->instances, process->instances);
    guint first = run->loops->len;
    evidence_extract(process, run->loops);
    mark_private_sources(run->loops, first, process->owner);
    /* Often enough to bound the memory, and seldom enough for thousands of processes. */
    if (run->processes % 16 == 0)
        loops_normalize(run->loops);
}

Run *run_read(const char *folder, GError **error)
{
    g_autoptr(Run) run = g_new0(Run, 1);
    run->loops = loops_new();
    run->sources = g_array_new(false, false, sizeof(LoopId));
    g_autoptr(GHashTable) instances = instances_new();
    Reading reading = {.run = run, .instances = instances};
    if (!processes_visit(folder, add_process, &reading, error))
        return NULL;
    loops_normalize(run->loops);
    instances_note_compiled(instances, run->loops);
    for (size_t i = 0; reading.is_first_slice && i < run->loops->len; i++) {
        Loop *loop = run->loops->pdata[i];
        loop->runs = 1;
        loop->run_work = run->work;
        /* Copies of a loop, as in a template, may run inside each other. */
        loop->work = MIN(loop->work, run->work);
    }
    return g_steal_pointer(&run);
}

void run_free(Run *run)
{
    if (!run)
        return;
    g_ptr_array_unref(run->loops);
    g_array_unref(run->sources);
    g_free(run);
}
