/* Walks through the code of a list of images, with a cache of fixed size. */
#pragma once

#include "binary/code/image.h"

enum {
    MAX_RANGE_BYTES = 128 << 10,
};

typedef struct CodeWalker CodeWalker;

/* `images` is indexed by code_module(). It stays the caller's, and may grow. */
CodeWalker *code_walker_new(const GPtrArray *images);
void code_walker_free(CodeWalker *walker);

/*
 * Can the code run straight from `first` until it is about to run `end`? If so, appends the
 * branches that it does not take to `transfers`, and sets *last to the instruction before `end`.
 */
bool code_walker_run(CodeWalker *walker, CodeAddress first, CodeAddress end, GArray *transfers,
                     CodeAddress *last);

/* Is `from` a branch that can lead to `to`? */
bool code_walker_branch(CodeWalker *walker, CodeAddress from, CodeAddress to, Transfer *transfer);
