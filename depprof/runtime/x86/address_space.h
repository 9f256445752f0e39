/* SPDX-License-Identifier: MIT */
/* What the run-time must know of a process's address space on x86-64. */
#pragma once

enum {
    /* Even with five-level paging, Linux maps nothing higher unless a program asks it to. */
    ADDRESS_BITS = 47,
    HUGE_PAGE_SIZE = 1 << 21,
};
