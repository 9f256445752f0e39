#include "compiler/marks/mark_graph.h"

#include <math.h>

#include "base/sorted.h"

static const BlockCount *block_of(const MarkGraph *graph, uint32_t node)
{
    return &g_array_index(graph->profile->blocks, BlockCount, node / 2);
}

/* The node of the block that holds the address, or NO_NODE. */
static uint32_t node_at(const MarkGraph *graph, uint64_t address)
{
    const BlockCount *block = module_profile_block_in(graph->profile, address, address + 1);
    return block ? mark_graph_node_of(graph, block) : NO_NODE;
}

const BlockMark *mark_graph_entry(const MarkGraph *graph, uint64_t address)
{
    guint at = first_at_least(graph->entries, offsetof(BlockMark, address), address);
    const BlockMark *entries = (const BlockMark *)graph->entries->data;
    return at < graph->entries->len && entries[at].address == address ? &entries[at] : NULL;
}

static uint32_t node_of_mark(const MarkGraph *graph, const BlockMark *mark)
{
    if (!mark->before_label)
        return node_at(graph, mark->address);
    uint32_t node = node_at(graph, mark->address - 1);
    return node != NO_NODE && block_of(graph, node)->end == mark->address ? node + 1 : node;
}

static int by_node(const void *left, const void *right)
{
    return COMPARE(((const PlacedMark *)left)->node, ((const PlacedMark *)right)->node);
}

static void place_marks(MarkGraph *graph, const GArray *marks)
{
    for (guint i = 0; i < marks->len; i++) {
        const BlockMark *mark = &g_array_index(marks, BlockMark, i);
        PlacedMark placed = {*mark, graph->entries->len, node_of_mark(graph, mark), 0};
        if (mark->kind == BLOCK_MARK_FUNCTION)
            g_array_append_vals(graph->entries, mark, 1);
        else if (mark->kind < BLOCK_MARK_SIGNATURE)
            g_array_append_val(graph->marks, placed);
    }
    g_array_sort(graph->entries, by_first_address);
    g_array_sort(graph->marks, by_node); /* stable */
    for (guint i = graph->marks->len; i-- > 0;) {
        g_array_index(graph->marks, PlacedMark, i).index = i;
        uint32_t node = g_array_index(graph->marks, PlacedMark, i).node;
        if (node != NO_NODE) {
            graph->nodes[node].first_mark = i;
            graph->nodes[node].mark_count++;
        }
    }
}

static void add_arc(MarkGraph *graph, uint32_t from, uint32_t to, double count)
{
    MarkNode *node = &graph->nodes[from];
    if (node->arc_count == 0)
        node->first_arc = graph->arcs->len;
    g_assert(node->first_arc + node->arc_count == graph->arcs->len);
    node->arc_count++;
    g_array_append_vals(graph->arcs, &(MarkArc){to, count}, 1);
}

static bool is_jump(const Transfer *transfer)
{
    return !transfer_is_call(transfer) && transfer->kind != TRANSFER_RETURN;
}

/* How often each block was reached by a jump or a call. */
static double *count_arrivals(const MarkGraph *graph)
{
    double *arrivals = g_new0(double, graph->node_count + 1);
    for (guint i = 0; i < graph->profile->transfers->len; i++) {
        const TransferCount *counted = &g_array_index(graph->profile->transfers, TransferCount, i);
        uint32_t to = node_at(graph, counted->transfer.to);
        if (to != NO_NODE && counted->transfer.kind != TRANSFER_RETURN &&
            counted->transfer.kind != TRANSFER_NOT_TAKEN)
            arrivals[to] += (double)counted->count;
    }
    return arrivals;
}

/* A jump to a function's entry is a tail call, unless it closes a loop that begins there. */
static uint32_t destination(const MarkGraph *graph, const Transfer *transfer)
{
    const BlockMark *entry = mark_graph_entry(graph, transfer->to);
    if (!is_jump(transfer) || !entry)
        return is_jump(transfer) ? node_at(graph, transfer->to) : NO_NODE;
    guint next = first_at_least(graph->entries, offsetof(BlockMark, address), transfer->from + 1);
    bool loops = next > 0 && entry == &g_array_index(graph->entries, BlockMark, next - 1);
    return loops ? node_at(graph, transfer->to) : NO_NODE;
}

/*
 * A block that ends without a branch has no transfer that counts its fall-through. That is then
 * what reached the next block in no other way, but no more than the block itself ran.
 */
static void link_block(MarkGraph *graph, uint32_t node, const double *arrivals)
{
    const BlockCount *block = block_of(graph, node);
    bool adjoins = node + 2 < graph->node_count && block[1].start == block->end;
    bool branches = false;
    double onward = 0;
    FOR_EACH_TRANSFER (counted, graph->profile, block->start, block->end) {
        branches |= !transfer_is_call(&counted->transfer);
        if (counted->transfer.kind == TRANSFER_NOT_TAKEN)
            onward += (double)counted->count;
        else if (!transfer_is_call(&counted->transfer) && counted->count > 0)
            add_arc(graph, node, destination(graph, &counted->transfer), (double)counted->count);
    }
    if (!branches && adjoins && !mark_graph_entry(graph, block->end))
        onward = fmin((double)block->count, (double)block[1].count - arrivals[node + 2]);
    graph->nodes[node].count = (double)block->count;
    if (onward > 0 && adjoins) {
        graph->nodes[node + 1].count = onward;
        add_arc(graph, node, node + 1, onward);
        add_arc(graph, node + 1, node + 2, onward);
    }
}

MarkGraph *mark_graph_new(const ModuleProfile *profile, const GArray *marks)
{
    MarkGraph *graph = g_new(MarkGraph, 1);
    *graph = (MarkGraph){
        .profile = profile,
        .nodes = g_new0(MarkNode, 2 * (size_t)profile->blocks->len + 1),
        .node_count = 2 * profile->blocks->len,
        .arcs = g_array_new(FALSE, FALSE, sizeof(MarkArc)),
        .marks = g_array_new(FALSE, FALSE, sizeof(PlacedMark)),
        .entries = g_array_new(FALSE, FALSE, sizeof(BlockMark)),
    };
    place_marks(graph, marks);
    g_autofree double *arrivals = count_arrivals(graph);
    for (uint32_t node = 0; node < graph->node_count; node += 2)
        link_block(graph, node, arrivals);
    return graph;
}

void mark_graph_free(MarkGraph *graph)
{
    if (!graph)
        return;
    g_free(graph->nodes);
    g_array_unref(graph->arcs);
    g_array_unref(graph->marks);
    g_array_unref(graph->entries);
    g_free(graph);
}
