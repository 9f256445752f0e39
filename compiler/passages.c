/*
 * The marks of one function, in one emitted function, are taken at a time. Between two of them lie
 * any amount of unmarked code and inlined calls. Where several marks lead into one such stretch and
 * several follow it, the counts do not tell which led to which: the flow is then shared so that
 * what leaves each mark, and what reaches each, is right.
 */
#include "compiler/passages.h"

#include <math.h>

#include "base/compare.h"
#include "compiler/mark_fact.h"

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
    const PlacedMark *first; /* of the function at hand, or NULL */
    const PlacedMark *seen_from;
    double sent, received;
} NodeState;

typedef struct {
    const MarkedCode *code;
    GArray *facts;
    NodeState *states;
    double *arc_sums;
    GArray *pairs, *pending; /* Pair; uint32_t */
} Counter;

static const CodeArc *arc_at(const Counter *counter, uint32_t index)
{
    return &g_array_index(counter->code->arcs, CodeArc, index);
}

static void add_passage(Counter *counter, FunctionKey function, uint32_t from, uint32_t to,
                        double count)
{
    MarkFact fact = {function, FACT_PASSAGE, from, to, .count = count_from_weight(count)};
    if (fact.count > 0)
        g_array_append_val(counter->facts, fact);
}

/*
 * The marks at both ends of an inlined call are easily lost. But a mark of another function that is
 * inlined no deeper shows that the call has ended. This looks at those from `first` up to `end`.
 */
static bool call_ends(const MarkedCode *code, const PlacedMark *source, uint32_t first,
                      uint32_t end)
{
    for (uint32_t i = first; source->mark.depth > 1 && i < end; i++) {
        const BlockMark *other = &g_array_index(code->marks, PlacedMark, i).mark;
        if (other->function != source->mark.function && other->depth > 0 &&
            other->depth <= source->mark.depth)
            return true;
    }
    return false;
}

static uint32_t end_of_marks(const MarkedCode *code, uint32_t node)
{
    return code->nodes[node].first_mark + code->nodes[node].mark_count;
}

static bool leaves_at(const Counter *counter, const PlacedMark *source, uint32_t node)
{
    if (node == NO_NODE)
        return true;
    const PlacedMark *next = counter->states[node].first;
    return call_ends(counter->code, source, counter->code->nodes[node].first_mark,
                     next ? next->index : end_of_marks(counter->code, node));
}

static void find_pairs(Counter *counter, const PlacedMark *source)
{
    g_array_set_size(counter->pending, 0);
    g_array_append_val(counter->pending, source->node);
    for (guint i = 0; i < MIN(counter->pending->len, MAX_STRETCH_NODES); i++) {
        const CodeNode *node = &counter->code->nodes[g_array_index(counter->pending, uint32_t, i)];
        for (uint32_t index = node->first_arc; index < node->first_arc + node->arc_count; index++) {
            const CodeArc *arc = arc_at(counter, index);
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

/* Iterative proportional fitting. An arc may also carry flow that passed no mark before. */
static void fit_pairs(Counter *counter)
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
                pairs[i].count *= counter->code->nodes[node].count / counter->states[node].sent;
            counter->arc_sums[pairs[i].arc] += pairs[i].count;
        }
        for (guint i = 0; i < count; i++) {
            double room = arc_at(counter, pairs[i].arc)->count;
            pairs[i].count *= room / fmax(room, counter->arc_sums[pairs[i].arc]);
        }
    }
}

static void add_pairs(Counter *counter)
{
    fit_pairs(counter);
    for (guint i = 0; i < counter->pairs->len; i++) {
        const Pair *pair = &g_array_index(counter->pairs, Pair, i);
        uint32_t node = arc_at(counter, pair->arc)->to, to = EXIT_NUMBER;
        if (!pair->leaves) {
            to = counter->states[node].first->mark.number;
            counter->states[node].received += pair->count;
        }
        add_passage(counter, pair->source->mark.function, pair->source->mark.number, to,
                    pair->count);
    }
}

/* The marks are by node, and all ran. */
static void count_function(Counter *counter, const PlacedMark *marks, size_t count)
{
    FunctionKey function = marks->mark.function;
    const CodeNode *nodes = counter->code->nodes;
    for (size_t i = count; i-- > 0;)
        counter->states[marks[i].node] = (NodeState){.first = &marks[i]};
    g_array_set_size(counter->pairs, 0);
    for (const PlacedMark *at = marks; at < marks + count; at++) {
        double runs = nodes[at->node].count;
        const PlacedMark *next = at + 1 < marks + count && at[1].node == at->node ? at + 1 : NULL;
        bool leaves = call_ends(counter->code, at, at->index + 1,
                                next ? next->index : end_of_marks(counter->code, at->node));
        if (next)
            add_passage(counter, function, leaves ? ENTRY_NUMBER : at->mark.number,
                        next->mark.number, runs);
        if (leaves || (!next && at->mark.kind == BLOCK_MARK_LAST_BLOCK))
            add_passage(counter, function, at->mark.number, EXIT_NUMBER, runs);
        else if (!next)
            find_pairs(counter, at);
    }
    add_pairs(counter);
    for (const PlacedMark *at = marks; at < marks + count; at++) {
        NodeState *state = &counter->states[at->node];
        if (state->first)
            add_passage(counter, function, ENTRY_NUMBER, at->mark.number,
                        nodes[at->node].count - state->received);
        state->first = NULL;
    }
}

/* The call is the branch that ends the mark's block, and may have become a tail call. */
static void count_targets(const MarkedCode *code, const PlacedMark *call, GArray *facts)
{
    const Feedback *feedback = code->feedback;
    uint32_t node = marked_code_node(code, call->mark.address);
    uint64_t end = node == NO_NODE ? 0 : g_array_index(feedback->blocks, BlockCount, node / 2).end;
    for (guint i = feedback_transfer_from(feedback, call->mark.address);
         i < feedback->transfers->len; i++) {
        const TransferCount *counted = &g_array_index(feedback->transfers, TransferCount, i);
        if (counted->transfer.from >= end)
            break;
        const BlockMark *callee = marked_code_entry(code, counted->transfer.to);
        MarkFact fact = {call->mark.function, FACT_CALL, call->mark.number,
                         callee ? key_name_hash(callee->function) : 0, .count = counted->count};
        if (counted->transfer.kind == TRANSFER_INDIRECT_CALL ||
            counted->transfer.kind == TRANSFER_INDIRECT_JUMP)
            g_array_append_val(facts, fact);
    }
}

static int by_run_and_function(const void *left, const void *right)
{
    const PlacedMark *a = left, *b = right;
    return COMPARE(a->run, b->run) ?: COMPARE(a->mark.function, b->mark.function);
}

void passages_count(const MarkedCode *code, GArray *facts)
{
    g_autoptr(GArray) ran = g_array_new(FALSE, FALSE, sizeof(PlacedMark));
    for (guint i = 0; i < code->marks->len; i++) {
        const PlacedMark *placed = &g_array_index(code->marks, PlacedMark, i);
        if (placed->mark.kind == BLOCK_MARK_CALL) {
            count_targets(code, placed, facts);
            continue;
        }
        double count = placed->node == NO_NODE ? 0 : code->nodes[placed->node].count;
        MarkFact fact = {placed->mark.function, FACT_BLOCK, placed->mark.number,
                         .count = count_from_weight(count)};
        g_array_append_val(facts, fact);
        if (count > 0)
            g_array_append_vals(ran, placed, 1);
    }
    g_array_sort(ran, by_run_and_function); /* stable */

    g_autofree NodeState *states = g_new0(NodeState, code->node_count + 1);
    g_autofree double *arc_sums = g_new0(double, code->arcs->len + 1);
    g_autoptr(GArray) pairs = g_array_new(FALSE, FALSE, sizeof(Pair));
    g_autoptr(GArray) pending = g_array_new(FALSE, FALSE, sizeof(uint32_t));
    Counter counter = {code, facts, states, arc_sums, pairs, pending};
    const PlacedMark *marks = (const PlacedMark *)ran->data;
    for (guint first = 0, end = 0; first < ran->len; first = end) {
        while (end < ran->len && by_run_and_function(&marks[first], &marks[end]) == 0)
            end++;
        count_function(&counter, marks + first, end - first);
    }
}
