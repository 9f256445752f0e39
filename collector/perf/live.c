#include "collector/perf/live.h"

#include <poll.h>
#include <string.h>

#include "base/clock.h"
#include "base/log.h"
#include "collector/perf/feed.h"
#include "collector/perf/moved_stacks.h"
#include "collector/process/files.h"

enum {
    MAX_OPENINGS = 8,
    DRAIN_NS = 20000000, /* a ring holds four times as much at the highest rate */
};

struct Live {
    Watch *watch;
    RecordLayout layout;
    Pipeline *pipeline;
    Order *order;
    Spaces *spaces;
    Feed *feed;
    MovedStacks *moved;
    double share;
    uint64_t samples;
    bool has_complained;
};

/* Only a limit makes it fail. Past that, branches in new mappings are counted as foreign. */
static bool add_event(const PerfEvent *event, void *context, GError **ignored G_GNUC_UNUSED)
{
    Live *live = context;
    g_autoptr(GError) error = NULL;
    if (!feed_add(live->feed, event, &error) && !live->has_complained) {
        log_line("%s", error->message);
        live->has_complained = true;
    }
    return true;
}

void live_add_stack(Live *live, const PerfEvent *event)
{
    if (!spaces_knows_all(live->spaces, event->pid)) {
        process_list_mappings(event->pid, event->tid, add_event, live);
        spaces_trust(live->spaces, event->pid);
    }
    moved_stacks_prepare(live->moved, event);
    add_event(event, live, NULL);
}

static bool add_in_order(const void *record, void *context, GError **error)
{
    Live *live = context;
    PerfEvent event;
    record_parse(&live->layout, record, &event);
    if (event.kind == EVENT_STACK) {
        live->samples++;
        event.stack.weight = event.stack.period * live->share;
        live_add_stack(live, &event);
        return true;
    }
    if (event.kind == EVENT_FORK && !watch_sees_children(live->watch, (pid_t)event.parent_pid))
        return true;
    if (event.kind == EVENT_LOSS) {
        live->samples += event.lost;
        spaces_doubt(live->spaces);
    }
    return event.kind == EVENT_NOTHING || add_event(&event, live, error);
}

static bool add_from_ring(const void *record, void *context, GError **error)
{
    Live *live = context;
    return order_add(live->order, record_time(&live->layout, record), record, error);
}

static bool supply_file(const FileUse *use, void *context, GError **error G_GNUC_UNUSED)
{
    Live *live = context;
    MappedFile *file = use->file;
    g_autofree char *label = g_strdup(file->path);
    if (g_str_has_suffix(label, " (deleted)"))
        *strrchr(label, ' ') = '\0';
    int fd = moved_stacks_open(live->moved, file);
    if (fd < 0)
        fd = process_open_file(use);
    pipeline_add_file(live->pipeline, file->key, fd, label);
    /* This process may have ended in a container, where a later one still reaches the file. */
    if (fd < 0 && ++file->failures < MAX_OPENINGS)
        file->key = 0;
    return true;
}

Live *live_new(Watch *watch, RecordLayout layout, Pipeline *pipeline)
{
    Live *live = g_new(Live, 1);
    *live = (Live){.watch = watch, .layout = layout, .pipeline = pipeline, .share = 1};
    live->order = order_new(add_in_order, live);
    live->spaces = spaces_new(false);
    live->feed = feed_new(live->spaces, pipeline, supply_file, live);
    live->moved = moved_stacks_new(live->spaces, live->feed);
    return live;
}

void live_free(Live *live)
{
    if (!live)
        return;
    moved_stacks_free(live->moved);
    feed_free(live->feed);
    spaces_free(live->spaces);
    order_free(live->order);
    g_free(live);
}

void live_set_weight(Live *live, double share)
{
    live->share = share;
}

static void drain(Live *live, bool (*release)(Order *, GError **))
{
    watch_drain(live->watch, add_from_ring, live, NULL);
    release(live->order, NULL);
    feed_flush(live->feed, NULL);
    moved_stacks_forget(live->moved);
}

bool live_follow(Live *live, double duration_ns, int stop_fd)
{
    struct pollfd stop = {stop_fd, POLLIN, 0};
    int64_t end = clock_now() + (int64_t)duration_ns;
    for (int64_t left; !stop.revents && (left = end - clock_now()) > 0;) {
        struct timespec timeout = clock_timespec(MIN(left, DRAIN_NS));
        ppoll(&stop, 1, &timeout, NULL);
        drain(live, order_end_round);
    }
    return !stop.revents;
}

void live_catch_up(Live *live)
{
    drain(live, order_finish);
}

void live_follow_changes(Live *live)
{
    /* A process that returns may have changed its mappings unseen. */
    if (watch_follow_changes(live->watch))
        spaces_doubt(live->spaces);
}

uint64_t live_samples(const Live *live)
{
    return live->samples;
}
