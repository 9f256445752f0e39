/*
 * Traces on their way to the decoder, in memory that both processes map. Waking the decoder costs
 * more than a hundred traces do, so it is told of them in spans of up to a block.
 *
 * The writer fills one block at a time. A block is free again when the decoder has counted as many
 * spans as had been handed over when it was left. The first free block is the next, so only two are
 * resident while the decoder keeps up. A decoder that lies in its count spoils only its own input.
 */
#pragma once

#include <stdint.h>

#include "collector/interpreter/trace.h"

enum {
    SPOOL_BLOCKS = 32,
    SPOOL_BLOCK_BYTES = 1 << 20,
};

typedef struct {
    uint64_t spans_read;
    char blocks[SPOOL_BLOCKS][SPOOL_BLOCK_BYTES];
} SpoolMemory;

/* Offsets in a block, between which each trace follows its TraceWorth. */
typedef struct {
    uint32_t block, start, end;
} SpoolSpan;

/* The writer's side, for one thread at a time. All zero but for `memory` at first. */
typedef struct {
    SpoolMemory *memory;
    SpoolSpan open; /* written, and not yet handed over */
    uint64_t spans_taken;
    uint64_t free_after[SPOOL_BLOCKS]; /* how many spans the decoder must have read */
} TraceSpool;

/* Whether the trace fits in the open span. If not, hand that over before writing the trace. */
bool trace_spool_fits(const TraceSpool *spool, const Trace *trace);
/* Fails if every block is in use. */
bool trace_spool_write(TraceSpool *spool, const Trace *trace, TraceWorth worth);
/* Gives the open span, which the decoder must get, unless it is empty. */
bool trace_spool_take(TraceSpool *spool, SpoolSpan *span);

/* The decoder's side: takes a trace from the span, or counts the span and returns NULL. */
const Trace *trace_spool_read(SpoolMemory *memory, SpoolSpan *span, TraceWorth *worth);
