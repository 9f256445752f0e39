/* SPDX-License-Identifier: MIT */
/* This process's record, and the ids that it gives to the code as that first runs. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#include "depprof/runtime/files.h"

#define LIKELY(condition) __builtin_expect(!!(condition), 1)
#define UNLIKELY(condition) __builtin_expect(!!(condition), 0)
#define INLINE static inline __attribute__((always_inline))

#pragma GCC visibility push(hidden)

enum {
    HUGE_PAGE_SIZE = 1 << 21
};

typedef enum {
    ROUTE_NEW,
    ROUTE_TAGS,
    ROUTE_HASH,
    ROUTE_SURVEY,
    ROUTE_NONE,
} Route;

extern Record *pp_record; /* NULL unless the process runs under `pathprof deps` */
extern Settings pp_settings;

/* False if there is to be no record. */
bool pp_record_open(void);
/* Zeroed, and paid for as it is touched. A program that cannot have it is ended. */
void *pp_reserve(size_t size);
/* At a multiple of HUGE_PAGE_SIZE, and left out of core dumps. */
void *pp_reserve_aligned(size_t size);
/* Gives back the whole pages of a part of the record. */
void pp_release(void *start, size_t size);
/* For small things. It stays away from the program's allocator, which may be instrumented. */
void *pp_allocate(size_t size);

/* These return 0 when the record is full. Any thread may register a loop. */
uint32_t pp_register_loop(LoopCode *code);
void pp_register_site(AccessSite *site, uintptr_t address);
uint32_t pp_register_borrower(uint32_t site, uint32_t argument);
uint32_t pp_register_text(const char *text);

extern uintptr_t pp_heap_start, pp_stack_floor;

INLINE Region region_of(uintptr_t address)
{
    if (address >= pp_stack_floor)
        return REGION_STACK;
    if (address < pp_heap_start)
        return REGION_STATIC;
    return address - pp_heap_start < (uintptr_t)1 << 36 ? REGION_HEAP : REGION_MAPPED;
}

#pragma GCC visibility pop
