/*
 * A sample opens at every trigger and closes `depth` units later. Hardware looks back from its
 * trigger instead, which gives the same stacks but would need the history of every step.
 */
#include "estimator/simulate.h"

#include <math.h>

typedef struct {
    uint32_t first_step; /* in the run's steps */
    uint64_t first_unit;
} OpenSample;

typedef struct {
    GArray *steps; /* since the oldest open sample began */
    GArray *open;  /* OpenSample, oldest first */
    uint64_t units;
} SampledThread;

struct Simulator {
    const Transfer *transfers;
    size_t transfer_count;
    Sampling sampling;
    GRand *random;
    double until_trigger; /* in units; all runs share it, so that short ones get their share */
    GHashTable *runs;     /* thread → SampledThread, while it has an open sample */
    Batch *batch;
    GHashTable *ranges; /* a set of RangeTally, hashed by their first address */
};

static void thread_free(void *data)
{
    SampledThread *run = data;
    g_array_unref(run->steps);
    g_array_unref(run->open);
    g_free(run);
}

static gboolean range_equal(gconstpointer a, gconstpointer b)
{
    const RangeTally *left = a, *right = b;
    return left->first == right->first && left->last == right->last;
}

static Batch *start_batch(const Simulator *simulator)
{
    Batch *batch = batch_new();
    g_array_append_vals(batch->transfers, simulator->transfers, simulator->transfer_count);
    g_array_set_size(batch->transfer_tallies, simulator->transfer_count);
    return batch;
}

/* A fixed period would keep in step with a loop, and see the same part of it every time. */
static double next_interval(Simulator *simulator)
{
    double period = simulator->sampling.period;
    double jitter = fmin(period / 2, period - 1);
    return g_rand_double_range(simulator->random, period - jitter, period + jitter);
}

Simulator *simulator_new(const Transfer *transfers, size_t transfer_count, const Sampling *sampling)
{
    Simulator *simulator = g_new(Simulator, 1);
    *simulator = (Simulator){
        .transfers = transfers,
        .transfer_count = transfer_count,
        .sampling = *sampling,
        .random = g_rand_new_with_seed(sampling->seed),
        .runs = g_hash_table_new_full(NULL, NULL, NULL, thread_free),
        .ranges = g_hash_table_new_full(g_int64_hash, range_equal, g_free, NULL),
    };
    simulator->until_trigger = g_rand_double(simulator->random) * sampling->period;
    simulator->batch = start_batch(simulator);
    return simulator;
}

void simulator_free(Simulator *simulator)
{
    if (!simulator)
        return;
    g_rand_free(simulator->random);
    g_hash_table_unref(simulator->runs);
    g_hash_table_unref(simulator->ranges);
    batch_free(simulator->batch);
    g_free(simulator);
}

static void tally_add(Tally *tally, double weight)
{
    tally->count++;
    tally->weight += weight;
}

static void add_range(Simulator *simulator, CodeAddress first, CodeAddress last, double weight)
{
    RangeTally key = {.first = first, .last = last};
    RangeTally *range = g_hash_table_lookup(simulator->ranges, &key);
    if (!range) {
        range = g_memdup2(&key, sizeof key);
        g_hash_table_add(simulator->ranges, range);
    }
    tally_add(&range->tally, weight);
}

static void add_sample(Simulator *simulator, const uint32_t *steps, uint32_t count)
{
    Batch *batch = simulator->batch;
    PartialPath path = {
        .first_step = batch->steps->len,
        .step_count = count,
        .weight = simulator->sampling.period / simulator->sampling.depth,
    };
    g_array_append_val(batch->paths, path);
    g_array_append_vals(batch->steps, steps, count);
    batch->counters[COUNTER_SAMPLES]++;

    const Transfer *last_taken = NULL;
    for (uint32_t i = 0; i < count; i++) {
        const Transfer *transfer = &simulator->transfers[steps[i]];
        tally_add(&g_array_index(batch->transfer_tallies, Tally, steps[i]), path.weight);
        batch->counters[COUNTER_EDGES] += transfer_is_edge(transfer);
        if (transfer->kind == TRANSFER_NOT_TAKEN)
            continue;
        if (last_taken)
            add_range(simulator, last_taken->to, transfer->from, path.weight);
        last_taken = transfer;
    }
}

static void close_oldest_sample(Simulator *simulator, SampledThread *run)
{
    add_sample(simulator, (const uint32_t *)run->steps->data, run->steps->len);
    g_array_remove_index(run->open, 0);
    uint32_t unneeded =
        run->open->len ? g_array_index(run->open, OpenSample, 0).first_step : run->steps->len;
    g_array_remove_range(run->steps, 0, unneeded);
    for (guint i = 0; i < run->open->len; i++)
        g_array_index(run->open, OpenSample, i).first_step -= unneeded;
}

void simulator_add(uint32_t thread, const uint32_t *steps, size_t step_count, void *context)
{
    Simulator *simulator = context;
    SampledThread *run = g_hash_table_lookup(simulator->runs, GUINT_TO_POINTER(thread));
    if (!run) {
        run = g_new0(SampledThread, 1);
        run->steps = g_array_new(FALSE, FALSE, sizeof(uint32_t));
        run->open = g_array_new(FALSE, FALSE, sizeof(OpenSample));
        g_hash_table_insert(simulator->runs, GUINT_TO_POINTER(thread), run);
    }
    for (size_t i = 0; i < step_count; i++) {
        bool is_unit = sampling_counts(simulator->sampling.unit, &simulator->transfers[steps[i]]);
        simulator->until_trigger -= is_unit;
        if (simulator->until_trigger < 0) {
            simulator->until_trigger += next_interval(simulator);
            OpenSample sample = {run->steps->len, run->units};
            g_array_append_val(run->open, sample);
        }
        if (run->open->len == 0)
            continue;
        g_array_append_val(run->steps, steps[i]);
        run->units += is_unit;
        if (run->units - g_array_index(run->open, OpenSample, 0).first_unit ==
            simulator->sampling.depth)
            close_oldest_sample(simulator, run);
    }
    if (run->open->len == 0)
        g_hash_table_remove(simulator->runs, GUINT_TO_POINTER(thread));
}

Batch *simulator_take(Simulator *simulator)
{
    Batch *batch = simulator->batch;
    GHashTableIter ranges;
    g_hash_table_iter_init(&ranges, simulator->ranges);
    for (gpointer range = NULL; g_hash_table_iter_next(&ranges, &range, NULL);)
        g_array_append_vals(batch->ranges, range, 1);
    g_hash_table_remove_all(simulator->ranges);
    simulator->batch = start_batch(simulator);
    return batch;
}
