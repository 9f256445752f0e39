/* The database's blobs: each input is tried as a zstd frame, and as the contents of one. */
#include <zstd.h>

#include "db/blob.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

/* What decodes must come back the same from its own encoding. */
static void round_trip(GBytes *blob, size_t item_size, bool (*decode)(GBytes *, GArray *),
                       GBytes *(*encode)(const GArray *))
{
    g_autoptr(GArray) items = g_array_new(FALSE, FALSE, item_size);
    if (!decode(blob, items))
        return;
    g_autoptr(GBytes) first = encode(items);
    guint count = items->len;
    g_assert_true(decode(first, g_array_set_size(items, 0)) && items->len == count);
    g_autoptr(GBytes) second = encode(items);
    g_assert_true(g_bytes_equal(first, second));
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    size_t capacity = ZSTD_compressBound(size);
    g_autofree void *frame = g_malloc(capacity);
    g_autoptr(GBytes) packed = g_bytes_new(frame, ZSTD_compress(frame, capacity, data, size, 1));
    g_autoptr(GBytes) raw = g_bytes_new(data, size);
    for (int i = 0; i < 2; i++) {
        round_trip(i ? raw : packed, sizeof(IdTally), blob_to_tallies, blob_from_tallies);
        round_trip(i ? raw : packed, sizeof(PathHead), blob_to_heads, blob_from_heads);
        round_trip(i ? raw : packed, sizeof(uint32_t), blob_to_steps, blob_from_steps);
    }
    return 0;
}
