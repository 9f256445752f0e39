#include "base/batch.h"

#include <string.h>

Batch *batch_new(void)
{
    Batch *batch = g_new0(Batch, 1);
    batch->modules = g_ptr_array_new_with_free_func((GDestroyNotify)module_free);
    batch->transfers = g_array_new(FALSE, FALSE, sizeof(Transfer));
    batch->transfer_tallies = g_array_new(FALSE, TRUE, sizeof(Tally));
    batch->mispredicts = g_array_new(FALSE, FALSE, sizeof(Mispredicts));
    batch->ranges = g_array_new(FALSE, FALSE, sizeof(RangeTally));
    batch->endings = g_array_new(FALSE, FALSE, sizeof(EarlyEnd));
    batch->instructions = g_array_new(FALSE, FALSE, sizeof(InstructionTally));
    batch->steps = g_array_new(FALSE, FALSE, sizeof(uint32_t));
    batch->paths = g_array_new(FALSE, FALSE, sizeof(PartialPath));
    batch->locations = g_ptr_array_new_with_free_func((GDestroyNotify)location_free);
    return batch;
}

void batch_free(Batch *batch)
{
    if (!batch)
        return;
    g_ptr_array_unref(batch->modules);
    g_array_unref(batch->transfers);
    g_array_unref(batch->transfer_tallies);
    g_array_unref(batch->mispredicts);
    g_array_unref(batch->ranges);
    g_array_unref(batch->endings);
    g_array_unref(batch->instructions);
    g_array_unref(batch->steps);
    g_array_unref(batch->paths);
    g_ptr_array_unref(batch->locations);
    g_free(batch);
}

static bool is_weight(double weight)
{
    return weight >= 0 && weight < MAX_BATCH_AMOUNT;
}

static bool is_valid_pair(const Batch *batch, CodeAddress a, CodeAddress b, Tally tally)
{
    return code_module(a) < batch->modules->len && code_module(b) < batch->modules->len &&
           tally.count < MAX_BATCH_AMOUNT && is_weight(tally.weight);
}

static bool is_valid_ending(const Batch *batch, const EarlyEnd *ending)
{
    return code_module(ending->address) < batch->modules->len && ending->count < MAX_BATCH_AMOUNT &&
           ending->reason < COUNTER_COUNT &&
           memchr(ending->instruction, '\0', sizeof ending->instruction);
}

static bool is_valid_instruction(const Batch *batch, const InstructionTally *tally)
{
    uint64_t most = MAX(MAX(tally->fresh, tally->strided), MAX(tally->held, tally->missed));
    return code_module(tally->address) < batch->modules->len && tally->kind < INSTRUCTION_BRANCH &&
           tally->size <= MAX_LOAD_BYTES && ABS(tally->stride) <= MAX_STRIDE &&
           tally->runs <= UINT32_MAX && most <= tally->runs &&
           tally->spread_bits <= tally->fresh * MAX_SPREAD_BITS && is_weight(tally->time);
}

bool batch_is_valid(const Batch *batch)
{
    bool valid = batch->transfers->len == batch->transfer_tallies->len;
    for (guint i = 0; valid && i < batch->transfers->len; i++) {
        const Transfer *transfer = &g_array_index(batch->transfers, Transfer, i);
        valid = transfer->kind < TRANSFER_KINDS && transfer->length <= UINT8_MAX &&
                is_valid_pair(batch, transfer->from, transfer->to,
                              g_array_index(batch->transfer_tallies, Tally, i));
    }
    for (guint i = 0; valid && i < batch->ranges->len; i++) {
        const RangeTally *range = &g_array_index(batch->ranges, RangeTally, i);
        valid = is_valid_pair(batch, range->first, range->last, range->tally) &&
                range->first <= range->last &&
                code_module(range->first) == code_module(range->last);
    }
    for (guint i = 0; valid && i < batch->steps->len; i++)
        valid = g_array_index(batch->steps, uint32_t, i) < batch->transfers->len;
    for (guint i = 0; valid && i < batch->mispredicts->len; i++) {
        const Mispredicts *missed = &g_array_index(batch->mispredicts, Mispredicts, i);
        valid =
            missed->transfer < batch->transfers->len &&
            missed->count <= g_array_index(batch->transfer_tallies, Tally, missed->transfer).count;
    }
    for (guint i = 0; valid && i < batch->endings->len; i++)
        valid = is_valid_ending(batch, &g_array_index(batch->endings, EarlyEnd, i));
    for (guint i = 0; valid && i < batch->instructions->len; i++)
        valid =
            is_valid_instruction(batch, &g_array_index(batch->instructions, InstructionTally, i));
    uint64_t steps_used = 0;
    for (guint i = 0; valid && i < batch->paths->len; i++) {
        const PartialPath *path = &g_array_index(batch->paths, PartialPath, i);
        valid = path->first_step >= steps_used && is_weight(path->weight);
        steps_used = (uint64_t)path->first_step + path->step_count;
    }
    return valid && steps_used <= batch->steps->len;
}
