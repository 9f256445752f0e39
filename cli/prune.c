/* pathprof prune */
#include "base/clock.h"
#include "base/figure.h"
#include "base/log.h"
#include "base/moment.h"
#include "base/quantity.h"
#include "cli/command.h"
#include "db/maintain.h"

enum {
    /* So that a forgotten unit does not empty the database. */
    LEAST_MAX_BYTES = 1 << 20,
};

static char *db, *age, *size;
static gboolean sum_hosts, trusts_clock;

static char *size_text(uint64_t bytes)
{
    g_autofree char *text = g_format_size_full(bytes, G_FORMAT_SIZE_IEC_UNITS);
    return g_str_to_ascii(text, "C");
}

/* Says what would have gone by the date, which the database does not trust. */
static void tell_of_kept(const Maintenance *done)
{
    if (done->kept == 0 && done->kept_apart == 0)
        return;
    g_autofree char *now = moment_text(clock_read(CLOCK_REALTIME));
    log_line(
        "by the clock, %s more recording%s would be removed and %s rolled up, but the database "
        "has not seen that much time pass; if it is really %s, add --trust-clock",
        figure_count(done->kept).text, plural(done->kept), figure_count(done->kept_apart).text,
        now);
}

static bool prune(const char *path, const Retention *retention, int64_t trusted_ns, GError **error)
{
    /* Opening it for writing would create a file that is missing. */
    Store *reader = store_open(path, STORE_READ, error);
    if (!reader)
        return false;
    g_autofree char *before = size_text(store_bytes(reader));
    store_close(reader);

    g_autoptr(Store) store = store_open(path, STORE_WRITE, error);
    Maintenance done;
    if (!store || !store_maintain(store, retention, NULL, trusted_ns, &done, error))
        return false;
    g_autofree char *after = size_text(store_bytes(store));
    log_line("rolled up %s and removed %s; %s was %s and is %s",
             figure_counted(done.rolled_up, "recording").text, figure_count(done.removed).text,
             path, before, after);
    if (done.removed_loop_runs > 0)
        log_line("removed the loops of %s run%s or slice%s",
                 figure_count(done.removed_loop_runs).text, plural(done.removed_loop_runs),
                 plural(done.removed_loop_runs));
    tell_of_kept(&done);
    return true;
}

static bool run(char **operands G_GNUC_UNUSED, GError **error)
{
    int64_t age_ns = 0, bytes = 0;
    if (age && (!quantity_parse_duration(age, &age_ns) || age_ns == 0))
        return fail_usage(error, "--max-age takes a duration such as 12h or 30d, not '%s'", age);
    if (size && (!quantity_parse_size(size, &bytes) || bytes < LEAST_MAX_BYTES))
        return fail_usage(error, "--max-size takes a size of 1M or more, not '%s'", size);
    return prune(db ?: DEFAULT_DATABASE, &(Retention){age_ns, bytes, sum_hosts},
                 trusts_clock ? clock_read(CLOCK_REALTIME) : 0, error);
}

static const GOptionEntry entries[] = {
    TEXT_OPTION("db", &db, "Prune FILE (default: ./pathprof.db)", "FILE"),
    TEXT_OPTION("max-age", &age, "Remove what is older, such as 30d", "DURATION"),
    TEXT_OPTION("max-size", &size, "Remove the oldest to stay under this, such as 2G", "SIZE"),
    FLAG_OPTION("sum-hosts", &sum_hosts, "Roll up different hosts together"),
    FLAG_OPTION("trust-clock", &trusts_clock, "Take ages from the date and the time of day"),
    G_OPTION_ENTRY_NULL,
};

static const Command command = {
    .name = "prune",
    .summary = "Roll up old recordings, and remove the oldest",
    .example = "pathprof prune --db fleet.db --sum-hosts --max-age 90d",
    .options = entries,
    .execute = run,
};
REGISTER_COMMAND(command);
