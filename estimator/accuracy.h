/* Scores an estimate of the hottest paths against exact counts. */
#pragma once

#include <glib.h>
#include <stdint.h>

#include "base/profile.h"
#include "estimator/exact.h"
#include "estimator/hot_path.h"

/* P is the true top K, P' the estimated top K, and c a path's true count. Each is from 0 to 1. */
typedef struct {
    uint32_t top;    /* K */
    double accuracy; /* c of the paths in both P and P', over c of P: Pang and Sun's measure */
    double coverage; /* c of P' over c of P; ties at rank K do not disturb it */
    double overlap;  /* over paths in both, the smaller of the share of P and the share of P' */
    double phantom;  /* the share of P', by estimated count, that never ran */
} Accuracy;

/*
 * `truth` is exact_counter_top() for at least `top` paths. The estimate answers the same query,
 * with indices into the same transfers; an edge that never ran may have any other index.
 */
Accuracy accuracy_score(const ExactCounter *counter, const HotPaths *truth,
                        const HotPaths *estimate, uint32_t top);

#define TRANSFER_NEVER_RAN UINT32_MAX

/* How a sampled profile relates to an exact one. Modules match by identity, not by path. */
typedef struct {
    uint32_t *indices;    /* for each sampled transfer, the exact one or TRANSFER_NEVER_RAN */
    double foreign_share; /* of the sampled weight, in modules that the exact profile lacks */
    const Module *foreign_module; /* the one with the heaviest such transfer, or NULL */
} ProfileMatch;

/* The caller frees the indices. */
ProfileMatch accuracy_match_profiles(const Profile *sampled, const Profile *exact);
