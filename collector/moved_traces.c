#include "collector/moved_traces.h"

#include "binary/code/flow.h"
#include "collector/process/moved_text.h"

struct MovedTraces {
    Pipeline *pipeline;
    MovedText *text;
};

typedef struct {
    MovedTraces *traces;
    const Trace *trace;
    TaskId task;
    int fds[TRACE_MAX_UNPROVEN];
} TraceCheck;

MovedTraces *moved_traces_new(Pipeline *pipeline)
{
    MovedTraces *traces = g_new0(MovedTraces, 1);
    traces->pipeline = pipeline;
    traces->text = moved_text_new();
    return traces;
}

void moved_traces_free(MovedTraces *traces)
{
    if (!traces)
        return;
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

/* Compares the pages of the straight-line code from one position to another. */
static PageMatch check_range(const TraceCheck *check, uint32_t first, uint32_t last)
{
    PageMatch match = PAGE_SAME;
    for (uint32_t i = 0; i < check->trace->unproven_count; i++) {
        const UnprovenSegment *segment = &check->trace->unproven[i];
        uint64_t low = first - segment->position, high = last - segment->position;
        if (low > segment->size)
            continue;
        uint64_t end = segment->base + MIN(high + MAX_INSTRUCTION_BYTES, segment->size);
        for (uint64_t page = (segment->base + low) & BASE_PAGE_MASK;
             page < end && match == PAGE_SAME; page += BASE_PAGE_BYTES)
            match = moved_text_compare(check->traces->text, check->task, page, check->fds[i],
                                       segment->bias);
    }
    return match;
}

/*
 * A straight range ends at each jump, and one at the trace's end. Counts the entries of the trace
 * up to the end of the last range before one that is not the file's.
 */
static uint32_t count_proven_ranges(TraceCheck *check, PageMatch *match)
{
    const Trace *trace = check->trace;
    for (uint32_t i = 0; i < trace->unproven_count; i++)
        check->fds[i] = pipeline_file_fd(check->traces->pipeline, trace->unproven[i].file);
    uint32_t ranges = 0;
    for (uint32_t i = 0; i <= trace->jump_count; i++) {
        if (i < trace->jump_count && jump_is_note(trace->jumps[i]))
            continue;
        *match = check_range(check, ranges ? trace->jumps[ranges - 1].to : trace->first,
                             i < trace->jump_count ? trace->jumps[i].from : trace->last);
        if (*match != PAGE_SAME)
            break;
        ranges = i + 1;
    }
    moved_text_forget(check->traces->text);
    return ranges;
}

/* The very first page differs, so another file may have been loaded and moved to the same place. */
static void search_start_again(const TraceCheck *check)
{
    const UnprovenSegment *segment = &check->trace->unproven[0];
    uint32_t offset = check->trace->first - segment->position;
    if (offset < segment->size)
        publish_copy(check->traces, check->task, segment->base + offset, segment->tag, 0);
}

/* Keeps only the first ranges. */
static void cut(Trace *trace, uint32_t ranges, PageMatch match)
{
    trace->wanted_file = 0;
    if (ranges == 0) {
        trace->first = trace->last = NO_POSITION;
        trace->jump_count = trace->note_count = 0;
        trace->end = match == PAGE_DIFFERENT ? COUNTER_LOST_MODIFIED : COUNTER_LOST_UNCHECKED;
        return;
    }
    double share = ranges / (trace->jump_count + 1.0);
    trace->steps *= share;
    trace->lines *= share;
    trace->divisions *= share;
    for (uint32_t i = ranges; i < trace->jump_count; i++)
        trace->note_count -= jump_is_note(trace->jumps[i]);
    trace->jump_count = ranges - 1;
    trace->last = trace->jumps[ranges - 1].from;
    trace->end = COUNTER_ENDED_FOREIGN_CODE;
}

Trace *moved_traces_review(MovedTraces *traces, const Trace *trace)
{
    bool met_other_code = trace->wanted_page && trace->wanted_file != VDSO_FILE &&
                          pipeline_file_fd(traces->pipeline, trace->wanted_file) < 0;
    bool needs_proof = trace->unproven_count > 0 && trace->first != NO_POSITION;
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
    /* It met a copy that is now known, so the decoder can hash that file. */
    changed->wanted_file = copy.file;
    changed->wants_hashes = true;
    changed->wanted_offset = trace->wanted_address - copy.bias;
    changed->end =
        trace->first == NO_POSITION ? COUNTER_LOST_NOT_DECODED : COUNTER_ENDED_NOT_DECODED;
    return changed;
}
