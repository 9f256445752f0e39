/*
 * Correlated branches: those whose outcome depends on the edges before them. An edge profile
 * predicts a branch's commonest outcome every time, and a path profile the commonest after each
 * history. A branch is listed if that is right more often, with the shortest history that is
 * enough.
 */
#pragma once

#include "base/transfer.h"
#include "estimator/hot_path.h"

enum {
    CORRELATION_LENGTH = 5,    /* of the paths: a branch, and the edges before it */
    CORRELATION_PATHS = 20000, /* how many of them to ask for */
};

/* One sequence of edges that led to a branch. */
typedef struct {
    uint32_t edges[CORRELATION_LENGTH]; /* `depth` edges, then the commonest outcome after them */
    double count;
    double predicted; /* how many of those had that outcome */
} BranchHistory;

typedef struct {
    uint32_t usual; /* the commonest outcome */
    uint32_t depth; /* how many edges before it explain most of what can be explained */
    double count;
    double right_by_edge, right_by_path; /* how many outcomes each kind of profile predicts */
    GArray *histories;                   /* BranchHistory, the commonest first */
} Correlation;

/*
 * `paths` holds HotPath of CORRELATION_LENGTH edges. Returns Correlation, with the most outcomes
 * to gain first. Differences within the paths' errors gain nothing.
 */
GArray *correlations_find(const GArray *transfers, const GArray *paths);
