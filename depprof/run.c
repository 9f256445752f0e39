#include "depprof/run.h"

#include <errno.h>

#include "base/error.h"
#include "base/permission.h"
#include "depprof/evidence.h"

#define CHECK_BUDGET (UINT64_C(1) << 19)
/* The rest of the clock's 32 bits is room for the times that a renumbering keeps. */
#define CLOCK_LIMIT (UINT64_C(15) << 28)

const char *const tracker_names[] = {[TRACKER_TAGS] = "tags", [TRACKER_HASH] = "hash"};

GStrv profiled_run_prepare(const char *folder, const RunOptions *options, GError **error)
{
    Settings settings = {
        .magic = RECORD_MAGIC,
        .tracker = options->tracker,
        .slice = options->slice,
        .has_plan = options->assignments != NULL,
        .has_choice = options->only->len > 0,
        .assignments = options->assignments ? options->assignments->len : 0,
        .choices = options->only->len,
        .check_budget = options->exhaustive || options->tracker != TRACKER_TAGS ? 0 : CHECK_BUDGET,
        .clock_limit = CLOCK_LIMIT,
    };
    g_autoptr(GString) bytes = g_string_new_len((const char *)&settings, sizeof settings);
    if (options->assignments)
        g_string_append_len(bytes, options->assignments->data,
                            settings.assignments * sizeof(SliceAssignment));
    for (size_t i = 0; i < settings.choices; i++) {
        const SourcePlace *place = &g_array_index(options->only, SourcePlace, i);
        g_string_append_printf(bytes, "%u:%s", place->line, place->file);
        g_string_append_c(bytes, '\0');
    }
    g_autofree char *path = g_build_filename(folder, SETTINGS_NAME, NULL);
    bool is_made =
        (mkdir(folder, 0700) == 0 || fail_errno(error, errno, "cannot create %s", folder)) &&
        g_file_set_contents_full(path, bytes->str, bytes->len, G_FILE_SET_CONTENTS_NONE, 0600,
                                 error);
    return is_made ? g_environ_setenv(g_get_environ(), FOLDER_VARIABLE, folder, true) : NULL;
}

typedef struct {
    ProfiledRun *run;
    GHashTable *listings; /* a set of texts, which most processes repeat */
    bool is_first_slice;
} RunReader;

static bool is_private(const char *path, uid_t owner, GHashTable *known)
{
    struct stat status;
    if (!g_hash_table_contains(known, path)) {
        bool is_closed = stat(path, &status) == 0 && !permission_can_read(owner, path, &status);
        g_hash_table_insert(known, (void *)path, GINT_TO_POINTER(is_closed));
    }
    return g_hash_table_lookup(known, path);
}

/* This is decided now and stored, because the hashes tie the loops to what their files hold now. */
static void flag_private_sources(GPtrArray *loops, guint first, uid_t owner)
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
    RunReader *reader = data;
    ProfiledRun *run = reader->run;
    GPtrArray *loops = run->evidence.loops;
    reader->is_first_slice = process->slice == 0;
    run->processes++;
    run->work += process->work;
    run->checks += process->checks;
    run->fingerprint += process->fingerprint;
    run->left_plan |= process->left_plan;
    run->hit_limit |= process->hit_limit;
    for (guint i = 0; i < process->listings->len; i++)
        g_hash_table_add(reader->listings, g_strdup(process->listings->pdata[i]));
    guint first = loops->len;
    evidence_extract(process, loops);
    flag_private_sources(loops, first, process->owner);
    /* Often enough to bound the memory, and seldom enough for thousands of processes. */
    if (run->processes % 16 == 0)
        loops_normalize(loops);
}

ProfiledRun *profiled_run_read(const char *folder, GError **error)
{
    g_autoptr(ProfiledRun) run = g_new0(ProfiledRun, 1);
    GPtrArray *loops = loops_new();
    run->evidence = (RunEvidence){loops, g_array_new(false, false, sizeof(SourceVersion))};
    g_autoptr(GHashTable) listings = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    RunReader reader = {.run = run, .listings = listings};
    if (!processes_visit(folder, add_process, &reader, error))
        return NULL;
    loops_normalize(loops);
    GHashTableIter each;
    g_hash_table_iter_init(&each, listings);
    for (void *listing; g_hash_table_iter_next(&each, &listing, NULL);)
        process_read_listing(listing, &run->evidence);
    loops_normalize(loops);
    for (size_t i = 0; reader.is_first_slice && i < loops->len; i++) {
        Loop *loop = loops->pdata[i];
        loop->runs = 1;
        loop->run_work = run->work;
        /* Copies of a loop, as in a template, may run inside each other. */
        loop->work = MIN(loop->work, run->work);
    }
    return g_steal_pointer(&run);
}

void profiled_run_free(ProfiledRun *run)
{
    if (run)
        run_evidence_clear(&run->evidence);
    g_free(run);
}
