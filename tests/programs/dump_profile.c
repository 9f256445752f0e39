/* Prints a database's modules, transfers, ranges, and samples or complete runs, as JSON lines. */
#include <inttypes.h>
#include <stdio.h>

#include "db/snapshot.h"

static void print_steps(uint32_t thread, const uint32_t *steps, size_t count,
                        void *context G_GNUC_UNUSED)
{
    printf("[\"steps\",%u", thread);
    for (size_t i = 0; i < count; i++)
        printf(",%u", steps[i]);
    puts("]");
}

static void print_sample(const Sample *sample, void *context)
{
    print_steps(0, sample->steps, sample->step_count, context);
}

static bool print_paths(Snapshot *snapshot, GError **error)
{
    if (g_array_index(snapshot_segments(snapshot), SegmentSummary, 0).exact_steps > 0)
        return snapshot_each_exact_run(snapshot, print_steps, NULL, error);
    return snapshot_each_sample(snapshot, print_sample, NULL, error);
}

static bool dump(const char *path, GError **error)
{
    g_autoptr(Store) store = store_open(path, STORE_READ, error);
    g_autoptr(Snapshot) snapshot = store ? snapshot_open(store, NULL, error) : NULL;
    const Profile *profile = snapshot ? snapshot_profile(snapshot, error) : NULL;
    g_autoptr(GArray) ranges = profile ? snapshot_ranges(snapshot, error) : NULL;
    if (!ranges)
        return false;
    for (guint i = 0; i < profile->modules->len; i++) {
        g_autofree char *name = g_path_get_basename(((Module *)profile->modules->pdata[i])->path);
        printf("[\"module\",\"%s\"]\n", name);
    }
    for (guint i = 0; i < profile->transfers->len; i++) {
        const Transfer *transfer = &g_array_index(profile->transfers, Transfer, i);
        printf("[\"transfer\",%" PRIu64 ",%" PRIu64 ",%u,%u,%" PRIu64 "]\n", transfer->from,
               transfer->to, transfer->kind, transfer->length,
               g_array_index(profile->transfer_tallies, Tally, i).count);
    }
    for (guint i = 0; i < ranges->len; i++) {
        const RangeTally *range = &g_array_index(ranges, RangeTally, i);
        printf("[\"range\",%" PRIu64 ",%" PRIu64 ",%" PRIu64 "]\n", range->first, range->last,
               range->tally.count);
    }
    return print_paths(snapshot, error);
}

int main(int argc G_GNUC_UNUSED, char **argv)
{
    g_autoptr(GError) error = NULL;
    if (dump(argv[1], &error))
        return 0;
    fprintf(stderr, "%s\n", error->message);
    return 1;
}
