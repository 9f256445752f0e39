#include "compiler/block_graph.h"

#include <math.h>

#include "base/sorted.h"

/* Code that is known to have run. */
typedef struct {
    uint64_t start, end;
} Stretch;

static void add_stretch(GArray *stretches, uint64_t start, uint64_t end)
{
    g_array_append_vals(stretches, &(Stretch){start, end}, 1);
}

static void gather(const Profile *profile, const GArray *ranges, uint32_t module, GArray *stretches,
                   GArray *cuts)
{
    for (guint i = 0; i < ranges->len; i++) {
        const RangeTally *range = &g_array_index(ranges, RangeTally, i);
        if (code_module(range->first) == module)
            add_stretch(stretches, code_vaddr(range->first), code_vaddr(range->last) + 1);
    }
    for (guint i = 0; i < profile->transfers->len; i++) {
        const Transfer *transfer = &g_array_index(profile->transfers, Transfer, i);
        if (transfer_is_unread(transfer))
            continue;
        uint64_t from = code_vaddr(transfer->from), to = code_vaddr(transfer->to);
        if (code_module(transfer->from) == module) {
            uint64_t end = from + transfer->length;
            add_stretch(stretches, from, end);
            g_array_append_val(cuts, end);
        }
        if (code_module(transfer->to) == module) {
            add_stretch(stretches, to, to + 1);
            g_array_append_val(cuts, to);
        }
    }
}

static void gather_inferred(const GArray *blocks, GArray *stretches, GArray *cuts)
{
    for (guint i = 0; i < blocks->len; i++) {
        const Block *block = &g_array_index(blocks, Block, i);
        add_stretch(stretches, block->start, block->end);
        g_array_append_vals(cuts, (uint64_t[]){block->start, block->end}, 2);
    }
}

static void cut_blocks(GArray *blocks, GArray *stretches, GArray *cuts)
{
    g_array_sort(stretches, by_first_address);
    addresses_sort_unique(cuts);
    const Stretch *stretch = (const Stretch *)stretches->data;
    guint next_cut = 0;
    for (guint i = 0; i < stretches->len;) {
        Block block = {stretch[i].start, stretch[i].end, 0};
        for (; i < stretches->len && stretch[i].start <= block.end; i++)
            block.end = MAX(block.end, stretch[i].end);
        for (; next_cut < cuts->len && g_array_index(cuts, uint64_t, next_cut) < block.end;
             next_cut++) {
            uint64_t cut = g_array_index(cuts, uint64_t, next_cut);
            if (cut > block.start) {
                g_array_append_vals(blocks, &(Block){block.start, cut, 0}, 1);
                block.start = cut;
            }
        }
        g_array_append_val(blocks, block);
    }
}

uint32_t block_graph_find(const BlockGraph *graph, uint64_t address)
{
    return first_at_least(graph->blocks, offsetof(Block, end), count_add(address, 1));
}

/* `passing` gets, for each block, the weight of the ranges that ran on into the next. */
static void weigh_blocks(BlockGraph *graph, const GArray *ranges, uint32_t module, double *passing)
{
    for (guint i = 0; i < ranges->len; i++) {
        const RangeTally *range = &g_array_index(ranges, RangeTally, i);
        if (code_module(range->first) != module)
            continue;
        for (uint32_t at = block_graph_find(graph, code_vaddr(range->first));
             at < graph->blocks->len; at++) {
            Block *block = &g_array_index(graph->blocks, Block, at);
            block->weight += range->tally.weight;
            if (block->end > code_vaddr(range->last))
                break;
            passing[at] += range->tally.weight;
        }
    }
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
        uint64_t end = g_array_index(graph->blocks, Block, i).end;
        if (passing[i] > 0)
            g_array_append_vals(graph->arcs, &(Arc){end - 1, end, ARC_FALL_THROUGH, passing[i], 0},
                                1);
    }
}

BlockGraph *block_graph_new(const Profile *profile, const GArray *ranges, uint32_t module,
                            const Inferences *inferences)
{
    BlockGraph *graph = g_new(BlockGraph, 1);
    *graph = (BlockGraph){g_array_new(FALSE, FALSE, sizeof(Block)),
                          g_array_new(FALSE, FALSE, sizeof(Arc)), 1};
    g_autoptr(GArray) stretches = g_array_new(FALSE, FALSE, sizeof(Stretch));
    g_autoptr(GArray) cuts = g_array_new(FALSE, FALSE, sizeof(uint64_t));
    gather(profile, ranges, module, stretches, cuts);
    if (inferences)
        gather_inferred(inferences->blocks, stretches, cuts);
    cut_blocks(graph->blocks, stretches, cuts);

    g_autofree double *passing = g_new0(double, graph->blocks->len + 1);
    weigh_blocks(graph, ranges, module, passing);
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

void block_graph_count(const BlockGraph *graph, Feedback *feedback)
{
    feedback->scale = graph->unit;
    const Block *blocks = (const Block *)graph->blocks->data;
    for (guint i = 0; i < graph->blocks->len; i++) {
        BlockCount block = {blocks[i].start, blocks[i].end, count_of(blocks[i].weight)};
        g_array_append_val(feedback->blocks, block);
    }
    for (guint i = 0; i < graph->arcs->len; i++) {
        const Arc *arc = &g_array_index(graph->arcs, Arc, i);
        uint64_t count = count_of(arc->weight);
        TransferCount counted = {
            {arc->from, arc->to, arc->kind, 0}, count, llround((double)count * arc->mispredicted)};
        if (arc->kind < TRANSFER_KINDS)
            g_array_append_val(feedback->transfers, counted);
    }
    feedback_sort(feedback);
}
