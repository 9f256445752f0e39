/*
 * The user-space half of deferral (deferral.bpf.h). A preemptor is a thread that is bound to one
 * CPU and sleeps until a tick there wakes it. That takes the sampled thread off the CPU, so the
 * kernel saves its vector registers. The preemptor sets a breakpoint where that thread will go on,
 * and sleeps again.
 */
#pragma once

#include "collector/lookahead/sampler.h"

typedef struct Preemptors Preemptors;

/* No thread runs yet. The sampler must outlive them. */
Preemptors *preemptors_new(const Sampler *sampler);
void preemptors_free(Preemptors *preemptors);

/* Tries once for each CPU. Where it fails, samples go without the vector registers. */
void preemptors_start(Preemptors *preemptors, uint32_t cpu);

/*
 * Call it often, since even a spent breakpoint holds a debug register and adds to each context
 * switch. If one is about to be hit, its deferred trace stands.
 */
void preemptors_close_breakpoints(Preemptors *preemptors);
