#include "db/blob.h"

#include <zstd.h>

#include "base/byte_reader.h"
#include "base/log.h"

enum {
    COMPRESSION_LEVEL = 1,
    LEAST_TALLY_SIZE = 1 + 1 + 8,
    /* The most bytes that each can take. */
    ID_SIZE = 4,
    TALLY_SIZE = ID_SIZE + 10 + 8,
    HEAD_SIZE = 3 + 5 + 8,
    KEY_SIZE = 7 + 7 + 1 + 2,
    LOCATION_SIZE = 7 + 10 + 1 + 3,
    FRAME_SIZE = 4 * 5,
};

static inline uint8_t *put_integer(uint8_t *at, uint64_t value)
{
    for (; value >= 0x80; value >>= 7)
        *at++ = value | 0x80;
    *at++ = value;
    return at;
}

/* The sign is in the lowest bit. */
static inline uint8_t *put_difference(uint8_t *at, uint64_t value, uint64_t base)
{
    uint64_t difference = value - base;
    return put_integer(at, difference << 1 ^ -(difference >> 63));
}

static uint8_t *put_weight(uint8_t *at, double weight)
{
    uint64_t bits;
    memcpy(&bits, &weight, sizeof bits);
    bits = GUINT64_TO_LE(bits);
    return mempcpy(at, &bits, sizeof bits);
}

static void context_free(void *context)
{
    ZSTD_freeCCtx(context);
}

/* A flush packs dozens of small blobs, and making a context costs more than one of them. */
static ZSTD_CCtx *thread_context(void)
{
    static GPrivate kept = G_PRIVATE_INIT(context_free);
    ZSTD_CCtx *context = g_private_get(&kept);
    if (context)
        return context;
    if (!(context = ZSTD_createCCtx()))
        exit_out_of_memory();
    ZSTD_CCtx_setParameter(context, ZSTD_c_compressionLevel, COMPRESSION_LEVEL);
    ZSTD_CCtx_setParameter(context, ZSTD_c_checksumFlag, 1);
    g_private_set(&kept, context);
    return context;
}

static GBytes *pack(const uint8_t *start, const uint8_t *end)
{
    size_t capacity = ZSTD_compressBound(end - start);
    void *frame = g_malloc(capacity);
    size_t size = ZSTD_compress2(thread_context(), frame, capacity, start, end - start);
    if (ZSTD_isError(size))
        g_error("zstd: %s", ZSTD_getErrorName(size));
    return g_bytes_new_take(frame, size);
}

/* Returns the contents, which the caller frees, and sets a reader of them. */
static void *unpack(GBytes *blob, size_t limit, ByteReader *reader)
{
    size_t size;
    const void *frame = g_bytes_get_data(blob, &size);
    /* The values for "unknown" and "error" are above every limit. */
    unsigned long long expected = size ? ZSTD_getFrameContentSize(frame, size) : SIZE_MAX;
    void *contents = expected <= limit ? g_malloc(expected + 1) : NULL;
    *reader = bytes_reader(contents, contents ? expected : 0);
    reader->sound = contents && ZSTD_decompress(contents, expected, frame, size) == expected;
    return contents;
}

static inline bool has_more(const ByteReader *reader)
{
    return reader->sound && reader->at < reader->end;
}

static inline uint64_t get_integer(ByteReader *reader, uint64_t least, uint64_t most)
{
    uint64_t value = bytes_uleb128(reader);
    reader->sound &= value >= least && value <= most;
    return value;
}

static inline uint64_t get_difference(ByteReader *reader, uint64_t base)
{
    uint64_t folded = bytes_uleb128(reader);
    return base + (folded >> 1 ^ -(folded & 1));
}

static inline uint64_t get_address(ByteReader *reader, uint64_t base)
{
    uint64_t vaddr = get_difference(reader, base);
    reader->sound &= code_module(vaddr) == 0;
    return vaddr;
}

static double get_weight(ByteReader *reader)
{
    uint64_t bits = bytes_fixed(reader, sizeof bits);
    double weight;
    memcpy(&weight, &bits, sizeof weight);
    reader->sound &= weight >= 0 && weight <= MAX_STORED_WEIGHT;
    return weight;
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
    ByteReader reader;
    g_autofree G_GNUC_UNUSED void *contents =
        unpack(blob, (size_t)MAX_BLOB_TALLIES * TALLY_SIZE, &reader);
    size_t count = tallies->len,
           room = MIN(bytes_left(&reader) / LEAST_TALLY_SIZE, MAX_BLOB_TALLIES);
    IdTally *all = (IdTally *)g_array_set_size(tallies, count + room)->data;
    for (IdTally each = {0}; has_more(&reader) && count < tallies->len; all[count++] = each) {
        each.id += get_integer(&reader, 1, MAX_ROW_ID - each.id);
        each.tally.count = get_integer(&reader, 0, UINT64_MAX);
        each.tally.weight = get_weight(&reader);
    }
    g_array_set_size(tallies, count);
    return reader.sound && !has_more(&reader);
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
    ByteReader reader;
    g_autofree G_GNUC_UNUSED void *contents =
        unpack(blob, (size_t)MAX_BLOB_STEPS * HEAD_SIZE, &reader);
    uint32_t room = MAX_BLOB_STEPS;
    while (has_more(&reader)) {
        PathHead head;
        head.step_count = get_integer(&reader, 1, room);
        head.count = get_integer(&reader, 1, UINT32_MAX);
        head.weight = get_weight(&reader);
        reader.sound &= head.weight > 0;
        room -= head.step_count;
        g_array_append_val(heads, head);
    }
    return reader.sound;
}

GBytes *blob_from_steps(const GArray *steps)
{
    const uint32_t *all = (const uint32_t *)steps->data;
    size_t count = steps->len;
    g_autofree uint8_t *start = g_malloc(count * ID_SIZE + 1);
    uint8_t *at = start;
    for (size_t i = 0; i < count; i++)
        at = put_integer(at, all[i]);
    return pack(start, at);
}

bool blob_to_steps(GBytes *blob, GArray *steps)
{
    ByteReader reader;
    g_autofree G_GNUC_UNUSED void *contents =
        unpack(blob, (size_t)MAX_BLOB_STEPS * ID_SIZE, &reader);
    if (!reader.sound)
        return false;
    size_t count = steps->len, end = count + MIN(reader.end - reader.at, MAX_BLOB_STEPS);
    uint32_t *all = (uint32_t *)g_array_set_size(steps, end)->data;
    /* This loop is hot. A reader of its own stays in registers, and reads 0 once it has failed. */
    ByteReader rest = bytes_reader(reader.at, reader.end - reader.at);
    while (rest.at < rest.end && count < end) {
        uint64_t id = bytes_uleb128(&rest);
        if (id < 1 || id > MAX_ROW_ID)
            return false;
        all[count++] = id;
    }
    g_array_set_size(steps, count);
    return rest.at == rest.end;
}

GBytes *blob_from_keys(const GArray *keys)
{
    g_autofree uint8_t *start = g_malloc((size_t)keys->len * KEY_SIZE + 1);
    uint8_t *at = start;
    uint64_t previous = 0;
    for (guint i = 0; i < keys->len; i++) {
        PackedKey key = g_array_index(keys, PackedKey, i);
        at = put_difference(at, code_vaddr(key.from), previous);
        previous = code_vaddr(key.to);
        at = put_difference(at, previous, code_vaddr(key.from));
        at = put_integer(at, packed_key_kind(key));
        at = put_integer(at, packed_key_length(key));
    }
    return pack(start, at);
}

bool blob_to_keys(GBytes *blob, GArray *keys)
{
    ByteReader reader;
    g_autofree G_GNUC_UNUSED void *contents =
        unpack(blob, (size_t)MAX_BLOB_KEYS * KEY_SIZE, &reader);
    for (uint64_t to = 0, count = 0; has_more(&reader); count++) {
        uint64_t from = get_address(&reader, to);
        to = get_address(&reader, from);
        uint32_t kind = get_integer(&reader, 0, TRANSFER_KINDS - 1);
        PackedKey key = packed_key(from, to, kind, get_integer(&reader, 0, UINT8_MAX));
        reader.sound &= count < MAX_BLOB_KEYS;
        g_array_append_val(keys, key);
    }
    return reader.sound;
}

GBytes *blob_from_locations(const LocationList *list)
{
    g_autofree uint8_t *start = g_malloc((size_t)list->locations->len * LOCATION_SIZE +
                                         (size_t)list->frames->len * FRAME_SIZE + 1);
    uint8_t *at = start;
    StoredLocation previous = {0};
    for (guint i = 0; i < list->locations->len; i++) {
        StoredLocation each = g_array_index(list->locations, StoredLocation, i);
        at = put_difference(at, each.vaddr, previous.vaddr);
        at = put_difference(at, each.function_start, previous.function_start);
        at = put_integer(at, each.detail);
        at = put_integer(at, each.frame_count);
        for (uint32_t depth = 0; depth < each.frame_count; depth++) {
            StoredFrame frame = g_array_index(list->frames, StoredFrame, each.first_frame + depth);
            at = put_integer(at, frame.function);
            at = put_integer(at, frame.file);
            at = put_integer(at, frame.line);
            at = put_integer(at, frame.column);
        }
        previous = each;
    }
    return pack(start, at);
}

bool blob_to_locations(GBytes *blob, LocationList *list)
{
    ByteReader reader;
    g_autofree G_GNUC_UNUSED void *contents = unpack(
        blob, (size_t)(FULL_LOCATION_LIST + MAX_STORED_FRAMES) * MAX(LOCATION_SIZE, FRAME_SIZE),
        &reader);
    for (StoredLocation each = {0}; has_more(&reader);) {
        each.vaddr = get_address(&reader, each.vaddr);
        each.function_start = get_difference(&reader, each.function_start);
        each.detail = get_integer(&reader, 0, MOST_DETAIL);
        each.frame_count = get_integer(&reader, 0, MAX_STORED_FRAMES);
        each.first_frame = list->frames->len;
        g_array_append_val(list->locations, each);
        for (uint32_t depth = 0; depth < each.frame_count && reader.sound; depth++) {
            StoredFrame frame;
            frame.function = get_integer(&reader, 0, UINT32_MAX);
            frame.file = get_integer(&reader, 0, UINT32_MAX);
            frame.line = get_integer(&reader, 0, UINT32_MAX);
            frame.column = get_integer(&reader, 0, UINT32_MAX);
            g_array_append_val(list->frames, frame);
        }
    }
    return reader.sound;
}
