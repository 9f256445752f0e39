#include "collector/exact/run_builder.h"

#include <string.h>

#include "base/hash.h"

enum {
    SUCCESSORS = 2,
};

/* A transfer together with the range that led to it. */
typedef struct Step {
    Transfer transfer;
    bool has_range;
    CodeAddress range_start;

    uint32_t index; /* of the transfer in the batch */
    uint64_t count;
    struct Step *successors[SUCCESSORS]; /* what came next lately, which spares most look-ups */
} Step;

struct RunBuilder {
    Batch *batch;
    GHashTable *steps;   /* a set of Step */
    GHashTable *indices; /* Transfer, in a step → its index */
    Step *last_step;
    uint32_t run_count;
};

static guint hash_addresses(CodeAddress first, CodeAddress second)
{
    return (first * HASH_MULTIPLIER + second) * HASH_MULTIPLIER >> 32;
}

static guint transfer_hash(gconstpointer key)
{
    const Transfer *transfer = key;
    return hash_addresses(transfer->from, transfer->to);
}

static gboolean transfer_equal(gconstpointer a, gconstpointer b)
{
    return memcmp(a, b, sizeof(Transfer)) == 0;
}

static guint step_hash(gconstpointer key)
{
    const Step *step = key;
    return hash_addresses(transfer_hash(&step->transfer), step->range_start);
}

static gboolean step_equal(gconstpointer a, gconstpointer b)
{
    const Step *left = a, *right = b;
    return transfer_equal(&left->transfer, &right->transfer) &&
           left->range_start == right->range_start && left->has_range == right->has_range;
}

static guint range_hash(gconstpointer key)
{
    const Step *step = key;
    return hash_addresses(step->range_start, step->transfer.from);
}

static gboolean range_equal(gconstpointer a, gconstpointer b)
{
    const Step *left = a, *right = b;
    return left->range_start == right->range_start && left->transfer.from == right->transfer.from;
}

RunBuilder *run_builder_new(void)
{
    RunBuilder *builder = g_new0(RunBuilder, 1);
    builder->batch = batch_new();
    builder->steps = g_hash_table_new_full(step_hash, step_equal, g_free, NULL);
    builder->indices = g_hash_table_new(transfer_hash, transfer_equal);
    return builder;
}

void run_builder_free(RunBuilder *builder)
{
    if (!builder)
        return;
    batch_free(builder->batch);
    g_hash_table_unref(builder->indices);
    g_hash_table_unref(builder->steps);
    g_free(builder);
}

static Step *add_step(RunBuilder *builder, const Step *key)
{
    Step *step = g_memdup2(key, sizeof *key);
    gpointer index = GUINT_TO_POINTER(builder->batch->transfers->len);
    if (!g_hash_table_contains(builder->indices, &step->transfer)) {
        g_hash_table_insert(builder->indices, &step->transfer, index);
        g_array_append_val(builder->batch->transfers, step->transfer);
    }
    step->index = GPOINTER_TO_UINT(g_hash_table_lookup(builder->indices, &step->transfer));
    g_hash_table_add(builder->steps, step);
    return step;
}

static Step *find_step(RunBuilder *builder, const Step *key)
{
    Step *last = builder->last_step;
    for (int i = 0; last && i < SUCCESSORS; i++)
        if (last->successors[i] && step_equal(last->successors[i], key))
            return last->successors[i];
    Step *step = g_hash_table_lookup(builder->steps, key) ?: add_step(builder, key);
    if (last) {
        last->successors[1] = last->successors[0];
        last->successors[0] = step;
    }
    return step;
}

static PartialPath *path_of(RunBuilder *builder, ExactRun *run)
{
    GArray *paths = builder->batch->paths;
    if (!run->number) {
        run->number = ++builder->run_count;
        run_builder_count(builder, COUNTER_SAMPLES);
    }
    if (!paths->len || g_array_index(paths, PartialPath, paths->len - 1).thread != run->number) {
        PartialPath path = {builder->batch->steps->len, 0, run->number, 1};
        g_array_append_val(paths, path);
    }
    return &g_array_index(paths, PartialPath, paths->len - 1);
}

void run_builder_add(RunBuilder *builder, ExactRun *run, const Transfer *transfer)
{
    Step key = {.transfer = *transfer};
    if (transfer->kind != TRANSFER_NOT_TAKEN) {
        key.has_range = run->has_range;
        key.range_start = run->range_start;
        run->has_range = true;
        run->range_start = transfer->to;
    }
    Step *step = builder->last_step = find_step(builder, &key);
    step->count++;
    path_of(builder, run)->step_count++;
    g_array_append_val(builder->batch->steps, step->index);
}

void run_builder_count(RunBuilder *builder, Counter counter)
{
    builder->batch->counters[counter]++;
}

size_t run_builder_size(const RunBuilder *builder)
{
    return builder->batch->steps->len * sizeof(uint32_t) +
           builder->batch->paths->len * sizeof(PartialPath);
}

static void tally_add(Tally *tally, uint64_t count)
{
    tally->count += count;
    tally->weight = tally->count;
}

static RangeTally *range_of(Batch *batch, GHashTable *indices, Step *step)
{
    if (!g_hash_table_contains(indices, step)) {
        g_hash_table_insert(indices, step, GUINT_TO_POINTER(batch->ranges->len));
        RangeTally range = {.first = step->range_start, .last = step->transfer.from};
        g_array_append_val(batch->ranges, range);
    }
    return &g_array_index(batch->ranges, RangeTally,
                          GPOINTER_TO_UINT(g_hash_table_lookup(indices, step)));
}

Batch *run_builder_take(RunBuilder *builder)
{
    Batch *batch = builder->batch;
    g_array_set_size(batch->transfer_tallies, batch->transfers->len);
    g_autoptr(GHashTable) range_indices = g_hash_table_new(range_hash, range_equal);
    GHashTableIter steps;
    g_hash_table_iter_init(&steps, builder->steps);
    for (gpointer key = NULL; g_hash_table_iter_next(&steps, &key, NULL);) {
        Step *step = key;
        tally_add(&g_array_index(batch->transfer_tallies, Tally, step->index), step->count);
        if (transfer_is_edge(&step->transfer))
            batch->counters[COUNTER_EDGES] += step->count;
        if (step->has_range)
            tally_add(&range_of(batch, range_indices, step)->tally, step->count);
    }
    g_hash_table_remove_all(builder->indices);
    g_hash_table_remove_all(builder->steps);
    builder->last_step = NULL;
    builder->batch = batch_new();
    return batch;
}
