/* What the BPF programs and their loader tell each other, beside the traces. */
#pragma once

#include <linux/types.h>
#include <stdbool.h>

enum {
    ACCOUNTS = 256,
    PERIOD_GRAIN = 2 * ACCOUNTS,
    DEFERRALS = 256,
    BELL_BYTES = 4096, /* the smallest ring */
    EARLY_TICK_PLACES = 1 << 14,
    BREAKPOINT_PERIOD = 1, /* which no timer has */
};

/* Totals over the samples of the timers that one controller paces. */
typedef struct {
    __u64 samples, dropped, wakeups, ignored_ticks, run_ns, overlong;
    __u64 deferred, resumed;
    __s64 doubt; /* grows with samples that end at an unknown value, and falls with the rest */
    __s64 deferrals_owed;
    __s64 failures; /* deferrals since the last that gave the vector registers */
} Account;

/* A sample that waits for its thread's breakpoint; see deferral.bpf.h. */
typedef struct {
    __u64 task, registers; /* in the kernel */
    __u64 address, period, tick_ns;
    __u64 switches;    /* the thread's when its breakpoint was confirmed, or 0 */
    __u64 fingerprint; /* of its general registers then */
} Deferral;

/* What a bell rings with. */
typedef struct {
    __u64 address, tick_ns;
    __u32 tid, deferral;
} Nudge;

/* A timer's period names its account: unlike a BPF cookie, it passes to threads that inherit it. */
static inline __u64 period_for_account(__u64 period, __u32 account)
{
    return period / PERIOD_GRAIN * PERIOD_GRAIN + 2 * (__u64)account + 1;
}

/* Every other period is odd. */
static inline __u64 early_period(__u64 period, __u32 account)
{
    return period_for_account(period, account) - 1;
}

static inline bool period_is_early(__u64 period)
{
    return period % 2 == 0;
}

static inline __u32 account_of_period(__u64 period, __u32 is_shared)
{
    return is_shared ? period / 2 % ACCOUNTS : 0;
}

typedef struct {
    /* From the loader. */
    __u64 key_seed;  /* so that no one can make two files with one key */
    __u32 is_shared; /* else there is only the first account */
    __u32 time_limit_ns;
    __u32 pid_level; /* the depth of the loader's pid namespace; `identify` sets it */
    __u32 spare_machine;

    Account accounts[ACCOUNTS];
    /* By the thread's id. Threads that share a place share one sample. */
    __u8 wants_early_tick[EARLY_TICK_PLACES];

    /* The question and the answer of `identify`, about the address space of its caller. */
    __u64 asked_address, answered_key;

    /* What `replay` starts from. */
    __u64 budget;
    struct {
        __u64 rax, rcx, rdx, rbx, rsp, rbp, rsi, rdi, r8, r9, r10, r11, r12, r13, r14, r15;
        __u64 rip, eflags, cs;
    } registers;
} Control;
