/*
 * Reading the database. A snapshot shows one committed state, whatever writers do meanwhile, and
 * only the segments that its filter selects. Those of one store that are open together show the
 * same state.
 */
#pragma once

#include "base/profile.h"
#include "db/store.h"

/* All zero selects everything. */
typedef struct {
    const char *source;         /* NULL for any */
    const Weighting *weighting; /* NULL for any */
    int64_t since_ns, until_ns; /* segments that reach into [since, until); 0 leaves an end open */
    int64_t latest_ns;          /* those that end later were dated by a wrong clock; 0 for any */
    bool with_set_aside;        /* for copying: a sum of these would count some things twice */
} SegmentFilter;

typedef struct {
    Segment segment;
    uint64_t counters[COUNTER_COUNT];
    uint64_t path_steps;  /* steps of partial paths that were offered */
    uint64_t kept_steps;  /* those still stored, after folding and sampling */
    bool sampled;         /* the bound was reached, so some partial paths stand for others */
    uint64_t exact_steps; /* steps of exact runs */
    uint64_t recordings;  /* more than 1 in a roll-up */
} SegmentSummary;

static inline const SegmentSummary *summary_at(const GArray *summaries, guint index)
{
    return &g_array_index(summaries, SegmentSummary, index);
}

typedef struct Snapshot Snapshot;

/* `filter` may be NULL. Close the snapshot before its store. */
Snapshot *snapshot_open(Store *store, const SegmentFilter *filter, GError **error);
void snapshot_close(Snapshot *snapshot);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Snapshot, snapshot_close)

/* SegmentSummary, oldest first; perhaps none. It stays the snapshot's. */
const GArray *snapshot_segments(const Snapshot *snapshot);

/* How many more the filter selects, which are left out because they overlap larger ones. */
uint32_t snapshot_set_aside(const Snapshot *snapshot);

/* How many more it would select, but for its `latest_ns`. */
uint32_t snapshot_in_future(const Snapshot *snapshot);

/*
 * EndingPlace: the instructions at which the segments' samples ended early, the commonest first.
 * The caller frees it.
 */
GArray *snapshot_endings(Snapshot *snapshot, unsigned most, GError **error);

/* Fails, naming the sources of each, if the segments differ in weighting. */
bool snapshot_weighting(const Snapshot *snapshot, Weighting *weighting, GError **error);

/*
 * The modules and transfers of the segments. It stays the snapshot's, and gives the meaning of
 * every CodeAddress and step below. Weights are never mixed: this and all that follows fail as
 * snapshot_weighting() does.
 */
const Profile *snapshot_profile(Snapshot *snapshot, GError **error);

/* RangeTally, each once, sorted by address. The caller frees it. */
GArray *snapshot_ranges(Snapshot *snapshot, GError **error);

/*
 * InstructionTally, each once, sorted by address, of the profile's modules. Each has the stride
 * that it repeated most. The caller frees it.
 */
GArray *snapshot_instructions(Snapshot *snapshot, GError **error);

/* One with no frames if nothing is known of the address. The caller frees it. */
Location *snapshot_location(Snapshot *snapshot, CodeAddress address, GError **error);

/* Every frame of every location in the profile's modules. The name lasts only for the call. */
typedef void (*FunctionVisitor)(CodeAddress address, const char *function, void *context);
bool snapshot_each_function(Snapshot *snapshot, FunctionVisitor visit, void *context,
                            GError **error);

/* When the first recording that holds one of the profile's modules began, selected or not. */
bool snapshot_module_first_ns(Snapshot *snapshot, uint32_t module, int64_t *first_ns,
                              GError **error);

/*
 * The users of this machine, as uid_t, who could have chosen the file names in a module's frames.
 * `*has_unknown` is whether anyone else could have. The caller frees it.
 */
GArray *snapshot_module_owners(Snapshot *snapshot, uint32_t module, bool *has_unknown,
                               GError **error);

/*
 * The partial paths, or past the bound a weighted sample of them. Exact runs are among them,
 * cut into pieces.
 */
bool snapshot_each_sample(Snapshot *snapshot, SampleVisitor visit, void *context, GError **error);

/*
 * The exact runs, one thread after another, each in order. Threads are numbered from 1 across
 * the segments. Like snapshot_each_sample(), it may be called again.
 */
bool snapshot_each_exact_run(Snapshot *snapshot, ExactRunVisitor visit, void *context,
                             GError **error);
