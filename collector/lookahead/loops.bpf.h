/*
 * The two loops that drive the interpreter in the kernel. The verifier must see that a loop ends.
 *
 * The bounded loop counts its turns, and its body is a global function. The verifier checks such a
 * function once, whoever calls it, so its work is the sum of the bodies, alike on every kernel.
 *
 * The may_goto loop makes no calls, and is faster. But the verifier must walk it until its states
 * repeat, and whether they do depends on the kernel and on how Clang has used the stack. So the
 * loader tries it only on recent kernels, and can do without it.
 */
#pragma once

#include "collector/interpreter/interpreter.h"

enum {
    ADVANCES_PER_CALL = 4, /* each costs the verifier up to 45,000 instructions */
    CALLS_PER_LOOP = 192,  /* squared, it is more than any budget needs */
};

/* Global too, so that the verifier enters it in one state only. */
OUT_OF_LINE int run_may_goto(Machine *machine)
{
    const CodeCache *cache = machine ? platform_code_cache(machine) : 0;
    if (!cache)
        return 0;
    Position position = machine_resume(machine);
    do {
        /* may_goto, which Clang before 19 cannot assemble. */
        __asm__ goto(
            "1: .byte 0xe5, 0; .long ((%l[out] - 1b - 8) / 8) & 0xffff; .short 0" :: ::out);
    } while (machine_advance(machine, cache, &position));
out:
    machine_suspend(machine, position);
    return 0;
}

/* This and the next say whether to go on. */
OUT_OF_LINE int run_some(Machine *machine)
{
    const CodeCache *cache = machine ? platform_code_cache(machine) : 0;
    if (!cache)
        return false;
    bool goes_on = true;
#pragma nounroll
    for (int i = 0; i < ADVANCES_PER_CALL && goes_on; i++) {
        Position position = machine_resume(machine);
        goes_on = machine_advance(machine, cache, &position);
        machine_suspend(machine, position);
    }
    return goes_on;
}

OUT_OF_LINE int run_many(Machine *machine)
{
#pragma nounroll
    for (int i = 0; i < CALLS_PER_LOOP; i++)
        if (!run_some(machine))
            return false;
    return true;
}

INLINE int run_bounded(Machine *machine)
{
#pragma nounroll
    for (int i = 0; i < CALLS_PER_LOOP && run_many(machine); i++)
        continue;
    return 0;
}
