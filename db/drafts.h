/*
 * A draft is the segment of an import that has not ended. Its final id is a hash of all its input,
 * so until then it has a temporary one.
 */
#pragma once

#include "db/store.h"

/* The temporary ids. Merges and roll-ups pass over these. */
#define DRAFT_UUID_PATTERN "*-*-8*-9*-*"

/* There need be no such segment. */
bool store_remove_segment(Store *store, const char *id, GError **error);

typedef enum {
    DRAFT_ADDED,
    DRAFT_REPLACED_EARLIER, /* the segment that had the id held fewer edges, and is gone */
    DRAFT_DISCARDED,
} DraftOutcome;

/*
 * Gives the draft its final id. If a segment has that already, only one of the two stays: the draft
 * if it has the same source and more edges.
 *
 * `overlap` is 0 unless the draft holds a recording's dump, with each edge up to so many times. It
 * then counts as an earlier state of that recording, so that a merge prefers the recording itself.
 */
bool store_finish_draft(Store *store, const char *draft_id, const char *id, uint32_t overlap,
                        DraftOutcome *outcome, GError **error);
