/* What the BPF program and user space tell each other, beside the traces. */
#pragma once

#include <linux/types.h>
#include <stdbool.h>

enum {
    /* Each sample pays for a tick and starts cold, so longer is better. But interrupts are off. */
    SAMPLE_TIME_LIMIT_NS = 80000,
    ACCOUNTS = 256,
    MAX_FILTER_ENTRIES = 1 << 16,
    CHANCES = 1 << 16,
    DEFERRALS = 256,
    PREEMPT_RING_BYTES = 4096, /* the smallest that a ring can be */
};

/* What an entry of the filter names; see filter.bpf.h. */
typedef enum {
    FILTER_CGROUP,  /* by its id, with the cgroups below it */
    FILTER_PROCESS, /* by its id in the loader's pid namespace */
    FILTER_PROGRAM, /* by its file's key: each process that runs it */
} FilterKind;

typedef struct {
    __u64 kind, id;
} FilterKey;

typedef struct {
    __u16 account;
    bool has_children; /* that are targets too */
    bool awaits_exec;  /* until then it runs our own code */
} FilterEntry;

/* Totals over the targets that share one budget. */
typedef struct {
    __u64 cpu_ns; /* what their ticks stand for, in the kernel too */
    __u64 ticks, admitted;
    __u64 dropped, wakeups, run_ns, overlong;
    __u64 forks_ns; /* the cost of following their forks and exits */
    __u64 failures; /* samples that wanted the vector registers since the last that got them */
    __u64 skipped;  /* how many ticks in CHANCES are not admitted; user space sets it */
} Account;

/* The totals of one CPU, and the state of its burst. */
typedef struct {
    __u64 ticks, other_ticks; /* the latter interrupted a task that is no target */
    __u64 busy_ns, events;    /* its time that was not idle, and its hardware counter */
    __u64 sampled_ns, drawn_ns, draw;
} CpuState;

/* Asks a preemptor for a breakpoint; see deferral.bpf.h. */
typedef struct {
    __u64 address, deferred_ns;
    __u32 tid, deferral;
} PreemptRequest;

/* The period of a timer also tells the program how many timers take turns on its CPU. */
enum {
    BREAKPOINT_PERIOD = 1, /* which no timer has */
    MAX_BURST = 64,
};

static inline __u64 timer_period(__u64 mean_gap_ns, __u32 burst)
{
    return mean_gap_ns * burst / MAX_BURST * MAX_BURST + burst - 1;
}

static inline __u64 timer_mean_gap_ns(__u64 period)
{
    return period / (period % MAX_BURST + 1);
}
