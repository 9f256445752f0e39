/* Runs the interpreter in the kernel from given registers, on the calling thread's memory. */
#include "collector/lookahead/platform.bpf.h"

/* The skeleton declares these for user space, where Registers is another type that begins alike. */
__u64 start[sizeof(Registers) / sizeof(__u64)];
__u32 budget;
bool is_watched;
Machine replayed;

INLINE int replay(int (*run)(Machine *))
{
    machine_reset(&replayed, (const Registers *)start, budget, is_watched);
    replayed.deadline_ns = ALL_BITS / 2;
    look_ahead(&replayed, (const Registers *)start, run);
    return 0;
}

SEC("raw_tp") int replay_may_goto(void)
{
    return replay(run_may_goto);
}

SEC("raw_tp") int replay_bounded(void)
{
    return replay(run_bounded);
}
