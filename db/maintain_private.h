/* Private to db/: the steps of store_maintain(). Each is made of transactions of its own. */
#pragma once

#include "db/clocks.h"
#include "db/connection.h"
#include "db/maintain.h"

/* The moment from which ages are measured. */
typedef struct {
    int64_t elapsed_ns; /* by the database's clock */
    int64_t trusted_ns; /* the date if the user vouches for it, else 0 */
} AgeBase;

/* The age of a row in SQL, where ?1 and ?2 are the members of an AgeBase. */
#define SQL_AGE "max(?1 - elapsed_ns, ?2 - end_ns)"

/* Returns how many segments went into roll-ups. */
uint32_t roll_up_by_schedule(Store *store, const Retention *retention, const char *open_id,
                             AgeBase now);
/* How many segments that would try to roll up. */
uint32_t roll_up_count_due(Store *store, const Retention *retention, const char *open_id,
                           AgeBase now);

/*
 * These return how many loop runs and slices went. The first removes unfinished runs, and the
 * versions of files that a later one has replaced, if they last ran over `age_ns` ago. The second
 * removes the versions that ran longest ago, until the rest take about `bytes` or less.
 */
uint32_t loop_runs_remove_by_age(Store *store, AgeBase now, int64_t age_ns);
uint32_t loop_runs_remove_by_size(Store *store, uint64_t bytes);

/* Removes the modules, transfers, ranges, loops and names that nothing uses any longer. */
void sweep_catalog(Store *store);
