/*
 * Estimates hot paths from samples. A model is bounded, takes new samples at any time at a cost
 * that follows only them, and gives the same answer in whatever order they came.
 *
 * It holds only the total of each transfer and a reservoir of samples. A query builds the rest: it
 * splits the samples by its scope (sample_set), links their branches (flow_graph), learns what
 * follows each sequence of steps (context_tree, suffix_array, trip_counts), and grows paths from
 * that (markov_chain, beam_search).
 */
#pragma once

#include "base/profile.h"
#include "estimator/hot_path.h"

typedef enum {
    METHOD_CONTEXT,
    METHOD_JOIN_MIN,
    METHOD_EDGE,
    METHOD_COUNT,
} Method;

/* "context", "join-min" and "edge". */
extern const char *const method_names[METHOD_COUNT];

enum {
    USUAL_MODEL_STEPS = 3000000,
};

typedef struct Model Model;

/* `transfers` holds Transfer. The model keeps a reference, and the caller may append to it. */
Model *model_new(GArray *transfers);
/* With a smaller bound than the usual one, on the steps of the samples that it keeps. */
Model *model_new_bounded(GArray *transfers, size_t capacity_steps);
void model_free(Model *model);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Model, model_free)

/* A SampleVisitor, whose context is the model. */
void model_add(const Sample *sample, void *context);

/*
 * Replaces the totals of the samples added so far with `tallies`, a Tally for each transfer.
 * Call it after the last sample, when those were only a selection from what was observed.
 */
void model_set_totals(Model *model, const GArray *tallies);

/* The caller clears the result. */
HotPaths model_top_paths(const Model *model, Method method, const PathQuery *query);
/*
 * The same by the method `context`, but it halves the query's length until the samples are enough
 * to tell the order of the hottest paths.
 */
HotPaths model_longest_ranked_paths(const Model *model, PathQuery *query);

/*
 * Superblock, the most entered first, in one module or with MAX_MODULES or more in all. Their
 * copies add at most `growth_percent` to the code that ran. Of the query, only `tail_calls` is
 * read.
 */
GArray *model_superblocks(const Model *model, const PathQuery *query, uint32_t module,
                          uint32_t growth_percent);
