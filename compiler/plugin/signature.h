/* Describes the current function's blocks, so that a later version can be matched with them. */
#pragma once

#include "compiler/plugin/blocks.h"

/* The records of the SIGNATURE kinds, sorted. */
MarkCountList signature_of(const BlockNumbering &numbering);

/* A COUNT_OF_LINE without a count for each line of each block, whose number is in `block`. */
MarkCountList lines_of(const BlockNumbering &numbering);
