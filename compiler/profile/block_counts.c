/*
 * Samples begin and end anywhere, so the flow into a block may differ from the flow out of it, and
 * code that must have run may have no count. That is left as it is. GCC, Clang and the plugin each
 * infer what is missing on their own flow graph, and doing so here as well made no program faster.
 */
#include "compiler/profile/block_counts.h"

#include <math.h>

#include "estimator/basic_blocks.h"

static GArray *cut_blocks(const Profile *profile, const GArray *ranges, uint32_t module)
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

    return block_cutter_finish(cutter);
}

/* What was observed counts at least 1. */
static uint64_t count_of(double weight)
{
    return (uint64_t)fmin(fmax(round(weight), 1), 0x1p62);
}

static void count_blocks(ModuleProfile *result, const Profile *profile, const GArray *ranges,
                         uint32_t module)
{
    g_autoptr(GArray) blocks = cut_blocks(profile, ranges, module);
    g_autofree double *fall_through = g_new0(double, blocks->len + 1);
    for (guint i = 0; i < ranges->len; i++) {
        const RangeTally *range = &g_array_index(ranges, RangeTally, i);
        RangeTally local = {code_vaddr(range->first), code_vaddr(range->last), range->tally};
        if (code_module(range->first) == module)
            basic_blocks_add_range(blocks, &local, fall_through);
    }
    for (guint i = 0; i < blocks->len; i++) {
        const BasicBlock *block = &g_array_index(blocks, BasicBlock, i);
        BlockCount counted = {block->start, block->end, count_of(block->weight)};
        g_array_append_val(result->blocks, counted);
    }
}

static uint64_t address_within(uint32_t module, CodeAddress address)
{
    return code_module(address) == module ? code_vaddr(address) : OUTSIDE_MODULE;
}

void block_counts_set(ModuleProfile *result, const Profile *profile, const GArray *ranges,
                      uint32_t module)
{
    count_blocks(result, profile, ranges, module);
    Tally sum = {0};
    for (guint i = 0; i < profile->transfers->len; i++) {
        const Transfer *transfer = &g_array_index(profile->transfers, Transfer, i);
        uint64_t from = address_within(module, transfer->from),
                 to = address_within(module, transfer->to);
        if (transfer_is_unread(transfer) || (from == OUTSIDE_MODULE && to == OUTSIDE_MODULE))
            continue;
        Tally tally = g_array_index(profile->transfer_tallies, Tally, i);
        Prediction prediction = profile_prediction(profile, i);
        double missed = (double)prediction.missed / (double)MAX(prediction.judged, 1);
        uint64_t count = count_of(tally.weight);
        TransferCount counted = {
            {from, to, transfer->kind, 0}, count, llround((double)count * missed)};
        g_array_append_val(result->transfers, counted);
        sum = (Tally){sum.count + tally.count, sum.weight + tally.weight};
    }
    result->scale = sum.weight > 0 ? sum.weight / (double)sum.count : 1;
    module_profile_sort(result);
}
