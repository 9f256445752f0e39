/*
 * Private to db/: two clocks that a database keeps, so that retention need not trust the wall
 * clock.
 *
 * Elapsed time never runs faster than true time: it counts only what CLOCK_BOOTTIME has measured.
 * So an age by it is a lower bound, and what is too old by it is too old by a right clock.
 *
 * Order time is the wall clock plus a lead, which grows whenever the wall clock steps back. So it
 * never goes back, and it equals the wall clock for as long as that is right.
 *
 * Each segment and each run of loops has a stamp of both.
 */
#pragma once

#include "db/sql.h"

typedef struct {
    int64_t wall_ns, elapsed_ns, lead_ns;
} Clocks;

typedef struct {
    int64_t elapsed_ns, order_ns;
} Stamp;

/* The clocks as they stand now. The store may be open for reading. */
Clocks clocks_read(Store *store);

/* The same in a write transaction, which stores them. */
Clocks clocks_advance(Store *store);

/* For something new, which says that it ended at `end_ns`. */
Stamp stamp_new(const Clocks *now, int64_t end_ns);

/* For a copy in another database. It keeps its age and its order, but cannot lie in the future. */
Stamp stamp_copy(Stamp stamp, const Clocks *from, const Clocks *to);

/* The time against which retention measures ages. */
typedef struct {
    int64_t elapsed_ns;
    int64_t trusted_ns; /* the wall clock if the user vouches for it, else 0 */
} Present;

/* The age of a row in SQL, where ?1 and ?2 are the members of a Present. */
#define SQL_AGE "max(?1 - elapsed_ns, ?2 - end_ns)"
