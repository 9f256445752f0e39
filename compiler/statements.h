/* Counts of statements that GCC copied, as it does to unroll loops and to form superblocks. */
#pragma once

#include "binary/source_map.h"
#include "compiler/feedback.h"

/*
 * Raises each line, and the head of each inlined call, to the sum of its copies. `instances` has
 * the Instance of each scope, with its lines.
 */
void statements_count(const Feedback *feedback, const SourceMap *map, Instance **instances);
