/*
 * Reads little-endian fields from untrusted bytes. After the first field that does not fit, `sound`
 * is false and every field reads as 0, so a parser need check only once, at its end.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <string.h>

typedef struct {
    const uint8_t *at, *end;
    bool sound;
} ByteReader;

static inline ByteReader bytes_reader(const void *bytes, size_t size)
{
    return (ByteReader){bytes, size ? (const uint8_t *)bytes + size : bytes, true};
}

/* Steps over the next bytes, and returns a reader of them alone. */
static inline ByteReader bytes_take(ByteReader *reader, uint64_t size)
{
    const uint8_t *start = reader->at;
    reader->sound = reader->sound && (uint64_t)(reader->end - start) >= size;
    if (reader->sound)
        reader->at += size;
    return (ByteReader){start, reader->at, reader->sound};
}

static inline size_t bytes_left(const ByteReader *reader)
{
    return reader->sound ? reader->end - reader->at : 0;
}

/* Steps over `count` items, and returns the first, or NULL if they do not fit. */
static inline const void *bytes_array(ByteReader *reader, uint64_t count, size_t item_size)
{
    uint64_t size = 0;
    ByteReader items =
        bytes_take(reader, __builtin_mul_overflow(count, item_size, &size) ? UINT64_MAX : size);
    return items.sound ? items.at : NULL;
}

/* Of up to 8 bytes. */
static inline uint64_t bytes_fixed(ByteReader *reader, size_t size)
{
    uint64_t value = 0;
    ByteReader field = bytes_take(reader, size);
    if (field.sound)
        memcpy(&value, field.at, size);
    return value;
}

/* A signed number comes in two's complement. */
static inline uint64_t bytes_leb128(ByteReader *reader, bool is_signed)
{
    uint64_t value = 0;
    for (int shift = 0; shift < 64 && reader->sound && reader->at < reader->end; shift += 7) {
        uint64_t byte = *reader->at++;
        value |= (byte & 0x7f) << shift;
        if (byte < 0x80)
            return is_signed && (byte & 0x40) ? value | UINT64_MAX << shift << 7 : value;
    }
    reader->sound = false;
    return 0;
}

static inline uint64_t bytes_uleb128(ByteReader *reader)
{
    return bytes_leb128(reader, false);
}

/* Ended by a NUL. Never NULL. */
static inline const char *bytes_string(ByteReader *reader)
{
    size_t length = reader->sound ? strnlen((const char *)reader->at, reader->end - reader->at) : 0;
    ByteReader text = bytes_take(reader, length + 1);
    return text.sound ? (const char *)text.at : "";
}
