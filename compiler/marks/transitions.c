/*
 * GCC wants a count for each edge of a function as it was before inlining, but samples count the
 * edges of optimized machine code. The marks connect the two. A transition from block A to block B
 * means that after the mark of A, the next mark of the same function to run was that of B. This
 * file counts the transitions, and plugin/mark_routing.c later finds the edges that each one stands
 * for.
 *
 * The marks of one source function within one emitted function are taken at a time, so the marks of
 * inlined callees count as unmarked code. The copies and clones of a function add up afterwards.
 * For each such set:
 *
 * 1. Marks on the same node of the graph follow each other every time that the node runs.
 * 2. From the last mark on a node, a search follows the arcs through unmarked nodes. It stops at
 *    each arc that reaches another mark or leaves the function. The mark and that arc make a pair.
 * 3. If several marks lead into the same unmarked code and several follow it, the counts do not say
 *    which led to which. Iterative proportional fitting then shares out the flow. It scales the
 *    pairs of each mark to the count of that mark, and then those of each arc down to the count of
 *    that arc.
 * 4. If a mark ran more often than transitions led to it, the rest came from the function's entry.
 *    A sample that began in the middle of the function looks the same, which the routing allows
 *    for.
 *
 * So the transitions through an arc never add up to more than ran along it, and those into a mark
 * add up to at least its count. Where every unmarked stretch has one way in or one way out, the
 * result is exact. Elsewhere it is an estimate, which can make the next build slower but never
 * wrong.
 */
#include "compiler/marks/transitions.h"

#include <math.h>

#include "base/compare.h"
#include "compiler/profile/mark_count.h"

enum {
    MAX_STRETCH_NODES = 8192,
    MAX_PAIRS = 1 << 20, /* of one function */
    FITTING_ROUNDS = 24,
};

/* Flow from the last mark of a node to an arc that ends its stretch. */
typedef struct {
    const PlacedMark *source;
    uint32_t arc;
    bool leaves; /* the function, and so passes none of its marks next */
    double count;
} Pair;

typedef struct {
    const PlacedMark *first;     /* the node's first mark of the function at hand, or NULL */
    const PlacedMark *seen_from; /* the source of the last search that reached it */
    double sent, received;       /* by the pairs that begin at it, and by those that end at it */
} NodeState;

typedef struct {
    const MarkGraph *graph;
    GArray *counts;
    NodeState *states;
    double *arc_sums;        /* of the pairs that end at each arc */
    GArray *pairs, *pending; /* Pair; uint32_t */
} TransitionCounter;

static const MarkArc *arc_at(const TransitionCounter *counter, uint32_t index)
{
    return &g_array_index(counter->graph->arcs, MarkArc, index);
}

static void add_transition(TransitionCounter *counter, FunctionKey function, uint32_t from,
                           uint32_t to, double count)
{
    MarkCount found = {function, COUNT_OF_TRANSITION, from, to, .count = count_from_weight(count)};
    if (found.count > 0)
        g_array_append_val(counter->counts, found);
}

/*
 * Whether the marks from `first` up to `end` show that the inlined call which holds `source` has
 * returned. The marks at its ends are easily lost, but one of another function that is inlined no
 * deeper also shows it.
 */
static bool call_ends(const MarkGraph *graph, const PlacedMark *source, uint32_t first,
                      uint32_t end)
{
    for (uint32_t i = first; source->mark.depth > 1 && i < end; i++) {
        const BlockMark *other = &g_array_index(graph->marks, PlacedMark, i).mark;
        if (other->function != source->mark.function && other->depth > 0 &&
            other->depth <= source->mark.depth)
            return true;
    }
    return false;
}

static uint32_t end_of_marks(const MarkGraph *graph, uint32_t node)
{
    return graph->nodes[node].first_mark + graph->nodes[node].mark_count;
}

static bool leaves_at(const TransitionCounter *counter, const PlacedMark *source, uint32_t node)
{
    if (node == NO_NODE)
        return true;
    const PlacedMark *next = counter->states[node].first;
    return call_ends(counter->graph, source, counter->graph->nodes[node].first_mark,
                     next ? next->index : end_of_marks(counter->graph, node));
}

static void find_pairs(TransitionCounter *counter, const PlacedMark *source)
{
    g_array_set_size(counter->pending, 0);
    g_array_append_val(counter->pending, source->node);
    for (guint i = 0; i < MIN(counter->pending->len, MAX_STRETCH_NODES); i++) {
        const MarkNode *node = &counter->graph->nodes[g_array_index(counter->pending, uint32_t, i)];
        for (uint32_t index = node->first_arc; index < node->first_arc + node->arc_count; index++) {
            const MarkArc *arc = arc_at(counter, index);
            bool leaves = leaves_at(counter, source, arc->to);
            if (leaves || counter->states[arc->to].first) {
                if (counter->pairs->len < MAX_PAIRS)
                    g_array_append_vals(counter->pairs, &(Pair){source, index, leaves, arc->count},
                                        1);
            } else if (counter->states[arc->to].seen_from != source) {
                counter->states[arc->to].seen_from = source;
                g_array_append_val(counter->pending, arc->to);
            }
        }
    }
}

/* An arc may also carry flow that passed no mark before, so pairs are not scaled up to fill it. */
static void fit_pairs(TransitionCounter *counter)
{
    Pair *pairs = (Pair *)counter->pairs->data;
    guint count = counter->pairs->len;
    for (int round = 0; round < FITTING_ROUNDS; round++) {
        for (guint i = 0; i < count; i++)
            counter->states[pairs[i].source->node].sent = counter->arc_sums[pairs[i].arc] = 0;
        for (guint i = 0; i < count; i++)
            counter->states[pairs[i].source->node].sent += pairs[i].count;
        for (guint i = 0; i < count; i++) {
            uint32_t node = pairs[i].source->node;
            if (counter->states[node].sent > 0)
                pairs[i].count *= counter->graph->nodes[node].count / counter->states[node].sent;
            counter->arc_sums[pairs[i].arc] += pairs[i].count;
        }
        for (guint i = 0; i < count; i++) {
            double room = arc_at(counter, pairs[i].arc)->count;
            pairs[i].count *= room / fmax(room, counter->arc_sums[pairs[i].arc]);
        }
    }
}

static void add_pairs(TransitionCounter *counter)
{
    fit_pairs(counter);
    for (guint i = 0; i < counter->pairs->len; i++) {
        const Pair *pair = &g_array_index(counter->pairs, Pair, i);
        uint32_t node = arc_at(counter, pair->arc)->to, to = EXIT_NUMBER;
        if (!pair->leaves) {
            to = counter->states[node].first->mark.number;
            counter->states[node].received += pair->count;
        }
        add_transition(counter, pair->source->mark.function, pair->source->mark.number, to,
                       pair->count);
    }
}

/* The marks are sorted by node, and all of them ran. */
static void count_function(TransitionCounter *counter, const PlacedMark *marks, size_t count)
{
    FunctionKey function = marks->mark.function;
    const MarkNode *nodes = counter->graph->nodes;
    for (size_t i = count; i-- > 0;) {
        g_assert(i == 0 || marks[i - 1].index < marks[i].index);
        counter->states[marks[i].node] = (NodeState){.first = &marks[i]};
    }
    g_array_set_size(counter->pairs, 0);
    for (const PlacedMark *at = marks; at < marks + count; at++) {
        double runs = nodes[at->node].count;
        const PlacedMark *next = at + 1 < marks + count && at[1].node == at->node ? at + 1 : NULL;
        bool leaves = call_ends(counter->graph, at, at->index + 1,
                                next ? next->index : end_of_marks(counter->graph, at->node));
        if (next)
            add_transition(counter, function, leaves ? ENTRY_NUMBER : at->mark.number,
                           next->mark.number, runs);
        if (leaves || (!next && at->mark.kind == BLOCK_MARK_LAST_BLOCK))
            add_transition(counter, function, at->mark.number, EXIT_NUMBER, runs);
        else if (!next)
            find_pairs(counter, at);
    }
    add_pairs(counter);
    for (const PlacedMark *at = marks; at < marks + count; at++) {
        NodeState *state = &counter->states[at->node];
        if (state->first)
            add_transition(counter, function, ENTRY_NUMBER, at->mark.number,
                           nodes[at->node].count - state->received);
        state->first = NULL;
    }
}

/* The call is the branch that ends the mark's block, and may have become a tail call. */
static void count_targets(const MarkGraph *graph, const PlacedMark *call, GArray *counts)
{
    const BlockCount *block =
        module_profile_block_in(graph->profile, call->mark.address, call->mark.address + 1);
    FOR_EACH_TRANSFER (counted, graph->profile, call->mark.address, block ? block->end : 0) {
        const BlockMark *callee = mark_graph_entry(graph, counted->transfer.to);
        MarkCount found = {call->mark.function, COUNT_OF_CALL, call->mark.number,
                           callee ? key_name_hash(callee->function) : 0, .count = counted->count};
        if (counted->transfer.kind == TRANSFER_INDIRECT_CALL ||
            counted->transfer.kind == TRANSFER_INDIRECT_JUMP)
            g_array_append_val(counts, found);
    }
}

static int by_table_and_function(const void *left, const void *right)
{
    const PlacedMark *a = left, *b = right;
    return COMPARE(a->table, b->table) ?: COMPARE(a->mark.function, b->mark.function);
}

void transitions_count(const MarkGraph *graph, GArray *counts)
{
    g_autoptr(GArray) ran = g_array_new(FALSE, FALSE, sizeof(PlacedMark));
    for (guint i = 0; i < graph->marks->len; i++) {
        const PlacedMark *placed = &g_array_index(graph->marks, PlacedMark, i);
        if (placed->mark.kind == BLOCK_MARK_CALL) {
            count_targets(graph, placed, counts);
            continue;
        }
        double count = placed->node == NO_NODE ? 0 : graph->nodes[placed->node].count;
        MarkCount found = {placed->mark.function, COUNT_OF_BLOCK, placed->mark.number,
                           .count = count_from_weight(count)};
        g_array_append_val(counts, found);
        if (count > 0)
            g_array_append_vals(ran, placed, 1);
    }
    g_array_sort(ran, by_table_and_function); /* stable */

    g_autofree NodeState *states = g_new0(NodeState, graph->node_count + 1);
    g_autofree double *arc_sums = g_new0(double, graph->arcs->len + 1);
    g_autoptr(GArray) pairs = g_array_new(FALSE, FALSE, sizeof(Pair));
    g_autoptr(GArray) pending = g_array_new(FALSE, FALSE, sizeof(uint32_t));
    TransitionCounter counter = {graph, counts, states, arc_sums, pairs, pending};
    const PlacedMark *marks = (const PlacedMark *)ran->data;
    for (guint first = 0, end = 0; first < ran->len; first = end) {
        while (end < ran->len && by_table_and_function(&marks[first], &marks[end]) == 0)
            end++;
        count_function(&counter, marks + first, end - first);
    }
}
