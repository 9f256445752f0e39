/* SPDX-License-Identifier: MIT */
/* Orders for sorting. */
#pragma once

#include <stdint.h>
#include <string.h>

#define COMPARE(a, b) (((a) > (b)) - ((a) < (b)))

/* For elements that are a uint64_t, or begin with one. */
static inline int by_first_address(const void *left, const void *right)
{
    return COMPARE(*(const uint64_t *)left, *(const uint64_t *)right);
}

/* For elements that are a pointer to a string. */
static inline int by_text(const void *left, const void *right)
{
    return strcmp(*(char *const *)left, *(char *const *)right);
}
