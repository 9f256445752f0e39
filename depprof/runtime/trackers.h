/* SPDX-License-Identifier: MIT */
/*
 * The two trackers. Each remembers the past of every byte, and adds to the graph the dependences
 * that an access has on that past. shadow.c keeps a tag for each item, and hash.c keeps everything.
 */
#pragma once

#include "depprof/runtime/graph.h"

/* One site's access to `count` items of `size` bytes, each `stride` bytes after the one before. */
typedef struct {
    AccessKind kind; /* 0 forgets the items' past instead */
    uint32_t site;
    uintptr_t start;
    uint64_t size, stride, count;
    uint64_t repeats; /* how often to count each dependence that an item meets */
} StridedAccess;

void pp_shadow_start(void);
void pp_shadow_track(const StridedAccess *access);
void pp_shadow_for_each_time(TimeVisitor *visit);
SHARED uint64_t pp_shadow_parts; /* how many tags serve items that are narrower than a word */
/* Forgets those of them that are in the quiet range. Returns how many tags it had to look at. */
uint64_t pp_shadow_trim(void);

void pp_hash_track(const StridedAccess *access);
void pp_hash_for_each_time(TimeVisitor *visit);
