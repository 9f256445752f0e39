/* From superblocks of machine code to paths through GCC's blocks. */
#pragma once

#include "compiler/marks/mark_graph.h"

/* Appends COUNT_OF_STEP counts. A superblock gives a path in each function that was inlined into
 * it.
 */
void superblock_steps_list(const MarkGraph *graph, GArray *counts);
