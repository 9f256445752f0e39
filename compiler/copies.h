/*
 * From version 16, GCC's discriminators tell the copies of a loop's body apart, and say how many
 * iterations one execution stands for. gcc/hierarchical_discriminator.h has the layout.
 */
#pragma once

#include "compiler/instance.h"

enum {
    FIRST_GCC_THAT_NUMBERS_COPIES = 16,
};

/* The part by which GCC looks a count up. */
static inline uint32_t discriminator_base(uint32_t discriminator)
{
    return discriminator & 0xff;
}

static inline uint32_t discriminator_multiplicity(uint32_t discriminator)
{
    return (discriminator >> 8 & 0x7f) ?: 1;
}

/* Adds up the copies of each line and each inlined call, and leaves only base discriminators. */
void instance_join_copies(Instance *instance);
