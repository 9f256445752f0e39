/*
 * Private to estimator/: the probability that a path grows into an answer to the query.
 *
 * A path may fail by leaving its function, by taking an edge that is not allowed, or by never
 * taking a wanted one. Dynamic programming over the sites and the number of edges still to go gives
 * the probability that none of this happens, if branches were independent.
 *
 * They are not, so the value may be too low, and it is not an admissible heuristic: a search may
 * rank paths by it, but may not take it for a bound. Only 0 is certain. It means that the flow
 * graph has no way on.
 */
#pragma once

#include "estimator/flow_graph.h"

typedef struct PathHeuristic PathHeuristic;

/* The graph's set owns it. The flags are as in PathQuery, and may be NULL. */
PathHeuristic *path_heuristic_new(const FlowGraph *graph, const uint8_t *allowed,
                                  const uint8_t *wanted);

/* For a path of `length` edges that ends in `edge`. */
double path_heuristic_chance(const PathHeuristic *heuristic, uint32_t length, uint32_t edge,
                             bool has_wanted);
