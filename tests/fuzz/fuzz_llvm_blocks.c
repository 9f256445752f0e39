/* The section in which Clang lists a program's blocks. */
#include "binary/marks/llvm_blocks.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    g_auto(LlvmBlocks) map = llvm_blocks_new();
    for (const uint8_t *at = data;
         at < data + size && llvm_blocks_parse(&at, data + size, map.blocks, NULL);)
        g_assert(at <= data + size);
    g_assert(map.blocks->len <= size);
    return 0;
}
