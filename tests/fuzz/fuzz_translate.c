/* Any bytes as code: the translator must stay within its tables. */
#include <glib.h>

#include "collector/interpreter/translate.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static UopBlock block;
    for (size_t offset = 0; offset < size; offset = block.end) {
        translate_block(data + offset, size - offset, offset, &block);
        g_assert(block.count > 0 && block.end > offset && block.end <= size);
    }
    return 0;
}
