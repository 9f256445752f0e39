/*
 * Private to db/: which recordings each segment holds, so that none is counted twice.
 *
 * A recording is known by its UUID. It grows with each batch, and so does its revision, so a UUID
 * and a revision name one state of it, and a later state includes every earlier one. A plain
 * segment holds one state of one recording. A roll-up holds the sum of several, and lists their
 * states in the table rolled_up. That set of states is the segment's lineage.
 *
 * One segment covers another if it holds all of that one's recordings, none in an earlier state.
 * The covered one then adds nothing. The invariant is that no stored segment covers another: a
 * merge skips an incoming segment that is covered, and removes those that an incoming one covers.
 * Covering is a partial order, and what is kept is its maximal elements. So the result of merging
 * does not depend on order or on repeats.
 *
 * Two segments may share a recording though neither covers the other. A sum cannot be taken apart,
 * so both are kept, and the pair is listed in the table overlap. A query counts the one with the
 * higher revision and sets the other aside. It may then miss samples, but counts none twice.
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

/*
 * The UUID under which a recording's next batch is stored. That is its own until it is rolled up.
 * From then on it is a derived one, since the new segment does not include the earlier state.
 */
char *lineage_open_uuid(Store *store, const char *uuid);

/* The rows, as keys, of the segments that are not counted because they overlap larger ones. */
GHashTable *lineage_set_aside(Store *store);

/* Its source, id, host and times, for the log. The caller frees it. */
char *segment_describe(Store *store, int64_t segment);

/* With all of its rows. There need be no such segment. */
void segment_remove(Store *store, int64_t segment);
