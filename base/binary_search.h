/* SPDX-License-Identifier: MIT */
/* Binary search over anything that has indices. */
#pragma once

#include <stddef.h>

/*
 * The first index below `count` at which `is_reached` holds, or `count` if there is none.
 * `is_reached` is an expression in `index`, which this declares. Once it holds at an index, it must
 * hold at all later ones.
 */
#define FIRST_INDEX(index, count, is_reached)                                                      \
    ({                                                                                             \
        size_t search_low = 0, search_high = (count);                                              \
        while (search_low < search_high) {                                                         \
            size_t index = search_low + (search_high - search_low) / 2;                            \
            if (is_reached)                                                                        \
                search_high = index;                                                               \
            else                                                                                   \
                search_low = (index) + 1;                                                          \
        }                                                                                          \
        search_low;                                                                                \
    })
