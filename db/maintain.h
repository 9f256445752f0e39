/* Keeping a database small: rolling up old segments, and removing the oldest. */
#pragma once

#include "db/store.h"

/* The host of a roll-up of several hosts. */
#define SEVERAL_HOSTS "*"

/* Why something was removed, as the log says it. */
#define REASON_AGE "it is older than max-age"
#define REASON_SIZE "it is the oldest, and max-size is reached"

typedef struct {
    int64_t max_age_ns; /* segments that are known to be older go; 0 for no limit */
    uint64_t max_bytes; /* of the main file and its log; 0 for no limit */
    bool sum_hosts;     /* a roll-up may hold several hosts, and is due by the date */
} Retention;

typedef struct {
    uint32_t rolled_up, removed; /* segments */
    uint32_t removed_loop_runs;  /* of db/loops.h */
    uint32_t kept, kept_apart;   /* segments that the wall clock would remove, or roll up */
} Maintenance;

/*
 * Removes what is too old, and rolls up the rest by the schedule in docs/database.md. If the files
 * are over their limit, it then removes the oldest segments until four fifths of the limit suffice.
 * Each step is a transaction, and `done` counts those that were committed, even after a failure.
 * Each removal and roll-up is logged.
 *
 * Ages are by the database's own clocks (db/clocks.h). `trusted_ns` is 0, or the time of day if the
 * user vouches for it.
 *
 * It leaves alone `open_segment_id`, which may be NULL. The locations of a module go with its last
 * segment, so after a removal a writer must send them again.
 */
bool store_maintain(Store *store, const Retention *retention, const char *open_segment_id,
                    int64_t trusted_ns, Maintenance *done, GError **error);

/* A file outside the database, whose age is kept by the database's clock. */
typedef struct {
    char *path;
    int64_t modified_ns; /* only to tell that the file has changed */
    int64_t age_ns;
} AgedFile;

/* Sets each age to the time since the file was first listed as it is now. Forgets other files. */
bool store_age_files(Store *store, GArray *files, GError **error);
