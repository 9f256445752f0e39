/*
 * BPF can read the vector registers only where a context switch has saved them. So a tick may put
 * its sample off: it rings for this CPU's nudger (nudgers.h), which displaces the thread and sets a
 * breakpoint on its next instruction. When that is hit, what was saved is still true.
 */
#pragma once

#include "collector/interpreter/x86/saved_vectors.h"
#include "collector/lookahead/control.h"
#include "collector/lookahead/kernel.bpf.h"

enum {
    RESUME_FLAG = 1 << 16, /* with which an instruction passes its breakpoint */
};

#pragma clang attribute push(__attribute__((preserve_access_index)), apply_to = record)
struct fpstate {
    unsigned int size;
    union fpregs_state {
        __u8 first;
    } regs;
};
struct fpu {
    struct fpstate *fpstate;
};
struct thread_struct___before_6_16 {
    struct fpu fpu;
};
#pragma clang attribute pop

INLINE __u64 switches_of(struct task_struct *task)
{
    return BPF_CORE_READ(task, nvcsw) + BPF_CORE_READ(task, nivcsw);
}

INLINE struct fpu *current_fpu(void)
{
    struct task_struct *task = (void *)bpf_get_current_task();
    struct thread_struct___before_6_16 *thread = (void *)&task->thread;
    if (bpf_core_field_exists(thread->fpu))
        return &thread->fpu;
    return (void *)task + bpf_core_type_size(struct task_struct);
}

/* After machine_reset(), when the room for lines of memory is still free to hold a copy. */
OUT_OF_LINE int load_saved_vectors(Machine *machine)
{
    struct fpu *fpu = current_fpu();
    struct fpstate *state = BPF_CORE_READ(fpu, fpstate);
    __u64 size = BPF_CORE_READ(state, size);
    if (!machine || size < __builtin_offsetof(SavedVectors, later))
        return 0;
    SavedVectors *saved = (SavedVectors *)machine->bytes;
    if (bpf_probe_read_kernel(saved, size < sizeof *saved ? size : sizeof *saved, &state->regs))
        return 0;
    machine_set_vectors(machine, saved, (LaterPlaces){0});
    return 0;
}

INLINE void deferral_begin(Deferral *deferral, __u64 address, __u64 period, __u64 tick_ns)
{
    struct task_struct *task = bpf_get_current_task_btf();
    *deferral = (Deferral){
        .task = (__u64)task,
        .registers = bpf_task_pt_regs(task),
        .address = address,
        .period = period,
        .tick_ns = tick_ns,
    };
}

INLINE __u64 fingerprint(const struct pt_regs *r)
{
    const __u64 words[] = {r->rip, r->rax, r->rcx, r->rdx, r->rbx, r->rsp, r->rbp, r->rsi, r->rdi,
                           r->r8,  r->r9,  r->r10, r->r11, r->r12, r->r13, r->r14, r->r15};
    __u64 hash = 0;
#pragma unroll
    for (unsigned i = 0; i < sizeof words / sizeof *words; i++)
        hash = mix(hash, words[i]);
    return hash;
}

/*
 * Run once the breakpoint is set. If the thread is off the CPU and stands at it, no instruction can
 * run between the last saving of its registers and the hit. Switches are counted on both sides of
 * the look, so that it cannot have run meanwhile.
 */
INLINE void deferral_confirm(Deferral *deferral)
{
    struct task_struct *task = (void *)deferral->task;
    __u64 switches = switches_of(task);
    struct pt_regs registers;
    bpf_probe_read_kernel(&registers, sizeof registers, (void *)deferral->registers);
    __u8 is_on_cpu = true;
    bpf_core_read(&is_on_cpu, sizeof is_on_cpu, &task->on_cpu);
    if (!is_on_cpu && switches_of(task) == switches && registers.rip == deferral->address &&
        (long)registers.orig_rax == -1 && !(registers.eflags & RESUME_FLAG)) {
        deferral->fingerprint = fingerprint(&registers);
        deferral->switches = switches;
    }
}

/* A signal's handler may reach the same address, or be what a further switch has saved. */
INLINE bool deferral_has_vectors(const Deferral *deferral, __u64 fingerprint_now)
{
    return deferral->switches && deferral->fingerprint == fingerprint_now &&
           deferral->switches == switches_of((void *)bpf_get_current_task());
}
