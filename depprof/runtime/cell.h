/* SPDX-License-Identifier: MIT */
/*
 * A memory tag: the last write to some bytes, and the last read since. Partial profiling forgets
 * the other reads, which alone would miss `a[i] = a[1] + 1`. So a bit for each level remembers a
 * read of a value from before that level's loop, made
 *   - in an iteration before that of the last read, if the loop has not written the bytes yet;
 *   - before the last write, if it has.
 * A write from another iteration then conflicts with that read. A bit is void once its loop ends.
 */
#pragma once

#include "depprof/runtime/edges.h"
#include "depprof/runtime/trackers.h"

typedef struct Cell {
    union {
        struct {
            Time written, read;
        };
        uint64_t times;
        struct Cell *parts; /* of a word that has been split */
    };
    uint64_t tags; /* from bit 0: shape, MIXED, levels, writer, reader */
} Cell;

enum {
    SHAPE_MASK = 7,
    MIXED = 8, /* the reads behind the levels' bits were not all by `reader` */
    LEVELS_SHIFT = 4,
    WRITER_SHIFT = LEVELS_SHIFT + TAGGED_LEVELS,
    READER_SHIFT = WRITER_SHIFT + ID_BITS,
    DEEP_BIT = 1 << (TAGGED_LEVELS - 1),
};

INLINE uint32_t writer_of(Cell cell)
{
    return cell.tags >> WRITER_SHIFT & (MAX_SITES - 1);
}

INLINE uint32_t bits_up_to(uint32_t level)
{
    return (1u << (level < TAGGED_LEVELS ? level : TAGGED_LEVELS)) - 1;
}

INLINE uint32_t bits_above(uint32_t level)
{
    return ~bits_up_to(level) | DEEP_BIT;
}

INLINE uint32_t bit_of(uint32_t level)
{
    return level < TAGGED_LEVELS ? 1u << level >> 1 : DEEP_BIT;
}

/* Reports the forgotten reads that a write conflicts with, at the levels in `bits`. */
__attribute__((visibility("hidden"))) void pp_report_forgotten(uint32_t bits, uint32_t source,
                                                               uint32_t sink, uint32_t deepest,
                                                               uint64_t count);

INLINE Cell after_read(Cell cell, uint32_t site, uint32_t write_zone)
{
    uint32_t read_zone = cell.read ? zone_of(cell.read) : write_zone;
    uint32_t bits = cell.tags >> LEVELS_SHIFT & bits_up_to(level_of(read_zone));
    if (read_zone & 1 && read_zone > write_zone)
        bits |= bit_of(level_of(read_zone));
    bool mixed = bits && (cell.tags & MIXED || (cell.read && cell.tags >> READER_SHIFT != site));
    uint64_t kept = SHAPE_MASK | (uint64_t)(MAX_SITES - 1) << WRITER_SHIFT;
    cell.read = pp_clock.now;
    cell.tags = (cell.tags & kept) | mixed * MIXED | (uint64_t)bits << LEVELS_SHIFT |
                (uint64_t)site << READER_SHIFT;
    return cell;
}

INLINE Cell after_write(Cell cell, AccessKind access, uint32_t site, uint32_t write_zone,
                        uint64_t count)
{
    uint32_t write_level = level_of(write_zone), read_level = write_level;
    uint32_t bits = cell.tags >> LEVELS_SHIFT;
    if (write_zone) {
        add_edge(DEPENDENCE_OUTPUT, writer_of(cell), site, write_zone, cell.written, count);
        /* An update has just been found to depend on that write anyway. */
        if (access == ACCESS_WRITE && write_zone & 1 && UNLIKELY(bits & bit_of(write_level)))
            pp_report_forgotten(bit_of(write_level), 0, site, write_level, count);
    }
    uint32_t read_zone = cell.read ? zone_of(cell.read) : 0;
    if (read_zone) {
        uint32_t reader = cell.tags >> READER_SHIFT;
        bool exposed = read_zone & 1 && read_zone > write_zone;
        add_edge(exposed ? EDGE_EXPOSED : DEPENDENCE_ANTI, reader, site, read_zone, cell.read,
                 count);
        read_level = level_of(read_zone);
        uint32_t unreported = read_level - exposed;
        uint32_t forgotten = bits & bits_up_to(unreported) & bits_above(write_level);
        if (UNLIKELY(forgotten) && unreported > write_level)
            pp_report_forgotten(forgotten, cell.tags & MIXED ? 0 : reader, site, unreported, count);
    }
    if (access == ACCESS_UPDATE)
        read_level = pp_clock.depth;
    bits &= bits_up_to(write_level);
    if (read_level > write_level)
        bits |= bits_up_to(read_level) & bits_above(write_level);
    return (Cell){.times = pp_clock.now,
                  .tags = (cell.tags & SHAPE_MASK) | (uint64_t)bits << LEVELS_SHIFT |
                          (uint64_t)site << WRITER_SHIFT};
}

/*
 * Adds the edges that `count` accesses meet in such a cell, and returns what they leave. With
 * `blur`, a write's time is rounded where that loses nothing, so that neighbours become equal.
 */
INLINE Cell after_access(Cell cell, AccessKind access, uint32_t site, uint64_t count, bool blur)
{
    uint32_t zone = zone_of(cell.written);
    if (access != ACCESS_WRITE) {
        const SiteEdge *flow =
            add_edge(DEPENDENCE_FLOW, writer_of(cell), site, zone, cell.written, count);
        if (blur && !(zone & 1) && !flow->needs_care && cell.written)
            cell.written = pp_clock.bounds[zone] ?: 1;
    }
    if (access & ACCESS_WRITE)
        return after_write(cell, access, site, zone, count);
    return access == ACCESS_READ ? after_read(cell, site, zone) : cell;
}
