#include "recorder/simulate.h"

#include "base/error.h"
#include "base/log.h"
#include "base/output.h"
#include "query/query.h"

const char *const sampling_unit_names[] = {
    [SAMPLING_EDGES] = "edges", [SAMPLING_BRANCHES] = "branches"};

static bool choose_period(Sampling *sampling, uint32_t samples, const Profile *profile,
                          GError **error)
{
    double units = 0;
    for (guint i = 0; i < profile->transfers->len; i++)
        if (sampling_counts(sampling->unit, &g_array_index(profile->transfers, Transfer, i)))
            units += g_array_index(profile->transfer_tallies, Tally, i).count;
    if (samples > units)
        return fail(error, "the exact run has only %.0f %s; ask for fewer samples", units,
                    sampling_unit_names[sampling->unit]);
    if (samples)
        sampling->period = units / samples;
    if (units / sampling->period * sampling->depth > MAX_SAMPLED_UNITS + 0.5)
        return fail(error,
                    "the samples would hold more than %d %s; lower --depth or --samples, or "
                    "raise --period",
                    MAX_SAMPLED_UNITS, sampling_unit_names[sampling->unit]);
    return true;
}

/* The batch lists every transfer of the exact run, but only those that it saw are stored. */
static bool describe_code(Batch *batch, Query *exact, GError **error)
{
    for (guint i = 0; i < exact->profile->modules->len; i++) {
        const Module *module = exact->profile->modules->pdata[i];
        g_ptr_array_add(batch->modules, module_copy(module));
    }
    g_autoptr(GHashTable) described = g_hash_table_new(g_int64_hash, g_int64_equal);
    for (guint i = 0; i < 2 * batch->transfers->len; i++) {
        Transfer *transfer = &g_array_index(batch->transfers, Transfer, i / 2);
        CodeAddress *address = i % 2 ? &transfer->to : &transfer->from;
        if (g_array_index(batch->transfer_tallies, Tally, i / 2).count == 0 ||
            !g_hash_table_add(described, address))
            continue;
        Location *location = snapshot_location(exact->snapshot, *address, error);
        if (!location)
            return false;
        g_ptr_array_add(batch->locations, location);
    }
    return true;
}

static Batch *take_samples(Query *exact, const Sampling *sampling, GError **error)
{
    const GArray *transfers = exact->profile->transfers;
    g_autoptr(Simulator) simulator =
        simulator_new((const Transfer *)transfers->data, transfers->len, sampling);
    log_progress("sampling the exact run");
    bool read = snapshot_each_exact_run(exact->snapshot, simulator_add, simulator, error);
    log_progress_clear();
    if (!read)
        return NULL;
    g_autoptr(Batch) batch = simulator_take(simulator);
    if (batch->paths->len == 0) {
        fail(error, "the exact run is too short for one sample; lower --period or --depth");
        return NULL;
    }
    return describe_code(batch, exact, error) ? g_steal_pointer(&batch) : NULL;
}

bool simulate_recording(const char *exact_db, Sampling sampling, uint32_t samples, const char *db,
                        GError **error)
{
    g_autoptr(Query) exact = query_load_exact(exact_db, NULL, error);
    if (!exact || !choose_period(&sampling, samples, exact->profile, error))
        return false;
    g_autoptr(Batch) batch = take_samples(exact, &sampling, error);
    g_autoptr(Store) store = batch ? store_open(db, STORE_WRITE, error) : NULL;
    if (!store || !output_narrow_database(db, exact_db, error))
        return false;

    /* The samples keep the run's time, by which views judge whether a source file has changed. */
    Segment segment = summary_at(exact->segments, 0)->segment;
    g_autofree char *id = g_uuid_string_random();
    segment.id = id;
    segment.source = "simulated";
    segment.end_ns = exact->end_ns;
    if (!store_add(store, &segment, batch, error))
        return false;
    log_line("added %u samples of %u %s, one in every %.0f, to %s", batch->paths->len,
             sampling.depth, sampling_unit_names[sampling.unit], sampling.period, db);
    return true;
}
