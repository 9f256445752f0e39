#include "compiler/block_graph.h"

#include <math.h>

static GArray *cut_blocks(const Profile *profile, const GArray *ranges, uint32_t module,
                          const Inferences *inferences)
{
    BlockCutter *cutter = block_cutter_new();
    for (guint i = 0; i < ranges->len; i++) {
        const RangeTally *range = &g_array_index(ranges, RangeTally, i);
        if (code_module(range->first) == module)
            block_cutter_add_code(cutter, code_vaddr(range->first), code_vaddr(range->last) + 1);
    }
    for (guint i = 0; i < profile->transfers->len; i++) {
        const Transfer *transfer = &g_array_index(profile->transfers, Transfer, i);
        if (transfer_is_unread(transfer))
            continue;
        if (code_module(transfer->from) == module)
            block_cutter_add_branch(cutter, code_vaddr(transfer->from), transfer->length);
        if (code_module(transfer->to) == module)
            block_cutter_add_target(cutter, code_vaddr(transfer->to));
    }
    for (guint i = 0; inferences && i < inferences->blocks->len; i++) {
        const BasicBlock *block = &g_array_index(inferences->blocks, BasicBlock, i);
        block_cutter_add_block(cutter, block->start, block->end);
    }
    return block_cutter_finish(cutter);
}

uint32_t block_graph_find(const BlockGraph *graph, uint64_t address)
{
    return basic_blocks_find(graph->blocks, address);
}

static uint64_t address_within(uint32_t module, CodeAddress address)
{
    return code_module(address) == module ? code_vaddr(address) : OUTSIDE_MODULE;
}

static void add_arcs(BlockGraph *graph, const Profile *profile, uint32_t module, double *passing)
{
    Tally sum = {0};
    for (guint i = 0; i < profile->transfers->len; i++) {
        const Transfer *transfer = &g_array_index(profile->transfers, Transfer, i);
        Tally tally = g_array_index(profile->transfer_tallies, Tally, i);
        Prediction prediction = profile_prediction(profile, i);
        Arc arc = {address_within(module, transfer->from), address_within(module, transfer->to),
                   transfer->kind, tally.weight,
                   (double)prediction.missed / (double)MAX(prediction.judged, 1)};
        if (transfer_is_unread(transfer) ||
            (arc.from == OUTSIDE_MODULE && arc.to == OUTSIDE_MODULE))
            continue;
        passing[block_graph_find(graph, arc.from)] = 0;
        g_array_append_val(graph->arcs, arc);
        sum = (Tally){sum.count + tally.count, sum.weight + tally.weight};
    }
    graph->unit = sum.weight > 0 ? sum.weight / (double)sum.count : 1;
    for (uint32_t i = 0; i + 1 < graph->blocks->len; i++) {
        uint64_t end = g_array_index(graph->blocks, BasicBlock, i).end;
        if (passing[i] > 0)
            g_array_append_vals(graph->arcs, &(Arc){end - 1, end, ARC_FALL_THROUGH, passing[i], 0},
                                1);
    }
}

BlockGraph *block_graph_new(const Profile *profile, const GArray *ranges, uint32_t module,
                            const Inferences *inferences)
{
    BlockGraph *graph = g_new(BlockGraph, 1);
    *graph = (BlockGraph){cut_blocks(profile, ranges, module, inferences),
                          g_array_new(FALSE, FALSE, sizeof(Arc)), 1};
    g_autofree double *passing = g_new0(double, graph->blocks->len + 1);
    for (guint i = 0; i < ranges->len; i++) {
        const RangeTally *range = &g_array_index(ranges, RangeTally, i);
        RangeTally local = {code_vaddr(range->first), code_vaddr(range->last), range->tally};
        if (code_module(range->first) == module)
            basic_blocks_add_range(graph->blocks, &local, passing);
    }
    add_arcs(graph, profile, module, passing);
    if (inferences)
        g_array_append_vals(graph->arcs, inferences->arcs->data, inferences->arcs->len);
    return graph;
}

void inferences_clear(Inferences *inferences)
{
    g_clear_pointer(&inferences->blocks, g_array_unref);
    g_clear_pointer(&inferences->arcs, g_array_unref);
}

void block_graph_free(BlockGraph *graph)
{
    if (!graph)
        return;
    g_array_unref(graph->blocks);
    g_array_unref(graph->arcs);
    g_free(graph);
}

static uint64_t count_of(double weight)
{
    return (uint64_t)fmin(fmax(round(weight), 1), 0x1p62);
}

void block_graph_count(const BlockGraph *graph, ModuleProfile *exported)
{
    exported->scale = graph->unit;
    const BasicBlock *blocks = (const BasicBlock *)graph->blocks->data;
    for (guint i = 0; i < graph->blocks->len; i++) {
        BlockCount block = {blocks[i].start, blocks[i].end, count_of(blocks[i].weight)};
        g_array_append_val(exported->blocks, block);
    }
    for (guint i = 0; i < graph->arcs->len; i++) {
        const Arc *arc = &g_array_index(graph->arcs, Arc, i);
        uint64_t count = count_of(arc->weight);
        TransferCount counted = {
            {arc->from, arc->to, arc->kind, 0}, count, llround((double)count * arc->mispredicted)};
        if (arc->kind < TRANSFER_KINDS)
            g_array_append_val(exported->transfers, counted);
    }
    module_profile_sort(exported);
}
