#include "estimator/block_flow.h"

#include "base/binary_search.h"
#include "estimator/basic_blocks.h"

typedef struct {
    uint32_t to, step;
    double flow;
} Successor;

static const Transfer *branch_of(const FlowGraph *flow, uint32_t site)
{
    return &flow->set->transfers[flow->outcomes[flow->sites[site].first]];
}

static CodeAddress continuation(const Transfer *transfer)
{
    return transfer_is_call(transfer) ? transfer->from + transfer->length : transfer->to;
}

/* The first site at or after the address. Sites are in order of address. */
static uint32_t site_after(const FlowGraph *flow, CodeAddress address)
{
    return FIRST_INDEX(site, flow->site_count, branch_of(flow, site)->from >= address);
}

/*
 * Adds the code from `start` through the next branch in memory, unless the samples show that
 * another branch, `seen_next`, ran next: then the end of the code is not known. Only the first byte
 * of the branch is added, so that every block holds a branch or falls through into the next.
 */
static void add_code(BlockCutter *cutter, const FlowGraph *flow, CodeAddress start,
                     uint32_t seen_next)
{
    uint32_t site = site_after(flow, start);
    if (site < flow->site_count && (seen_next == site || seen_next == NO_SITE) &&
        code_module(branch_of(flow, site)->from) == code_module(start))
        block_cutter_add_block(cutter, start, branch_of(flow, site)->from + 1);
}

static void find_blocks(BlockFlow *graph)
{
    const FlowGraph *flow = graph->flow;
    BlockCutter *cutter = block_cutter_new();
    for (uint32_t step = 0; step < flow->set->transfer_count; step++) {
        const Transfer *transfer = &flow->set->transfers[step];
        if (flow->site[step] == NO_SITE || transfer->kind == TRANSFER_RETURN)
            continue;
        if (flow->next_site[step] != NO_SITE)
            add_code(cutter, flow, continuation(transfer), flow->next_site[step]);
        if (transfer_is_call(transfer) || sample_set_ends_path(flow->set, step))
            add_code(cutter, flow, transfer->to, NO_SITE);
    }
    g_autoptr(GArray) cut = block_cutter_finish(cutter);
    graph->blocks = SAMPLE_SET_ALLOCATE(flow->set, BlockNode, cut->len);
    for (guint i = 0; i < cut->len; i++) {
        BasicBlock code = g_array_index(cut, BasicBlock, i);
        uint32_t site = site_after(flow, code.start);
        const Transfer *branch = branch_of(flow, site);
        if (branch->from < code.end)
            code.end = branch->from + MAX(branch->length, 1);
        else
            site = NO_SITE;
        graph->blocks[graph->count++] =
            (BlockNode){code.start, code.end, site, .before = NO_BLOCK, .step_before = NO_STEP};
    }
}

static uint32_t block_at(const BlockFlow *graph, CodeAddress address)
{
    uint32_t found = FIRST_INDEX(i, graph->count, graph->blocks[i].start >= address);
    return found < graph->count && graph->blocks[found].start == address ? found : NO_BLOCK;
}

static void count_blocks(BlockFlow *graph)
{
    const FlowGraph *flow = graph->flow;
    for (uint32_t step = 0; step < flow->set->transfer_count; step++) {
        const Transfer *transfer = &flow->set->transfers[step];
        graph->after[step] = NO_BLOCK;
        if (flow->site[step] == NO_SITE || transfer->kind == TRANSFER_RETURN)
            continue;
        if (flow->next_site[step] != NO_SITE)
            graph->after[step] = block_at(graph, continuation(transfer));
        if (graph->after[step] != NO_BLOCK)
            graph->blocks[graph->after[step]].count += flow->flow[step];
        bool enters = transfer_is_call(transfer) || sample_set_ends_path(flow->set, step);
        uint32_t entry = enters ? block_at(graph, transfer->to) : NO_BLOCK;
        if (entry != NO_BLOCK) {
            graph->blocks[entry].count += flow->flow[step];
            graph->blocks[entry].ways_in = 1;
        }
    }
    for (uint32_t i = 0; i < graph->count; i++)
        if (graph->blocks[i].site == NO_SITE)
            graph->blocks[i + 1].count += graph->blocks[i].count;
}

/* All the targets of an indirect call are one successor. */
static bool find_successor(const BlockFlow *graph, uint32_t from, uint32_t index,
                           Successor *successor)
{
    const BlockNode *block = &graph->blocks[from];
    if (block->site == NO_SITE) {
        *successor = (Successor){from + 1, NO_STEP, block->count};
        return index == 0;
    }
    const BranchSite *site = &graph->flow->sites[block->site];
    bool calls = transfer_is_call(branch_of(graph->flow, block->site));
    if (index >= (calls ? 1 : site->count))
        return false;
    uint32_t step = graph->flow->outcomes[site->first + index];
    *successor =
        (Successor){graph->after[step], step, calls ? site->flow : graph->flow->flow[step]};
    return true;
}

typedef enum {
    UNVISITED,
    ON_STACK,
    FINISHED,
} Visit;

typedef struct {
    uint32_t block, next_successor;
} SearchFrame;

/* A depth-first search. An arc to a block on its stack makes that block the head of a loop. */
static void search_from(BlockFlow *graph, uint32_t root, uint8_t *visits, SearchFrame *stack)
{
    uint32_t depth = 1;
    stack[0] = (SearchFrame){root, 0};
    visits[root] = ON_STACK;
    while (depth > 0) {
        SearchFrame *top = &stack[depth - 1];
        Successor successor;
        if (!find_successor(graph, top->block, top->next_successor++, &successor)) {
            visits[top->block] = FINISHED;
            depth--;
            continue;
        }
        if (successor.to == NO_BLOCK)
            continue;
        BlockNode *next = &graph->blocks[successor.to];
        next->ways_in++;
        if (visits[successor.to] == ON_STACK) {
            next->heads_loop = true;
        } else if (successor.flow > next->flow_before) {
            next->before = top->block;
            next->step_before = successor.step;
            next->flow_before = successor.flow;
        }
        if (visits[successor.to] == UNVISITED) {
            visits[successor.to] = ON_STACK;
            stack[depth++] = (SearchFrame){successor.to, 0};
        }
    }
}

/*
 * By address, so that a function's entry comes first. If that was never seen, a loop's first block
 * in memory is nearly always its head.
 */
static void link_blocks(BlockFlow *graph)
{
    g_autofree uint8_t *visits = g_new0(uint8_t, graph->count + 1);
    g_autofree SearchFrame *stack = g_new(SearchFrame, graph->count + 1);
    for (uint32_t root = 0; root < graph->count; root++)
        if (visits[root] == UNVISITED)
            search_from(graph, root, visits, stack);
}

BlockFlow block_flow_build(const FlowGraph *flow)
{
    BlockFlow graph = {
        flow, .after = SAMPLE_SET_ALLOCATE(flow->set, uint32_t, flow->set->transfer_count)};
    find_blocks(&graph);
    count_blocks(&graph);
    link_blocks(&graph);
    return graph;
}
