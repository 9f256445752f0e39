/* Private to db/: what the files that implement a snapshot share. */
#pragma once

#include "db/locations.h"
#include "db/snapshot.h"

typedef struct {
    int64_t id, path_floor;
    double path_mass; /* the sum of weight times steps over all partial paths offered */
} SegmentRow;

struct Snapshot {
    Store *store;
    GStringChunk *strings;
    GArray *segments; /* SegmentSummary */
    GArray *rows;     /* SegmentRow, one for each */
    uint32_t set_aside, in_future;
    GHashTable *locations; /* a LocationTable by the row of each module that was asked about */

    /* NULL until the profile is read. */
    Profile *profile;
    GArray *module_ids;         /* int64_t: the row of each of the profile's modules */
    GHashTable *module_indices; /* the reverse, plus 1 */
    uint32_t *transfer_indices; /* by row id: the index in the profile plus 1, or 0 */
    size_t transfer_id_limit;
};

static inline const SegmentRow *snapshot_row(const Snapshot *snapshot, guint index)
{
    return &g_array_index(snapshot->rows, SegmentRow, index);
}

/* `module` is a row. */
Location *snapshot_read_location(Snapshot *snapshot, int64_t module, CodeAddress address);

/* The ids of their rows, for json_each(). The caller frees it. */
char *snapshot_segments_as_json(const Snapshot *snapshot);
