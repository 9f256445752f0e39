/* SPDX-License-Identifier: MIT */
/*
 * A memory tag holds the last write to an item and the last read since: the site and the time of
 * each. This is Yu and Li's partial profiling. Every verdict rests on its losing nothing that
 * matters, so here is why. Take one entry of a loop L, and an item that two of its iterations
 * touch, at least one by writing.
 *
 *   - If an iteration reads what an earlier one wrote, that write is the last, and is in the tag.
 *     So every flow dependence is found.
 *   - If two iterations write, then some write follows one from an earlier iteration, which is in
 *     the tag. So an output dependence is found.
 *   - If an iteration reads and a later one writes, it depends on where the value read came from.
 *     If L wrote it, one of the cases above has applied, and this one adds nothing to the verdict.
 *     If it is from before L, the read is *exposed*. This anti dependence must be found: a private
 *     copy does not cure it, and it may be the only dependence that L carries.
 *
 * The last read alone can miss the third case. In `for (i = 0; i < 2; i++) a[i] = a[1] + 1`, the
 * second read of a[1] replaces the first, and the write then meets only its own iteration. So a tag
 * also has an *exposed bit* for each level (see clock.h), which stands for a forgotten read. The
 * invariant is that a level's bit is set if and only if, in the present entry of its loop,
 *
 *   - the level has not written the item, and read it in an iteration before that of the last read;
 *   - or it has written the item, and read it before its first write.
 *
 * In the first case any write conflicts with the forgotten read. In the second, a write does if
 * the last write is from an earlier iteration. Bits are not cleared as a loop ends. Instead, a bit
 * is stale if its level was entered after the tag's latest access, and the next access drops it.
 *
 * Levels from TAGGED_LEVELS on share one bit. A conflict with that bit cannot be placed, so it
 * makes those levels unknown.
 */
#pragma once

#include "depprof/runtime/graph.h"

typedef struct Tag {
    union {
        struct {
            Time written, read; /* `read` is 0 unless there was one since the write */
        };
        uint64_t times;
        struct Tag *parts; /* of a word that has been split: see shadow.h */
    };
    uint64_t bits; /* from bit 0: the shape, SEVERAL_READERS, the exposed bits, writer, reader */
} Tag;

enum {
    SHAPE_MASK = 7,
    SEVERAL_READERS = 8, /* the forgotten reads were not all by the site of the last one */
    EXPOSED_SHIFT = 4,
    WRITER_SHIFT = EXPOSED_SHIFT + TAGGED_LEVELS,
    READER_SHIFT = WRITER_SHIFT + ID_BITS,
    DEEP_BIT = 1 << (TAGGED_LEVELS - 1),
};

INLINE uint32_t tag_writer(Tag tag)
{
    return tag.bits >> WRITER_SHIFT & (MAX_SITES - 1);
}

INLINE uint32_t level_bit(uint32_t level)
{
    return level < TAGGED_LEVELS ? 1u << level >> 1 : DEEP_BIT;
}

INLINE uint32_t levels_up_to(uint32_t level)
{
    return (1u << (level < TAGGED_LEVELS ? level : TAGGED_LEVELS)) - 1;
}

INLINE uint32_t levels_above(uint32_t level)
{
    return ~levels_up_to(level) | DEEP_BIT;
}

/* Whether the read is from an earlier iteration of its level, and saw a value from before that. */
INLINE bool is_exposed(Zone read_zone, Zone write_zone)
{
    return zone_is_carried(read_zone) && read_zone > write_zone;
}

/* Adds the dependences of a write on the forgotten reads of `levels`. `source` may be 0. */
__attribute__((noinline)) static void add_forgotten_reads(uint32_t levels, uint32_t source,
                                                          uint32_t sink, uint32_t deepest,
                                                          uint64_t count)
{
    if (levels & DEEP_BIT)
        pp_clock.levels[deepest].too_deep = true;
    for (levels &= ~DEEP_BIT; levels; levels &= levels - 1) {
        uint32_t level = __builtin_ctz(levels) + 1;
        assert(level <= pp_clock.depth);
        if (!pp_clock.levels[level].is_merged)
            graph_add(DEPENDENCE_EXPOSED, source, sink, zone_carried_by(level), 0, count);
    }
}

INLINE Tag tag_after_read(Tag tag, uint32_t site, Zone write_zone)
{
    Zone read_zone = tag.read ? zone_of(tag.read) : write_zone;
    uint32_t exposed = tag.bits >> EXPOSED_SHIFT & levels_up_to(zone_level(read_zone));
    if (is_exposed(read_zone, write_zone))
        exposed |= level_bit(zone_level(read_zone));
    bool several =
        exposed && (tag.bits & SEVERAL_READERS || (tag.read && tag.bits >> READER_SHIFT != site));
    uint64_t kept = SHAPE_MASK | (uint64_t)(MAX_SITES - 1) << WRITER_SHIFT;
    tag.read = pp_clock.now;
    tag.bits = (tag.bits & kept) | several * SEVERAL_READERS | (uint64_t)exposed << EXPOSED_SHIFT |
               (uint64_t)site << READER_SHIFT;
    return tag;
}

INLINE Tag tag_after_write(Tag tag, AccessKind kind, uint32_t site, Zone write_zone, uint64_t count)
{
    /* Levels up to write_level have written the item, and those up to read_level touched it. */
    uint32_t write_level = zone_level(write_zone), read_level = write_level;
    uint32_t exposed = tag.bits >> EXPOSED_SHIFT;
    if (write_zone != ZONE_OUTSIDE) {
        graph_add(DEPENDENCE_OUTPUT, tag_writer(tag), site, write_zone, tag.written, count);
        /* For an update, its flow dependence on that write already decides the verdict. */
        if (kind == ACCESS_WRITE && zone_is_carried(write_zone) &&
            UNLIKELY(exposed & level_bit(write_level)))
            add_forgotten_reads(level_bit(write_level), 0, site, write_level, count);
    }
    Zone read_zone = tag.read ? zone_of(tag.read) : ZONE_OUTSIDE;
    if (read_zone != ZONE_OUTSIDE) {
        uint32_t reader = tag.bits >> READER_SHIFT;
        bool last_is_exposed = is_exposed(read_zone, write_zone);
        graph_add(last_is_exposed ? DEPENDENCE_EXPOSED : DEPENDENCE_ANTI, reader, site, read_zone,
                  tag.read, count);
        read_level = zone_level(read_zone);
        uint32_t deepest = read_level - last_is_exposed; /* of those that are still unreported */
        uint32_t forgotten = exposed & levels_up_to(deepest) & levels_above(write_level);
        if (UNLIKELY(forgotten) && deepest > write_level)
            add_forgotten_reads(forgotten, tag.bits & SEVERAL_READERS ? 0 : reader, site, deepest,
                                count);
    }
    /* For the levels that have only read so far, this is the first write. */
    if (kind == ACCESS_UPDATE)
        read_level = pp_clock.depth;
    exposed &= levels_up_to(write_level);
    if (read_level > write_level)
        exposed |= levels_up_to(read_level) & levels_above(write_level);
    return (Tag){.times = pp_clock.now,
                 .bits = (tag.bits & SHAPE_MASK) | (uint64_t)exposed << EXPOSED_SHIFT |
                         (uint64_t)site << WRITER_SHIFT};
}

/*
 * Adds the dependences that `count` accesses have on such a tag, and returns the tag that they
 * leave. With `may_round`, a read moves the write's time to the start of its zone if no distance
 * or last iteration depends on it. Neighbours then get equal tags, which shadow.c can share.
 */
INLINE Tag tag_after_access(Tag tag, AccessKind kind, uint32_t site, uint64_t count, bool may_round)
{
    assert(!tag.written == !tag_writer(tag) && !tag.read == !(tag.bits >> READER_SHIFT));
    assert(!tag.read || tag.read >= tag.written);
    Zone zone = zone_of(tag.written);
    if (kind != ACCESS_WRITE) {
        const GraphEdge *flow =
            graph_add(DEPENDENCE_FLOW, tag_writer(tag), site, zone, tag.written, count);
        if (may_round && !zone_is_carried(zone) && !flow->needs_time && tag.written)
            tag.written = pp_clock.bounds[zone] ?: 1;
    }
    if (kind & ACCESS_WRITE)
        return tag_after_write(tag, kind, site, zone, count);
    return kind == ACCESS_READ ? tag_after_read(tag, site, zone) : tag;
}
