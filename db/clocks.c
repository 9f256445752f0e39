#include "db/clocks.h"

#include "base/clock.h"

/* Two clocks are never read at the same instant, and NTP slews one of them. */
#define LEAST_STEP_NS NS_PER_SECOND

/* These saturate, because a file may hold any number. */
static int64_t plus(int64_t a, int64_t b)
{
    return (int64_t)CLAMP((__int128)a + b, -INT64_MAX, INT64_MAX);
}

static int64_t minus(int64_t a, int64_t b)
{
    return (int64_t)CLAMP((__int128)a - b, -INT64_MAX, INT64_MAX);
}

/* Two readings of CLOCK_BOOTTIME can be compared if this is the same. It is empty without /proc. */
static char *boot_name(void)
{
    g_autofree char *boot = NULL, *offsets = NULL;
    g_file_get_contents("/proc/self/timens_offsets", &offsets, NULL, NULL);
    return g_file_get_contents("/proc/sys/kernel/random/boot_id", &boot, NULL, NULL)
               ? g_strconcat(boot, offsets, NULL)
               : g_strdup("");
}

static Clocks clocks_at(Store *store, const char *boot, int64_t uptime_ns)
{
    Clocks now = {.wall_ns = clock_read(CLOCK_REALTIME)};
    sqlite3_stmt *row = sql_query(
        store, "SELECT boot = ?, host = ?, uptime_ns, wall_ns, elapsed_ns, lead_ns FROM clock",
        boot, g_get_host_name());
    if (!sql_next(store, row)) {
        sql_damaged(store, "no clock");
        return now;
    }
    int64_t by_wall = minus(now.wall_ns, sql_int(row, 3));
    int64_t measured = minus(uptime_ns, sql_int(row, 2));
    if (!sql_int(row, 0) || !*boot) {
        /* A host's earlier boot ended before this one began. Of another host nothing is known. */
        int64_t bound = *boot || measured < 0 ? uptime_ns : measured;
        measured = sql_int(row, 1) ? MIN(bound, by_wall) : 0;
    }
    measured = MAX(measured, 0);
    int64_t step_back = minus(measured, by_wall);
    int64_t lead = plus(sql_int(row, 5), ABS(step_back) < LEAST_STEP_NS ? 0 : step_back);
    now.elapsed_ns = plus(sql_int(row, 4), measured);
    now.lead_ns = MAX(lead, 0);
    sqlite3_reset(row);
    return now;
}

Clocks clocks_read(Store *store)
{
    g_autofree char *boot = boot_name();
    return clocks_at(store, boot, clock_read(CLOCK_BOOTTIME));
}

Clocks clocks_advance(Store *store)
{
    g_autofree char *boot = boot_name();
    int64_t uptime_ns = clock_read(CLOCK_BOOTTIME);
    Clocks now = clocks_at(store, boot, uptime_ns);
    sql_run(store,
            "UPDATE clock SET boot = ?, host = ?, uptime_ns = ?, wall_ns = ?, elapsed_ns = ?,"
            " lead_ns = ?",
            boot, g_get_host_name(), uptime_ns, now.wall_ns, now.elapsed_ns, now.lead_ns);
    return now;
}

ClockStamp clock_stamp_new(const Clocks *now, int64_t end_ns)
{
    return (ClockStamp){now->elapsed_ns, plus(MIN(end_ns, now->wall_ns), now->lead_ns)};
}

ClockStamp clock_stamp_copy(ClockStamp stamp, const Clocks *from, const Clocks *to)
{
    int64_t age = MAX(minus(from->elapsed_ns, stamp.elapsed_ns), 0);
    int64_t latest = minus(plus(to->wall_ns, to->lead_ns), age);
    return (ClockStamp){minus(to->elapsed_ns, age), MIN(stamp.order_ns, latest)};
}
