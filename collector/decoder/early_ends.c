#include "collector/decoder/early_ends.h"

#include "base/compare.h"
#include "binary/code/flow.h"

enum {
    MAX_ENDS_PER_BATCH = 64,
    MAX_ENDS_COUNTED = 1 << 16,
};

static guint end_hash(const void *data)
{
    return g_int64_hash(&((const EarlyEnd *)data)->address);
}

static gboolean end_equal(const void *left, const void *right)
{
    const EarlyEnd *a = left, *b = right;
    return a->address == b->address && a->reason == b->reason;
}

EarlyEnds *early_ends_new(void)
{
    return g_hash_table_new_full(end_hash, end_equal, g_free, NULL);
}

void early_ends_count(EarlyEnds *ends, Counter reason, Image *image, CodeAddress address)
{
    if (!image || reason == COUNTER_ENDED_BUDGET || reason == COUNTER_ENDED_NOT_DECODED ||
        reason == COUNTER_ENDED_MEMORY_FULL || counter_info[reason].group != COUNTER_GROUP_ENDED)
        return;
    EarlyEnd wanted = {.address = address, .count = 1, .reason = reason};
    EarlyEnd *known = g_hash_table_lookup(ends, &wanted);
    if (known) {
        known->count++;
    } else if (g_hash_table_size(ends) < MAX_ENDS_COUNTED) {
        uint8_t code[MAX_INSTRUCTION_BYTES];
        size_t size = image_read(image, code_vaddr(address), code, sizeof code);
        g_strlcpy(wanted.instruction, instruction_name(code, size), sizeof wanted.instruction);
        g_hash_table_add(ends, g_memdup2(&wanted, sizeof wanted));
    }
}

static int commoner_first(const void *left, const void *right)
{
    const EarlyEnd *a = left, *b = right;
    return COMPARE(b->count, a->count);
}

void early_ends_take(EarlyEnds *ends, Batch *batch)
{
    GHashTableIter each;
    g_hash_table_iter_init(&each, ends);
    for (void *end; g_hash_table_iter_next(&each, &end, NULL);)
        g_array_append_vals(batch->endings, end, 1);
    g_hash_table_remove_all(ends);
    g_array_sort(batch->endings, commoner_first);
    g_array_set_size(batch->endings, MIN(batch->endings->len, MAX_ENDS_PER_BATCH));
}
