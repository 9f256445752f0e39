/*
 * The code tables: shared memory in which the decoder tells the interpreter which code it may run,
 * and how to translate it.
 *
 * There is one writer (table_writer.h). The readers run in interrupts on any CPU, so they can take
 * no lock and cannot wait. These rules make that safe:
 *
 * 1. Segments and forms are only added. Each is published by a release store of its key, after all
 *    that it refers to has been written.
 * 2. When a table is full, all are emptied. `generation` goes up both before and after that. A
 *    reader notes it before it starts, so one that overlaps any part of the change has an old
 *    number. The decoder then drops its trace, and the code cache drops what it translated.
 *
 * The writer parses untrusted files, so readers do not trust it to keep these rules. They mask
 * each index, and any contents at all can give no more than a wrong trace.
 */
#pragma once

#include "collector/interpreter/bpf_compat.h"
#include "collector/interpreter/form.h"

enum {
    NO_POSITION = 0,
    SEGMENT_BITS = 11,
    MAX_SEGMENTS = 1 << SEGMENT_BITS,
    FORM_BITS = 16,
    MAX_FORMS = 1 << FORM_BITS,
    COMMON_FORMS = 2048,
    MAX_TEMPLATES = 1 << 17,
    MAX_PROBES = 96, /* in each of the two open-addressed tables */
    HASHED_PAGE_BYTES = 4096,
    MAX_PAGE_HASHES = (1ULL << 32) / HASHED_PAGE_BYTES,
    COPY_ROW_BITS = 10,
    COPY_WAYS = 4,
};

/* Positions lie below this, so that a trace can tell its notes from its jumps. */
#define POSITION_LIMIT 0xff000000U

/*
 * An executable segment of a file. The segments lie one after another in a space of 32 bits, so a
 * position there names an instruction in all processes, whatever their load addresses.
 */
typedef struct {
    __u64 key;    /* of its file, or 0 in a free place */
    __u64 offset; /* in the file */
    __u32 size, position;
    __u64 has_hashes; /* of its pages, which are made once a copy of it is met */
} PlacedSegment;

/* Says that a mapping seems to be a copy of a file's text; see collector/moved_traces.h. */
typedef struct {
    __u64 tag; /* the mapping's, or 0 in a free place */
    __u64 file;
    __u64 bias; /* an address less its offset in the file */
} CopiedText;

typedef struct {
    __u32 generation;
    __u32 has_copies;
    __u64 hash_seed; /* random, so that no process can make a page with a given hash */
    __u64 padding[6];
    Form forms[MAX_FORMS]; /* by the hash of the key */
    Template templates[MAX_TEMPLATES];
    PlacedSegment segments[MAX_SEGMENTS];             /* by the hash of the key */
    CopiedText copies[1 << COPY_ROW_BITS][COPY_WAYS]; /* by the hash of the tag */
    __u32 page_hashes[MAX_PAGE_HASHES];
} CodeTables;

static inline __u32 hash_bits(__u64 key, __u32 bits)
{
    return key * 0x9e3779b97f4a7c15 >> (64 - bits);
}

/* Where the hash of the page at an offset of the file lies. It is of the segment's part only. */
INLINE __u32 page_hash_place(const PlacedSegment *segment, __u64 offset)
{
    return (segment->position / HASHED_PAGE_BYTES + offset / HASHED_PAGE_BYTES -
            segment->offset / HASHED_PAGE_BYTES) %
           MAX_PAGE_HASHES;
}

/* The page has room for one more word after its `size` bytes. */
INLINE __u32 page_hash(__u8 *page, __u64 size, __u64 seed)
{
    UnalignedWord *words = (UnalignedWord *)page, *end = (UnalignedWord *)(page + size);
    OPAQUE(end);
    *end = 0;
    __u64 hash = seed;
    KEEP_LOOP
    for (__u64 i = 0; i < HASHED_PAGE_BYTES / 8 && i * 8 < size; i++) {
        hash = (hash + words[i]) * (seed | 1);
        hash ^= hash >> 29;
        OPAQUE(size);
    }
    return hash >> 32;
}

/* The first try is in a small part of the table, so the common forms lie close together. */
INLINE __u32 form_place(__u64 key, __u32 probe)
{
    __u32 hash = hash_bits(key, FORM_BITS);
    OPAQUE(hash);
    return probe ? (hash + probe) % MAX_FORMS : hash % COMMON_FORMS;
}

/* These two return an index, or -1. */
INLINE int tables_find_segment(const CodeTables *tables, __u64 key, __u64 offset)
{
    for (__u32 probe = 0; probe < MAX_PROBES; probe++) {
        __u32 index = (hash_bits(key, SEGMENT_BITS) + probe) % MAX_SEGMENTS;
        const volatile PlacedSegment *segment = &tables->segments[index];
        __u64 found = segment->key;
        if (!found)
            break;
        if (found == key && offset - segment->offset < segment->size)
            return index;
    }
    return -1;
}

INLINE int tables_find_form(const CodeTables *tables, __u64 key)
{
    for (__u32 probe = 0; probe < MAX_PROBES; probe++) {
        __u32 index = form_place(key, probe);
        __u64 found = *(const volatile __u64 *)&tables->forms[index].key;
        if (found == key)
            return index;
        if (!found)
            break;
    }
    return -1;
}
