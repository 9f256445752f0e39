/* Taking back and renaming segments, for an import, whose identity is known only at its end. */
#pragma once

#include "db/store.h"

/* The id of an import that has not ended. Merges and roll-ups pass over these. */
#define DRAFT_UUID_PATTERN "*-*-8*-9*-*"

/* There need be no such segment. */
bool store_remove_segment(Store *store, const char *id, GError **error);

typedef enum {
    SETTLED_NEW,
    SETTLED_REPLACED, /* the segment that had the id held fewer edges, and is gone */
    SETTLED_DISCARDED,
} Settled;

/*
 * For a draft that is to get the id of the recording whose dump it holds, with each edge up to
 * `overlap` times. It makes the draft an earlier state, which the recording replaces in a merge.
 */
bool store_rank_below_recording(Store *store, const char *draft_id, uint32_t overlap,
                                GError **error);

/*
 * Gives the draft its final id. If a segment has that already, only one of the two stays, and that
 * one if it has another source.
 */
bool store_settle_segment(Store *store, const char *draft_id, const char *id, Settled *settled,
                          GError **error);
