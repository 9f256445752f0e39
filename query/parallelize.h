/* Prints a patch of OpenMP directives for a database's parallel loops, and logs each choice. */
#pragma once

#include "depprof/openmp/verify/verifier.h"

/*
 * `places` is as in query/loops.h, and if it is empty the largest loops are taken. With
 * `verification`, only the directives that pass a trial are kept.
 */
bool query_parallelize(const char *db, const GArray *places, const VerifierOptions *verification,
                       GError **error);
