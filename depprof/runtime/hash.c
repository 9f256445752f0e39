/* SPDX-License-Identifier: MIT */
/*
 * The oracle: a hash table of addresses that keeps, for each byte, the last write and every read
 * that can still be told from the others. It shares nothing with the tags but the clock.
 */
#include <sys/mman.h>

#include "depprof/runtime/edges.h"
#include "depprof/runtime/trackers.h"

enum {
    LINE_SIZE = 16,
    FIRST_BUCKETS = 1 << 12,
};

typedef struct Read {
    struct Read *next; /* older */
    uint32_t site;
    Time time, value_time; /* the second is when what it read was written */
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

/* Times in one zone stay in one zone, and of two such reads the later is the nearer. */
static bool stands_for(const Read *later, const Read *earlier)
{
    return later->site == earlier->site && later->overwritten == earlier->overwritten &&
           zone_of(later->time) == zone_of(earlier->time) &&
           zone_of(later->value_time) == zone_of(earlier->value_time);
}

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

static void read_byte(Byte *byte, const Touch *touch, uint64_t count)
{
    add_edge(DEPENDENCE_FLOW, byte->writer, touch->site, zone_of(byte->written), byte->written,
             count);
    if (touch->access == ACCESS_MAY_READ)
        return;
    Read *read = free_reads ?: pp_allocate(sizeof *read);
    free_reads = read->next;
    *read = (Read){byte->reads, touch->site, pp_clock.now, byte->written, false};
    byte->reads = read;
}

static void write_byte(Byte *byte, uint32_t site, uint64_t count)
{
    if (zone_of(byte->written))
        add_edge(DEPENDENCE_OUTPUT, byte->writer, site, zone_of(byte->written), byte->written,
                 count);
    for (Read *read = byte->reads; read; read = read->next) {
        uint32_t zone = zone_of(read->time);
        if (zone & 1 && zone_of(read->value_time) < zone)
            add_edge(EDGE_EXPOSED, read->site, site, zone, read->time, count);
        else if (zone && !read->overwritten)
            add_edge(DEPENDENCE_ANTI, read->site, site, zone, read->time, count);
        read->overwritten = true;
    }
    byte->writer = site;
    byte->written = pp_clock.now;
}

static void touch_item(const Touch *touch, uintptr_t start)
{
    Byte previous = {0};
    for (uint64_t i = 0; i < touch->size; i++) {
        Byte *byte = find_byte(start + i, touch->access);
        if (!byte)
            continue;
        /* An item meets one write once, however many bytes they share. */
        bool is_new = !i || byte->writer != previous.writer || byte->written != previous.written;
        previous = *byte;
        if (touch->access & ~ACCESS_WRITE)
            read_byte(byte, touch, is_new * touch->repeats);
        if (touch->access & ACCESS_WRITE)
            write_byte(byte, touch->site, is_new * touch->repeats);
        drop_needless(byte);
        if (!touch->access) {
            while (byte->reads)
                drop(&byte->reads);
            *byte = (Byte){0};
        }
    }
}

void pp_hash_touch(const Touch *touch)
{
    for (uint64_t i = 0; i < touch->count; i++)
        touch_item(touch, touch->start + i * touch->stride);
}

void pp_hash_renumber(void (*renumber)(Time *))
{
    for (size_t i = 0; i < bucket_count; i++) {
        for (Line *line = buckets[i]; line; line = line->next) {
            for (Byte *byte = line->bytes; byte < line->bytes + LINE_SIZE; byte++) {
                renumber(&byte->written);
                for (Read *read = byte->reads; read; read = read->next) {
                    renumber(&read->time);
                    renumber(&read->value_time);
                }
            }
        }
    }
}
