#include "collector/moved_traces.h"

#include <sys/mman.h>

#include "binary/code/flow.h"
#include "collector/interpreter/code_writer.h"
#include "collector/process/moved_text.h"

struct MovedTraces {
    Pipeline *pipeline;
    const UopSource *sources; /* the decoder writes them, so they are not trusted; or MAP_FAILED */
    MovedText *text;
};

typedef struct {
    MovedTraces *traces;
    const Trace *trace;
    TaskId task;
    int fds[TRACE_MAX_UNPROVEN];
} TraceCheck;

MovedTraces *moved_traces_new(Pipeline *pipeline, int sources_fd)
{
    MovedTraces *traces = g_new0(MovedTraces, 1);
    traces->pipeline = pipeline;
    traces->sources = mmap(NULL, UOP_SOURCES_BYTES, PROT_READ, MAP_SHARED, sources_fd, 0);
    traces->text = moved_text_new();
    return traces;
}

void moved_traces_free(MovedTraces *traces)
{
    if (!traces)
        return;
    if (traces->sources != MAP_FAILED)
        munmap((void *)traces->sources, UOP_SOURCES_BYTES);
    moved_text_free(traces->text);
    g_free(traces);
}

bool moved_traces_is_copy(MovedTraces *traces, TaskId task, uint64_t address, uint64_t file)
{
    g_auto(MovedTextOrigin) original = MOVED_TEXT_ORIGIN_INIT;
    return moved_text_find(traces->text, task, address, file, &original);
}

/* Finds the file that a mapping was copied from, and tells the interpreter. Else the file is 0. */
static CopiedText publish_copy(MovedTraces *traces, TaskId task, uint64_t address, uint64_t tag,
                               uint64_t file)
{
    g_auto(MovedTextOrigin) original = MOVED_TEXT_ORIGIN_INIT;
    if (!moved_text_find(traces->text, task, address, file, &original))
        return (CopiedText){0};
    CopiedText copy = {.tag = tag, .bias = original.bias};
    copy.file = pipeline_add_copy(traces->pipeline, copy, g_steal_fd(&original.fd), original.path);
    return copy;
}

/* Compares the pages of the straight-line code from one micro-op to another. */
static PageMatch check_range(const TraceCheck *check, uint32_t first_uop, uint32_t last_uop)
{
    if (check->traces->sources == MAP_FAILED)
        return PAGE_UNREADABLE;
    UopSource first = check->traces->sources[first_uop % MAX_UOPS];
    UopSource last = check->traces->sources[last_uop % MAX_UOPS];
    PageMatch match = PAGE_SAME;
    for (uint32_t i = 0; i < check->trace->unproven_count; i++) {
        const UnprovenSegment *segment = &check->trace->unproven[i];
        if (segment->index != first.segment && segment->index != last.segment)
            continue;
        /* A call of the vDSO is stepped over, so the two ends may lie in different segments. */
        uint64_t low = (segment->index == first.segment ? first : last).origin.offset;
        uint64_t high = (segment->index == last.segment ? last : first).origin.offset;
        uint64_t end = segment->base + MIN(MAX(low, high) + MAX_INSTRUCTION_BYTES, segment->size);
        for (uint64_t page = (segment->base + low) & BASE_PAGE_MASK;
             page < end && match == PAGE_SAME; page += BASE_PAGE_BYTES)
            match = moved_text_compare(check->traces->text, check->task, page, check->fds[i],
                                       segment->bias);
    }
    return match;
}

/* A trace is jump_count + 1 straight ranges. Counts them up to the first that is not the file's. */
static uint32_t count_proven_ranges(TraceCheck *check, PageMatch *match)
{
    const Trace *trace = check->trace;
    for (uint32_t i = 0; i < trace->unproven_count; i++)
        check->fds[i] = pipeline_file_fd(check->traces->pipeline, trace->unproven[i].file);
    uint32_t ranges = 0;
    for (; ranges <= trace->jump_count; ranges++) {
        *match =
            check_range(check, ranges ? trace->jumps[ranges - 1].to : trace->first_uop,
                        ranges < trace->jump_count ? trace->jumps[ranges].from : trace->last_uop);
        if (*match != PAGE_SAME)
            break;
    }
    moved_text_forget(check->traces->text);
    return ranges;
}

/* The very first page differs, so another file may have been loaded and moved to the same place. */
static void search_start_again(const TraceCheck *check)
{
    UopSource start = check->traces->sources[check->trace->first_uop % MAX_UOPS];
    const UnprovenSegment *segment = &check->trace->unproven[0];
    if (segment->index == start.segment)
        publish_copy(check->traces, check->task, segment->base + start.origin.offset, segment->tag,
                     0);
}

/* Keeps only the first ranges. */
static void cut(Trace *trace, uint32_t ranges, PageMatch match)
{
    trace->wanted_file = 0;
    if (ranges == 0) {
        trace->first_uop = trace->last_uop = NO_UOP;
        trace->jump_count = 0;
        trace->end = match == PAGE_DIFFERENT ? COUNTER_LOST_MODIFIED : COUNTER_LOST_UNCHECKED;
        return;
    }
    double share = ranges / (trace->jump_count + 1.0);
    trace->steps *= share;
    trace->lines *= share;
    trace->divisions *= share;
    trace->jump_count = ranges - 1;
    trace->last_uop = trace->jumps[ranges - 1].from;
    trace->end = COUNTER_ENDED_FOREIGN_CODE;
}

Trace *moved_traces_review(MovedTraces *traces, const Trace *trace)
{
    bool met_other_code = trace->wanted_page && trace->wanted_file != VDSO_FILE &&
                          pipeline_file_fd(traces->pipeline, trace->wanted_file) < 0;
    bool needs_proof = trace->unproven_count > 0 && trace->first_uop != NO_UOP;
    if (!met_other_code && !needs_proof)
        return NULL;

    TraceCheck check = {traces, trace, {trace->pid, trace->tid ?: trace->pid}, {0}};
    PageMatch match = PAGE_SAME;
    uint32_t ranges = needs_proof ? count_proven_ranges(&check, &match) : 0;
    CopiedText copy = {0};
    if (match == PAGE_SAME && met_other_code)
        copy = publish_copy(traces, check.task, trace->wanted_page, trace->wanted_tag,
                            trace->wanted_file);
    if (match == PAGE_SAME && !(copy.file && trace->wanted_address))
        return NULL;
    if (match == PAGE_DIFFERENT && ranges == 0)
        search_start_again(&check);

    Trace *changed = g_malloc(sizeof *changed);
    memcpy(changed, trace, trace_size(trace->jump_count));
    if (match != PAGE_SAME) {
        cut(changed, ranges, match);
        return changed;
    }
    /* It met a copy that is now known, so the decoder can translate that code from the file. */
    changed->wanted_file = copy.file;
    changed->wanted_offset = trace->wanted_address - copy.bias;
    changed->end =
        trace->first_uop == NO_UOP ? COUNTER_LOST_NOT_DECODED : COUNTER_ENDED_NOT_DECODED;
    return changed;
}
