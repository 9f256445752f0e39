/* SPDX-License-Identifier: MIT */
/*
 * The state and the memory that all of the run-time shares. The run-time is linked into users'
 * programs, so it uses only libc, stays away from their allocator, and leaves errno as it was.
 * Users get it with NDEBUG: only a build for the tests checks its assertions.
 *
 * Its files form layers, and each calls only those that stand before it here:
 *
 *   runtime      this file
 *   record       the mapped file that holds the results, and the ids of loops and sites
 *   clock        loop time: which loop, if any, separates two accesses
 *   quiet        the addresses whose hooks may be skipped
 *   graph        the dependences that have been found
 *   shadow, hash the two trackers, which turn accesses into dependences; tag.h is the first's rule
 *   settling     which loops are still worth watching
 *   loop_stack   the hooks of loops, and the start of it all
 *   accesses     the hooks of memory; then strides and routines, for whole loops and for libc
 */
#pragma once

#include <assert.h>
#include <stddef.h>

#include "depprof/runtime/record_format.h"

#define LIKELY(condition) __builtin_expect(!!(condition), 1)
#define UNLIKELY(condition) __builtin_expect(!!(condition), 0)
#define INLINE static inline __attribute__((always_inline))
/* A variable of several of our files. Being hidden, it is reached without the GOT. */
#define SHARED extern __attribute__((visibility("hidden")))

SHARED Record *pp_record; /* NULL unless the process runs under `pathprof deps` */
SHARED Settings pp_settings;
SHARED uint32_t pp_binding_count; /* see pathprof_bind_argument() */

/* Ends the program with "cannot `what`", and flags its profile as incomplete. */
_Noreturn void pp_fail(const char *what);
/* Zeroed pages, which cost nothing until they are touched. */
void *pp_reserve(size_t size);
/* Zeroed memory for a small object. It is never freed. */
void *pp_allocate(size_t size);

typedef enum {
    THREAD_FOREIGN, /* only the thread that started the program is profiled */
    THREAD_READY,
    THREAD_BUSY, /* it is in a hook, so whatever calls another hook is a signal handler */
} ThreadState;

SHARED PER_THREAD ThreadState pp_state;
SHARED volatile bool pp_missed_handler; /* a signal handler's hook had to be ignored */
/* The frames of foreign threads, which find no loop of theirs in these and never write to them. */
SHARED LoopFrame pp_foreign_frames[];

/* Returns false if the hook must do nothing. Otherwise hook_end() must follow. */
INLINE bool hook_begin(void)
{
    if (UNLIKELY(pp_state != THREAD_READY)) {
        if (pp_state == THREAD_BUSY)
            pp_missed_handler = true;
        return false;
    }
    pp_state = THREAD_BUSY;
    __atomic_signal_fence(__ATOMIC_SEQ_CST);
    return true;
}

INLINE void hook_end(void)
{
    __atomic_signal_fence(__ATOMIC_SEQ_CST);
    pp_state = THREAD_READY;
}
