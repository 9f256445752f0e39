#include <stdlib.h>

#include "base/error.h"
#include "base/log.h"
#include "base/output.h"
#include "base/path.h"
#include "cli/exact_file.h"
#include "estimator/simulate.h"

enum {
    MAX_DEPTH = 4096,
    MAX_SAMPLED_UNITS = 20000000, /* all samples wait in memory, to be stored in one transaction */
};

static const Command command;
static const char *const unit_names[] = {
    [SAMPLING_EDGES] = "edges", [SAMPLING_BRANCHES] = "branches"};

typedef struct {
    char *exact, *db, *depth, *unit, *period, *samples, *seed;
} Options;

static void options_clear(Options *options)
{
    g_free(options->exact);
    g_free(options->db);
    g_free(options->depth);
    g_free(options->unit);
    g_free(options->period);
    g_free(options->samples);
    g_free(options->seed);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Options, options_clear)

/* With --samples it leaves the period 0. Reports wrong use and returns false. */
static bool parse_sampling(const Options *options, Sampling *sampling, uint32_t *samples)
{
    if (!options->period == !options->samples) {
        command_misused(&command, "give either --period or --samples");
        return false;
    }
    guint64 seed = 1;
    if (options->seed &&
        !g_ascii_string_to_unsigned(options->seed, 10, 0, UINT32_MAX, &seed, NULL)) {
        command_misused(&command, "--seed takes a whole number from 0 to %u, not '%s'", UINT32_MAX,
                        options->seed);
        return false;
    }
    uint32_t depth = 16, unit = SAMPLING_BRANCHES, period = 0;
    if (!option_number(&command, "depth", options->depth, MAX_DEPTH, &depth) ||
        !option_choice(&command, "unit", options->unit, unit_names, G_N_ELEMENTS(unit_names),
                       &unit) ||
        !option_number(&command, "period", options->period, UINT32_MAX, &period) ||
        !option_number(&command, "samples", options->samples, MAX_SAMPLED_UNITS, samples))
        return false;
    *sampling = (Sampling){unit, depth, period, seed};
    return true;
}

static bool settle_period(Sampling *sampling, uint32_t samples, const Profile *profile,
                          GError **error)
{
    double units = 0;
    for (guint i = 0; i < profile->transfers->len; i++)
        if (sampling_counts(sampling->unit, &g_array_index(profile->transfers, Transfer, i)))
            units += g_array_index(profile->transfer_tallies, Tally, i).count;
    if (samples > units)
        return fail(error, "the exact run has only %.0f %s; ask for fewer samples", units,
                    unit_names[sampling->unit]);
    if (samples)
        sampling->period = units / samples;
    if (units / sampling->period * sampling->depth > MAX_SAMPLED_UNITS + 0.5)
        return fail(error,
                    "the samples would hold more than %d %s; lower --depth or --samples, or "
                    "raise --period",
                    MAX_SAMPLED_UNITS, unit_names[sampling->unit]);
    return true;
}

/* A sampler knows nothing of the transfers that it did not see. */
static void drop_unseen_transfers(Batch *batch)
{
    g_autofree uint32_t *new_indices = g_new(uint32_t, batch->transfers->len);
    uint32_t kept = 0;
    for (guint i = 0; i < batch->transfers->len; i++) {
        Tally tally = g_array_index(batch->transfer_tallies, Tally, i);
        new_indices[i] = kept;
        g_array_index(batch->transfers, Transfer, kept) =
            g_array_index(batch->transfers, Transfer, i);
        g_array_index(batch->transfer_tallies, Tally, kept) = tally;
        kept += tally.count > 0;
    }
    g_array_set_size(batch->transfers, kept);
    g_array_set_size(batch->transfer_tallies, kept);
    uint32_t *steps = (uint32_t *)batch->steps->data;
    for (guint i = 0; i < batch->steps->len; i++)
        steps[i] = new_indices[steps[i]];
}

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
        if (!g_hash_table_add(described, address))
            continue;
        Location *location = snapshot_location(exact->snapshot, *address, error);
        if (!location)
            return false;
        location->owner = ANY_USER;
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
    bool read = snapshot_each_run(exact->snapshot, simulator_add, simulator, error);
    log_progress_clear();
    if (!read)
        return NULL;
    g_autoptr(Batch) batch = simulator_take(simulator);
    if (batch->paths->len == 0) {
        fail(error, "the exact run is too short for one sample; lower --period or --depth");
        return NULL;
    }
    drop_unseen_transfers(batch);
    return describe_code(batch, exact, error) ? g_steal_pointer(&batch) : NULL;
}

static bool simulate(const Options *options, Sampling sampling, uint32_t samples, GError **error)
{
    g_autoptr(Query) exact = exact_file_load(options->exact, NULL, error);
    if (!exact || !settle_period(&sampling, samples, exact->profile, error))
        return false;
    g_autoptr(Batch) batch = take_samples(exact, &sampling, error);
    const char *path = options->db ?: DEFAULT_DATABASE;
    g_autoptr(Store) store = batch ? store_open(path, STORE_WRITE, error) : NULL;
    if (!store || !output_narrow_database(path, options->exact, error))
        return false;

    /* The samples are of the time of the run, which decides if a source file is still the same. */
    const GArray *segments = snapshot_segments(exact->snapshot);
    Segment segment = g_array_index(segments, SegmentSummary, 0).segment;
    g_autofree char *id = g_uuid_string_random();
    segment.id = id;
    segment.source = "simulated";
    segment.end_ns = g_array_index(segments, SegmentSummary, segments->len - 1).segment.end_ns;
    if (!store_add(store, &segment, batch, error))
        return false;
    log_line("added %u samples of %u %s, one in every %.0f, to %s", batch->paths->len,
             sampling.depth, unit_names[sampling.unit], sampling.period, path);
    return true;
}

static int run(int argc, char **argv)
{
    g_auto(Options) options = {0};
    const GOptionEntry entries[] = {
        EXACT_FILE_OPTION(options.exact),
        TEXT_OPTION("unit", &options.unit, "Count edges, or taken branches (the default)",
                    "edges|branches"),
        TEXT_OPTION("depth", &options.depth, "Units in a sample (default: 16)", "N"),
        TEXT_OPTION("period", &options.period, "Take a sample every N units, on average", "N"),
        TEXT_OPTION("samples", &options.samples, "Take about N samples", "N"),
        TEXT_OPTION("seed", &options.seed, "Seed the choice of samples (default: 1)", "N"),
        TEXT_OPTION("db", &options.db, "Add the samples to FILE (default: ./pathprof.db)", "FILE"),
        G_OPTION_ENTRY_NULL,
    };
    Sampling sampling;
    uint32_t samples = 0;
    if (!command_parse(&command, entries, &argc, &argv) ||
        !exact_file_check(&command, options.exact) ||
        !parse_sampling(&options, &sampling, &samples))
        return EXIT_USAGE;
    if (path_is_same_file(options.exact, options.db ?: DEFAULT_DATABASE))
        return command_misused(&command,
                               "the samples would add to the exact counts in %s; name another "
                               "database with --db",
                               options.exact);

    g_autoptr(GError) error = NULL;
    return simulate(&options, sampling, samples, &error) ? EXIT_SUCCESS : command_failed(error);
}

static const Command command = {
    .name = "simulate",
    .summary = "Sample an exact profile as branch hardware would",
    .example = "pathprof simulate --exact exact.db --depth 16 --samples 20000 --db stacks.db\n"
               "  pathprof accuracy --exact exact.db --db stacks.db",
    .run = run,
};
REGISTER_COMMAND(command);
