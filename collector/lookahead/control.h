/* What the BPF program and user space tell each other, beside the traces. */
#pragma once

#include <linux/types.h>
#include <stdbool.h>

enum {
    /* Each sample pays for a tick and starts cold, so longer is better. But interrupts are off. */
    SAMPLE_TIME_LIMIT_NS = 85000,
    ACCOUNTS = 256,
    DEFERRALS = 256,
    PREEMPT_RING_BYTES = 4096, /* the smallest that a ring can be */
};

/* Totals over the samples of one sampling group. */
typedef struct {
    __u64 samples, dropped, wakeups, ignored_ticks, run_ns, overlong;
    __u64 failures; /* samples that wanted the vector registers since the last that got them */
} Account;

/* Asks a preemptor for a breakpoint; see deferral.bpf.h. */
typedef struct {
    __u64 address, deferred_ns;
    __u32 tid, deferral;
} PreemptRequest;

/*
 * The period of a perf event tells the program what the event is for. A BPF cookie could not, since
 * it does not pass to the threads that inherit the event. The lowest bit is clear for an early
 * timer (timer.h), and the bits above it are the number of the account.
 */
enum {
    BREAKPOINT_PERIOD = 1, /* which no timer has */
    PERIOD_GRAIN = 2 * ACCOUNTS,
};

static inline __u64 period_for_account(__u64 period, __u32 account)
{
    return period / PERIOD_GRAIN * PERIOD_GRAIN + 2 * (__u64)account + 1;
}

static inline __u64 early_period(__u64 period, __u32 account)
{
    return period_for_account(period, account) - 1;
}

static inline bool period_is_early(__u64 period)
{
    return period % 2 == 0;
}

/* Unless the program is shared among several groups, there is only the first account. */
static inline __u32 account_of_period(__u64 period, bool is_shared)
{
    return is_shared ? period / 2 % ACCOUNTS : 0;
}
