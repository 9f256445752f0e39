#include "cli/query_time.h"

#include "base/clock.h"
#include "base/figure.h"
#include "base/log.h"
#include "base/moment.h"

/* The clocks of two hosts may differ by this much, and neither be called wrong. */
#define MAX_SKEW_NS (NS_PER_HOUR / 6)

void time_options_clear(TimeOptions *options)
{
    g_free(options->since);
    g_free(options->until);
}

static int64_t now(void)
{
    static int64_t now_ns;
    now_ns = now_ns ?: clock_read(CLOCK_REALTIME);
    return now_ns;
}

static bool parse(const char *text, int64_t *ns)
{
    return !text || moment_parse(text, now(), ns);
}

bool time_option_check(const Command *command, const char *name, const char *text)
{
    if (parse(text, &(int64_t){0}))
        return true;
    command_misused(command,
                    "--%s takes a time such as 2h (ago), 14:30, yesterday, 2027-03-01 or "
                    "2027-03-01T14:30Z, not '%s'",
                    name, text);
    return false;
}

bool time_options_check(const Command *command, const TimeOptions *options, const char *suffix)
{
    g_autofree char *since_name = g_strconcat("since", suffix, NULL);
    g_autofree char *until_name = g_strconcat("until", suffix, NULL);
    if (!time_option_check(command, since_name, options->since) ||
        !time_option_check(command, until_name, options->until))
        return false;
    SegmentFilter filter = time_options_filter(options);
    if (!options->until || filter.since_ns < filter.until_ns)
        return true;
    g_autofree char *since = moment_text(filter.since_ns), *until = moment_text(filter.until_ns);
    command_misused(command, "--%s (%s) must be earlier than --%s (%s)", since_name, since,
                    until_name, until);
    return false;
}

SegmentFilter time_options_filter(const TimeOptions *options)
{
    SegmentFilter filter = {0};
    parse(options->since, &filter.since_ns);
    parse(options->until, &filter.until_ns);
    if (options->since && MAX(filter.since_ns, filter.until_ns) <= now())
        filter.latest_ns = now() + MAX_SKEW_NS;
    return filter;
}

void segments_span(const GArray *segments, int64_t *start_ns, int64_t *end_ns)
{
    *start_ns = segments->len ? g_array_index(segments, SegmentSummary, 0).segment.start_ns : 0;
    *end_ns = 0;
    for (guint i = 0; i < segments->len; i++)
        *end_ns = MAX(*end_ns, g_array_index(segments, SegmentSummary, i).segment.end_ns);
}

uint32_t segments_partly_outside(const GArray *segments, const SegmentFilter *filter)
{
    uint32_t count = 0;
    for (guint i = 0; i < segments->len; i++) {
        const Segment *segment = &g_array_index(segments, SegmentSummary, i).segment;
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
