/*
 * Chooses which loops get a directive, and what it says.
 *
 * Loops form a graph, in which a loop's parents are those directly inside which it ran, also
 * through calls. Parents are decided first. A parallel loop is then chosen unless at least half of
 * its work already runs inside threaded loops, so the outermost ones win. Recursion makes cycles,
 * which each walk cuts by visiting a loop once.
 */
#pragma once

#include "depprof/findings.h"
#include "depprof/openmp/patch.h"

typedef struct {
    const Finding *finding;
    const char *name;    /* of its file, below the current folder */
    const char *refusal; /* why it gets no directive, or NULL */
    const SourceFile *file;
    Insertion insertion;
} Proposal;

typedef struct DirectivePlan DirectivePlan;

/* `wanted` is NULL, or holds the only Finding to consider, which then need not pay for threads. */
DirectivePlan *directive_plan_new(const Findings *findings, GHashTable *wanted);
void directive_plan_free(DirectivePlan *plan);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(DirectivePlan, directive_plan_free)

/*
 * A Proposal for each parallel loop that matters and that no chosen loop encloses, the largest
 * first. The caller frees the array. To refuse one and choose again gives its inner loops a turn.
 */
GPtrArray *directive_plan_choose(DirectivePlan *plan);

/* The text of the proposal's file with all of `proposals` that lie in it and are not refused. */
GString *proposals_apply(const GPtrArray *proposals, const Proposal *proposal);

/* The same as a patch of all their files. */
GString *proposals_patch(const GPtrArray *proposals);
