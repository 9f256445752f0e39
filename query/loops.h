/*
 * The verdicts on the loops in a database. `places` is always an array of the SourcePlace by which
 * a user names loops: the file is a real path or the end of one, and a column of 0 matches any.
 */
#pragma once

#include "base/trial/verifier.h"
#include "depprof/findings.h"
#include "query/query.h"

/* Opens the database for query_findings(), and checks the result with loops_check_named(). */
Findings *query_load_findings(const char *db, const GArray *places, GError **error);

/* Fails if the database holds no run of `pathprof deps`, and warns of what is left out. */
Findings *query_findings(const Query *query, GError **error);

/*
 * Perhaps none. `files`, if not NULL, holds the interned names by which a program knows its
 * sources, and those names are preferred.
 */
Findings *snapshot_findings(Snapshot *snapshot, const GPtrArray *files, GError **error);

/* The first `most` findings at the places, by rank; without places, of all. */
GPtrArray *findings_named(const Findings *findings, const GArray *places, uint32_t most);

/* Fails for the first place that names none of the loops, and suggests the nearest. */
bool loops_check_named(const GPtrArray *loops, const GArray *places, GError **error);

/* Appends the SourcePlace of the loops that matter by the database's samples: at least one. */
bool query_hot_loops(const char *database, GArray *places, GError **error);

/*
 * Prints a patch of OpenMP directives. If `places` is empty, the largest loops are taken. With
 * `verification`, only the directives that pass a trial are kept.
 */
bool query_parallelize(const char *db, const GArray *places, const VerifierOptions *verification,
                       GError **error);
