/*
 * What the plugin knows of single instructions. Its file of hints is an array of these, sorted by
 * their first place. They go by line and not by mark, because the passes that use them run after
 * inlining, and under link-time optimization in the link.
 */
#pragma once

#include "base/instruction.h"

enum {
    HINT_PLACES = 4,
};

typedef struct {
    uint32_t places[HINT_PLACES]; /* its own, then those of the calls that were inlined, then 0 */
    InstructionProfile profile;
} Hint;

/* Of a line in a function, counted from its first. Never 0. */
uint32_t hint_place(const char *function, uint32_t offset);

/*
 * Adds an instruction to the sum of those that come from one statement. Times add up, and the rest
 * is weighed by the runs. `sum` starts as all zeros.
 */
void hint_add(InstructionProfile *sum, const InstructionProfile *instruction);
