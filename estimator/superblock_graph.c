#include "estimator/superblock_graph.h"

#include "base/binary_search.h"
#include "estimator/basic_blocks.h"

typedef struct {
    uint32_t to, step;
    double flow;
} Way;

static const Transfer *branch_of(const FlowGraph *flow, uint32_t site)
{
    return &flow->corpus->transfers[flow->outcomes[flow->sites[site].first]];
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
    for (uint32_t step = 0; step < flow->corpus->transfer_count; step++) {
        const Transfer *transfer = &flow->corpus->transfers[step];
        if (flow->site[step] == NO_SITE || transfer->kind == TRANSFER_RETURN)
            continue;
        if (flow->next_site[step] != NO_SITE)
            add_code(cutter, flow, continuation(transfer), flow->next_site[step]);
        if (transfer_is_call(transfer) || corpus_step_leaves(flow->corpus, step))
            add_code(cutter, flow, transfer->to, NO_SITE);
    }
    g_autoptr(GArray) cut = block_cutter_finish(cutter);
    graph->blocks = g_new(BlockNode, cut->len + 1);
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
    for (uint32_t step = 0; step < flow->corpus->transfer_count; step++) {
        const Transfer *transfer = &flow->corpus->transfers[step];
        graph->after[step] = NO_BLOCK;
        if (flow->site[step] == NO_SITE || transfer->kind == TRANSFER_RETURN)
            continue;
        if (flow->next_site[step] != NO_SITE)
            graph->after[step] = block_at(graph, continuation(transfer));
        if (graph->after[step] != NO_BLOCK)
            graph->blocks[graph->after[step]].count += flow->flow[step];
        bool enters = transfer_is_call(transfer) || corpus_step_leaves(flow->corpus, step);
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

/* All the targets of an indirect call are one way on. */
static bool find_way(const BlockFlow *graph, uint32_t from, uint32_t index, Way *way)
{
    const BlockNode *block = &graph->blocks[from];
    if (block->site == NO_SITE) {
        *way = (Way){from + 1, NO_STEP, block->count};
        return index == 0;
    }
    const Site *site = &graph->flow->sites[block->site];
    bool calls = transfer_is_call(branch_of(graph->flow, block->site));
    if (index >= (calls ? 1 : site->count))
        return false;
    uint32_t step = graph->flow->outcomes[site->first + index];
    *way = (Way){graph->after[step], step, calls ? site->flow : graph->flow->flow[step]};
    return true;
}

typedef enum {
    UNVISITED,
    ON_STACK,
    FINISHED,
} Visit;

typedef struct {
    uint32_t block, next_way;
} Descent;

static void search_from(BlockFlow *graph, uint32_t root, uint8_t *visits, Descent *stack)
{
    uint32_t depth = 1;
    stack[0] = (Descent){root, 0};
    visits[root] = ON_STACK;
    while (depth > 0) {
        Descent *top = &stack[depth - 1];
        Way way;
        if (!find_way(graph, top->block, top->next_way++, &way)) {
            visits[top->block] = FINISHED;
            depth--;
            continue;
        }
        if (way.to == NO_BLOCK)
            continue;
        BlockNode *next = &graph->blocks[way.to];
        next->ways_in++;
        if (visits[way.to] == ON_STACK) {
            next->heads_loop = true;
        } else if (way.flow > next->flow_before) {
            next->before = top->block;
            next->step_before = way.step;
            next->flow_before = way.flow;
        }
        if (visits[way.to] == UNVISITED) {
            visits[way.to] = ON_STACK;
            stack[depth++] = (Descent){way.to, 0};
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
    g_autofree Descent *stack = g_new(Descent, graph->count + 1);
    for (uint32_t root = 0; root < graph->count; root++)
        if (visits[root] == UNVISITED)
            search_from(graph, root, visits, stack);
}

BlockFlow block_flow_build(const FlowGraph *flow)
{
    BlockFlow graph = {flow, .after = g_new(uint32_t, flow->corpus->transfer_count + 1)};
    find_blocks(&graph);
    count_blocks(&graph);
    link_blocks(&graph);
    return graph;
}

void block_flow_clear(BlockFlow *graph)
{
    g_free(graph->blocks);
    g_free(graph->after);
}
