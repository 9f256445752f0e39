#include "query/paths.h"

#include "base/clock.h"
#include "base/error.h"
#include "base/log.h"
#include "compiler/module_file.h"
#include "compiler/probes/call_contexts.h"
#include "estimator/superblock.h"
#include "query/lookup.h"
#include "report/paths/correlation.h"
#include "report/status/status.h"

#define PROGRESS_INTERVAL_NS (100 * NS_PER_MS)

enum {
    STEPS_BETWEEN_CLOCK_READS = 1 << 16,
};

static uint8_t *new_flags(Query *query)
{
    uint8_t *flags = g_new(uint8_t, query->profile->transfers->len);
    g_ptr_array_add(query->flags, flags);
    return flags;
}

static const uint8_t *flag_module(Query *query)
{
    uint8_t *flags = new_flags(query);
    for (guint i = 0; i < query->profile->transfers->len; i++)
        flags[i] = transfer_is_within(symbolized_transfer(query->symbols, i), query->module);
    return flags;
}

static const uint8_t *flag_tail_calls(Query *query)
{
    uint8_t *flags = new_flags(query);
    for (guint i = 0; i < query->profile->transfers->len; i++) {
        const Transfer *transfer = symbolized_transfer(query->symbols, i);
        bool jumps = transfer->kind == TRANSFER_TAKEN || transfer->kind == TRANSFER_JUMP ||
                     transfer->kind == TRANSFER_INDIRECT_JUMP;
        flags[i] = jumps && symbolized_leaves_function(query->symbols, transfer);
    }
    return flags;
}

bool query_bind_paths(Query *query, const PathOptions *options, PathQuery *paths, GError **error)
{
    *paths = (PathQuery){.length = options->length, .scope = options->scope, .top = options->top};
    if (query->module != ANY_MODULE)
        paths->allowed = flag_module(query);
    log_progress("reading the functions");
    if (options->scope == SCOPE_FUNCTION)
        paths->tail_calls = flag_tail_calls(query);
    if (options->function) {
        paths->wanted = query_function_edges(query, options->function, error);
        g_ptr_array_add(query->flags, (void *)paths->wanted);
    }
    log_progress_clear();
    return (!options->function || paths->wanted) && symbolized_profile_check(query->symbols, error);
}

/* One pass over the stored steps, into either a model or a counter, with its progress. */
typedef struct {
    Model *model;
    const uint8_t *useful; /* the transfers that make a sample worth keeping; NULL for all */
    ExactCounter *counter;
    uint64_t steps, expected_steps, next_clock_read;
    int64_t shown_ns;
} StepPass;

static StepPass begin_pass(const Query *query)
{
    StepPass pass = {.shown_ns = clock_now()};
    for (guint i = 0; i < query->segments->len; i++) {
        const SegmentSummary *summary = summary_at(query->segments, i);
        pass.expected_steps += summary->kept_steps + summary->exact_steps;
    }
    return pass;
}

static void show_progress(StepPass *pass, const char *work, size_t steps)
{
    pass->steps += steps;
    if (pass->steps < pass->next_clock_read)
        return;
    pass->next_clock_read = pass->steps + STEPS_BETWEEN_CLOCK_READS;
    if (clock_now() - pass->shown_ns < PROGRESS_INTERVAL_NS)
        return;
    pass->shown_ns = clock_now();
    log_progress("%s: %.0f%%", work,
                 100.0 * pass->steps / MAX(pass->expected_steps, pass->steps + 1));
}

static void add_sample(const Sample *sample, void *context)
{
    StepPass *pass = context;
    bool is_useful = !pass->useful;
    for (uint32_t i = 0; i < sample->step_count && !is_useful; i++)
        is_useful = pass->useful[sample->steps[i]];
    if (is_useful)
        model_add(sample, pass->model);
    show_progress(pass, "reading the samples", sample->step_count);
}

Model *query_model(Query *query, const uint8_t *useful, size_t capacity_steps, GError **error)
{
    g_autoptr(Model) model = model_new_bounded(query->profile->transfers, capacity_steps);
    StepPass pass = begin_pass(query);
    pass.model = model;
    pass.useful = useful;
    bool read = snapshot_each_sample(query->snapshot, add_sample, &pass, error);
    log_progress_clear();
    if (!read)
        return NULL;
    model_set_totals(model, query->profile->transfer_tallies);
    return g_steal_pointer(&model);
}

bool query_call_contexts(Query *query, const ModuleProfile *profile, const char *path,
                         CallContexts **result, GError **error)
{
    g_autoptr(ModuleFile) file = path ? module_file_open(profile->module, path, NULL) : NULL;
    if (!file || !module_file_has_probes(file, profile))
        return true;
    g_autoptr(CallContexts) contexts = call_contexts_new(query->profile->transfers, query->module);
    if (!snapshot_each_sample(query->snapshot, call_contexts_add, contexts, error))
        return false;
    call_contexts_finish(contexts);
    *result = g_steal_pointer(&contexts);
    return true;
}

HotPaths query_estimate(const Model *model, Method method, const PathQuery *paths)
{
    log_progress("searching for the hottest paths");
    HotPaths hot = model_top_paths(model, method, paths);
    log_progress_clear();
    return hot;
}

static void add_exact_steps(uint32_t thread, const uint32_t *steps, size_t step_count,
                            void *context)
{
    StepPass *pass = context;
    exact_counter_add(thread, steps, step_count, pass->counter);
    show_progress(pass, "counting the paths", step_count);
}

ExactCounter *query_count_exactly(Query *query, const PathQuery *paths, GError **error)
{
    g_autoptr(ExactCounter) counter =
        exact_counter_new((const Transfer *)query->profile->transfers->data, paths);
    StepPass pass = begin_pass(query);
    pass.counter = counter;
    bool read = snapshot_each_exact_run(query->snapshot, add_exact_steps, &pass, error);
    log_progress_clear();
    return read ? g_steal_pointer(&counter) : NULL;
}

/* Without a model, it counts them. */
static bool top_paths(Query *query, const Model *model, Method method, const PathQuery *paths,
                      HotPaths *hot, GError **error)
{
    if (model) {
        *hot = query_estimate(model, method, paths);
        return true;
    }
    g_autoptr(ExactCounter) counter = query_count_exactly(query, paths, error);
    return counter && exact_counter_top(counter, hot, error);
}

static GArray *find_correlations(Query *query, const Model *model, PathQuery paths, GError **error)
{
    paths.length = CORRELATION_LENGTH;
    paths.top = CORRELATION_PATHS;
    g_auto(HotPaths) hot = {0};
    if (!top_paths(query, model, METHOD_CONTEXT, &paths, &hot, error))
        return NULL;
    /* The branch that is predicted ends the path, and must itself lie in the function. */
    guint kept = 0;
    for (guint i = 0; i < hot.paths->len; i++) {
        const HotPath *path = &g_array_index(hot.paths, HotPath, i);
        if (!paths.wanted || paths.wanted[path->edges[CORRELATION_LENGTH - 1]])
            g_array_index(hot.paths, HotPath, kept++) = *path;
    }
    g_array_set_size(hot.paths, kept);
    return correlations_find(query->profile->transfers, hot.paths);
}

FoundPaths *query_find_paths(Query *query, const PathOptions *options, GError **error)
{
    PathQuery paths;
    if (!query_bind_paths(query, options, &paths, error))
        return NULL;
    g_autoptr(Model) model = NULL;
    if ((options->must_estimate || !query->is_exact) &&
        !(model = query_model(query, NULL, USUAL_MODEL_STEPS, error)))
        return NULL;
    g_autoptr(FoundPaths) found = g_new0(FoundPaths, 1);
    if (!top_paths(query, model, options->method, &paths, &found->hot, error))
        return NULL;
    if (options->with_correlations &&
        !(found->correlations = find_correlations(query, model, paths, error)))
        return NULL;
    found->view = (PathsView){
        .symbols = query->symbols,
        .hot = &found->hot,
        .length = options->length,
        .scope = options->scope,
        .method = model ? method_names[options->method] : NULL,
        .weighting = weighting_name(query->weighting),
        .sample_edges =
            (double)query->counters[COUNTER_EDGES] / MAX(query->counters[COUNTER_SAMPLES], 1),
        .binary = query->options.binary,
        .function = options->function,
        .guard = query_guard(query, error),
    };
    return found->view.guard ? g_steal_pointer(&found) : NULL;
}

void found_paths_free(FoundPaths *found)
{
    if (!found)
        return;
    hot_paths_clear(&found->hot);
    g_clear_pointer(&found->correlations, g_array_unref);
    g_free(found);
}

bool query_check_edges(const Query *query, GError **error)
{
    if (query->counters[COUNTER_EDGES] > 0)
        return true;
    g_autofree char *cause = counters_explain_emptiness(query->counters);
    return fail_code(error, ERROR_NOT_SAMPLED, "the profile in %s holds no edge: %s", query->path,
                     cause);
}

bool query_check_paths(const Query *query, const FoundPaths *found, GError **error)
{
    if (found->hot.paths->len > 0)
        return true;
    if (!query_check_edges(query, error))
        return false;
    g_autofree char *subject = paths_describe(&found->view);
    const char *remedy = found->view.length > 1 ? "a smaller --length" : "without filters";
    if (!found->view.method)
        return fail(error, "no paths %s ran; try %s", subject, remedy);
    return fail(error, "the samples show no paths %s; try %s, or record for longer", subject,
                remedy);
}

GArray *query_form_superblocks(Query *query, const Model *model, uint32_t growth_percent,
                               GError **error)
{
    PathQuery paths;
    return query_bind_paths(query, &(PathOptions){.scope = SCOPE_FUNCTION}, &paths, error)
               ? model_superblocks(model, &paths, query->module, growth_percent)
               : NULL;
}

static bool has_block_ending_at(const Superblock *superblock, GHashTable *ends)
{
    for (guint i = 0; i < superblock->steps->len; i++)
        if (g_hash_table_contains(ends, GSIZE_TO_POINTER(superblock_step(superblock, i)->end)))
            return true;
    return false;
}

static bool keep_function(Query *query, const char *function, GArray *superblocks, GError **error)
{
    g_autofree uint8_t *wanted = query_function_edges(query, function, error);
    if (!wanted)
        return false;
    g_autoptr(GHashTable) ends = g_hash_table_new(NULL, NULL);
    for (guint i = 0; i < query->profile->transfers->len; i++) {
        const Transfer *edge = symbolized_transfer(query->symbols, i);
        if (wanted[i])
            g_hash_table_add(ends, GSIZE_TO_POINTER(edge->from + edge->length));
    }
    for (guint i = superblocks->len; i-- > 0;)
        if (!has_block_ending_at(&g_array_index(superblocks, Superblock, i), ends))
            g_array_remove_index(superblocks, i);
    return true;
}

GArray *query_superblocks(Query *query, const char *function, uint32_t growth_percent,
                          GError **error)
{
    /* From the same samples as the export, so that both form the same superblocks. */
    const uint8_t *useful = query->module == ANY_MODULE ? NULL : flag_module(query);
    g_autoptr(Model) model = query_model(query, useful, USUAL_MODEL_STEPS, error);
    g_autoptr(GArray) superblocks =
        model ? query_form_superblocks(query, model, growth_percent, error) : NULL;
    if (!superblocks || (function && !keep_function(query, function, superblocks, error)))
        return NULL;
    if (superblocks->len > 0)
        return g_steal_pointer(&superblocks);
    fail(error, "no hot path of two blocks or more was observed in %s; record a longer run",
         function ?: query->options.binary ?: "any module");
    return NULL;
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
