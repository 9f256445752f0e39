/* Discriminators tell the blocks of one line apart, and each compiler numbers them in its own way.
 */
#pragma once

#include "compiler/feedback.h"

typedef struct {
    uint32_t base;    /* by which Clang looks a count up */
    uint32_t repeats; /* how many iterations of the source one execution stands for; 0 for 1 */
    uint32_t copy;
} LlvmDiscriminator;

LlvmDiscriminator llvm_discriminator_decode(uint32_t discriminator);

/*
 * Leaves only discriminators that the reader understands. Flow-sensitive copies are added up, and a
 * function that the other compiler built keeps the lines that need none. Fails on pseudo-probes.
 */
bool feedback_fit_discriminators(Feedback *feedback, Producer reader, GError **error);

/* The share of the counts that are of code which the other compiler built. */
double feedback_share_of_other(const Feedback *feedback, Producer reader);

static inline bool producer_differs(Producer producer, Producer reader)
{
    return producer != PRODUCER_UNKNOWN && producer != reader;
}
