/*
 * Private to db/: two clocks that a database keeps, so that retention need not trust the date. A
 * date that jumps ahead would otherwise delete everything, and one that jumps back would make the
 * newest recordings look like the oldest.
 *
 * Each write stores the boot, the uptime and the date. The next write compares its own with those.
 *
 * Elapsed time decides what is old enough to go. It grows only by what is proven to have passed:
 * the difference in uptime within one boot, the new uptime after a reboot (at most what the date
 * shows), and nothing between two hosts. So it never runs faster than true time, an age by it is a
 * lower bound, and what is too old by it is too old by a right clock.
 *
 * Order time decides what is oldest. It is the date plus a lead. When the date has moved less than
 * the proven time, the lead grows by the difference, and when it has moved more, the lead shrinks,
 * but not below 0. So order time never goes back, and it equals the date while that is right.
 *
 * Each segment and each loop run has a ClockStamp of both.
 */
#pragma once

#include "db/sql.h"

typedef struct {
    int64_t wall_ns, elapsed_ns, lead_ns;
} Clocks;

typedef struct {
    int64_t elapsed_ns, order_ns;
} ClockStamp;

/* The clocks as they stand now. The store may be open for reading. */
Clocks clocks_read(Store *store);

/* The same in a write transaction, which stores them. */
Clocks clocks_advance(Store *store);

/* For something new, which says that it ended at `end_ns`. */
ClockStamp clock_stamp_new(const Clocks *now, int64_t end_ns);

/* For a copy in another database. It keeps its age and its order, but cannot lie in the future. */
ClockStamp clock_stamp_copy(ClockStamp stamp, const Clocks *from, const Clocks *to);
