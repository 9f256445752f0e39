/*
 * `B` lines are taken branches. An `F` line is code that ran straight through: BOLT counts the
 * fall-through of each of its own blocks from the one that holds the first address up to the one
 * that holds the second. It may know of more blocks than were observed.
 */
#include "compiler/formats/bolt.h"

#include <inttypes.h>

#include "base/error.h"

static void put_fall_through(GString *text, uint64_t first, uint64_t last, uint64_t count)
{
    if (count > 0 && first < last)
        g_string_append_printf(text, "F %" PRIx64 " %" PRIx64 " %" PRIu64 "\n", first, last, count);
}

/* How often control went from the block's last instruction, *last, to the next in memory. */
static uint64_t falls_through(const ModuleProfile *profile, const BlockCount *block, uint64_t *last)
{
    bool jumps = false;
    *last = block->end - 1;
    FOR_EACH_TRANSFER (counted, profile, block->start, block->end) {
        *last = counted->transfer.from;
        if (counted->transfer.kind == TRANSFER_NOT_TAKEN)
            return counted->count;
        jumps |= !transfer_is_call(&counted->transfer);
    }
    const BlockCount *next = module_profile_block_in(profile, block->end, block->end + 1);
    return next && !jumps ? MIN(block->count, next->count) : 0;
}

GBytes *bolt_write(const ModuleProfile *profile, GError **error)
{
    g_autoptr(GString) text = g_string_new(NULL);
    for (guint i = 0; i < profile->transfers->len; i++) {
        const TransferCount *counted = &g_array_index(profile->transfers, TransferCount, i);
        const Transfer *transfer = &counted->transfer;
        if (transfer->kind == TRANSFER_NOT_TAKEN || transfer->kind == TRANSFER_RETURN)
            continue;
        g_string_append_printf(text, "B %" PRIx64 " %" PRIx64 " %" PRIu64 " %" PRIu64 "\n",
                               transfer->from == OUTSIDE_MODULE ? 0 : transfer->from,
                               transfer->to == OUTSIDE_MODULE ? 0 : transfer->to, counted->count,
                               counted->mispredicts);
    }
    for (guint i = 0; i < profile->blocks->len; i++) {
        const BlockCount *block = &g_array_index(profile->blocks, BlockCount, i);
        uint64_t last = 0, onward = falls_through(profile, block, &last);
        put_fall_through(text, block->start, last, block->count);
        put_fall_through(text, last, block->end, onward);
    }
    if (text->len > 0)
        return g_string_free_to_bytes(g_steal_pointer(&text));
    fail(error, "the profile of %s holds no branch; record it for longer", profile->module->path);
    return NULL;
}
