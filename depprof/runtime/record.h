/* SPDX-License-Identifier: MIT */
/*
 * Creates this process's record (see record_format.h), gives a child of fork() one of its own, and
 * enters loops and sites into it as they first run.
 */
#pragma once

#include "depprof/runtime/runtime.h"

/* AccessSite.route: where a site's hook sends its accesses. */
typedef enum {
    ROUTE_NEW, /* the site has not been registered */
    ROUTE_TAGS,
    ROUTE_HASH,
    ROUTE_SURVEY,
    ROUTE_NONE,
} Route;

/* Returns false if the process does not run under `pathprof deps`. */
bool pp_record_open(void);

/* The id or offset is 0 when the record is full. Any thread may register a loop. */
uint32_t pp_register_loop(LoopCode *code);
void pp_register_site(AccessSite *site, uintptr_t address);
uint32_t pp_register_bound_site(uint32_t site, uint32_t argument);
uint32_t pp_register_text(const char *text);

SHARED uintptr_t pp_heap_start, pp_stack_floor;

INLINE Region region_of(uintptr_t address)
{
    if (address >= pp_stack_floor)
        return REGION_STACK;
    if (address < pp_heap_start)
        return REGION_STATIC;
    return address - pp_heap_start < (uintptr_t)1 << 36 ? REGION_HEAP : REGION_MAPPED;
}
