/* From superblocks of machine code to paths through GCC's blocks. */
#pragma once

#include "compiler/marks/mark_graph.h"

/* Appends COUNT_OF_STEP counts: a path for each source function that a superblock runs through. */
void superblock_steps_list(const MarkGraph *graph, GArray *counts);
