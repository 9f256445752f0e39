/* The section of marks. Whatever it holds, only whole tables come out, and then signatures. */
#include "binary/marks/block_mark.h"
#include "binary/marks/mark_tables.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    const uint64_t entries[] = {1, 2, 255};
    g_autoptr(GArray) marks = g_array_new(FALSE, FALSE, sizeof(BlockMark));
    mark_tables_read(data, size / sizeof(BlockMark), NULL, entries, G_N_ELEMENTS(entries), marks);
    g_assert(marks->len <= size / sizeof(BlockMark));
    for (guint i = 0; i < marks->len; i++) {
        const BlockMark *mark = &g_array_index(marks, BlockMark, i);
        g_assert(mark->kind != BLOCK_MARK_UNIT && mark->kind < BLOCK_MARK_KINDS);
        if (mark->kind < BLOCK_MARK_SIGNATURE)
            g_assert(i > 0 ? mark[-1].kind < BLOCK_MARK_SIGNATURE
                           : mark->kind == BLOCK_MARK_FUNCTION);
    }
    return 0;
}
