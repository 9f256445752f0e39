#include "collector/exact/traced_process.h"

#include "base/fd.h"
#include "collector/exact/protocol.h"

enum {
    MAX_INTERRUPTED = 64, /* handlers that leave by longjmp never resume theirs */
};

/* The part of the address space that holds one code segment of a module. */
typedef struct {
    uint64_t start, end;
    CodeAddress bias; /* an address plus this is its CodeAddress */
} CodeRange;

typedef struct {
    ExactRun run;
    uint64_t address, stack_pointer;
} Interrupted;

typedef struct {
    ExactRun run;
    GArray *interrupted; /* Interrupted, oldest first */
} Thread;

struct TracedProcess {
    ExactModules *modules;
    RunBuilder *builder;
    GArray *ranges; /* CodeRange, none overlapping */
    CodeRange recent;
    GHashTable *threads; /* number → Thread */
    Thread *running;     /* or NULL */
};

static void thread_free(void *data)
{
    Thread *thread = data;
    g_array_unref(thread->interrupted);
    g_free(thread);
}

TracedProcess *traced_process_new(ExactModules *modules, RunBuilder *builder)
{
    TracedProcess *process = g_new(TracedProcess, 1);
    *process = (TracedProcess){
        .modules = modules,
        .builder = builder,
        .ranges = g_array_new(FALSE, FALSE, sizeof(CodeRange)),
        .threads = g_hash_table_new_full(NULL, NULL, NULL, thread_free),
    };
    return process;
}

void traced_process_free(TracedProcess *process)
{
    if (!process)
        return;
    g_array_unref(process->ranges);
    g_hash_table_unref(process->threads);
    g_free(process);
}

static void add_range(TracedProcess *process, CodeRange range)
{
    if (range.start < range.end)
        g_array_append_val(process->ranges, range);
}

static void remove_ranges(TracedProcess *process, uint64_t start, uint64_t end)
{
    process->recent = (CodeRange){0};
    for (guint i = process->ranges->len; i-- > 0;) {
        CodeRange old = g_array_index(process->ranges, CodeRange, i);
        if (old.end <= start || end <= old.start)
            continue;
        g_array_remove_index_fast(process->ranges, i);
        add_range(process, (CodeRange){old.start, start, old.bias});
        add_range(process, (CodeRange){end, old.end, old.bias});
    }
}

static void add_mapping(TracedProcess *process, const MappingPacket *mapping, int fd)
{
    remove_ranges(process, mapping->start, mapping->end);
    uint32_t module = 0;
    const Image *image =
        exact_modules_find(process->modules, mapping->device, mapping->inode, fd, &module);
    size_t count = 0;
    const CodeSegment *segments = image ? image_segments(image, &count) : NULL;
    uint64_t file_start = mapping->start - mapping->offset;
    for (size_t i = 0; i < count; i++) {
        uint64_t first = MAX(segments[i].offset, mapping->offset);
        uint64_t end = MIN(segments[i].offset + segments[i].size, mapping->end - file_start);
        CodeAddress bias =
            code_address(module, segments[i].vaddr) - segments[i].offset - file_start;
        if (first < end)
            add_range(process, (CodeRange){file_start + first, file_start + end, bias});
    }
}

static bool holds(const CodeRange *range, uint64_t address)
{
    return range->start <= address && address < range->end;
}

static inline bool translate(TracedProcess *process, uint64_t address, CodeAddress *code)
{
    for (guint i = 0; !holds(&process->recent, address); i++) {
        if (i == process->ranges->len)
            return false;
        process->recent = g_array_index(process->ranges, CodeRange, i);
    }
    *code = address + process->recent.bias;
    return true;
}

static void add_transfer(TracedProcess *process, Thread *thread, const ToolEvent *event)
{
    Transfer transfer = {.kind = event_kind(event), .length = event_length(event)};
    if (translate(process, event_address(event), &transfer.from) &&
        translate(process, event->value, &transfer.to)) {
        run_builder_add(process->builder, &thread->run, &transfer);
    } else if (thread->run.number) {
        run_builder_count(process->builder, COUNTER_ENDED_FOREIGN_CODE);
        thread->run = (ExactRun){0};
    }
}

static void interrupt(Thread *thread, const ToolEvent *event)
{
    if (thread->interrupted->len == MAX_INTERRUPTED)
        g_array_remove_index(thread->interrupted, 0);
    Interrupted interrupted = {thread->run, event_address(event), event->value};
    g_array_append_val(thread->interrupted, interrupted);
    thread->run = (ExactRun){0};
}

/* A handler that changed the context returns to no run that we know, and a new one begins. */
static void resume(Thread *thread, const ToolEvent *event)
{
    thread->run = (ExactRun){0};
    for (guint i = thread->interrupted->len; i-- > 0;) {
        const Interrupted *interrupted = &g_array_index(thread->interrupted, Interrupted, i);
        if (interrupted->address == event_address(event) &&
            interrupted->stack_pointer == event->value) {
            thread->run = interrupted->run;
            g_array_set_size(thread->interrupted, i);
            return;
        }
    }
}

static Thread *thread_numbered(TracedProcess *process, uint64_t number)
{
    Thread *thread = g_hash_table_lookup(process->threads, GSIZE_TO_POINTER(number));
    if (!thread) {
        thread = g_new0(Thread, 1);
        thread->interrupted = g_array_new(FALSE, FALSE, sizeof(Interrupted));
        g_hash_table_insert(process->threads, GSIZE_TO_POINTER(number), thread);
    }
    return thread;
}

static void handle_event(TracedProcess *process, const ToolEvent *event)
{
    uint32_t kind = event_kind(event);
    if (kind < TRANSFER_KINDS && process->running) {
        add_transfer(process, process->running, event);
    } else if (kind == EVENT_INTERRUPTED && process->running) {
        interrupt(process->running, event);
    } else if (kind == EVENT_RESUMED && process->running) {
        resume(process->running, event);
    } else if (kind == EVENT_THREAD_RUNS) {
        process->running = thread_numbered(process, event->value);
    } else if (kind == EVENT_THREAD_ENDS) {
        process->running = NULL;
        g_hash_table_remove(process->threads, GSIZE_TO_POINTER(event->value));
    } else if (kind == EVENT_UNTRACED) {
        run_builder_count(process->builder, event->value == COUNTER_LOST_NOT_64_BIT
                                                ? COUNTER_LOST_NOT_64_BIT
                                                : COUNTER_LOST_UNTRACEABLE);
    }
}

void traced_process_receive(TracedProcess *process, const void *packet, size_t size, int fd)
{
    const ToolEvent *events = packet;
    if (size == sizeof(MappingPacket) && event_kind(events) == EVENT_MAPPED) {
        add_mapping(process, packet, fd);
        return;
    }
    fd_clear(&fd);
    for (size_t i = 0; i < size / sizeof *events; i++)
        handle_event(process, &events[i]);
}
