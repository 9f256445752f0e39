/* Any bytes as the decoder's answer. What is accepted must survive a round trip. */
#include "collector/decoder/batch_message.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    g_autoptr(GBytes) bytes = g_bytes_new(data, size);
    g_autoptr(GVariant) message = g_variant_ref_sink(
        g_variant_new_from_bytes(G_VARIANT_TYPE(BATCH_VARIANT_TYPE), bytes, FALSE));
    g_autoptr(Batch) batch = batch_from_variant(message);
    if (!batch)
        return 0;
    g_autoptr(GVariant) again = g_variant_ref_sink(batch_to_variant(batch));
    g_autoptr(Batch) copy = batch_from_variant(again);
    g_assert(copy && copy->steps->len == batch->steps->len);
    return 0;
}
