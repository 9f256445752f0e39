#include "collector/moved_traces.h"

#include <sys/mman.h>
#include <sys/user.h>

#include "binary/flow.h"
#include "collector/interpreter/code_writer.h"
#include "collector/interpreter/x86/rewind.h"
#include "collector/process/moved_text.h"

struct MovedTraces {
    Pipeline *pipeline;
    const UopSource *sources; /* the decoder writes them, so they are not trusted; or MAP_FAILED */
    GMutex lock;              /* over the text */
    MovedText *text;
};

typedef struct {
    MovedTraces *traces;
    const Trace *trace;
    TaskId task;
    int fds[TRACE_MAX_UNPROVEN];
} Check;

MovedTraces *moved_traces_new(Pipeline *pipeline, int sources_fd)
{
    MovedTraces *traces = g_new0(MovedTraces, 1);
    traces->pipeline = pipeline;
    traces->sources = mmap(NULL, UOP_SOURCES_BYTES, PROT_READ, MAP_SHARED, sources_fd, 0);
    traces->text = moved_text_new();
    g_mutex_init(&traces->lock);
    return traces;
}

void moved_traces_free(MovedTraces *traces)
{
    if (!traces)
        return;
    if (traces->sources != MAP_FAILED)
        munmap((void *)traces->sources, UOP_SOURCES_BYTES);
    moved_text_free(traces->text);
    g_mutex_clear(&traces->lock);
    g_free(traces);
}

bool moved_traces_is_copy(MovedTraces *traces, TaskId task, uint64_t address, uint64_t file)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&traces->lock);
    g_auto(MovedTextOrigin) original = MOVED_TEXT_ORIGIN_INIT;
    return moved_text_find(traces->text, task, address, file, &original);
}

/* Tells the interpreter where the mapping with that tag came from. Its file is 0 if from none. */
static CopiedText announce(MovedTraces *traces, TaskId task, uint64_t address, uint64_t tag,
                           uint64_t file)
{
    g_auto(MovedTextOrigin) original = MOVED_TEXT_ORIGIN_INIT;
    if (!moved_text_find(traces->text, task, address, file, &original))
        return (CopiedText){0};
    CopiedText copy = {.tag = tag, .bias = original.bias};
    copy.file = pipeline_add_copy(traces->pipeline, copy, g_steal_fd(&original.fd), original.path);
    return copy;
}

/* The code from one micro-op straight on to another, and `margin` bytes before it. */
static PageVerdict check_range(const Check *check, uint32_t first_uop, uint32_t last_uop,
                               uint32_t margin)
{
    if (check->traces->sources == MAP_FAILED)
        return PAGE_UNREADABLE;
    UopSource first = check->traces->sources[first_uop % MAX_UOPS];
    UopSource last = check->traces->sources[last_uop % MAX_UOPS];
    PageVerdict verdict = PAGE_SAME;
    for (uint32_t i = 0; i < check->trace->unproven_count; i++) {
        const UnprovenSegment *segment = &check->trace->unproven[i];
        if (segment->index != first.segment && segment->index != last.segment)
            continue;
        /* A call of the vDSO is stepped over, so the two ends may lie in different segments. */
        uint64_t low = (segment->index == first.segment ? first : last).origin.offset;
        uint64_t high = (segment->index == last.segment ? last : first).origin.offset;
        uint64_t end = segment->base + MIN(MAX(low, high) + MAX_INSTRUCTION_BYTES, segment->size);
        for (uint64_t page = (segment->base + low - MIN(low, margin)) & PAGE_MASK;
             page < end && verdict == PAGE_SAME; page += PAGE_SIZE)
            verdict = moved_text_compare(check->traces->text, check->task, page, check->fds[i],
                                         segment->bias);
    }
    return verdict;
}

/* How many of the trace's straight runs, of which it has one more than jumps, are the file's. */
static uint32_t count_proven_runs(Check *check, PageVerdict *verdict)
{
    const Trace *trace = check->trace;
    for (uint32_t i = 0; i < trace->unproven_count; i++)
        check->fds[i] = pipeline_file_fd(check->traces->pipeline, trace->unproven[i].file);
    uint32_t runs = 0;
    for (; runs <= trace->jump_count; runs++) {
        *verdict = check_range(check, runs ? trace->jumps[runs - 1].to : trace->first_uop,
                               runs < trace->jump_count ? trace->jumps[runs].from : trace->last_uop,
                               runs ? 0 : MAX_REWOUND_INSTRUCTIONS * MAX_INSTRUCTION_BYTES);
        if (*verdict != PAGE_SAME)
            break;
    }
    moved_text_forget(check->traces->text);
    return runs;
}

/* Another file may have been loaded and moved in the place of the first. */
static void doubt_start(const Check *check)
{
    UopSource start = check->traces->sources[check->trace->first_uop % MAX_UOPS];
    const UnprovenSegment *segment = &check->trace->unproven[0];
    if (segment->index == start.segment)
        announce(check->traces, check->task, segment->base + start.origin.offset, segment->tag, 0);
}

static void cut(Trace *trace, uint32_t runs, PageVerdict verdict)
{
    trace->wanted_file = 0;
    if (runs == 0) {
        trace->first_uop = trace->last_uop = NO_UOP;
        trace->jump_count = 0;
        trace->end = verdict == PAGE_DIFFERENT ? COUNTER_LOST_MODIFIED : COUNTER_LOST_UNCHECKED;
        return;
    }
    double share = runs / (trace->jump_count + 1.0);
    trace->steps *= share;
    trace->lines *= share;
    trace->divisions *= share;
    trace->jump_count = runs - 1;
    trace->last_uop = trace->jumps[runs - 1].from;
    trace->end = COUNTER_ENDED_FOREIGN_CODE;
}

Trace *moved_traces_review(MovedTraces *traces, const Trace *trace)
{
    bool met_other_code = trace->wanted_page && trace->wanted_file != VDSO_FILE &&
                          pipeline_file_fd(traces->pipeline, trace->wanted_file) < 0;
    bool needs_proof = trace->unproven_count > 0 && trace->first_uop != NO_UOP;
    if (!met_other_code && !needs_proof)
        return NULL;

    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&traces->lock);
    Check check = {traces, trace, {trace->pid, trace->tid ?: trace->pid}, {0}};
    PageVerdict verdict = PAGE_SAME;
    uint32_t runs = needs_proof ? count_proven_runs(&check, &verdict) : 0;
    CopiedText copy = {0};
    if (verdict == PAGE_SAME && met_other_code)
        copy =
            announce(traces, check.task, trace->wanted_page, trace->wanted_tag, trace->wanted_file);
    if (verdict == PAGE_SAME && !(copy.file && trace->wanted_address))
        return NULL;
    if (verdict == PAGE_DIFFERENT && runs == 0)
        doubt_start(&check);

    Trace *changed = g_malloc(sizeof *changed);
    memcpy(changed, trace, trace_size(trace->jump_count));
    if (verdict != PAGE_SAME) {
        cut(changed, runs, verdict);
        return changed;
    }
    changed->wanted_file = copy.file;
    changed->wanted_offset = trace->wanted_address - copy.bias;
    changed->end =
        trace->first_uop == NO_UOP ? COUNTER_LOST_NOT_DECODED : COUNTER_ENDED_NOT_DECODED;
    return changed;
}
