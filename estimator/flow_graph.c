#include "estimator/flow_graph.h"

#include "base/compare.h"

/* The Boyer-Moore vote, which finds the majority among a stream of sites if there is one. */
typedef struct {
    uint32_t site, lead;
} Vote;

static int compare_origins(const void *left, const void *right, void *context)
{
    const Transfer *transfers = context;
    CodeAddress a = transfers[*(const uint32_t *)left].from;
    CodeAddress b = transfers[*(const uint32_t *)right].from;
    return COMPARE(a, b);
}

static void find_sites(FlowGraph *graph)
{
    const SampleSet *set = graph->set;
    uint32_t count = 0;
    for (uint32_t step = 0; step < set->transfer_count; step++) {
        graph->site[step] = NO_SITE;
        if (graph->flow[step] > 0)
            graph->outcomes[count++] = step;
    }
    g_qsort_with_data(graph->outcomes, count, sizeof(uint32_t), compare_origins,
                      (void *)set->transfers);
    for (uint32_t i = 0; i < count; i++) {
        uint32_t step = graph->outcomes[i];
        if (i == 0 || set->transfers[step].from != set->transfers[graph->outcomes[i - 1]].from)
            graph->sites[graph->site_count++] = (BranchSite){.first = i};
        graph->site[step] = graph->site_count - 1;
        graph->sites[graph->site[step]].count++;
        graph->sites[graph->site[step]].flow += graph->flow[step];
        if (sample_set_is_edge(set, step))
            graph->edge_flow += graph->flow[step];
    }
}

static void cast_vote(Vote *vote, uint32_t site)
{
    if (vote->lead == 0)
        vote->site = site;
    vote->lead += vote->site == site ? 1 : -1;
}

static Vote *vote_at(GHashTable *votes, CodeAddress address)
{
    Vote *vote = g_hash_table_lookup(votes, GSIZE_TO_POINTER(address));
    if (!vote) {
        vote = g_memdup2(&(Vote){NO_SITE, 0}, sizeof *vote);
        g_hash_table_insert(votes, GSIZE_TO_POINTER(address), vote);
    }
    return vote;
}

/*
 * Finds the branch that follows each step. The code at one address always runs on to the same
 * branch, but a sample may show a signal handler in between, so the majority decides.
 */
static void link_sites(FlowGraph *graph, const GArray *samples)
{
    const SampleSet *set = graph->set;
    g_autoptr(GHashTable) votes = g_hash_table_new_full(NULL, NULL, NULL, g_free);
    g_autofree Vote **after = g_new(Vote *, set->transfer_count + 1);
    for (uint32_t step = 0; step < set->transfer_count; step++) {
        after[step] = vote_at(votes, set->transfers[step].to);
        if (graph->site[step] != NO_SITE)
            cast_vote(vote_at(votes, set->transfers[step].from), graph->site[step]);
    }
    for (guint i = 0; i < samples->len; i++) {
        const Sample *sample = &g_array_index(samples, Sample, i);
        for (uint32_t j = 1; j < sample->step_count; j++)
            cast_vote(after[sample->steps[j - 1]], graph->site[sample->steps[j]]);
    }
    for (uint32_t step = 0; step < set->transfer_count; step++) {
        const Transfer *transfer = &set->transfers[step];
        CodeAddress next =
            transfer_is_call(transfer) ? transfer->from + transfer->length : transfer->to;
        graph->local_site[step] =
            sample_set_leaves_function(set, step) ? NO_SITE : vote_at(votes, next)->site;
        graph->next_site[step] =
            set->query->scope == SCOPE_FUNCTION ? graph->local_site[step] : after[step]->site;
    }
}

static void index_returns(FlowGraph *graph)
{
    const SampleSet *set = graph->set;
    /* By address, the head of its list plus 1. So an address without one gives NO_STEP. */
    g_autoptr(GHashTable) heads = g_hash_table_new(NULL, NULL);
    for (uint32_t step = 0; step < set->transfer_count; step++) {
        if (set->transfers[step].kind != TRANSFER_RETURN || graph->site[step] == NO_SITE)
            continue;
        void *address = GSIZE_TO_POINTER(set->transfers[step].to);
        graph->next_return[step] = GPOINTER_TO_UINT(g_hash_table_lookup(heads, address)) - 1;
        g_hash_table_insert(heads, address, GUINT_TO_POINTER(step + 1));
    }
    for (uint32_t step = 0; step < set->transfer_count; step++) {
        const Transfer *call = &set->transfers[step];
        void *address = GSIZE_TO_POINTER(call->from + call->length);
        if (transfer_is_call(call))
            graph->next_return[step] = GPOINTER_TO_UINT(g_hash_table_lookup(heads, address)) - 1;
    }
}

/*
 * Sketches the error in the logarithm of each flow. The sampling rate fixes the total, so what
 * varies is a flow's share of it. The flows may rest on more steps than the set has kept, and their
 * errors are then smaller by the root of that ratio.
 */
static void sketch_flows(FlowGraph *graph, double observed_steps)
{
    const SampleSet *set = graph->set;
    g_autofree double *weights = g_new0(double, set->transfer_count + 1);
    Sketch whole = {0};
    double whole_weight = 0;
    for (guint i = 0; i < set->spans->len; i++) {
        SampleSpan span = g_array_index(set->spans, SampleSpan, i);
        for (uint32_t at = span.start; at < span.end; at++) {
            weights[set->steps[at]] += span.weight;
            graph->sketch[set->steps[at]].buckets[span.bucket] += span.deviation;
        }
        whole_weight += (double)span.weight * (span.end - span.start);
        whole.buckets[span.bucket] += span.deviation * (span.end - span.start);
    }
    double scale = sqrt(set->observed_steps / MAX(observed_steps, MAX(set->observed_steps, 1)));
    for (uint32_t step = 0; step < set->transfer_count; step++) {
        Sketch relative = {0};
        if (weights[step] > 0) {
            sketch_add(&relative, &graph->sketch[step], scale / weights[step]);
            sketch_add(&relative, &whole, -scale / whole_weight);
        } else {
            relative.buckets[step % SKETCH_BUCKETS] = 1; /* as if one sample had seen it */
        }
        graph->sketch[step] = relative;
    }
}

FlowGraph *flow_graph_new(SampleSet *set, const GArray *samples, const double *flow,
                          double observed_steps)
{
    size_t count = set->transfer_count;
    FlowGraph *graph = sample_set_own(set, g_new(FlowGraph, 1));
    *graph = (FlowGraph){
        .set = set,
        .sites = SAMPLE_SET_ALLOCATE(set, BranchSite, count),
        .outcomes = SAMPLE_SET_ALLOCATE(set, uint32_t, count),
        .flow = flow,
        .sketch = SAMPLE_SET_ALLOCATE(set, Sketch, count),
        .site = SAMPLE_SET_ALLOCATE(set, uint32_t, count),
        .next_site = SAMPLE_SET_ALLOCATE(set, uint32_t, count),
        .local_site = SAMPLE_SET_ALLOCATE(set, uint32_t, count),
        .next_return = SAMPLE_SET_ALLOCATE(set, uint32_t, count),
    };
    find_sites(graph);
    link_sites(graph, samples);
    index_returns(graph);
    sketch_flows(graph, observed_steps);
    return graph;
}
