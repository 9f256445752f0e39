/* The buffers that the kernel writes an event's records to. */
#pragma once

#include "collector/perf/record.h"

typedef struct Ring Ring;

/* The sizes are powers of two; `aux_pages` may be 0. `fd` stays the caller's. */
Ring *ring_map(int fd, size_t pages, size_t aux_pages, GError **error);
void ring_unmap(Ring *ring);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Ring, ring_unmap)

/*
 * The next record, in one piece, which lasts until the next call. NULL ends a pass over what the
 * ring held when the pass began, and gives the room back to the kernel. Always read to that end.
 */
const void *ring_next(Ring *ring);

/* Copies the span that an EVENT_AUX names, and gives its room back. NULL if it is impossible. */
void *ring_take_aux(Ring *ring, uint64_t offset, uint64_t size);
