#include "collector/lookahead/anchors.h"

#include "base/clock.h"
#include "base/fd.h"
#include "collector/perf/kernel.h"
#include "collector/process/tree.h"

enum {
    MAX_ANCHORS = 251,
    MIN_SURVEY_GAP_NS = 100000000,
    SURVEY_SPACING = 200, /* times its own cost */
};

struct Anchors {
    pid_t threads[MAX_ANCHORS]; /* 0 in a free place */
    int fds[MAX_ANCHORS];
    int64_t survey_at_ns;
};

Anchors *anchors_new(void)
{
    Anchors *anchors = g_new0(Anchors, 1);
    for (int i = 0; i < MAX_ANCHORS; i++)
        anchors->fds[i] = -1;
    return anchors;
}

void anchors_free(Anchors *anchors)
{
    for (int i = 0; anchors && i < MAX_ANCHORS; i++)
        fd_clear(&anchors->fds[i]);
    g_free(anchors);
}

void anchors_add(Anchors *anchors, pid_t thread)
{
    unsigned place = (unsigned)thread % MAX_ANCHORS;
    if (thread <= 0 || anchors->threads[place] == thread)
        return;
    struct perf_event_attr nothing = {
        .type = PERF_TYPE_SOFTWARE,
        .config = PERF_COUNT_SW_DUMMY,
        .disabled = 1,
        .exclude_kernel = 1,
    };
    fd_clear(&anchors->fds[place]);
    anchors->threads[place] = thread;
    anchors->fds[place] = perf_open(nothing, thread, -1, -1);
}

void anchors_drop(Anchors *anchors, pid_t thread)
{
    unsigned place = (unsigned)thread % MAX_ANCHORS;
    if (anchors->threads[place] != thread)
        return;
    fd_clear(&anchors->fds[place]);
    anchors->threads[place] = 0;
}

void anchors_survey(Anchors *anchors, pid_t root)
{
    if (clock_now() < anchors->survey_at_ns)
        return;
    int64_t cost_ns = -clock_read(CLOCK_THREAD_CPUTIME_ID);
    g_autoptr(GArray) threads = process_tree_survey(root, NULL);
    /* Many threads would only take each other's places. */
    for (guint i = 0; i < MIN(threads->len, MAX_ANCHORS / 4); i++)
        anchors_add(anchors, g_array_index(threads, pid_t, i));
    cost_ns += clock_read(CLOCK_THREAD_CPUTIME_ID);
    anchors->survey_at_ns = clock_now() + MAX(cost_ns * SURVEY_SPACING, MIN_SURVEY_GAP_NS);
}
