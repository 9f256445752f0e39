/* From counts by address to counts of GCC's blocks, and of the transitions between them. */
#pragma once

#include "compiler/marks/mark_graph.h"

/* Appends MarkCount for blocks, transitions and indirect calls, in no order. */
void transitions_count(const MarkGraph *graph, GArray *counts);
