/* SPDX-License-Identifier: MIT */
#include "depprof/runtime/runtime.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "depprof/runtime/x86/address_space.h"

Record *pp_record;
Settings pp_settings;
uint32_t pp_binding_count;
volatile bool pp_missed_handler;
LoopFrame pp_foreign_frames[MAX_LEXICAL_DEPTH + 1];

PER_THREAD ThreadState pp_state;
PER_THREAD LoopFrame *pathprof_top = pp_foreign_frames;
PER_THREAD uintptr_t pathprof_quiet_start, pathprof_quiet_size = UINTPTR_MAX;
PER_THREAD uint64_t pathprof_work, pathprof_signature, pathprof_signer, pathprof_thrown;

void pp_fail(const char *what)
{
    if (pp_record)
        pp_record->hit_limit = true;
    dprintf(STDERR_FILENO, "pathprof: cannot %s: %s\n", what, strerror(errno));
    _exit(125);
}

void *pp_reserve(size_t size)
{
    void *memory = mmap(NULL, size, PROT_READ | PROT_WRITE,
                        MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (memory == MAP_FAILED)
        pp_fail("reserve memory for the profile (raise `ulimit -v`, or use a smaller input)");
    madvise(memory, size, MADV_DONTDUMP);
    return memory;
}

void *pp_allocate(size_t size)
{
    static char *slab;
    static size_t left;
    if (size > left) {
        bool is_first = !slab; /* a small program should not pay for a huge page */
        left = HUGE_PAGE_SIZE;
        slab = pp_reserve(2 * left);
        slab += -(uintptr_t)slab % HUGE_PAGE_SIZE;
        int saved_errno = errno;
        if (!is_first)
            madvise(slab, left, MADV_HUGEPAGE);
        errno = saved_errno;
    }
    left -= size;
    slab += size;
    return slab - size;
}
