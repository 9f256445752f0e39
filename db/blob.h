/*
 * Private to db/: the lists that are stored as blobs. Each is one zstd frame, with a checksum,
 * of LEB128 integers and little-endian doubles. Decoders trust nothing, and append to their
 * output; after a failure its contents are arbitrary.
 */
#pragma once

#include "base/batch.h"

enum {
    MAX_ROW_ID = (1 << 26) - 1,
    MAX_BLOB_STEPS = 1 << 20,
    MAX_BLOB_TALLIES = 1 << 22,
    MAX_BLOB_KEYS = 1 << 16,
    MAX_STORED_FRAMES = UINT16_MAX,
    FULL_LOCATION_LIST = 1 << 14, /* locations and frames; the last location may go beyond */
    MOST_DETAIL = 7,
};

/* Far above any real weight, and far enough below the range of a double for any sum or square. */
#define MAX_STORED_WEIGHT 1e100

typedef struct {
    uint32_t id;
    Tally tally;
} IdTally;

typedef struct {
    uint32_t step_count, count;
    double weight;
} PathHead;

/* A transfer or range without its modules. Where those would be, it has its length and kind. */
typedef struct {
    CodeAddress from, to;
} PackedKey;

static inline PackedKey packed_key(uint64_t from, uint64_t to, uint32_t kind, uint32_t length)
{
    return (PackedKey){code_address(length, from), code_address(kind, to)};
}

static inline uint32_t packed_key_kind(PackedKey key)
{
    return code_module(key.to);
}

static inline uint32_t packed_key_length(PackedKey key)
{
    return code_module(key.from);
}

typedef struct {
    uint64_t vaddr, function_start;
    uint32_t first_frame;
    uint16_t frame_count;
    uint8_t detail; /* 1 for the function's start, plus 2 for a name, plus 4 for a line */
} StoredLocation;

typedef struct {
    uint32_t function, file; /* the rows of their names */
    uint32_t line, column;
} StoredFrame;

typedef struct {
    GArray *locations, *frames;
} LocationList;

/* IdTally, by rising id. */
GBytes *blob_from_tallies(const GArray *tallies);
bool blob_to_tallies(GBytes *blob, GArray *tallies);

/* PathHead, with at most MAX_BLOB_STEPS steps in all. */
GBytes *blob_from_heads(const GArray *heads);
bool blob_to_heads(GBytes *blob, GArray *heads);

/* Transfer ids, as uint32_t. */
GBytes *blob_from_steps(const GArray *steps);
bool blob_to_steps(GBytes *blob, GArray *steps);

/* PackedKey. */
GBytes *blob_from_keys(const GArray *keys);
bool blob_to_keys(GBytes *blob, GArray *keys);

GBytes *blob_from_locations(const LocationList *list);
bool blob_to_locations(GBytes *blob, LocationList *list);
