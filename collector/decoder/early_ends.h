/* Counts the instructions at which look-aheads end early, from one batch to the next. */
#pragma once

#include "base/batch.h"
#include "binary/code/image.h"

typedef GHashTable EarlyEnds; /* a set of EarlyEnd */

/* It lasts as long as the decoder. */
EarlyEnds *early_ends_new(void);

/* Leaves out the reasons for which no instruction is to blame, such as the budget. */
void early_ends_count(EarlyEnds *ends, Counter reason, Image *image, CodeAddress address);

/* Moves the commonest to the batch, and forgets the rest. */
void early_ends_take(EarlyEnds *ends, Batch *batch);
