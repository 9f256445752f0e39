/* Leaves word in the object of which counts each function got, for `pathprof check`. */
#pragma once

#include "compiler/plugin/blocks.h"

enum Match {
    MATCH_SAME,   /* the function is as it was profiled */
    MATCH_BLOCKS, /* it has changed, and its blocks were matched with the old ones */
    MATCH_LINES,  /* it has changed, and got the counts of its lines, if any */
};

/*
 * The current function stands for `profiled`, which may have another name or body. It received that
 * share of its block counts. A profile of several releases gives one call for each body.
 */
void receipt_note(FunctionKey profiled, Match match, double share);

/* After the last function of the file. */
void receipt_finish();
