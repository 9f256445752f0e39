/* SPDX-License-Identifier: MIT */
/* The hooks of memory. They lead each access to the run's tracker, or note it for the survey. */
#pragma once

#include "depprof/runtime/trackers.h"

/* Registers the site if it is new, and fills in access->site. */
void pp_track(AccessSite *site, StridedAccess *access);
void pp_forget(uintptr_t address, uint64_t size);

INLINE void track_bytes(AccessSite *site, AccessKind kind, uintptr_t start, uint64_t size)
{
    pp_track(site, &(StridedAccess){
                       .kind = kind, .start = start, .size = size, .count = 1, .repeats = 1});
}
