#include "estimator/model.h"

#include "estimator/methods.h"
#include "estimator/reservoir.h"

enum {
    /* Longer samples are cut, so that no single one is a large part of the capacity. */
    MAX_SAMPLE_STEPS = 16384,
    FRACTION_BITS = 40,
    /* Samples are stacks if none opens with a branch not taken, though by chance so many would. */
    STACK_EVIDENCE = 20,
    LEAST_SAMPLES_TO_RANK = 30,
    PATHS_JUDGED = 20,
};

#define MOST_WEIGHT 0x1p64
#define MOST_ERROR_TO_RANK 0.25

const char *const method_names[METHOD_COUNT] = {"context", "join-min", "edge"};

/* Fixed point, because a floating sum depends on the order of its terms. */
typedef unsigned __int128 Sum;

struct Model {
    GArray *transfers;
    Reservoir *reservoir;
    GArray *totals; /* Sum, for each transfer */
    uint64_t samples, observed_steps;

    /* To recognise branch stacks, and to measure their depth. */
    bool opened_not_taken;
    Sum sample_weight, taken_weight;
};

static Sum to_sum(double weight)
{
    return ceil(ldexp(MIN(weight, MOST_WEIGHT), FRACTION_BITS));
}

static double from_sum(Sum sum)
{
    return ldexp((double)sum, -FRACTION_BITS);
}

Model *model_new_bounded(GArray *transfers, size_t capacity_steps)
{
    Model *model = g_new0(Model, 1);
    model->transfers = g_array_ref(transfers);
    model->reservoir = reservoir_new(MIN(capacity_steps, MAX_SAMPLE_SET_STEPS));
    model->totals = g_array_new(FALSE, TRUE, sizeof(Sum));
    return model;
}

Model *model_new(GArray *transfers)
{
    return model_new_bounded(transfers, USUAL_MODEL_STEPS);
}

void model_free(Model *model)
{
    if (!model)
        return;
    g_array_unref(model->transfers);
    reservoir_free(model->reservoir);
    g_array_unref(model->totals);
    g_free(model);
}

void model_add(const Sample *sample, void *context)
{
    Model *model = context;
    if (sample->step_count == 0 || !(sample->weight > 0))
        return;
    const Transfer *transfers = (const Transfer *)model->transfers->data;
    Sum *totals = (Sum *)g_array_set_size(model->totals, model->transfers->len)->data;
    Sum weight = to_sum(sample->weight);
    uint32_t taken = 0;
    for (uint32_t i = 0; i < sample->step_count; i++) {
        totals[sample->steps[i]] += weight;
        taken += transfers[sample->steps[i]].kind != TRANSFER_NOT_TAKEN;
    }
    model->samples += sample->count;
    model->observed_steps += (uint64_t)sample->count * sample->step_count;
    model->opened_not_taken |= transfers[sample->steps[0]].kind == TRANSFER_NOT_TAKEN;
    model->sample_weight += weight;
    model->taken_weight += weight * taken;

    Sample piece = *sample;
    for (size_t done = 0; done < sample->step_count; done += MAX_SAMPLE_STEPS) {
        piece.steps = sample->steps + done;
        piece.step_count = MIN(sample->step_count - done, MAX_SAMPLE_STEPS);
        piece.seed = sample->seed ^ (uint64_t)done << 32;
        reservoir_add(model->reservoir, &piece);
    }
}

void model_set_totals(Model *model, const GArray *tallies)
{
    g_array_set_size(model->totals, model->transfers->len);
    model->observed_steps = 0;
    for (guint i = 0; i < MIN(tallies->len, model->totals->len); i++) {
        g_array_index(model->totals, Sum, i) = to_sum(g_array_index(tallies, Tally, i).weight);
        model->observed_steps += g_array_index(tallies, Tally, i).count;
    }
}

/*
 * How often each transfer ran. A stack of n taken branches shows only the n - 1 ranges between
 * them, so it sees too few of the branches that were not taken, and those are scaled by n / (n -
 * 1).
 */
static double *find_flow(const Model *model)
{
    const Transfer *transfers = (const Transfer *)model->transfers->data;
    double *flow = g_new0(double, model->transfers->len + 1);
    double all = 0, not_taken = 0;
    for (guint i = 0; i < model->totals->len; i++) {
        flow[i] = from_sum(g_array_index(model->totals, Sum, i));
        all += flow[i];
        not_taken += transfers[i].kind == TRANSFER_NOT_TAKEN ? flow[i] : 0;
    }
    if (model->opened_not_taken || model->samples * not_taken < STACK_EVIDENCE * all ||
        model->taken_weight <= model->sample_weight)
        return flow;
    double factor =
        from_sum(model->taken_weight) / from_sum(model->taken_weight - model->sample_weight);
    for (guint i = 0; i < model->totals->len; i++)
        if (transfers[i].kind == TRANSFER_NOT_TAKEN)
            flow[i] *= factor;
    return flow;
}

static bool has_too_few(const HotPaths *result, const SampleSet *set)
{
    double counts = 0, errors = 0;
    for (guint i = 0; i < MIN(result->paths->len, PATHS_JUDGED); i++) {
        counts += g_array_index(result->paths, HotPath, i).count;
        errors += g_array_index(result->paths, HotPath, i).error;
    }
    return set->effective_samples < LEAST_SAMPLES_TO_RANK || errors > MOST_ERROR_TO_RANK * counts;
}

/* The caller frees the graph's set, which owns the graph. */
static const FlowGraph *build_graph(const Model *model, const PathQuery *query)
{
    g_assert(query->length >= 1 && query->length <= MAX_PATH_LENGTH);
    g_assert(query->top >= 1 && query->top <= MAX_TOP_PATHS);
    g_autoptr(GArray) samples = reservoir_samples(model->reservoir);
    SampleSet *set = sample_set_new(model->transfers, samples, query);
    return flow_graph_new(set, samples, sample_set_own(set, find_flow(model)),
                          model->observed_steps);
}

static HotPaths judged(const Model *model, const FlowGraph *graph, HotPaths result)
{
    result.samples = model->samples;
    result.too_few = has_too_few(&result, graph->set);
    return result;
}

HotPaths model_top_paths(const Model *model, Method method, const PathQuery *query)
{
    const FlowGraph *graph = build_graph(model, query);
    g_auto(ChainTables) tables = {0};
    if (method != METHOD_JOIN_MIN)
        tables = chain_tables_new(graph, method == METHOD_CONTEXT);
    HotPaths result =
        judged(model, graph, tables.chain ? search_markov_chain(&tables) : search_join_min(graph));
    sample_set_free(graph->set);
    return result;
}

HotPaths model_longest_ranked_paths(const Model *model, PathQuery *query)
{
    const FlowGraph *graph = build_graph(model, query);
    g_auto(ChainTables) tables = chain_tables_new(graph, true);
    for (;; query->length /= 2) {
        HotPaths result = judged(model, graph, search_markov_chain(&tables));
        if (query->length == 1 || (!result.too_few && result.paths->len > 0)) {
            sample_set_free(graph->set);
            return result;
        }
        hot_paths_clear(&result);
    }
}

GArray *model_superblocks(const Model *model, const PathQuery *query, uint32_t module,
                          uint32_t growth_percent)
{
    PathQuery local = {MAX_PATH_LENGTH, 1, SCOPE_FUNCTION, .tail_calls = query->tail_calls};
    const FlowGraph *graph = build_graph(model, &local);
    GArray *superblocks = superblocks_form(graph, module, growth_percent);
    sample_set_free(graph->set);
    return superblocks;
}
