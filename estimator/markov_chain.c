#include "estimator/markov_chain.h"

#include "base/compare.h"
#include "base/hash.h"

enum {
    /* Recursion or an endless loop can put any number of steps between two edges. */
    MAX_STEPS_BETWEEN_EDGES = 512,
    MAX_STATES_OF_A_PATH = 8,
};

/* Call stacks are interned linked lists, so equal stacks have the same index. */
typedef struct {
    uint32_t below, call;
} StackEntry;

struct MarkovChain {
    const FlowGraph *graph;
    TripCounts *trips; /* NULL if branches are independent */
    ContextTree *tree;
    bool match_returns;
    GArray *stacks;            /* StackEntry; the first is the empty stack */
    GHashTable *stack_indices; /* by both fields of the entry */
    GArray *pending, *result;  /* ChainState */
};

MarkovChain *markov_chain_new(const FlowGraph *graph, bool uses_context)
{
    TripCounts *trips = uses_context ? trip_counts_new(graph) : NULL;
    MarkovChain *chain = g_new(MarkovChain, 1);
    *chain = (MarkovChain){
        .graph = graph,
        .trips = trips,
        .tree = context_tree_new(graph, trips),
        .match_returns = uses_context && graph->set->query->scope == SCOPE_PROGRAM,
        .stacks = g_array_set_size(g_array_new(FALSE, TRUE, sizeof(StackEntry)), 1),
        .stack_indices = g_hash_table_new(hash_word, NULL),
        .pending = g_array_new(FALSE, FALSE, sizeof(ChainState)),
        .result = g_array_new(FALSE, FALSE, sizeof(ChainState)),
    };
    return chain;
}

void markov_chain_free(MarkovChain *chain)
{
    if (!chain)
        return;
    g_array_unref(chain->stacks);
    g_hash_table_unref(chain->stack_indices);
    g_array_unref(chain->pending);
    g_array_unref(chain->result);
    g_free(chain);
}

size_t markov_chain_bytes(const MarkovChain *chain)
{
    return context_tree_bytes(chain->tree);
}

static uint32_t push_call(MarkovChain *chain, uint32_t below, uint32_t call)
{
    void *key = GSIZE_TO_POINTER((uint64_t)below << 32 | call);
    uint32_t index = GPOINTER_TO_UINT(g_hash_table_lookup(chain->stack_indices, key));
    if (index == 0) {
        index = chain->stacks->len;
        g_array_append_vals(chain->stacks, &(StackEntry){below, call}, 1);
        g_hash_table_insert(chain->stack_indices, key, GUINT_TO_POINTER(index));
    }
    return index;
}

void chain_state_merge(ChainState *state, const ChainState *other)
{
    double count = state->count + other->count;
    Sketch sketch = {0};
    sketch_add(&sketch, &state->sketch, state->count / count);
    sketch_add(&sketch, &other->sketch, other->count / count);
    state->sketch = sketch;
    state->count = count;
}

/*
 * Queues the return to the state's innermost call, if one was ever seen. It is that of the next
 * site if there is one, and else that of another.
 */
static bool take_matching_return(MarkovChain *chain, ChainState state)
{
    const FlowGraph *graph = chain->graph;
    StackEntry top = g_array_index(chain->stacks, StackEntry, state.stack);
    uint32_t first = graph->next_return[top.call], step = first;
    if (first == NO_STEP)
        return false;
    while (step != NO_STEP && graph->site[step] != state.context->site)
        step = graph->next_return[step];
    state.step = step == NO_STEP ? first : step;
    state.stack = top.below;
    g_array_append_val(chain->pending, state);
    return true;
}

/* Corrects a two-way branch for the rounds that the path has counted and its context has not. */
static void apply_trip_counts(const MarkovChain *chain, const ChainState *state,
                              double probabilities[2])
{
    const Context *context = state->context;
    for (int i = 0; i < 2; i++)
        probabilities[i] = context->outcomes[i].probability *
                           trip_counts_factor(chain->trips, &state->progress, &context->progress,
                                              context->outcomes[i].step);
    double sum = probabilities[0] + probabilities[1];
    probabilities[0] /= sum;
    probabilities[1] /= sum;
}

static void take_one_step(MarkovChain *chain, ChainState state, double least_count)
{
    const SampleSet *set = chain->graph->set;
    if (chain->match_returns && transfer_is_call(&set->transfers[state.step]))
        state.stack = push_call(chain, state.stack, state.step);
    const Context *context = state.context =
        context_tree_follow(chain->tree, state.context, state.step);
    if (!context)
        return;
    if (chain->trips)
        trip_counts_advance(chain->trips, &state.progress, state.step);
    bool unmatched =
        state.stack != 0 && set->transfers[context->outcomes[0].step].kind == TRANSFER_RETURN;
    if (unmatched && take_matching_return(chain, state))
        return;
    double corrected[2];
    bool is_corrected = chain->trips && context->outcome_count == 2;
    if (is_corrected)
        apply_trip_counts(chain, &state, corrected);
    for (uint32_t i = 0; i < context->outcome_count; i++) {
        const ContextOutcome *outcome = &context->outcomes[i];
        double count = state.count * (is_corrected ? corrected[i] : outcome->probability);
        bool is_edge = transfer_is_edge(&set->transfers[outcome->step]);
        if (count <= (is_edge ? 0 : least_count) || sample_set_ends_path(set, outcome->step))
            continue;
        /*
         * The matching return was never seen. After longjmp, a return does go elsewhere, so follow
         * another one only if a sample shows this very context, call included, followed by it.
         */
        if (unmatched && !(context->open_calls && context_was_followed_by(context, outcome->step)))
            continue;
        ChainState next = state;
        next.count = count;
        next.step = outcome->step;
        next.stack = unmatched ? 0 : state.stack;
        sketch_add(&next.sketch, &outcome->sketch, 1);
        g_array_append_val(is_edge ? chain->result : chain->pending, next);
    }
}

static int compare_states(const void *left, const void *right)
{
    const ChainState *a = left, *b = right;
    return COMPARE(a->step, b->step) ?: COMPARE(b->count, a->count);
}

/*
 * Sorts the states by their last edge. Two with the same edge, context and stack have the same
 * future, but for their counts of rounds, and are merged. Past the limit others are merged too,
 * which keeps the path's count but makes its future approximate.
 */
static void merge_states(GArray *states)
{
    ChainState *all = (ChainState *)states->data;
    guint sorted = 1;
    while (sorted < states->len && all[sorted - 1].step < all[sorted].step)
        sorted++;
    if (sorted >= states->len)
        return;
    g_array_sort(states, compare_states);
    guint kept = 0;
    for (guint i = 0, first = 0; i < states->len; i++) {
        if (all[i].step != all[first].step)
            first = kept;
        guint same = first;
        while (same < kept &&
               (all[same].context != all[i].context || all[same].stack != all[i].stack))
            same++;
        if (same < kept)
            chain_state_merge(&all[same], &all[i]);
        else if (kept - first == MAX_STATES_OF_A_PATH)
            chain_state_merge(&all[first + i % MAX_STATES_OF_A_PATH], &all[i]);
        else
            all[kept++] = all[i];
    }
    g_array_set_size(states, kept);
}

GArray *markov_chain_extend(MarkovChain *chain, const ChainState *states, size_t count,
                            double least_count)
{
    g_array_set_size(chain->result, 0);
    g_array_set_size(chain->pending, 0);
    g_array_append_vals(chain->pending, states, count);
    for (guint i = 0; i < MIN(chain->pending->len, MAX_STEPS_BETWEEN_EDGES); i++)
        take_one_step(chain, g_array_index(chain->pending, ChainState, i), least_count);
    merge_states(chain->result);
    return chain->result;
}
