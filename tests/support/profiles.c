#include "tests/support/profiles.h"

#include <xxhash.h>

Batch *toy_batch(const Toy *toy, const char *module)
{
    Batch *batch = batch_new();
    g_ptr_array_add(batch->modules, module_new(module, "", module));
    g_array_append_vals(batch->transfers, toy->transfers->data, toy->transfers->len);
    g_array_set_size(batch->transfer_tallies, toy->transfers->len);
    return batch;
}

void batch_add_steps(Batch *batch, const Toy *toy, uint32_t first, uint32_t count, double weight,
                     uint32_t thread)
{
    const uint32_t *steps = &g_array_index(toy->steps, uint32_t, first);
    PartialPath path = {batch->steps->len, count, thread, weight};
    g_array_append_val(batch->paths, path);
    g_array_append_vals(batch->steps, steps, count);
    Tally *tallies = (Tally *)batch->transfer_tallies->data;
    for (uint32_t i = 0; i < count; i++) {
        tallies[steps[i]].count++;
        tallies[steps[i]].weight += weight;
    }
    batch->counters[COUNTER_SAMPLES]++;
}

Batch *random_batch(const Toy *toy, uint32_t count, uint32_t length)
{
    Batch *batch = toy_batch(toy, "toy");
    for (uint32_t i = 0; i < count; i++) {
        uint32_t first = g_rand_int_range(toy->random, 0, toy->steps->len - length);
        batch_add_steps(batch, toy, first, length, g_rand_int_range(toy->random, 1, 20), 0);
    }
    return batch;
}

Store *must_open_store(const char *path, StoreMode mode)
{
    g_autoptr(GError) error = NULL;
    Store *store = store_open(path, mode, &error);
    if (!store)
        fail_msg("%s", error->message);
    return store;
}

void must_add(Store *store, const Segment *segment, const Batch *batch)
{
    g_autoptr(GError) error = NULL;
    if (!store_add(store, segment, batch, &error))
        fail_msg("%s", error->message);
}

void must_record(const char *path, const Segment *segment, const Batch *batch)
{
    g_autoptr(Store) store = must_open_store(path, STORE_WRITE);
    must_add(store, segment, batch);
}

static void note_sample(const Sample *sample, void *context)
{
    Contents *contents = context;
    contents->sampled += sample->weight * sample->step_count;
    contents->steps += sample->step_count;
    contents->digest += XXH3_64bits_withSeed(sample->steps, sample->step_count * sizeof(uint32_t),
                                             sample->seed + sample->count);
}

static void ignore_run(uint32_t thread G_GNUC_UNUSED, const uint32_t *steps G_GNUC_UNUSED,
                       size_t step_count G_GNUC_UNUSED, void *context G_GNUC_UNUSED)
{
}

bool read_contents(const char *path, Contents *contents, GError **error)
{
    *contents = (Contents){0};
    g_autoptr(Store) store = store_open(path, STORE_READ, error);
    g_autoptr(Snapshot) snapshot = store ? snapshot_open(store, NULL, error) : NULL;
    const Profile *profile = snapshot ? snapshot_profile(snapshot, error) : NULL;
    if (!profile)
        return false;
    const GArray *segments = snapshot_segments(snapshot);
    for (guint i = 0; i < segments->len; i++)
        contents->samples += g_array_index(segments, SegmentSummary, i).counters[COUNTER_SAMPLES];
    for (guint i = 0; i < profile->transfers->len; i++) {
        contents->tallied += g_array_index(profile->transfer_tallies, Tally, i).weight;
        g_autoptr(Location) location =
            snapshot_location(snapshot, g_array_index(profile->transfers, Transfer, i).from, error);
        if (!location)
            return false;
    }
    g_autoptr(GArray) ranges = snapshot_ranges(snapshot, error);
    return ranges && snapshot_each_sample(snapshot, note_sample, contents, error) &&
           snapshot_each_exact_run(snapshot, ignore_run, NULL, error);
}

Contents must_read(const char *path)
{
    g_autoptr(GError) error = NULL;
    Contents contents;
    if (!read_contents(path, &contents, &error))
        fail_msg("%s", error->message);
    return contents;
}

void assert_error_says(GError **error, const char *text)
{
    const char *message = *error ? (*error)->message : "no error";
    if (!strstr(message, text))
        fail_msg("\"%s\" lacks \"%s\"", message, text);
    g_clear_error(error);
}
