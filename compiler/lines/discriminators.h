/*
 * A DWARF discriminator tells apart the blocks of one source line. GCC and Clang number them
 * differently, and both pack more into them than the base number by which they look a count up.
 */
#pragma once

#include "compiler/profile/module_profile.h"

/*
 * From version 16, GCC's discriminators also number the copies of a loop's body, and say how many
 * iterations one execution stands for. gcc/hierarchical_discriminator.h has the layout.
 */
enum {
    FIRST_GCC_THAT_NUMBERS_COPIES = 16,
};

static inline uint32_t gcc_discriminator_base(uint32_t discriminator)
{
    return discriminator & 0xff;
}

static inline uint32_t gcc_discriminator_multiplicity(uint32_t discriminator)
{
    return (discriminator >> 8 & 0x7f) ?: 1;
}

/* Adds up the copies of each line and each inlined call, and leaves only base discriminators. */
void gcc_discriminators_reduce(FunctionInstance *instance);

typedef struct {
    uint32_t base;
    uint32_t repeats; /* how many iterations of the source one execution stands for; 0 for 1 */
    uint32_t copy;
} LlvmDiscriminator;

LlvmDiscriminator llvm_discriminator_decode(uint32_t discriminator);

/*
 * Leaves only discriminators that the reader understands. Flow-sensitive copies are added up, and a
 * function that the other compiler built keeps the lines that need none.
 */
bool discriminators_fit(ModuleProfile *profile, Producer reader, GError **error);

/* The share of the counts that are of code which the other compiler built. */
double discriminators_share_of_other(const ModuleProfile *profile, Producer reader);

static inline bool producer_differs(Producer producer, Producer reader)
{
    return producer != PRODUCER_UNKNOWN && producer != reader;
}
