/* SPDX-License-Identifier: MIT */
/*
 * What remembers the past of each byte, and turns accesses into edges. A Touch is `count` items,
 * which need not be adjacent. Each dependence that an item meets is counted `repeats` times.
 */
#pragma once

#include "depprof/runtime/levels.h"

#pragma GCC visibility push(hidden)

enum {
    TAGGED_LEVELS = 20 /* the last of them stands for all that are deeper */
};

typedef struct {
    AccessKind access; /* 0 forgets the past */
    uint32_t site;
    uintptr_t start;
    uint64_t size, stride, count, repeats;
} Touch;

/* Hands it to the site's tracker, if any, and fills in touch->site. */
void pp_touch(AccessSite *site, Touch *touch);
void pp_forget(uintptr_t address, uint64_t size);

void pp_tags_start(void);
void pp_tags_touch(const Touch *touch);
void pp_tags_renumber(void (*renumber)(Time *));
extern uint64_t pp_part_count; /* the cells of items that are narrower than a word */
/* Forgets those in the quiet range. Returns how many cells it had to look at. */
uint64_t pp_tags_shed(void);

void pp_hash_touch(const Touch *touch);
void pp_hash_renumber(void (*renumber)(Time *));

#pragma GCC visibility pop
