/*
 * `B` lines are taken branches. An `F` line is code that ran straight through: BOLT counts the
 * fall-through of each of its own blocks from the one that holds the first address up to the one
 * that holds the second. It may know of more blocks than were observed.
 */
#include "compiler/formats/bolt.h"

#include <inttypes.h>

#include "base/error.h"

static void put_run(GString *text, uint64_t first, uint64_t last, uint64_t count)
{
    if (count > 0 && first < last)
        g_string_append_printf(text, "F %" PRIx64 " %" PRIx64 " %" PRIu64 "\n", first, last, count);
}

/* How often control went from the block's last instruction, *last, to the next in memory. */
static uint64_t falls_through(const Feedback *feedback, guint index, uint64_t *last)
{
    const BlockCount *block = &g_array_index(feedback->blocks, BlockCount, index);
    uint64_t leaving = 0;
    *last = block->end - 1;
    for (guint i = feedback_transfer_from(feedback, block->start); i < feedback->transfers->len;
         i++) {
        const TransferCount *counted = &g_array_index(feedback->transfers, TransferCount, i);
        if (counted->transfer.from >= block->end)
            break;
        *last = counted->transfer.from;
        if (counted->transfer.kind == TRANSFER_NOT_TAKEN)
            return counted->count;
        if (!transfer_is_call(&counted->transfer))
            leaving = UINT64_MAX;
    }
    if (leaving || index + 1 == feedback->blocks->len || block[1].start != block->end)
        return 0;
    return MIN(block->count, block[1].count);
}

GBytes *bolt_write(const Feedback *feedback, GError **error)
{
    g_autoptr(GString) text = g_string_new(NULL);
    for (guint i = 0; i < feedback->transfers->len; i++) {
        const TransferCount *counted = &g_array_index(feedback->transfers, TransferCount, i);
        const Transfer *transfer = &counted->transfer;
        if (transfer->kind == TRANSFER_NOT_TAKEN || transfer->kind == TRANSFER_RETURN)
            continue;
        g_string_append_printf(text, "B %" PRIx64 " %" PRIx64 " %" PRIu64 " %" PRIu64 "\n",
                               transfer->from == OUTSIDE_MODULE ? 0 : transfer->from,
                               transfer->to == OUTSIDE_MODULE ? 0 : transfer->to, counted->count,
                               counted->mispredicts);
    }
    for (guint i = 0; i < feedback->blocks->len; i++) {
        const BlockCount *block = &g_array_index(feedback->blocks, BlockCount, i);
        uint64_t last = 0, onward = falls_through(feedback, i, &last);
        put_run(text, block->start, last, block->count);
        put_run(text, last, block->end, onward);
    }
    if (text->len > 0)
        return g_string_free_to_bytes(g_steal_pointer(&text));
    fail(error, "the profile of %s holds no branch; record it for longer", feedback->module->path);
    return NULL;
}
