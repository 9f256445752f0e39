#include "collector/trace_resolver.h"

#include "collector/moved_traces.h"
#include "collector/process/mapped_file.h"

struct TraceResolver {
    Pipeline *pipeline;
    MovedTraces *moved;
    uint64_t wanted_key; /* of the file that is being opened */
};

TraceResolver *trace_resolver_new(Pipeline *pipeline, int code_tables_fd, FileKeyer keyer,
                                  void *context)
{
    pipeline_share_code_tables(pipeline, code_tables_fd, keyer, context);
    TraceResolver resolver = {pipeline, .moved = moved_traces_new(pipeline)};
    return g_memdup2(&resolver, sizeof resolver);
}

void trace_resolver_free(TraceResolver *resolver)
{
    if (resolver)
        moved_traces_free(resolver->moved);
    g_free(resolver);
}

static bool has_wanted_key(int fd, const void *context)
{
    const TraceResolver *resolver = context;
    return pipeline_file_key(resolver->pipeline, fd) == resolver->wanted_key;
}

/* Returns false if the thread or its mapping has gone. */
static bool add_file_through(TraceResolver *resolver, TaskId task, const Trace *trace)
{
    g_auto(Maps) maps = MAPS_INIT;
    MapsEntry entry;
    if (!maps_open(&maps, task) || !maps_find(&maps, trace->wanted_address, &entry) ||
        !entry.file.inode)
        return false;
    resolver->wanted_key = trace->wanted_file;
    int fd = mapped_file_open(task.tid, entry.mapping.start, entry.mapping.end, entry.name,
                              has_wanted_key, resolver);
    g_autofree char *path = mapped_file_path(entry.name);
    if (fd >= 0)
        pipeline_add_file(resolver->pipeline, trace->wanted_file, fd, path);
    return true;
}

/* Returns false if it is too late. A file that only holds moved text is not added. */
static bool add_wanted_file(TraceResolver *resolver, const Trace *trace)
{
    TaskId thread = {trace->pid, trace->tid}, leader = {trace->pid, trace->pid};
    return pipeline_has_file(resolver->pipeline, trace->wanted_file) ||
           moved_traces_is_copy(resolver->moved, thread, trace->wanted_address,
                                trace->wanted_file) ||
           add_file_through(resolver, leader, trace) || add_file_through(resolver, thread, trace);
}

void trace_resolver_add(TraceResolver *resolver, const Trace *trace, TraceWorth worth)
{
    if (trace_wants_file(trace) && !add_wanted_file(resolver, trace) &&
        trace->first == NO_POSITION) {
        /* The decoder would take the lack of the file for a fault in it. */
        pipeline_count(resolver->pipeline, COUNTER_LOST_NOT_DECODED, 1);
        return;
    }
    g_autofree Trace *reviewed = moved_traces_review(resolver->moved, trace);
    pipeline_add_trace(resolver->pipeline, reviewed ?: trace, worth);
}
