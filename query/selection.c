#include "query/selection.h"

#include "base/clock.h"
#include "base/figure.h"
#include "base/log.h"
#include "base/moment.h"

/* The clocks of two hosts may differ by this much, and neither be called wrong. */
#define MAX_SKEW_NS (NS_PER_HOUR / 6)

SegmentFilter query_time_filter(int64_t since_ns, int64_t until_ns, int64_t now_ns)
{
    bool is_past = since_ns != 0 && MAX(since_ns, until_ns) <= now_ns;
    return (SegmentFilter){.since_ns = since_ns,
                           .until_ns = until_ns,
                           .latest_ns = is_past ? now_ns + MAX_SKEW_NS : 0};
}

void segments_span(const GArray *segments, int64_t *start_ns, int64_t *end_ns)
{
    *start_ns = segments->len ? summary_at(segments, 0)->segment.start_ns : 0;
    *end_ns = 0;
    for (guint i = 0; i < segments->len; i++)
        *end_ns = MAX(*end_ns, summary_at(segments, i)->segment.end_ns);
}

uint32_t segments_partly_outside(const GArray *segments, const SegmentFilter *filter)
{
    uint32_t count = 0;
    for (guint i = 0; i < segments->len; i++) {
        const Segment *segment = &summary_at(segments, i)->segment;
        count += segment->start_ns < filter->since_ns ||
                 (filter->until_ns != 0 && segment->end_ns > filter->until_ns);
    }
    return count;
}

char *segments_describe_span(const GArray *segments)
{
    int64_t start_ns, end_ns;
    segments_span(segments, &start_ns, &end_ns);
    g_autofree char *start = moment_text(start_ns), *end = moment_text(end_ns);
    return g_strconcat(start, " to ", end, NULL);
}

void warn_of_future(uint64_t count, const char *where)
{
    if (count > 0)
        log_line("%s recording%s in %s %s left out, for being dated in the future; that clock or "
                 "this one is wrong, and an --until in the future takes %s in",
                 figure_count(count).text, plural(count), where, count == 1 ? "is" : "are",
                 count == 1 ? "it" : "them");
}

void snapshot_warn_of_selection(const Snapshot *snapshot, const SegmentFilter *filter,
                                const char *path)
{
    const GArray *segments = snapshot_segments(snapshot);
    uint32_t partly = segments_partly_outside(segments, filter);
    if (partly > 0) {
        g_autofree char *span = segments_describe_span(segments);
        log_line("%s recording%s in %s %s only partly within the times asked for, and cannot be "
                 "split; this covers %s",
                 figure_count(partly).text, plural(partly), path, partly == 1 ? "lies" : "lie",
                 span);
    }
    warn_of_future(snapshot_in_future(snapshot), path);
    uint32_t aside = snapshot_set_aside(snapshot);
    if (aside > 0)
        log_line("%s recording%s in %s %s left out, for sharing samples with a larger roll-up; "
                 "see pathprof-merge(1)",
                 figure_count(aside).text, plural(aside), path, aside == 1 ? "is" : "are");
}
