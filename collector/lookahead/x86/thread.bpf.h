/* Where Linux keeps the state of a thread on x86-64. */
#pragma once

#include <linux/bpf.h>

#include <bpf/bpf_core_read.h>
#include <bpf/bpf_helpers.h>

#include "collector/interpreter/arch.h"

enum {
    PAGE_BITS = 12,
    KERNEL_RING = 0,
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
struct thread_struct {
    unsigned long fsbase;
    struct fpu fpu; /* from Linux 6.16, it follows the task_struct instead */
};
struct task_struct___x86 {
    struct thread_struct thread;
};
#pragma clang attribute pop

INLINE __u64 fs_base(const Registers *registers)
{
    (void)registers;
    return ((struct task_struct___x86 *)bpf_get_current_task_btf())->thread.fsbase;
}

INLINE bool interrupted_user_code(const Registers *registers)
{
    return registers->cs % 4 != KERNEL_RING;
}

/* Whether a thread that is off the CPU would hit a breakpoint on its next instruction at once. */
INLINE bool would_hit_breakpoint(const Registers *registers)
{
    bool is_in_system_call = (long)registers->orig_rax != -1;
    return !is_in_system_call && !(registers->eflags & RESUME_FLAG);
}

/* Copies what the last context switch saved of the current thread. */
INLINE bool read_saved_vectors(SavedVectors *saved)
{
    struct task_struct___x86 *task = (void *)bpf_get_current_task();
    struct fpu *fpu = (void *)task + bpf_core_type_size(struct task_struct___x86);
    if (bpf_core_field_exists(task->thread.fpu))
        fpu = &task->thread.fpu;
    struct fpstate *state = BPF_CORE_READ(fpu, fpstate);
    __u64 size = BPF_CORE_READ(state, size);
    return size >= __builtin_offsetof(SavedVectors, later) &&
           !bpf_probe_read_kernel(saved, size < sizeof *saved ? size : sizeof *saved, &state->regs);
}
