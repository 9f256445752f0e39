#include "estimator/sample_set.h"

#include "estimator/sketch.h"

enum {
    /* longjmp leaves callers that are never returned to. This bounds the search past them. */
    MAX_CALLERS_SEARCHED = 256,
};

/* Lighter samples would underflow when squared. */
#define LEAST_WEIGHT 1e-12

typedef struct {
    CodeAddress return_address;
    uint32_t start; /* of the caller's steps among the pending ones */
} Caller;

static void add_span(SampleSet *set, SampleSpan span, const uint32_t *steps, uint32_t count)
{
    if (count == 0)
        return;
    memcpy(set->steps + set->step_count, steps, count * sizeof *steps);
    span.start = set->step_count;
    span.end = set->step_count += count;
    g_array_append_val(set->spans, span);
}

/* The steps of the activations that are still open, outermost first. */
typedef struct {
    SampleSet *set;
    SampleSpan span;
    uint32_t *pending;
    uint32_t start, end; /* of the innermost one */
    Caller *callers;
    uint32_t depth;
} Splitter;

static void close_activation(Splitter *splitter)
{
    add_span(splitter->set, splitter->span, splitter->pending + splitter->start,
             splitter->end - splitter->start);
    splitter->end = splitter->start;
}

static void unwind_to(Splitter *splitter, uint32_t depth)
{
    while (splitter->depth > depth) {
        close_activation(splitter);
        splitter->start = splitter->callers[--splitter->depth].start;
    }
}

static void return_to(Splitter *splitter, CodeAddress target)
{
    uint32_t lowest = splitter->depth - MIN(splitter->depth, MAX_CALLERS_SEARCHED);
    for (uint32_t i = splitter->depth; i-- > lowest;) {
        if (splitter->callers[i].return_address == target) {
            unwind_to(splitter, i);
            return;
        }
    }
}

/*
 * Splits a sample into a span for each activation. A callee's steps are stacked on its caller's and
 * taken off when it ends, so the caller's steps before and after the call come out in a row.
 */
static void add_activations(SampleSet *set, SampleSpan span, const Sample *sample)
{
    g_autofree uint32_t *pending = g_new(uint32_t, sample->step_count);
    g_autofree Caller *callers = g_new(Caller, sample->step_count);
    Splitter splitter = {.set = set, .span = span, .pending = pending, .callers = callers};
    for (uint32_t i = 0; i < sample->step_count; i++) {
        const Transfer *transfer = &set->transfers[sample->steps[i]];
        pending[splitter.end++] = sample->steps[i];
        if (sample_set_ends_path(set, sample->steps[i])) {
            close_activation(&splitter);
            if (transfer->kind == TRANSFER_RETURN)
                return_to(&splitter, transfer->to);
        } else if (transfer_is_call(transfer)) {
            callers[splitter.depth++] = (Caller){transfer->from + transfer->length, splitter.start};
            splitter.start = splitter.end;
        }
    }
    unwind_to(&splitter, 0);
    close_activation(&splitter);
}

void *sample_set_own(const SampleSet *set, void *memory)
{
    g_ptr_array_add(set->memory, memory);
    return memory;
}

SampleSet *sample_set_new(const GArray *transfers, const GArray *samples, const PathQuery *query)
{
    SampleSet *set = g_new(SampleSet, 1);
    *set = (SampleSet){
        .transfers = (const Transfer *)transfers->data,
        .transfer_count = transfers->len,
        .query = query,
        .spans = g_array_sized_new(FALSE, FALSE, sizeof(SampleSpan), samples->len),
        .memory = g_ptr_array_new_with_free_func(g_free),
        .unit = samples->len ? 0 : 1,
    };
    const Sample *all = (const Sample *)samples->data;
    size_t step_count = 0;
    for (guint i = 0; i < samples->len; i++) {
        step_count += all[i].step_count;
        set->unit = MAX(set->unit, all[i].weight);
    }
    set->steps = SAMPLE_SET_ALLOCATE(set, uint32_t, step_count);

    double sum = 0, squares = 0;
    for (guint i = 0; i < samples->len; i++) {
        const Sample *sample = &all[i];
        SampleSpan span = {
            .weight = MAX(sample->weight / set->unit, LEAST_WEIGHT),
            .bucket = (sample->seed >> 1) % SKETCH_BUCKETS,
        };
        span.deviation = span.weight / sqrt(sample->count) * (sample->seed & 1 ? 1 : -1);
        if (query->scope == SCOPE_FUNCTION)
            add_activations(set, span, sample);
        else
            add_span(set, span, sample->steps, sample->step_count);
        set->observed_steps += (double)sample->count * sample->step_count;
        sum += span.weight;
        squares += (double)span.deviation * span.deviation;
    }
    set->effective_samples = squares > 0 ? sum * sum / squares : 0;
    return set;
}

void sample_set_free(SampleSet *set)
{
    g_ptr_array_unref(set->memory);
    g_array_unref(set->spans);
    g_free(set);
}
