/* Tells a feed which file a live process's moved text came from, and which pages still equal it. */
#pragma once

#include "collector/perf/feed.h"

typedef struct MovedStacks MovedStacks;

/* Both stay the caller's. */
MovedStacks *moved_stacks_new(Spaces *spaces, Feed *feed);
void moved_stacks_free(MovedStacks *stacks);

/* Call it before the feed gets the stack. */
void moved_stacks_prepare(MovedStacks *stacks, const PerfEvent *event);

/* A descriptor of a file that text was moved from, which the caller closes, or else -1. */
int moved_stacks_open(const MovedStacks *stacks, const MappedFile *file);

/* From now on, memory is read again. */
void moved_stacks_forget(MovedStacks *stacks);
