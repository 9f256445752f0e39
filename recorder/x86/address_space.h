/* Where Linux and its linkers put code on x86-64. A dump imitates that, for tools that check it. */
#pragma once

#include <stdint.h>

/* A program that cannot be moved is linked at least so high. */
#define LOWEST_FIXED_ADDRESS 0x200000
/* A position-independent program is loaded here when addresses are not randomized. */
#define FIRST_PIE_ADDRESS UINT64_C(0x555555554000)
