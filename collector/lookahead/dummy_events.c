#include "collector/lookahead/dummy_events.h"

#include "base/clock.h"
#include "base/fd.h"
#include "collector/perf/kernel.h"
#include "collector/process/tree.h"

enum {
    MAX_DUMMIES = 251,
    MIN_SURVEY_GAP_NS = 100000000,
    SURVEY_SPACING = 200, /* times its own cost */
};

struct DummyEvents {
    pid_t threads[MAX_DUMMIES]; /* 0 in a free place */
    int fds[MAX_DUMMIES];
    int64_t survey_at_ns;
};

DummyEvents *dummy_events_new(void)
{
    DummyEvents *dummies = g_new0(DummyEvents, 1);
    for (int i = 0; i < MAX_DUMMIES; i++)
        dummies->fds[i] = -1;
    return dummies;
}

void dummy_events_free(DummyEvents *dummies)
{
    for (int i = 0; dummies && i < MAX_DUMMIES; i++)
        fd_clear(&dummies->fds[i]);
    g_free(dummies);
}

void dummy_events_add(DummyEvents *dummies, pid_t thread)
{
    unsigned place = (unsigned)thread % MAX_DUMMIES;
    if (thread <= 0 || dummies->threads[place] == thread)
        return;
    struct perf_event_attr nothing = {
        .type = PERF_TYPE_SOFTWARE,
        .config = PERF_COUNT_SW_DUMMY,
        .disabled = 1,
        .exclude_kernel = 1,
    };
    fd_clear(&dummies->fds[place]);
    dummies->threads[place] = thread;
    dummies->fds[place] = perf_open(nothing, thread, -1, -1);
}

void dummy_events_drop(DummyEvents *dummies, pid_t thread)
{
    unsigned place = (unsigned)thread % MAX_DUMMIES;
    if (dummies->threads[place] != thread)
        return;
    fd_clear(&dummies->fds[place]);
    dummies->threads[place] = 0;
}

void dummy_events_survey(DummyEvents *dummies, pid_t root)
{
    if (clock_now() < dummies->survey_at_ns)
        return;
    int64_t cost_ns = -clock_read(CLOCK_THREAD_CPUTIME_ID);
    g_autoptr(GArray) threads = process_tree_survey(root, NULL);
    /* Many threads would only take each other's places. */
    for (guint i = 0; i < MIN(threads->len, MAX_DUMMIES / 4); i++)
        dummy_events_add(dummies, g_array_index(threads, pid_t, i));
    cost_ns += clock_read(CLOCK_THREAD_CPUTIME_ID);
    dummies->survey_at_ns = clock_now() + MAX(cost_ns * SURVEY_SPACING, MIN_SURVEY_GAP_NS);
}
