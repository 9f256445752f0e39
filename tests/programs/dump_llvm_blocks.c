/* Prints the id, start, end and flags of each block in a copy of .llvm_bb_addr_map. */
#include <inttypes.h>
#include <stdio.h>

#include "binary/marks/llvm_blocks.h"

int main(int argc, char **argv)
{
    g_autofree char *section = NULL;
    gsize size = 0;
    if (argc != 2 || !g_file_get_contents(argv[1], &section, &size, NULL))
        return 2;
    g_auto(LlvmBlocks) map = llvm_blocks_new();
    g_autoptr(GError) error = NULL;
    for (const uint8_t *at = (uint8_t *)section, *end = at + size; at < end;) {
        if (!llvm_blocks_parse(&at, end, map.blocks, &error)) {
            fprintf(stderr, "%s\n", error->message);
            return 1;
        }
    }
    for (guint i = 0; i < map.blocks->len; i++) {
        const LlvmBlock *block = &g_array_index(map.blocks, LlvmBlock, i);
        printf("%u %" PRIu64 " %" PRIu64 " %u\n", block->id, block->start, block->end,
               block->flags);
    }
    return 0;
}
