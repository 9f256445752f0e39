/* SPDX-License-Identifier: MIT */
/*
 * The hash tracker, which is Yu and Li's baseline and the oracle of our tests. A hash table of
 * addresses keeps, for each byte, the last write and every read that can still be told from the
 * others. So it needs none of tag.h's reasoning, and shares only the clock and the graph with that.
 */
#include <sys/mman.h>

#include "depprof/runtime/trackers.h"

enum {
    LINE_SIZE = 16,
    FIRST_BUCKETS = 1 << 12,
};

typedef struct Read {
    struct Read *next; /* older */
    uint32_t site;
    Time time;
    Time value_time; /* of the write whose value it read */
    bool overwritten;
} Read;

typedef struct {
    uint32_t writer;
    Time written;
    Read *reads;
} Byte;

typedef struct Line {
    struct Line *next;
    uintptr_t number;
    Byte bytes[LINE_SIZE];
} Line;

static Line **buckets;
static size_t bucket_count, line_count;
static Read *free_reads;

static Line **bucket_of(uintptr_t number)
{
    return &buckets[(number * UINT64_C(0x9e3779b97f4a7c15) >> 32) % bucket_count];
}

static void insert(Line *line)
{
    line->next = *bucket_of(line->number);
    *bucket_of(line->number) = line;
}

static void grow(void)
{
    Line **old = buckets;
    size_t old_count = bucket_count;
    bucket_count = old_count ? 2 * old_count : FIRST_BUCKETS;
    buckets = pp_reserve(bucket_count * sizeof(Line *));
    for (size_t i = 0; i < old_count; i++) {
        for (Line *line = old[i], *next; line; line = next) {
            next = line->next;
            insert(line);
        }
    }
    if (old)
        munmap(old, old_count * sizeof(Line *));
}

static Byte *find_byte(uintptr_t address, bool create)
{
    if (line_count == bucket_count)
        grow();
    Line *line = *bucket_of(address / LINE_SIZE);
    while (line && line->number != address / LINE_SIZE)
        line = line->next;
    if (!line && create) {
        line = pp_allocate(sizeof *line);
        line->number = address / LINE_SIZE;
        insert(line);
        line_count++;
    }
    return line ? &line->bytes[address % LINE_SIZE] : NULL;
}

static void drop(Read **link)
{
    Read *read = *link;
    *link = read->next;
    read->next = free_reads;
    free_reads = read;
}

/* Times in one zone stay in one zone. So a later such read gives the same edges, but shorter. */
static bool stands_for(const Read *later, const Read *earlier)
{
    return later->site == earlier->site && later->overwritten == earlier->overwritten &&
           zone_of(later->time) == zone_of(earlier->time) &&
           zone_of(later->value_time) == zone_of(earlier->value_time);
}

/* An overwritten read matters only while it can become exposed, by lying in a later zone. */
static void drop_needless(Byte *byte)
{
    for (Read **link = &byte->reads; *link;) {
        const Read *read = *link, *later = byte->reads;
        while (later != read && !stands_for(later, read))
            later = later->next;
        if (later != read ||
            (read->overwritten && zone_of(read->time) == zone_of(read->value_time)))
            drop(link);
        else
            link = &(*link)->next;
    }
}

static void read_byte(Byte *byte, const StridedAccess *access, uint64_t count)
{
    graph_add(DEPENDENCE_FLOW, byte->writer, access->site, zone_of(byte->written), byte->written,
              count);
    if (access->kind == ACCESS_MAY_READ)
        return;
    Read *read = free_reads ?: pp_allocate(sizeof *read);
    free_reads = read->next;
    *read = (Read){byte->reads, access->site, pp_clock.now, byte->written, false};
    byte->reads = read;
}

static void write_byte(Byte *byte, uint32_t site, uint64_t count)
{
    if (zone_of(byte->written) != ZONE_OUTSIDE)
        graph_add(DEPENDENCE_OUTPUT, byte->writer, site, zone_of(byte->written), byte->written,
                  count);
    for (Read *read = byte->reads; read; read = read->next) {
        Zone zone = zone_of(read->time);
        if (zone_is_carried(zone) && zone_of(read->value_time) < zone)
            graph_add(DEPENDENCE_EXPOSED, read->site, site, zone, read->time, count);
        else if (zone != ZONE_OUTSIDE && !read->overwritten)
            graph_add(DEPENDENCE_ANTI, read->site, site, zone, read->time, count);
        read->overwritten = true;
    }
    byte->writer = site;
    byte->written = pp_clock.now;
}

static void track_item(const StridedAccess *access, uintptr_t start)
{
    Byte previous = {0};
    for (uint64_t i = 0; i < access->size; i++) {
        Byte *byte = find_byte(start + i, access->kind);
        if (!byte)
            continue;
        /* A dependence counts once for the item, however many of its bytes it goes through. */
        bool is_new = !i || byte->writer != previous.writer || byte->written != previous.written;
        previous = *byte;
        if (access->kind & ~ACCESS_WRITE)
            read_byte(byte, access, is_new * access->repeats);
        if (access->kind & ACCESS_WRITE)
            write_byte(byte, access->site, is_new * access->repeats);
        drop_needless(byte);
        if (!access->kind) {
            while (byte->reads)
                drop(&byte->reads);
            *byte = (Byte){0};
        }
    }
}

void pp_hash_track(const StridedAccess *access)
{
    for (uint64_t i = 0; i < access->count; i++)
        track_item(access, access->start + i * access->stride);
}

void pp_hash_for_each_time(TimeVisitor *visit)
{
    for (size_t i = 0; i < bucket_count; i++) {
        for (Line *line = buckets[i]; line; line = line->next) {
            for (Byte *byte = line->bytes; byte < line->bytes + LINE_SIZE; byte++) {
                visit(&byte->written);
                for (Read *read = byte->reads; read; read = read->next) {
                    visit(&read->time);
                    visit(&read->value_time);
                }
            }
        }
    }
}
