/*
 * How the hot paths of two profiles differ, and which differences are more than sampling noise.
 *
 * Edges are matched first, which gives each a key. Two paths are the same if their keys are. Each
 * side lists only its hottest paths, so a path that is missing there may have any share up to that
 * of the last one listed. The smallest change that this allows is then compared with its error.
 */
#pragma once

#include "report/diff/match.h"
#include "report/paths/paths.h"

/* A path has moved if its share changed by more than so many standard errors. */
#define DIFF_ERRORS_TO_MOVE 5.0

typedef struct {
    PathsView view;  /* whose `top` is how many moves to show */
    uint32_t module; /* what the paths were kept within, or ANY_MODULE */
    uint32_t depth;  /* how many paths were asked for */
    const char *database;
    int64_t start_ns, end_ns;
    uint32_t recordings, partly_outside;
} DiffSide;

typedef enum {
    TREND_NOISE,
    TREND_ROSE,
    TREND_FELL,
} Trend;

typedef struct {
    /* NULL for a side that does not list the path. Its share is then an upper bound. */
    const HotPath *paths[SIDES];
    double shares[SIDES], errors[SIDES];
    double change, error; /* from A to B; the least possible, if a side does not list it */
    Trend trend;
} PathChange;

/* The edges of one function that could not be matched for one reason. */
typedef struct {
    int side;
    MatchKind reason;
    CodeAddress address; /* of the hottest */
    double share;        /* of the side's edges */
} Unmatched;

typedef struct {
    const DiffSide *sides;
    EdgeMatch *matches[SIDES];
    double edge_shares[SIDES][MATCH_KINDS];
    GArray *unmatched;      /* Unmatched, largest first */
    GPtrArray *changes;     /* PathChange: those that moved and then the rest, each largest first */
    GHashTable *by_keys;    /* the same */
    uint32_t trends[3];     /* how many have each */
    double compared[SIDES]; /* the share of the listed paths whose edges all matched */
    double skipped[SIDES];  /* and of the other listed paths */
} Diff;

/* `sides` must outlive it. */
Diff *diff_new(const DiffSide sides[SIDES]);
void diff_free(Diff *diff);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Diff, diff_free)

/* The change of the path with these transfers of one side, or NULL. */
const PathChange *diff_find(const Diff *diff, int side, const uint32_t *edges);

/* NULL, or if most hot paths of a side were left out, the cause and the remedy. */
const char *diff_explain_mismatch(const Diff *diff);

void diff_print_text(const Diff *diff, const Console *console);
void diff_print_json(const Diff *diff, FILE *stream);
