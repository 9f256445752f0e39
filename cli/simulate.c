/* pathprof simulate */
#include "recorder/simulate.h"
#include "base/path.h"
#include "cli/options.h"

enum {
    DEFAULT_DEPTH = 16,
    MAX_DEPTH = 4096,
};

static struct {
    char *exact, *db, *depth, *unit, *period, *samples, *seed;
} given;

static bool run(char **operands G_GNUC_UNUSED, GError **error)
{
    if (!check_exact_option(given.exact, error))
        return false;
    if (!given.period == !given.samples)
        return fail_usage(error, "give either --period or --samples");
    guint64 seed = 1;
    if (given.seed && !g_ascii_string_to_unsigned(given.seed, 10, 0, UINT32_MAX, &seed, NULL))
        return fail_usage(error, "--seed takes a whole number from 0 to %u, not '%s'", UINT32_MAX,
                          given.seed);
    uint32_t depth = DEFAULT_DEPTH, unit = SAMPLING_BRANCHES, period = 0, samples = 0;
    if (!option_number("depth", given.depth, MAX_DEPTH, &depth, error) ||
        !option_choice("unit", given.unit, sampling_unit_names, G_N_ELEMENTS(sampling_unit_names),
                       &unit, error) ||
        !option_number("period", given.period, UINT32_MAX, &period, error) ||
        !option_number("samples", given.samples, MAX_SAMPLED_UNITS, &samples, error))
        return false;
    const char *db = given.db ?: DEFAULT_DATABASE;
    if (path_is_same_file(given.exact, db))
        return fail_usage(error,
                          "the samples would add to the exact counts in %s; name another "
                          "database with --db",
                          given.exact);
    return simulate_recording(given.exact, (Sampling){unit, depth, period, seed}, samples, db,
                              error);
}

static const GOptionEntry entries[] = {
    EXACT_OPTION(&given.exact),
    TEXT_OPTION("unit", &given.unit, "Count edges, or taken branches (the default)",
                "edges|branches"),
    TEXT_OPTION("depth", &given.depth, "Units in a sample (default: 16)", "N"),
    TEXT_OPTION("period", &given.period, "Take a sample every N units, on average", "N"),
    TEXT_OPTION("samples", &given.samples, "Take about N samples", "N"),
    TEXT_OPTION("seed", &given.seed, "Seed the choice of samples (default: 1)", "N"),
    TEXT_OPTION("db", &given.db, "Add the samples to FILE (default: ./pathprof.db)", "FILE"),
    G_OPTION_ENTRY_NULL,
};

static const Command command = {
    .name = "simulate",
    .summary = "Sample an exact profile as branch hardware would",
    .example = "pathprof simulate --exact exact.db --depth 16 --samples 20000 --db stacks.db\n"
               "  pathprof accuracy --exact exact.db --db stacks.db",
    .options = entries,
    .execute = run,
};
REGISTER_COMMAND(command);
