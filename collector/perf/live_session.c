#include "collector/perf/live_session.h"

#include <fcntl.h>
#include <poll.h>

#include "base/clock.h"
#include "base/log.h"
#include "collector/perf/file_proof.h"
#include "collector/perf/ordered_records.h"
#include "collector/perf/stack_resolver.h"

enum {
    MAX_OPENINGS = 8,
    DRAIN_NS = 20000000, /* a ring holds four times as much at the highest rate */
};

struct LiveSession {
    EventSet *events;
    RecordLayout layout;
    Pipeline *pipeline;
    OrderedRecords *order;
    AddressSpaces *spaces;
    StackResolver *resolver;
    double share;
    uint64_t samples;
    bool has_complained;
};

/* Only a limit makes it fail. Past that, branches in new mappings are counted as foreign. */
static void add_event(LiveSession *session, const PerfEvent *event)
{
    g_autoptr(GError) error = NULL;
    if (!stack_resolver_add(session->resolver, event, &error) && !session->has_complained) {
        log_line("%s", error->message);
        session->has_complained = true;
    }
}

/* The thread matters once the first of its process has ended. */
static void add_mappings_from_proc(LiveSession *session, TaskId task)
{
    g_auto(Maps) maps = MAPS_INIT;
    MapsEntry entry;
    bool is_open = maps_open(&maps, task);
    for (size_t position = 0; is_open && maps_next(&maps, &position, &entry);) {
        const Mapping *mapping = &entry.mapping;
        PerfEvent event = {EVENT_MAPPING, task.pid, task.tid,
                           .mapping = {mapping->start, mapping->end - mapping->start,
                                       mapping->offset, entry.file.device, entry.file.inode,
                                       .path = entry.name}};
        if (mapping->flags & MAPPING_EXECUTE)
            add_event(session, &event);
    }
    address_spaces_set_complete(session->spaces, task.pid);
}

void live_session_add_stack(LiveSession *session, const PerfEvent *event)
{
    if (!address_spaces_knows_all(session->spaces, event->pid))
        add_mappings_from_proc(session, (TaskId){event->pid, event->tid});
    add_event(session, event);
}

static bool add_in_order(const void *record, void *context, GError **error G_GNUC_UNUSED)
{
    LiveSession *session = context;
    PerfEvent event;
    record_parse(&session->layout, record, &event);
    if (event.kind == EVENT_STACK) {
        session->samples++;
        event.stack.weight = event.stack.period * session->share;
        live_session_add_stack(session, &event);
        return true;
    }
    if (event.kind == EVENT_FORK &&
        !event_set_sees_children(session->events, (pid_t)event.parent_pid))
        return true;
    if (event.kind == EVENT_LOSS) {
        session->samples += event.lost;
        address_spaces_invalidate(session->spaces);
    }
    if (event.kind != EVENT_NOTHING)
        add_event(session, &event);
    return true;
}

static bool supply_file(const FileUse *use, void *context, GError **error G_GNUC_UNUSED)
{
    LiveSession *session = context;
    MappedFile *file = use->file;
    int fd = use->original_fd >= 0
                 ? fcntl(use->original_fd, F_DUPFD_CLOEXEC, 0)
                 : mapped_file_open((pid_t)use->tid, use->start, use->end, file->path,
                                    perf_file_has_id, &(FileId){file->device, file->inode});
    g_autofree char *path = mapped_file_path(file->path);
    pipeline_add_file(session->pipeline, file->key, fd, path);
    /* This process may have ended in a container, where a later one still reaches the file. */
    if (fd < 0 && ++file->failures < MAX_OPENINGS)
        file->key = 0;
    return true;
}

LiveSession *live_session_new(EventSet *events, struct perf_event_attr sampler, Pipeline *pipeline)
{
    LiveSession *session = g_new(LiveSession, 1);
    *session = (LiveSession){events, record_layout(&sampler), pipeline, .share = 1};
    session->order = ordered_records_new(add_in_order, session);
    session->spaces = address_spaces_new(false);
    session->resolver = stack_resolver_new(session->spaces, pipeline, supply_file, NULL, session);
    return session;
}

void live_session_free(LiveSession *session)
{
    stack_resolver_free(session->resolver);
    address_spaces_free(session->spaces);
    ordered_records_free(session->order);
    g_free(session);
}

void live_session_set_weight(LiveSession *session, double share)
{
    session->share = share;
}

static void drain(LiveSession *session, bool (*release)(OrderedRecords *, GError **))
{
    for (const void *record; (record = event_set_next_record(session->events));)
        ordered_records_add(session->order, record_time(&session->layout, record), record, NULL);
    release(session->order, NULL);
    stack_resolver_flush(session->resolver, NULL);
}

bool live_session_follow(LiveSession *session, double duration_ns, int stop_fd)
{
    struct pollfd stop = {stop_fd, POLLIN, 0};
    int64_t end = clock_now() + (int64_t)duration_ns;
    for (int64_t left; !stop.revents && (left = end - clock_now()) > 0;) {
        struct timespec timeout = clock_timespec(MIN(left, DRAIN_NS));
        ppoll(&stop, 1, &timeout, NULL);
        drain(session, ordered_records_end_round);
    }
    return !stop.revents;
}

void live_session_catch_up(LiveSession *session)
{
    drain(session, ordered_records_finish);
}

void live_session_follow_changes(LiveSession *session)
{
    /* While its events were off, a process may have changed its mappings unseen. */
    if (event_set_follow_changes(session->events))
        address_spaces_invalidate(session->spaces);
}

uint64_t live_session_samples(const LiveSession *session)
{
    return session->samples;
}
