/*
 * Samples begin and end anywhere, so more may be seen to enter a block than to leave it, or less.
 * Each surplus is moved to the nearest shortfall, or out of the function, by raising arcs ahead of
 * it or lowering arcs behind it. An arc costs the inverse of its weight to change, so corrections
 * go where they are small beside what was seen. Calls are stepped over.
 */
#include "compiler/balance.h"

#include <math.h>

#include "base/compare.h"
#include "compiler/adjacency.h"

#define NEGLIGIBLE 0.01 /* of an execution */
#define LEAST_KEPT 0.5  /* of an arc's observed weight */
#define LEAK_COST 16.0  /* of leaving in the middle of a function, in unseen arcs */

#define NO_LINK UINT32_MAX

enum {
    MAX_SEARCH = 4096, /* blocks; past it the surplus leaks */
};

typedef struct {
    double weight, floor;
} Flow;

typedef struct {
    double surplus, leaked; /* `leaked` left by no link */
    double cost;            /* this and the rest are of the search numbered `search` */
    uint32_t link, search;
    bool along; /* it was reached in its link's direction */
} Node;

typedef struct {
    BlockGraph *graph;
    uint32_t outside; /* the last node: every caller, and every callee */
    Node *nodes;
    GArray *links, *flows; /* Link and Flow; first the graph's arcs, but for calls and returns */
    Adjacency out, in;
    uint32_t search;
} Network;

typedef struct {
    double cost;
    uint32_t node;
} Candidate;

static void add_link(Network *network, uint32_t from, uint32_t to, double weight)
{
    g_array_append_vals(network->links, &(Link){from, to}, 1);
    g_array_append_vals(network->flows, &(Flow){weight, weight * LEAST_KEPT}, 1);
    network->nodes[from].surplus -= weight;
    network->nodes[to].surplus += weight;
}

static bool is_call(const Arc *arc)
{
    return arc->kind == TRANSFER_CALL || arc->kind == TRANSFER_INDIRECT_CALL;
}

/* What the arcs that are no links say of a block. */
typedef struct {
    double calls, returns, entries;
    bool is_returned_to, has_way_in, has_way_out;
} Traffic;

static void link_arcs(Network *network, Traffic *traffic)
{
    const BlockGraph *graph = network->graph;
    for (guint i = 0; i < graph->arcs->len; i++) {
        const Arc *arc = &g_array_index(graph->arcs, Arc, i);
        uint32_t from = block_graph_find(graph, arc->from), to = block_graph_find(graph, arc->to);
        if (is_call(arc)) {
            traffic[from].calls += arc->weight;
            traffic[to].entries += arc->weight;
        } else if (arc->kind == TRANSFER_RETURN) {
            traffic[from].returns += arc->weight;
            traffic[to].is_returned_to = true;
        } else {
            traffic[from].has_way_out = traffic[to].has_way_in = true;
            add_link(network, from, to, arc->weight);
        }
    }
}

/* Where nothing shows how a block was reached or left, the outside stands in. */
static void link_blocks(Network *network, Traffic *traffic)
{
    const BasicBlock *blocks = (const BasicBlock *)network->graph->blocks->data;
    uint32_t outside = network->outside;
    for (uint32_t i = 0; i < outside; i++) {
        const Traffic *own = &traffic[i];
        if (own->entries > 0 || !own->has_way_in)
            add_link(network, outside, i, own->entries ?: blocks[i].weight);
        bool goes_on = i + 1 < outside && blocks[i + 1].start == blocks[i].end &&
                       traffic[i + 1].is_returned_to;
        if (own->calls > 0 && goes_on) {
            add_link(network, i, i + 1, own->calls);
            traffic[i + 1].has_way_in = true;
        } else if (own->returns > 0 || own->calls > 0 || !own->has_way_out) {
            add_link(network, i, outside, own->returns + own->calls ?: blocks[i].weight);
        }
    }
}

static int cheapest_first(const void *left, const void *right, void *unused G_GNUC_UNUSED)
{
    const Candidate *a = left, *b = right;
    return COMPARE(a->cost, b->cost) ?: COMPARE(a->node, b->node);
}

static void reach(Network *network, GSequence *queue, uint32_t index, Node how)
{
    Node *node = &network->nodes[index];
    if (node->search == network->search && node->cost <= how.cost)
        return;
    *node = (Node){node->surplus, node->leaked, how.cost, how.link, network->search, how.along};
    g_sequence_insert_sorted(queue, g_memdup2(&(Candidate){how.cost, index}, sizeof(Candidate)),
                             cheapest_first, NULL);
}

/* `sign` is 1 for a surplus, which raises the links that it follows, and -1 for a shortfall. */
static void expand(Network *network, GSequence *queue, uint32_t from, double sign, bool along)
{
    const Adjacency *adjacency = along ? &network->out : &network->in;
    for (uint32_t at = adjacency->first[from]; at < adjacency->first[from + 1]; at++) {
        uint32_t index = adjacency->order[at];
        const Link *link = &g_array_index(network->links, Link, index);
        const Flow *flow = &g_array_index(network->flows, Flow, index);
        if (along != (sign > 0) && flow->weight - flow->floor < NEGLIGIBLE)
            continue;
        double cost = network->nodes[from].cost + 1 / (flow->weight + network->graph->unit / 2);
        reach(network, queue, along ? link->to : link->from,
              (Node){.cost = cost, .link = index, .along = along});
    }
}

/* Dijkstra's search. Returns `start` if nothing is in reach. */
static uint32_t find_partner(Network *network, uint32_t start, double sign)
{
    g_autoptr(GSequence) queue = g_sequence_new(g_free);
    network->search++;
    reach(network, queue, start, (Node){.link = NO_LINK});
    for (int seen = 0; seen < MAX_SEARCH && !g_sequence_is_empty(queue); seen++) {
        GSequenceIter *first = g_sequence_get_begin_iter(queue);
        Candidate best = *(const Candidate *)g_sequence_get(first);
        g_sequence_remove(first);
        if (best.cost > LEAK_COST * 2 / network->graph->unit)
            break;
        if (best.cost > network->nodes[best.node].cost)
            continue;
        if (best.node == network->outside || sign * network->nodes[best.node].surplus < -NEGLIGIBLE)
            return best.node;
        expand(network, queue, best.node, sign, true);
        expand(network, queue, best.node, sign, false);
    }
    return start;
}

static uint32_t step_back(const Network *network, uint32_t index, Flow **flow)
{
    const Node *node = &network->nodes[index];
    const Link *link = &g_array_index(network->links, Link, node->link);
    *flow = &g_array_index(network->flows, Flow, node->link);
    return node->along ? link->from : link->to;
}

static void move_surplus(Network *network, uint32_t start, uint32_t end, double sign)
{
    Node *nodes = network->nodes;
    double amount = fabs(nodes[start].surplus);
    if (end != network->outside)
        amount = fmin(amount, fabs(nodes[end].surplus));
    Flow *flow = NULL;
    for (uint32_t at = end, next = 0; at != start; at = next) {
        next = step_back(network, at, &flow);
        if (nodes[at].along != (sign > 0))
            amount = fmin(amount, flow->weight - flow->floor);
    }
    for (uint32_t at = end, next = 0; at != start; at = next) {
        next = step_back(network, at, &flow);
        flow->weight += (nodes[at].along ? sign : -sign) * amount;
    }
    nodes[start].surplus -= sign * amount;
    nodes[end].surplus += sign * amount;
}

static void settle(Network *network, uint32_t index)
{
    Node *node = &network->nodes[index];
    for (int round = 0; round < MAX_SEARCH && fabs(node->surplus) > NEGLIGIBLE; round++) {
        double sign = node->surplus > 0 ? 1 : -1;
        uint32_t partner = find_partner(network, index, sign);
        if (partner == index)
            break;
        move_surplus(network, index, partner, sign);
    }
    node->leaked = fmax(node->surplus, 0);
    node->surplus = 0;
}

/* A block's calls or returns keep their proportions. */
static void write_back(const Network *network, const Traffic *traffic)
{
    BlockGraph *graph = network->graph;
    BasicBlock *blocks = (BasicBlock *)graph->blocks->data;
    for (uint32_t i = 0; i < network->outside; i++) {
        blocks[i].weight = network->nodes[i].leaked;
        for (uint32_t at = network->out.first[i]; at < network->out.first[i + 1]; at++)
            blocks[i].weight += g_array_index(network->flows, Flow, network->out.order[at]).weight;
    }
    for (guint i = 0, link = 0; i < graph->arcs->len; i++) {
        Arc *arc = &g_array_index(graph->arcs, Arc, i);
        uint32_t from = block_graph_find(graph, arc->from);
        if (!is_call(arc) && arc->kind != TRANSFER_RETURN)
            arc->weight = g_array_index(network->flows, Flow, link++).weight;
        else if (from != network->outside && arc->weight > 0)
            arc->weight *= blocks[from].weight / (traffic[from].calls + traffic[from].returns);
    }
}

void balance_flow(BlockGraph *graph)
{
    uint32_t count = graph->blocks->len + 1;
    g_autofree Node *nodes = g_new0(Node, count);
    g_autofree Traffic *traffic = g_new0(Traffic, count);
    g_autoptr(GArray) links = g_array_new(FALSE, FALSE, sizeof(Link));
    g_autoptr(GArray) flows = g_array_new(FALSE, FALSE, sizeof(Flow));
    Network network = {graph, count - 1, nodes, links, .flows = flows};
    link_arcs(&network, traffic);
    link_blocks(&network, traffic);
    g_auto(Adjacency) out = network.out = adjacency_new(links, count, false);
    g_auto(Adjacency) in = network.in = adjacency_new(links, count, true);
    for (uint32_t i = 0; i < network.outside; i++)
        settle(&network, i);
    write_back(&network, traffic);
}
