/*
 * Deferral: taking a sample again with the vector registers known.
 *
 * At a tick those registers are still in the CPU, where BPF cannot read them, so a look-ahead
 * starts with them unknown. If it soon ends at an unknown value, we mark its trace as deferred and
 * have the kernel save the registers, which it does only at a context switch:
 *
 * 1. The tick fills in a Deferral and wakes the preemptor of its CPU (preemptors.h). That thread
 *    takes the CPU from the sampled one before it has returned to user code.
 * 2. The preemptor sets a hardware breakpoint on the thread's next instruction, has
 *    deferral_confirm() check that the thread still stands there, and sleeps again.
 * 3. The thread comes back and hits the breakpoint, which runs the same BPF program as a tick.
 *    The trace of this retry takes the place of the deferred one (source.c).
 *
 * The saved registers are the thread's present ones if it has run no instruction since they were
 * saved. Step 2 shows that: the thread was off the CPU, and the next thing that it would do was to
 * hit the breakpoint. Only a signal can come in between, and its handler might reach the same
 * address. So step 3 also requires that there has been no further context switch, and that the
 * general registers are the same.
 *
 * If any check fails, or the breakpoint is never hit, the deferred trace stands. It must be neither
 * dropped nor replaced by a sample from a later visit to the same address: it was chosen for the
 * way that it went, so either would make the branches that lead to an unknown value seem rarer.
 */
#pragma once

#include "collector/interpreter/trace.h"
#include "collector/lookahead/control.h"
#include "collector/lookahead/mappings.bpf.h"

enum {
    FIRST_NORMAL_PRIORITY = 100, /* the kernel's MAX_RT_PRIO */
    /* A thread that has had a breakpoint pays up to 0.5 microseconds more for each switch. */
    LEAST_NS_BETWEEN_SLEEPS = 400000,
    SLEEPS_AT_START = 64,
};

typedef struct {
    __u64 task, registers; /* addresses in the kernel; `task` is 0 once the breakpoint is hit */
    __u64 worth, account, deferred_ns;
    __u64 fingerprint; /* of the thread's general registers and next instruction at the tick */
    __u64 switches;    /* its count of them when its breakpoint was confirmed, or 0 */
} Deferral;

/* By the thread's id. A thread that takes the place of another makes that one's retry fail. */
static Deferral deferrals[DEFERRALS];

INLINE Deferral *deferral_at(__u64 index)
{
    OPAQUE(index);
    return &deferrals[index % DEFERRALS];
}

INLINE __u64 switches_of(struct task_struct *task)
{
    return BPF_CORE_READ(task, nvcsw) + BPF_CORE_READ(task, nivcsw);
}

INLINE __u64 fingerprint(const Registers *registers)
{
    const __u64 words[] = {arch_next_instruction(registers), GENERAL_REGISTERS_OF(registers)};
    __u64 hash = 0;
#pragma unroll
    for (unsigned i = 0; i < sizeof words / sizeof *words; i++)
        hash = mix(hash, words[i]);
    return hash;
}

/* No preemptor can take the CPU from a real-time thread, and debuggers need breakpoints. */
INLINE bool deferral_is_allowed(void)
{
    const struct task_struct *task = bpf_get_current_task_btf();
    return task->prio >= FIRST_NORMAL_PRIORITY && !task->ptrace &&
           task->nvcsw < SLEEPS_AT_START + task->se.sum_exec_runtime / LEAST_NS_BETWEEN_SLEEPS;
}

INLINE void deferral_begin(const PreemptRequest *request, const Trace *trace, __u64 fingerprint_now)
{
    struct task_struct *task = bpf_get_current_task_btf();
    *deferral_at(request->deferral) = (Deferral){
        .task = (__u64)task,
        .registers = bpf_task_pt_regs(task),
        .worth = trace->period_ns,
        .account = trace->account,
        .deferred_ns = request->deferred_ns,
        .fingerprint = fingerprint_now,
    };
}

/* Switches are counted before and after the rest is read, to prove that it did not run. */
INLINE void deferral_confirm(Deferral *deferral)
{
    struct task_struct *task = (void *)deferral->task;
    __u64 switches = switches_of(task);
    Registers registers;
    bpf_probe_read_kernel(&registers, sizeof registers, (void *)deferral->registers);
    __u8 is_on_cpu = true;
    bpf_core_read(&is_on_cpu, sizeof is_on_cpu, &task->on_cpu);
    if (!is_on_cpu && switches_of(task) == switches &&
        fingerprint(&registers) == deferral->fingerprint && would_hit_breakpoint(&registers))
        deferral->switches = switches;
}

INLINE bool deferral_has_vectors(const Deferral *deferral, __u64 fingerprint_now)
{
    return deferral->switches && deferral->fingerprint == fingerprint_now &&
           deferral->switches == switches_of((void *)bpf_get_current_task());
}
