/* What all runs together say about the loops of the sources as they are now. */
#pragma once

#include "base/loop_run.h"
#include "depprof/verdict.h"

typedef struct {
    const Loop *loop;
    Verdict *verdict;
    bool shares_line;    /* with another loop, so only its column tells it apart */
    double share;        /* of the work of the runs that reached it */
    GHashTable *current; /* that of the Findings */
} Finding;

typedef struct {
    GArray *ranked;      /* Finding, the largest share first */
    GPtrArray *changed;  /* the paths, sorted, of files that have evidence only for an older text */
    GHashTable *current; /* from each path that has a present version to its hash */
    uint64_t runs;       /* those that gave evidence */

    /* Private. */
    GPtrArray *loops;
    guint normalized;    /* how many loops there were when they were last normalized */
    GHashTable *present; /* "hash path" to the path that the version has now */
    /* From a loop to a file that it may depend on and that has changed since it ran, or NULL. */
    GHashTable *outdated_by;
} Findings;

Findings *findings_new(void);
void findings_free(Findings *findings);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Findings, findings_free)

/* First: each version that still exists, and where, which is interned. The rest are outdated. */
void findings_place(Findings *findings, const SourceVersion *version, const char *path);

/* Then each whole run, whose loops it takes. */
void findings_add(Findings *findings, RunEvidence *evidence);

/* Last. It sets the public fields. */
void findings_judge(Findings *findings);

static inline const Finding *finding_at(const Findings *findings, guint index)
{
    return &g_array_index(findings->ranked, Finding, index);
}

/*
 * The hash that the compiler took of one of the loop's files. It proves that whoever built the
 * program had that text, which may so be quoted. NULL if there is no such proof.
 */
static inline const char *finding_source_hash(const Finding *finding, const char *path)
{
    bool is_private = finding->loop->obstacles & OBSTACLE_PRIVATE_SOURCE;
    return is_private ? NULL : g_hash_table_lookup(finding->current, path);
}

static inline bool finding_is_parallel(const Finding *finding)
{
    return finding->verdict->kind == VERDICT_PARALLEL ||
           finding->verdict->kind == VERDICT_WITH_CLAUSES;
}
