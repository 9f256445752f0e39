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

/* IdTally, by rising id. */
GBytes *blob_from_tallies(const GArray *tallies);
bool blob_to_tallies(GBytes *blob, GArray *tallies);

/* PathHead, with at most MAX_BLOB_STEPS steps in all. */
GBytes *blob_from_heads(const GArray *heads);
bool blob_to_heads(GBytes *blob, GArray *heads);

/* Transfer ids, as uint32_t. */
GBytes *blob_from_steps(const GArray *steps);
bool blob_to_steps(GBytes *blob, GArray *steps);
