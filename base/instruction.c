#include "base/instruction.h"

#include <math.h>

/* docs/stalls.md explains these. */
#define LEAST_SPREAD (3 << 20)
#define LEAST_FRESH 0.125
#define LEAST_TIME 0.01
#define LEAST_STRIDED 0.4
#define LEAST_MISSED 0.2

enum {
    LEAST_RUNS = 16,
    LEAST_RUNS_TO_PREDICT = 200,
};

const char *const instruction_kind_names[INSTRUCTION_KINDS] = {
    "any", "load", "prefetch", "move-if-equal", "move-if-less", "branch"};

static double share(double part, double whole)
{
    return whole > 0 ? fmin(part / whole, 1) : 0;
}

InstructionProfile instruction_profile_of(const InstructionTally *tally, double time)
{
    double runs = (double)tally->runs;
    InstructionProfile profile = {
        .address = tally->address,
        .kind = tally->kind,
        .size = tally->size,
        .stride = tally->stride,
        .runs = tally->runs,
        .spread = floor(exp2(MAX_SPREAD_BITS * share((double)tally->spread_bits,
                                                     MAX_SPREAD_BITS * (double)tally->fresh))),
        .time = share(tally->time, time),
        .fresh = share((double)tally->fresh, runs),
        .strided = share((double)tally->strided, runs),
        .held = share((double)tally->held, runs),
    };
    /* A processor does no worse than to expect the commoner outcome each time. */
    profile.missed = fmin(share((double)tally->missed, runs), instruction_balance(&profile));
    return profile;
}

bool instruction_is_scattered(const InstructionProfile *instruction)
{
    return instruction->runs >= LEAST_RUNS && instruction->spread >= LEAST_SPREAD &&
           instruction->fresh >= LEAST_FRESH && !instruction_is_strided(instruction);
}

bool instruction_stalls(const InstructionProfile *instruction)
{
    return instruction_is_scattered(instruction) &&
           (instruction->time >= LEAST_TIME || instruction->kind == INSTRUCTION_PREFETCH);
}

bool instruction_is_strided(const InstructionProfile *instruction)
{
    return instruction->runs >= LEAST_RUNS && instruction->stride != 0 &&
           instruction->strided >= LEAST_STRIDED;
}

bool instruction_is_unpredictable(const InstructionProfile *instruction)
{
    return instruction->runs >= LEAST_RUNS_TO_PREDICT && instruction->missed >= LEAST_MISSED;
}

double instruction_balance(const InstructionProfile *instruction)
{
    return fmin(instruction->held, 1 - instruction->held);
}
