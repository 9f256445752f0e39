#include "db/blob.h"

#include <zstd.h>

#include "base/compare.h"
#include "base/log.h"

enum {
    COMPRESSION_LEVEL = 1,
    /* The most bytes that each can take. */
    ID_SIZE = 4,
    TALLY_SIZE = ID_SIZE + 10 + 8,
    HEAD_SIZE = 3 + 5 + 8,
};

static inline uint8_t *put_integer(uint8_t *at, uint64_t value)
{
    for (; value >= 0x80; value >>= 7)
        *at++ = value | 0x80;
    *at++ = value;
    return at;
}

static uint8_t *put_weight(uint8_t *at, double weight)
{
    uint64_t bits;
    memcpy(&bits, &weight, sizeof bits);
    bits = GUINT64_TO_LE(bits);
    return mempcpy(at, &bits, sizeof bits);
}

static GBytes *pack(const uint8_t *start, const uint8_t *end)
{
    size_t capacity = ZSTD_compressBound(end - start);
    void *frame = g_malloc(capacity);
    ZSTD_CCtx *context = ZSTD_createCCtx();
    if (!context)
        exit_out_of_memory();
    ZSTD_CCtx_setParameter(context, ZSTD_c_compressionLevel, COMPRESSION_LEVEL);
    ZSTD_CCtx_setParameter(context, ZSTD_c_checksumFlag, 1);
    size_t size = ZSTD_compress2(context, frame, capacity, start, end - start);
    ZSTD_freeCCtx(context);
    if (ZSTD_isError(size))
        g_error("zstd: %s", ZSTD_getErrorName(size));
    return g_bytes_new_take(frame, size);
}

typedef struct {
    uint8_t *start;
    const uint8_t *at, *end;
    bool bad;
} Reader;

static void reader_clear(Reader *reader)
{
    g_free(reader->start);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Reader, reader_clear)

static Reader unpack(GBytes *blob, size_t limit)
{
    size_t size;
    const void *frame = g_bytes_get_data(blob, &size);
    /* The values for "unknown" and "error" are above every limit. */
    unsigned long long expected = size ? ZSTD_getFrameContentSize(frame, size) : SIZE_MAX;
    if (expected > limit)
        return (Reader){.bad = true};
    uint8_t *start = g_malloc(expected + 1);
    bool bad = ZSTD_decompress(start, expected, frame, size) != expected;
    return (Reader){start, start, start + expected, bad};
}

static inline bool has_more(const Reader *reader)
{
    return !reader->bad && reader->at < reader->end;
}

static inline uint64_t get_integer(Reader *reader, uint64_t least, uint64_t most)
{
    uint64_t value = 0;
    for (unsigned shift = 0; shift < 64 && reader->at < reader->end; shift += 7) {
        uint8_t byte = *reader->at++;
        value |= (uint64_t)(byte & 0x7f) << shift;
        if (byte < 0x80) {
            reader->bad |= value < least || value > most;
            return value;
        }
    }
    reader->bad = true;
    return 0;
}

static double get_weight(Reader *reader)
{
    uint64_t bits;
    double weight = -1;
    if ((size_t)(reader->end - reader->at) >= sizeof bits) {
        memcpy(&bits, reader->at, sizeof bits);
        reader->at += sizeof bits;
        bits = GUINT64_FROM_LE(bits);
        memcpy(&weight, &bits, sizeof weight);
    }
    reader->bad |= !(weight >= 0 && weight <= MAX_STORED_WEIGHT);
    return weight;
}

static int compare_ids(const void *left, const void *right)
{
    const IdTally *a = left, *b = right;
    return COMPARE(a->id, b->id);
}

void tallies_fold(GArray *tallies)
{
    g_array_sort(tallies, compare_ids);
    IdTally *all = (IdTally *)tallies->data;
    guint kept = 0;
    for (guint i = 0; i < tallies->len; i++) {
        if (kept > 0 && all[kept - 1].id == all[i].id) {
            all[kept - 1].tally.count += all[i].tally.count;
            all[kept - 1].tally.weight += all[i].tally.weight;
        } else {
            all[kept++] = all[i];
        }
    }
    g_array_set_size(tallies, kept);
}

GBytes *blob_from_tallies(const GArray *tallies)
{
    g_autofree uint8_t *start = g_malloc((size_t)tallies->len * TALLY_SIZE + 1);
    uint8_t *at = start;
    uint32_t previous = 0;
    for (guint i = 0; i < tallies->len; i++) {
        const IdTally *each = &g_array_index(tallies, IdTally, i);
        at = put_integer(at, each->id - previous);
        at = put_integer(at, each->tally.count);
        at = put_weight(at, each->tally.weight);
        previous = each->id;
    }
    return pack(start, at);
}

bool blob_to_tallies(GBytes *blob, GArray *tallies)
{
    g_auto(Reader) reader = unpack(blob, (size_t)MAX_BLOB_TALLIES * TALLY_SIZE);
    IdTally each = {0};
    for (size_t count = 0; has_more(&reader); count++) {
        each.id += get_integer(&reader, 1, MAX_ROW_ID - each.id);
        each.tally.count = get_integer(&reader, 0, UINT64_MAX);
        each.tally.weight = get_weight(&reader);
        reader.bad |= count == MAX_BLOB_TALLIES;
        g_array_append_val(tallies, each);
    }
    return !reader.bad;
}

GBytes *blob_from_heads(const GArray *heads)
{
    g_autofree uint8_t *start = g_malloc((size_t)heads->len * HEAD_SIZE + 1);
    uint8_t *at = start;
    for (guint i = 0; i < heads->len; i++) {
        const PathHead *head = &g_array_index(heads, PathHead, i);
        at = put_integer(at, head->step_count);
        at = put_integer(at, head->count);
        at = put_weight(at, head->weight);
    }
    return pack(start, at);
}

bool blob_to_heads(GBytes *blob, GArray *heads)
{
    g_auto(Reader) reader = unpack(blob, (size_t)MAX_BLOB_STEPS * HEAD_SIZE);
    uint32_t room = MAX_BLOB_STEPS;
    while (has_more(&reader)) {
        PathHead head;
        head.step_count = get_integer(&reader, 1, room);
        head.count = get_integer(&reader, 1, UINT32_MAX);
        head.weight = get_weight(&reader);
        reader.bad |= head.weight == 0;
        room -= head.step_count;
        g_array_append_val(heads, head);
    }
    return !reader.bad;
}

GBytes *blob_from_steps(const uint32_t *steps, size_t count)
{
    g_autofree uint8_t *start = g_malloc(count * ID_SIZE + 1);
    uint8_t *at = start;
    for (size_t i = 0; i < count; i++)
        at = put_integer(at, steps[i]);
    return pack(start, at);
}

bool blob_to_steps(GBytes *blob, GArray *steps)
{
    g_auto(Reader) reader = unpack(blob, (size_t)MAX_BLOB_STEPS * ID_SIZE);
    if (reader.bad)
        return false;
    size_t count = steps->len, end = count + MIN(reader.end - reader.at, MAX_BLOB_STEPS);
    uint32_t *all = (uint32_t *)g_array_set_size(steps, end)->data;
    while (has_more(&reader) && count < end)
        all[count++] = get_integer(&reader, 1, MAX_ROW_ID);
    g_array_set_size(steps, count);
    return !reader.bad && reader.at == reader.end;
}
