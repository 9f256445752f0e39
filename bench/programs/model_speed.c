/* model_speed EXACT.db SAMPLES: times a model on that many stacks, and prints JSON. */
#include <inttypes.h>
#include <malloc.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/clock.h"
#include "db/snapshot.h"
#include "estimator/model.h"
#include "estimator/simulate.h"

enum {
    DEPTH = 16,
    SAMPLES_A_PASS = 100000, /* over the run; each pass has a seed of its own */
    SAMPLES_BETWEEN_SIZES = 1000,
};

typedef struct {
    Model *model;
    uint64_t samples, edges;
    int64_t add_ns, bytes, peak_bytes;
} Trial;

static int64_t bytes_allocated(void)
{
    struct mallinfo2 heap = mallinfo2();
    return heap.uordblks + heap.hblkhd;
}

static void feed(Trial *trial, const Batch *batch)
{
    int64_t others = bytes_allocated() - trial->bytes;
    trial->add_ns -= clock_read(CLOCK_PROCESS_CPUTIME_ID);
    for (guint i = 0; i < batch->paths->len; i++) {
        const PartialPath *path = &g_array_index(batch->paths, PartialPath, i);
        Sample sample = {&g_array_index(batch->steps, uint32_t, path->first_step), path->step_count,
                         1, path->weight, trial->samples++};
        model_add(&sample, trial->model);
        if (i % SAMPLES_BETWEEN_SIZES == 0 || i + 1 == batch->paths->len) {
            trial->bytes = bytes_allocated() - others;
            trial->peak_bytes = MAX(trial->peak_bytes, trial->bytes);
        }
    }
    trial->add_ns += clock_read(CLOCK_PROCESS_CPUTIME_ID);
    trial->edges += batch->counters[COUNTER_EDGES];
}

static double count_taken_branches(const Profile *profile)
{
    double count = 0;
    for (guint i = 0; i < profile->transfers->len; i++)
        if (sampling_counts(SAMPLING_BRANCHES, &g_array_index(profile->transfers, Transfer, i)))
            count += g_array_index(profile->transfer_tallies, Tally, i).count;
    return count;
}

static bool measure(const char *path, long samples, GError **error)
{
    g_autoptr(Store) store = store_open(path, STORE_READ, error);
    g_autoptr(Snapshot) snapshot = store ? snapshot_open(store, NULL, error) : NULL;
    const Profile *profile = snapshot ? snapshot_profile(snapshot, error) : NULL;
    if (!profile)
        return false;
    int64_t before = bytes_allocated();
    g_autoptr(Model) model = model_new(profile->transfers);
    Trial trial = {.model = model, .bytes = bytes_allocated() - before};
    Sampling sampling = {SAMPLING_BRANCHES, DEPTH, count_taken_branches(profile) / SAMPLES_A_PASS,
                         0};
    for (; sampling.seed < samples / SAMPLES_A_PASS; sampling.seed++) {
        g_autoptr(Simulator) simulator = simulator_new((const Transfer *)profile->transfers->data,
                                                       profile->transfers->len, &sampling);
        if (!snapshot_each_exact_run(snapshot, simulator_add, simulator, error))
            return false;
        g_autoptr(Batch) batch = simulator_take(simulator);
        feed(&trial, batch);
    }

    int64_t start = clock_read(CLOCK_PROCESS_CPUTIME_ID);
    HotPaths hot = model_top_paths(model, METHOD_CONTEXT, &(PathQuery){.length = 20, .top = 1000});
    int64_t search_ns = clock_read(CLOCK_PROCESS_CPUTIME_ID) - start;
    hot_paths_clear(&hot);
    printf("{\"edges\": %" PRIu64 ", \"add_seconds\": %f, \"search_seconds\": %f, "
           "\"peak_bytes\": %" PRId64 "}\n",
           trial.edges, (double)trial.add_ns / NS_PER_SECOND, (double)search_ns / NS_PER_SECOND,
           trial.peak_bytes);
    return true;
}

int main(int argc, char **argv)
{
    g_autoptr(GError) error = NULL;
    if (argc == 3 && measure(argv[1], strtol(argv[2], NULL, 10), &error))
        return EXIT_SUCCESS;
    fprintf(stderr, "%s\n", error ? error->message : "usage: model_speed EXACT.db SAMPLES");
    return EXIT_FAILURE;
}
