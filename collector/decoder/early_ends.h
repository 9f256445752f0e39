/* Counts the instructions at which look-aheads end early, from one batch to the next. */
#pragma once

#include "base/batch.h"
#include "binary/image.h"

typedef struct Endings Endings;

/* It lasts as long as the decoder. */
Endings *endings_new(void);

/* Leaves out the reasons for which no instruction is to blame, such as the budget. */
void endings_count(Endings *endings, Counter reason, Image *image, CodeAddress address);

/* Moves the commonest to the batch, and forgets the rest. */
void endings_take(Endings *endings, Batch *batch);
