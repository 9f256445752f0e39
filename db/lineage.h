/*
 * Private to db/: which recordings each segment holds, so that none is counted twice.
 *
 * A recording is known by its UUID, and each of its states by a revision that only grows. A plain
 * segment holds one state of one recording, and a roll-up lists the states that went into it. One
 * segment covers another if it holds all of that one's recordings, none in an earlier state. No
 * stored segment covers another. Two that still share a recording overlap, and only one is counted.
 */
#pragma once

#include "db/sql.h"

/* Far above any real one, and low enough for a sum of two. */
#define MAX_REVISION (INT64_MAX / 2)

/* Rows of a UUID and a revision, in the order of the first. */
sqlite3_stmt *lineage_query(Store *store, int64_t segment);

bool lineage_is_rolled_up(Store *store, const char *uuid);

/* The same text always gives the same UUID. */
void lineage_derive_uuid(char uuid[UUID_SIZE], const GChecksum *text);

/* Where a recording goes on: under its own UUID, or once that is rolled up, under a derived one. */
char *lineage_open_uuid(Store *store, const char *uuid);

/* The rows, as keys, of the segments that are not counted because they overlap larger ones. */
GHashTable *lineage_set_aside(Store *store);

/* Its source, id, host and times, for the log. The caller frees it. */
char *segment_describe(Store *store, int64_t segment);

/* With all of its rows. There need be no such segment. */
void segment_remove(Store *store, int64_t segment);
