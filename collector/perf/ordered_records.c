#include "collector/perf/ordered_records.h"

#include <string.h>

#include "base/compare.h"

enum {
    MAX_HELD_BYTES = 48 << 20,
    CHUNK_BYTES = 64 << 10, /* no record is larger */
};

/* Records lie end to end in chunks, each of which is freed with its last record. */
typedef struct {
    size_t references, used;
    _Alignas(uint64_t) char bytes[CHUNK_BYTES];
} Chunk;

typedef struct {
    uint64_t time;
    Chunk *chunk;
    const char *record;
} Held;

struct OrderedRecords {
    RecordVisitor visit;
    void *context;
    GArray *held;
    Chunk *chunk; /* that is being filled, to which we hold a reference */
    size_t chunk_count;
    uint64_t newest, newest_of_last_round;
};

static void start_chunk(OrderedRecords *order)
{
    order->chunk = g_new(Chunk, 1);
    order->chunk->references = 1;
    order->chunk->used = 0;
    order->chunk_count++;
}

static void unref_chunk(OrderedRecords *order, Chunk *chunk)
{
    if (--chunk->references > 0)
        return;
    g_free(chunk);
    order->chunk_count--;
}

static size_t held_bytes(const OrderedRecords *order, size_t records)
{
    return order->chunk_count * sizeof(Chunk) + records * sizeof(Held);
}

OrderedRecords *ordered_records_new(RecordVisitor visit, void *context)
{
    OrderedRecords *order = g_new(OrderedRecords, 1);
    *order = (OrderedRecords){visit, context, .held = g_array_new(FALSE, FALSE, sizeof(Held))};
    start_chunk(order);
    return order;
}

void ordered_records_free(OrderedRecords *order)
{
    if (!order)
        return;
    for (guint i = 0; i < order->held->len; i++)
        unref_chunk(order, g_array_index(order->held, Held, i).chunk);
    unref_chunk(order, order->chunk);
    g_array_unref(order->held);
    g_free(order);
}

static int compare_times(const void *left, const void *right)
{
    const Held *a = left, *b = right;
    return COMPARE(a->time, b->time);
}

/* Passes on all up to that time, and more while over `max_bytes`. The sort is stable. */
static bool release(OrderedRecords *order, uint64_t time, size_t max_bytes, GError **error)
{
    g_array_sort(order->held, compare_times);
    bool goes_on = true;
    guint count = 0;
    for (; goes_on && count < order->held->len; count++) {
        Held held = g_array_index(order->held, Held, count);
        if (held.time > time && held_bytes(order, order->held->len - count) <= max_bytes)
            break;
        goes_on = order->visit(held.record, order->context, error);
        unref_chunk(order, held.chunk);
    }
    g_array_remove_range(order->held, 0, count);
    return goes_on;
}

bool ordered_records_add(OrderedRecords *order, uint64_t time, const void *record, GError **error)
{
    if (time == 0 || time == UINT64_MAX)
        return order->visit(record, order->context, error);
    size_t size = record_header(record).size;
    if (size > CHUNK_BYTES - order->chunk->used) {
        unref_chunk(order, order->chunk);
        start_chunk(order);
    }
    Chunk *chunk = order->chunk;
    Held held = {time, chunk, memcpy(chunk->bytes + chunk->used, record, size)};
    chunk->used += size;
    chunk->references++;
    g_array_append_val(order->held, held);
    order->newest = MAX(order->newest, time);
    return held_bytes(order, order->held->len) <= MAX_HELD_BYTES ||
           release(order, 0, MAX_HELD_BYTES * 3 / 4, error);
}

bool ordered_records_end_round(OrderedRecords *order, GError **error)
{
    uint64_t proven = order->newest_of_last_round;
    order->newest_of_last_round = order->newest;
    return release(order, proven, SIZE_MAX, error);
}

bool ordered_records_finish(OrderedRecords *order, GError **error)
{
    return release(order, UINT64_MAX, 0, error);
}
