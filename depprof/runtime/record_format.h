/* SPDX-License-Identifier: MIT */
/*
 * The files through which `pathprof deps` and the run-time talk. pathprof makes a folder, writes
 * the settings into it, and names it in the environment. Each instrumented process then maps a
 * record there: a sparse file that is valid at every moment, so that no way of ending can lose it.
 * Ids start at 1, and a text is an offset into Record.text.
 *
 * A static program keeps the run-time that it was linked with, and refuses settings with another
 * RECORD_MAGIC. So a change of layout makes users build their programs again.
 */
#pragma once

#include <stdbool.h>

#include "depprof/runtime/abi.h"

#define FOLDER_VARIABLE "PATHPROF_DEPS"
#define SETTINGS_NAME "settings"
/* The id of the program's owner and a dash follow it, except from an early run-time. */
#define RECORD_PREFIX "record-"
/* It changes with most changes to the layout; the others must change the constant. */
#define RECORD_MAGIC (UINT64_C(0x3273706564707070) + sizeof(Record))

enum {
    ID_BITS = 20,
    MAX_SITES = 1 << ID_BITS,
    MAX_LOOPS = 1 << 18,
    MAX_FRAMES = 1 << 20,
    MAX_SOURCES = 1 << 16,
    MAX_TEXT = 1 << 27,
    MAX_EDGE_SLOTS = 1 << 22,
};

typedef enum {
    TRACKER_TAGS,
    TRACKER_HASH,   /* the complete graph, slowly */
    TRACKER_SURVEY, /* no dependences: only what depprof/slices.h needs */
} TrackerKind;

typedef struct {
    uint64_t site;   /* site_key() */
    uint64_t slices; /* a bit for each that checks it; the lowest one counts its dependences */
} SliceAssignment;

/* Followed by the assignments in order, and by a string "LINE:FILE" for each chosen loop. */
typedef struct {
    uint64_t magic;
    uint32_t tracker, slice, has_plan, has_choice, assignments, choices;
    uint64_t check_budget; /* see settling.h; 0 if no loop is to be settled */
    uint64_t clock_limit;  /* ticks between renumberings: see clock.h */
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
    uint32_t active;               /* entries that have not ended; several under recursion */
    uint32_t last_parent;          /* the loop inside which it last began */
    uint32_t settled_at;           /* the serial of the first edge that was found after that */
    uint32_t last_start, last_end; /* the clock in the last iteration of its latest entry */
    uint8_t chosen, blocked, settled, was_resumed, recursive, has_static_hazard;
    /*
     * Bits by Region (see quiet.h): where it reuses variables, and where reads may have been missed
     * after earlier entries, of which some had several iterations or all had at most one.
     */
    uint8_t reuses, missed_reads, missed_after_one_trip;
    uint8_t ran_in_other_thread;
    uintptr_t stack_start, stack_end; /* of the functions in which it reused variables */
    uint64_t quiet_periods;           /* how many there had been when it first ran */
    uint64_t slots, weight;           /* as in LoopCode */
    /* A child of fork() starts these at 0. */
    uint64_t entries, empty_entries, iterations, min_trips, max_trips, unwatched, work, checks;
} LoopRecord;

/* These join the SiteTraits in a record. */
enum {
    SITE_COUNTED_ELSEWHERE = 1 << 14, /* another slice checks it too, and counts its dependences */
    SITE_SKIPPED = 1 << 15,           /* only other slices check it */
};

typedef struct {
    uint32_t file, description, home, traits;
    uint32_t argument; /* the site of the argument whose variable this one reached by a pointer */
    uint32_t region;
    uint32_t caller; /* the loop from which its function was called when it first ran */
    /* From a survey: how often it ran, and the addresses that it touched in each region. */
    uint64_t checks;
    struct {
        uintptr_t start, end;
    } spans[REGIONS];
} SiteRecord;

enum {
    KEY_SINK_SHIFT = ID_BITS,
    KEY_LOOP_SHIFT = 2 * ID_BITS,
    KEY_CARRIED_SHIFT = 3 * ID_BITS,
    KEY_KIND_SHIFT = 3 * ID_BITS + 1,
};

/*
 * An edge of the dependence graph. Its key holds the source (the earlier access, or 0 if that is
 * not known), the sink, the innermost loop of which one entry holds both, whether that loop carries
 * it, and the kind. A key without a sink says instead that the loop ran inside the loop `source`.
 */
typedef struct {
    uint64_t key, count;
    uint32_t distance;       /* the shortest so far, or 0 */
    uint32_t needs_time : 8; /* the source's time can still change `distance` or `always_last` */
    uint32_t serial : 24;    /* how many edges are older */
    /*
     * How many loops, outward from a site's home, ended after the source or began before the sink.
     * Bit n of always_last says that the source has so far run only in the last iteration of the
     * nth of these. Item 1 of each pair counts from the home of the site's argument instead.
     */
    uint8_t left[2], entered[2];
    uint16_t always_last[2];
} GraphEdge;

typedef struct {
    uint64_t magic, work, checks;
    uint32_t slice, loop_count, site_count, text_size, depth, edge_slots;
    uint32_t hit_limit, left_plan, was_quiet;
    LoopRecord loops[MAX_LOOPS] __attribute__((aligned(64)));
    uint32_t sources[MAX_SOURCES]; /* a hash table of texts */
    SiteRecord sites[MAX_SITES];
    LoopFrame frames[MAX_FRAMES];
    GraphEdge edges[2 * MAX_EDGE_SLOTS]; /* a table of n slots starts at n */
    char text[MAX_TEXT];
} Record;

static inline uint32_t edge_key_id(uint64_t key, unsigned shift)
{
    return key >> shift & (MAX_SITES - 1);
}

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

/* Whether a site with these traits stands in for a scalar that the loop does not need watched. */
static inline bool loop_ignores_slot(const LoopRecord *loop, uint32_t traits)
{
    return traits & SITE_SCALAR_SLOT && !(loop->slots >> (traits >> SITE_SLOT_SHIFT & 63) & 1);
}

/* Adds an entry of a loop that has ended, and returns the work of its own statements. */
static inline uint64_t loop_count_entry(LoopRecord *loop, const LoopFrame *frame, LoopExit how,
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
