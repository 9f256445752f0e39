/*
 * The code cache: shared memory in which the decoder publishes micro-ops to the interpreter.
 *
 * There is one writer (code_writer.h). The readers run in interrupts on any CPU, so they can take
 * no lock and cannot wait. These rules make that safe:
 *
 * 1. Micro-ops are only appended, and are written before anything refers to them. A single release
 *    store then publishes them: of a word of `entries`, or of the `target` of a branch that was
 *    waiting for them. A reader sees either NO_UOP, and ends its trace there, or finished code.
 * 2. A segment is published in the same way, by storing its `file` last.
 * 3. A full cache is emptied, and its indices are then used again for other code. `generation` goes
 *    up both before and after the tables are cleared. A reader notes it before it starts, so one
 *    that overlaps any part of the change has an old number, and the decoder drops its trace.
 *
 * The writer parses untrusted files, so readers do not trust it to keep these rules. They mask
 * each index, and any contents at all can give no more than a wrong trace.
 */
#pragma once

#include "collector/interpreter/uop.h"

enum {
    NO_UOP = 0,
    UOP_BITS = 21,
    MAX_UOPS = 1 << UOP_BITS,
    MAX_FAST_UOPS = 16, /* in one run of the fast path, which checks no bounds */
    SEGMENT_BITS = 11,
    MAX_SEGMENTS = 1 << SEGMENT_BITS,
    ENTRY_BITS = 21,
    MAX_ENTRIES = 1 << ENTRY_BITS,
    MAX_PROBES = 96, /* in each of the two open-addressed tables */
    COPY_ROW_BITS = 10,
    COPY_WAYS = 4,
};

/* An executable segment of a file. */
typedef struct {
    __u64 file; /* its key, or 0 in a free place */
    __u64 offset, size;
} CachedSegment;

/* Says that a mapping seems to be a copy of a file's text; see collector/moved_traces.h. */
typedef struct {
    __u64 tag; /* the mapping's, or 0 in a free place */
    __u64 file;
    __u64 bias; /* an address less its offset in the file */
} CopiedText;

typedef struct {
    __u32 generation;
    __u32 has_copies;
    __u32 padding[14];
    Uop uops[MAX_UOPS + MAX_FAST_UOPS];
    /* By the hash of entry_key(): that key << UOP_BITS | the instruction's first micro-op. */
    __u64 entries[MAX_ENTRIES];
    CachedSegment segments[MAX_SEGMENTS];             /* by the hash of the file's key */
    CopiedText copies[1 << COPY_ROW_BITS][COPY_WAYS]; /* by the hash of the tag */
} CodeCache;

/* Names an instruction by the index of its segment, and its offset there. */
static inline __u64 entry_key(__u32 segment, __u32 offset)
{
    return (__u64)offset << SEGMENT_BITS | segment;
}

static inline __u32 hash_bits(__u64 key, __u32 bits)
{
    return key * 0x9e3779b97f4a7c15 >> (64 - bits);
}
