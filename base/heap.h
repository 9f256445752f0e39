/* Tuning of the allocator. */
#pragma once

#include <malloc.h>

/* For work that fills and frees the same megabytes over and over, and would fault them in anew. */
static inline void heap_keep_freed(void)
{
    mallopt(M_MMAP_THRESHOLD, 32 << 20);
    mallopt(M_TRIM_THRESHOLD, 64 << 20);
}

/*
 * For a process that lives long, and handles a batch now and then. It keeps the buffers of a usual
 * batch, but maps larger arrays apart, because they would leave holes in the heap as they grow.
 */
static inline void heap_keep_one_batch(void)
{
    mallopt(M_ARENA_MAX, 1);
    mallopt(M_MMAP_THRESHOLD, 3 << 20);
    mallopt(M_TRIM_THRESHOLD, 8 << 20);
}
