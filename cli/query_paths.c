#include "cli/query_paths.h"

#include "base/clock.h"
#include "base/error.h"
#include "base/log.h"
#include "report/status.h"

#define PROGRESS_INTERVAL_NS (100 * NS_PER_MS)

enum {
    DEFAULT_LENGTH = 20,
    STEPS_BETWEEN_CLOCK_READS = 1 << 16,
};

void path_options_clear(PathOptions *options)
{
    g_free(options->function);
    g_free(options->scope);
    g_free(options->length);
    g_free(options->method);
}

void path_question_clear(PathQuestion *question)
{
    g_free(question->allowed);
    g_free(question->wanted);
    g_free(question->tail_calls);
}

bool path_question_parse(PathQuestion *question, const Command *command, const PathOptions *options)
{
    static const char *const scopes[] = {
        [SCOPE_PROGRAM] = "program", [SCOPE_FUNCTION] = "function"};
    uint32_t length = DEFAULT_LENGTH, scope = SCOPE_PROGRAM, method = METHOD_CONTEXT;
    if (!option_number(command, "length", options->length, MAX_PATH_LENGTH, &length) ||
        !option_choice(command, "scope", options->scope, scopes, G_N_ELEMENTS(scopes), &scope) ||
        !option_choice(command, "method", options->method, method_names, METHOD_COUNT, &method))
        return false;
    question->paths.length = length;
    question->paths.scope = scope;
    question->method = method;
    return true;
}

static void mark_tail_calls(PathQuestion *question, Query *query)
{
    guint count = query->profile->transfers->len;
    question->paths.tail_calls = question->tail_calls = g_new0(uint8_t, count);
    for (guint i = 0; i < count; i++) {
        const Transfer *transfer = symbolized_transfer(query->symbols, i);
        bool jumps = transfer->kind == TRANSFER_TAKEN || transfer->kind == TRANSFER_JUMP ||
                     transfer->kind == TRANSFER_INDIRECT_JUMP;
        question->tail_calls[i] = jumps && symbolized_leaves_function(query->symbols, transfer);
    }
}

bool path_question_bind(PathQuestion *question, Query *query, const char *function, GError **error)
{
    if (query->module != ANY_MODULE) {
        guint count = query->profile->transfers->len;
        question->paths.allowed = question->allowed = g_new(uint8_t, count);
        for (guint i = 0; i < count; i++)
            question->allowed[i] =
                transfer_is_within(symbolized_transfer(query->symbols, i), query->module);
    }
    log_progress("reading the functions");
    if (question->paths.scope == SCOPE_FUNCTION)
        mark_tail_calls(question, query);
    if (function)
        question->paths.wanted = question->wanted = query_function_edges(query, function, error);
    log_progress_clear();
    return (!function || question->wanted) && symbolized_profile_check(query->symbols, error);
}

typedef struct {
    Model *model;
    const uint8_t *useful; /* the transfers that make a sample worth keeping; NULL for all */
    ExactCounter *counter;
    uint64_t steps, expected_steps, next_look;
    int64_t shown_ns;
} Reading;

static Reading begin_reading(const Query *query)
{
    Reading reading = {.shown_ns = clock_now()};
    const GArray *segments = snapshot_segments(query->snapshot);
    for (guint i = 0; i < segments->len; i++) {
        const SegmentSummary *summary = &g_array_index(segments, SegmentSummary, i);
        reading.expected_steps += summary->kept_steps + summary->run_steps;
    }
    return reading;
}

static void advance(Reading *reading, const char *work, size_t steps)
{
    reading->steps += steps;
    if (reading->steps < reading->next_look)
        return;
    reading->next_look = reading->steps + STEPS_BETWEEN_CLOCK_READS;
    if (clock_now() - reading->shown_ns < PROGRESS_INTERVAL_NS)
        return;
    reading->shown_ns = clock_now();
    log_progress("%s: %.0f%%", work,
                 100.0 * reading->steps / MAX(reading->expected_steps, reading->steps + 1));
}

static void add_sample(const Sample *sample, void *context)
{
    Reading *reading = context;
    bool is_useful = !reading->useful;
    for (uint32_t i = 0; i < sample->step_count && !is_useful; i++)
        is_useful = reading->useful[sample->steps[i]];
    if (is_useful)
        model_add(sample, reading->model);
    advance(reading, "reading the samples", sample->step_count);
}

Model *query_model(Query *query, GError **error)
{
    return query_model_of(query, NULL, USUAL_MODEL_STEPS, error);
}

Model *query_model_of(Query *query, const uint8_t *useful, size_t capacity_steps, GError **error)
{
    g_autoptr(Model) model = model_new_bounded(query->profile->transfers, capacity_steps);
    Reading reading = begin_reading(query);
    reading.model = model;
    reading.useful = useful;
    bool read = snapshot_each_sample(query->snapshot, add_sample, &reading, error);
    log_progress_clear();
    if (!read)
        return NULL;
    model_set_totals(model, query->profile->transfer_tallies);
    return g_steal_pointer(&model);
}

GArray *query_superblocks(Query *query, const Model *model, uint32_t growth_percent, GError **error)
{
    g_auto(PathQuestion) question = {.paths.scope = SCOPE_FUNCTION};
    if (!path_question_bind(&question, query, NULL, error))
        return NULL;
    return model_superblocks(model, &question.paths, query->module, growth_percent);
}

static void add_run(uint32_t thread, const uint32_t *steps, size_t step_count, void *context)
{
    Reading *reading = context;
    exact_counter_add(thread, steps, step_count, reading->counter);
    advance(reading, "counting the paths", step_count);
}

ExactCounter *query_count_exactly(Query *query, const PathQuestion *question, GError **error)
{
    g_autoptr(ExactCounter) counter =
        exact_counter_new((const Transfer *)query->profile->transfers->data, &question->paths);
    Reading reading = begin_reading(query);
    reading.counter = counter;
    bool read = snapshot_each_run(query->snapshot, add_run, &reading, error);
    log_progress_clear();
    return read ? g_steal_pointer(&counter) : NULL;
}

bool query_top_paths(Query *query, const PathQuestion *question, bool exactly, HotPaths *hot,
                     GError **error)
{
    if (exactly) {
        g_autoptr(ExactCounter) counter = query_count_exactly(query, question, error);
        return counter && exact_counter_top(counter, hot, error);
    }
    g_autoptr(Model) model = query_model(query, error);
    if (!model)
        return false;
    log_progress("searching for the hottest paths");
    *hot = model_top_paths(model, question->method, &question->paths);
    log_progress_clear();
    return true;
}

bool query_fill_view(Query *query, const PathQuestion *question, bool exactly, PathsView *view,
                     GError **error)
{
    view->guard = query_guard(query, error);
    if (!view->guard)
        return false;
    view->symbols = query->symbols;
    view->length = question->paths.length;
    view->scope = question->paths.scope;
    view->method = exactly ? NULL : method_names[question->method];
    view->weighting = weighting_name(query->weighting);
    view->sample_edges =
        (double)query->counters[COUNTER_EDGES] / MAX(query->counters[COUNTER_SAMPLES], 1);
    return true;
}

bool query_check_edges(const Query *query, GError **error)
{
    if (query->counters[COUNTER_EDGES] > 0)
        return true;
    g_autofree char *cause = counters_explain_emptiness(query->counters);
    return fail(error, "the profile in %s holds no edge: %s", query->path, cause);
}

CodeMap *query_code_map(Query *query, GError **error)
{
    g_autoptr(GArray) ranges = snapshot_ranges(query->snapshot, error);
    if (!ranges)
        return NULL;
    log_progress("reading the functions");
    CodeMap *map = code_map_new(query->symbols, ranges);
    log_progress_clear();
    return map;
}
