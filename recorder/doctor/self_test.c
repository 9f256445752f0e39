#include "recorder/doctor/self_test.h"

#include <string.h>

#include "base/clock.h"
#include "base/error.h"
#include "base/scratch.h"
#include "base/spawn.h"
#include "db/snapshot.h"
#include "estimator/accuracy.h"
#include "estimator/model.h"
#include "recorder/doctor/known_program.h"

enum {
    TRIAL_ROUNDS = 10000,
    SAMPLED_NS = 400000000,
    EXACT_ROUNDS = 200,
    PATH_LENGTH = 10,
    TOP_PATHS = 50,
};

#define MAX_FALSE_SHARE 0.01
#define MIN_COVERAGE 0.9
#define MIN_OVERLAP 0.7

typedef struct {
    ExactCounter *truth;
    uint32_t *edges; /* for each of the profile's transfers: the program's edge, or NEVER_RAN */
    const GArray *transfers;
    Model *model;
    uint64_t paths, false_paths;
} Scoring;

/* Sized by a trial, so that it gives as many samples on a fast machine as on an emulated one. */
static bool write_for_sampling(const char *program, GError **error)
{
    int64_t before_ns = clock_children_cpu();
    g_auto(SpawnResult) trial = {0};
    if (!known_program_write(program, TRIAL_ROUNDS, error) ||
        !spawn_run(&(SpawnCommand){.words = WORDS(program)}, &trial, error))
        return false;
    int64_t trial_ns = MAX(clock_children_cpu() - before_ns, NS_PER_MS);
    return known_program_write(program, MAX((int64_t)TRIAL_ROUNDS * SAMPLED_NS / trial_ns, 1),
                               error);
}

static bool record(const SourceType *source, const char *event, const char *program,
                   const char *database, GError **error)
{
    g_autoptr(GStrvBuilder) words = g_strv_builder_new();
    g_strv_builder_add_many(words, "/proc/self/exe", "record", "--quiet", "--source", source->name,
                            "--db", database, NULL);
    if (source != &exact_source)
        g_strv_builder_add_many(words, "--overhead", "20", NULL);
    if (event)
        g_strv_builder_add_many(words, "--event", event, NULL);
    g_strv_builder_add_many(words, "--", program, NULL);
    g_auto(GStrv) command = g_strv_builder_end(words);
    g_auto(SpawnResult) record = {0};
    return (source == &exact_source ? known_program_write(program, EXACT_ROUNDS, error)
                                    : write_for_sampling(program, error)) &&
           spawn_run(&(SpawnCommand){.words = (const char *const *)command}, &record, error) &&
           (record.wait_status == 0 ||
            fail(error, "recording failed: %s", g_strstrip(record.messages)));
}

/* For each recorded transfer, its index among the known edges. */
static uint32_t *match_edges(const GArray *transfers, const GArray *known)
{
    uint32_t *edges = g_new(uint32_t, transfers->len);
    for (guint i = 0; i < transfers->len; i++) {
        edges[i] = TRANSFER_NEVER_RAN;
        for (guint j = 0; j < known->len; j++)
            if (memcmp(&g_array_index(transfers, Transfer, i), &g_array_index(known, Transfer, j),
                       sizeof(Transfer)) == 0)
                edges[i] = j;
    }
    return edges;
}

/* Feeds the estimator, and also checks that each whole path in the sample has really run. */
static void add_sample(const Sample *sample, void *context)
{
    Scoring *scoring = context;
    model_add(sample, scoring->model);
    uint32_t path[PATH_LENGTH], length = 0;
    for (uint32_t i = 0; i < sample->step_count; i++) {
        if (!transfer_is_edge(&g_array_index(scoring->transfers, Transfer, sample->steps[i])))
            continue;
        path[length++] = scoring->edges[sample->steps[i]];
        if (length == PATH_LENGTH) {
            scoring->paths += sample->count;
            scoring->false_paths += exact_counter_count(scoring->truth, path) ? 0 : sample->count;
            length = 0;
        }
    }
}

static bool score_paths(Snapshot *snapshot, const Profile *profile, SelfTest *result,
                        GError **error)
{
    PathQuery query = {.length = PATH_LENGTH, .top = TOP_PATHS};
    g_autoptr(GArray) known = known_program_edges();
    g_autoptr(GArray) run = known_program_run(EXACT_ROUNDS);
    g_autoptr(ExactCounter) counter = exact_counter_new((const Transfer *)known->data, &query);
    exact_counter_add(1, (const uint32_t *)run->data, run->len, counter);

    g_autofree uint32_t *edges = match_edges(profile->transfers, known);
    g_autoptr(Model) model = model_new(profile->transfers);
    Scoring scoring = {counter, edges, profile->transfers, model, 0, 0};
    g_auto(HotPaths) truth = {0};
    if (!snapshot_each_sample(snapshot, add_sample, &scoring, error) ||
        !exact_counter_top(counter, &truth, error))
        return false;
    model_set_totals(model, profile->transfer_tallies);
    g_auto(HotPaths) estimate = model_top_paths(model, METHOD_CONTEXT, &query);
    for (guint i = 0; i < estimate.paths->len; i++) {
        uint32_t *path = g_array_index(estimate.paths, HotPath, i).edges;
        for (int j = 0; j < PATH_LENGTH; j++)
            path[j] = edges[path[j]];
    }
    Accuracy accuracy = accuracy_score(counter, &truth, &estimate, TOP_PATHS);
    result->false_share = (double)scoring.false_paths / (double)MAX(scoring.paths, 1);
    result->coverage = accuracy.coverage;
    result->overlap = accuracy.overlap;
    return true;
}

static bool score(const char *database, SelfTest *result, GError **error)
{
    g_autoptr(Store) store = store_open(database, STORE_READ, error);
    g_autoptr(Snapshot) snapshot = store ? snapshot_open(store, NULL, error) : NULL;
    const Profile *profile = snapshot ? snapshot_profile(snapshot, error) : NULL;
    if (!profile || !score_paths(snapshot, profile, result, error))
        return false;
    const uint64_t *counters =
        g_array_index(snapshot_segments(snapshot), SegmentSummary, 0).counters;
    result->samples = counters[COUNTER_SAMPLES];
    result->edges = counters[COUNTER_EDGES];
    result->dropped_branches = counters[COUNTER_CUT_MISFIT_BRANCH];
    result->has_passed =
        result->false_share <= MAX_FALSE_SHARE &&
        (double)result->dropped_branches <= MAX_FALSE_SHARE * (double)result->edges &&
        result->coverage >= MIN_COVERAGE && result->overlap >= MIN_OVERLAP;
    return true;
}

bool self_test_run(const SourceType *source, const char *event, SelfTest *result, GError **error)
{
    g_autoptr(Scratch) folder = scratch_new(error);
    if (!folder)
        return false;
    g_autofree char *program = g_build_filename(folder, "known", NULL);
    g_autofree char *database = g_build_filename(folder, "known.db", NULL);
    return record(source, event, program, database, error) && score(database, result, error);
}
