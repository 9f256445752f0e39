#include "compiler/profile/hint.h"

#include <math.h>
#include <string.h>
#include <xxhash.h>

/* Clones add a suffix, and only some of DWARF's names have a template's arguments. */
uint32_t hint_place(const char *function, uint32_t offset)
{
    return (uint32_t)XXH3_64bits_withSeed(function, strcspn(function, ".<"), offset) ?: 1;
}

void hint_add(InstructionProfile *sum, const InstructionProfile *instruction)
{
    double all = (double)sum->runs + (double)instruction->runs;
    double part = all > 0 ? (double)instruction->runs / all : 0;
    if (part * instruction->strided > (1 - part) * sum->strided)
        sum->stride = instruction->stride;
    sum->kind = instruction->kind;
    sum->runs = (uint64_t)fmin(all, 0x1p62);
    sum->time += instruction->time;
    sum->spread = pow(sum->spread, 1 - part) * pow(instruction->spread, part);
    sum->fresh += part * (instruction->fresh - sum->fresh);
    sum->strided += part * (instruction->strided - sum->strided);
    sum->held += part * (instruction->held - sum->held);
    sum->missed += part * (instruction->missed - sum->missed);
}
