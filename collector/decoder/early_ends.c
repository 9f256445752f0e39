#include "collector/decoder/early_ends.h"

#include "base/compare.h"
#include "binary/flow.h"

enum {
    MAX_ENDINGS_PER_BATCH = 64,
    MAX_ENDINGS_COUNTED = 1 << 16,
};

struct Endings {
    GHashTable *set; /* EarlyEnd */
};

static guint ending_hash(const void *data)
{
    return g_int64_hash(&((const EarlyEnd *)data)->address);
}

static gboolean ending_equal(const void *left, const void *right)
{
    const EarlyEnd *a = left, *b = right;
    return a->address == b->address && a->reason == b->reason;
}

Endings *endings_new(void)
{
    Endings *endings = g_new(Endings, 1);
    endings->set = g_hash_table_new_full(ending_hash, ending_equal, g_free, NULL);
    return endings;
}

void endings_count(Endings *endings, Counter reason, Image *image, CodeAddress address)
{
    if (!image || reason == COUNTER_ENDED_BUDGET || reason == COUNTER_ENDED_NOT_DECODED ||
        reason == COUNTER_ENDED_MEMORY_FULL || counter_info[reason].group != COUNTER_GROUP_ENDED)
        return;
    EarlyEnd wanted = {.address = address, .count = 1, .reason = reason};
    EarlyEnd *known = g_hash_table_lookup(endings->set, &wanted);
    if (known) {
        known->count++;
    } else if (g_hash_table_size(endings->set) < MAX_ENDINGS_COUNTED) {
        uint8_t code[MAX_INSTRUCTION_BYTES];
        size_t size = image_read(image, code_vaddr(address), code, sizeof code);
        g_strlcpy(wanted.instruction, instruction_name(code, size), sizeof wanted.instruction);
        g_hash_table_add(endings->set, g_memdup2(&wanted, sizeof wanted));
    }
}

static int commoner_first(const void *left, const void *right)
{
    const EarlyEnd *a = left, *b = right;
    return COMPARE(b->count, a->count);
}

void endings_take(Endings *endings, Batch *batch)
{
    GHashTableIter each;
    g_hash_table_iter_init(&each, endings->set);
    for (void *ending; g_hash_table_iter_next(&each, &ending, NULL);)
        g_array_append_vals(batch->endings, ending, 1);
    g_hash_table_remove_all(endings->set);
    g_array_sort(batch->endings, commoner_first);
    g_array_set_size(batch->endings, MIN(batch->endings->len, MAX_ENDINGS_PER_BATCH));
}
