/*
 * The vDSO's routines branch on the clock, so no look-ahead can follow them. But what they do for
 * their caller is fixed: each is replaced by micro-ops that do that, with unknown results.
 */
#pragma once

#include "collector/interpreter/translate.h"

/* The offset after its last entry that has a summary. All 64-bit processes have the same vDSO. */
uint32_t vdso_summarized_size(void);

/* Fails if no such routine begins at the offset. */
bool vdso_summarize(uint32_t offset, Block *block);
