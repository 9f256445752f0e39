/* SPDX-License-Identifier: MIT */
/*
 * The files in a run's folder. The settings go in. Each process maps a record, a sparse file that
 * is valid at every moment, so that no way of ending can lose it. Ids start at 1, and texts are
 * offsets into Record.text.
 */
#pragma once

#include <stdbool.h>

#include "depprof/runtime/abi.h"
#include "depprof/tracker.h"

#define FOLDER_VARIABLE "PATHPROF_DEPS"
#define SETTINGS_NAME "settings"
/* The id of the program's owner and a dash follow it, except from an early run-time. */
#define RECORD_PREFIX "record-"
/* It changes with most changes to the layout; the others must change the constant. */
#define FILES_MAGIC (UINT64_C(0x3273706564707070) + sizeof(Record))

enum {
    ID_BITS = 20,
    MAX_SITES = 1 << ID_BITS,
    MAX_LOOPS = 1 << 18,
    MAX_FRAMES = 1 << 20,
    MAX_SOURCES = 1 << 16,
    MAX_TEXT = 1 << 27,
    MAX_EDGE_SLOTS = 1 << 22,
};

typedef struct {
    uint64_t site;   /* site_key() */
    uint64_t slices; /* a bit for each that checks it; the lowest one counts its dependences */
} Assignment;

/* Followed by the assignments in order, and by a string "LINE:FILE" for each chosen loop. */
typedef struct {
    uint64_t magic;
    uint32_t tracker, slice, has_plan, has_choice, assignments, choices;
    uint64_t patience; /* checks that a loop gets once it cannot be parallel; 0 for no limit */
    uint64_t clock_limit;
} Settings;

typedef enum {
    REGION_STATIC,
    REGION_HEAP,
    REGION_MAPPED,
    REGION_STACK,
    REGIONS
} Region;

typedef struct {
    uint32_t file, description, culprit, outer, hazards;
    uint32_t active, last_parent;
    uint32_t settled_at;           /* the serial of the first edge that knows nothing of it */
    uint32_t last_start, last_end; /* the clock in the last iteration of its latest entry */
    uint8_t chosen, blocked, settled, was_woken, recursive, unsafe;
    /* Bits by Region: where it reuses variables, and where it did so too late for earlier entries.
     */
    uint8_t reuses, late, late_but_short, elsewhere;
    uintptr_t stack_start, stack_end; /* of the functions in which it reused variables */
    uint64_t quiet_periods;           /* how many there had been when it first ran */
    uint64_t slots, weight, entries, empty_entries, iterations, min_trips, max_trips, unwatched,
        work;
    uint64_t checks;
} LoopRecord;

enum {
    SITE_GUEST = 1 << 14,   /* another slice counts its dependences */
    SITE_SKIPPED = 1 << 15, /* another slice checks it */
};

typedef struct {
    uint32_t file, description, home, traits;
    uint32_t argument; /* the site whose variable this one reached through a pointer */
    uint32_t region;
    uint32_t caller; /* the loop from which its function was called when it first ran */
    /* From a survey: */
    uint64_t checks;
    struct {
        uintptr_t start, end;
    } hulls[REGIONS];
} SiteRecord;

enum {
    /* An anti dependence whose read saw a value from before the loop: no private copy cures it. */
    EDGE_EXPOSED = DEPENDENCE_OUTPUT + 1,
    KEY_SINK_SHIFT = ID_BITS,
    KEY_LOOP_SHIFT = 2 * ID_BITS,
    KEY_CARRIED_SHIFT = 3 * ID_BITS,
    KEY_KIND_SHIFT = 3 * ID_BITS + 1,
};

/*
 * The key holds the source, the sink, the innermost loop whose one entry holds both, whether that
 * carries it, and the kind. With no sink, it says that the loop ran inside the loop `source`.
 */
typedef struct {
    uint64_t key, count;
    uint32_t distance;
    uint32_t needs_care : 8;
    uint32_t serial : 24; /* how many edges are older */
    /*
     * How many loops, outward from its home, ended after the source, and began before the sink.
     * Bit n of maybe_last: the source always ran in the last iteration of the nth. Item 1 counts
     * from the argument's home.
     */
    uint8_t left[2], entered[2];
    uint16_t maybe_last[2];
} SiteEdge;

typedef struct {
    uint64_t magic, work, checks;
    uint32_t slice, loop_count, site_count, text_size, depth, edge_slots;
    uint32_t hit_limit, left_plan, was_quiet;
    LoopRecord loops[MAX_LOOPS] __attribute__((aligned(64)));
    uint32_t sources[MAX_SOURCES]; /* a hash table of texts */
    SiteRecord sites[MAX_SITES];
    LoopFrame frames[MAX_FRAMES];
    SiteEdge edges[2 * MAX_EDGE_SLOTS]; /* a table of n slots starts at n */
    char text[MAX_TEXT];
} Record;

/* The same in every run of one build. FNV-1a, since the run-time has only libc. */
static inline uint64_t site_key(const char *file, const char *description)
{
    uint64_t hash = UINT64_C(0xcbf29ce484222325);
    for (const char *at = file; *at; at++)
        hash = (hash ^ (uint8_t)*at) * UINT64_C(0x100000001b3);
    for (const char *at = description; *at; at++)
        hash = (hash ^ (uint8_t)*at) * UINT64_C(0x100000001b3);
    return hash;
}

/* Whether the loop has no account of the scalar that a site with these traits stands in for. */
static inline bool needs_slot(const LoopRecord *loop, uint32_t traits)
{
    return loop->slots >> (traits >> SITE_SLOT_SHIFT & 63) & 1;
}

/* Adds an entry of a loop that has ended, and returns the work of its own statements. */
static inline uint64_t count_entry(LoopRecord *loop, const LoopFrame *frame, LoopExit how,
                                   uint64_t work)
{
    uint64_t trips = frame->ticks - (how == EXIT_AT_TOP && frame->ticks);
    uint64_t own_work = trips * loop->weight;
    if (!loop->entries++ || trips < loop->min_trips)
        loop->min_trips = trips;
    if (trips > loop->max_trips)
        loop->max_trips = trips;
    loop->empty_entries += !trips;
    loop->iterations += trips;
    if (frame->skipping && trips > frame->watched_ticks)
        loop->unwatched += trips - frame->watched_ticks;
    if (how == EXIT_EARLY)
        loop->hazards |= HAZARD_EARLY_EXIT;
    /* Under recursion, the outermost entry holds the work of the others. */
    if (!--loop->active)
        loop->work += work + own_work - frame->work_before;
    return own_work;
}
