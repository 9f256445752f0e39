/* Gathers what `pathprof status` shows of a database. */
#include "query/views.h"

#include "db/loops.h"

enum {
    MAX_ENDINGS = 100,
};

static void add_recordings(Status *status, const GArray *segments)
{
    for (guint i = 0; i < segments->len; i++) {
        const SegmentSummary *summary = summary_at(segments, i);
        const Segment *segment = &summary->segment;
        status_add_recording(
            status,
            &(Recording){segment->id, segment->host, segment->source,
                         weighting_name(segment->weighting), segment->start_ns, segment->end_ns,
                         summary->counters, .thinned = summary->sampled && !summary->exact_steps,
                         .complete = summary->exact_steps > 0,
                         .rolled_up = summary->recordings > 1 ? summary->recordings : 0});
    }
}

/* Weights never mix, so each weighting is read on its own. */
static bool add_modules(Status *status, const Query *query, const char *name, GError **error)
{
    Weighting weighting = weighting_named(name);
    SegmentFilter filter = query->options.filter;
    filter.weighting = &weighting;
    g_autoptr(Snapshot) part = snapshot_open(query->store, &filter, error);
    const Profile *profile = part ? snapshot_profile(part, error) : NULL;
    if (profile)
        status_add_modules(status, profile, name);
    return profile != NULL;
}

Status *query_status(const Query *query, GError **error)
{
    g_autoptr(Status) status = status_new(query->path, store_bytes(query->store));
    add_recordings(status, query->segments);
    status->endings = snapshot_endings(query->snapshot, MAX_ENDINGS, error);
    if (!status->endings || !(status->loop_runs = snapshot_loop_runs(query->snapshot, error)))
        return NULL;
    g_autofree const char **weightings = status_weightings(status);
    for (const char **weighting = weightings; *weighting; weighting++)
        if (!add_modules(status, query, *weighting, error))
            return NULL;
    return g_steal_pointer(&status);
}
