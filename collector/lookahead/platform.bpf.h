/* Runs the interpreter in the kernel: its view of the thread, and the loops that drive it. */
#pragma once

#include "collector/interpreter/interpreter.h"
#include "collector/lookahead/mappings.bpf.h"

/* The kernel offers its probes only to programs whose licence is compatible with its own. */
char licence[] SEC("license") = "GPL";

#define ARRAY_OF(Type)                                                                             \
    struct {                                                                                       \
        __uint(type, BPF_MAP_TYPE_ARRAY);                                                          \
        __uint(map_flags, BPF_F_MMAPABLE);                                                         \
        __uint(max_entries, 1);                                                                    \
        __uint(key_size, sizeof(__u32));                                                           \
        __uint(value_size, sizeof(Type));                                                          \
    }

ARRAY_OF(CodeCache) code_caches SEC(".maps");

INLINE void *element(void *array, __u32 index)
{
    return bpf_map_lookup_elem(array, &index);
}

INLINE KernelCopies *kernel_copies(Machine *machine)
{
    _Static_assert(sizeof(KernelCopies) <= sizeof machine->scratch, "no room");
    return (KernelCopies *)machine->scratch;
}

INLINE bool platform_find_mapping(Machine *machine, __u64 address)
{
    return kernel_find_mapping(address, false, kernel_copies(machine), &machine->found);
}

INLINE bool platform_read(Machine *machine, __u64 address, void *bytes, __u32 size)
{
    (void)machine;
    return bpf_probe_read_user(bytes, size, (const void *)address) == 0;
}

INLINE __s64 platform_ns_left(const Machine *machine)
{
    return machine->deadline_ns - bpf_ktime_get_ns();
}

INLINE const CodeCache *platform_code_cache(const Machine *machine)
{
    (void)machine;
    return element(&code_caches, 0);
}

/*
 * The verifier must see that the interpreter's loop ends, and there are two ways to show it.
 *
 * The bounded loop counts its turns, and its body is a global function. The verifier checks such a
 * function once, whoever calls it, so its work is the sum of the bodies, alike on every kernel.
 *
 * The may_goto loop makes no calls, and is faster. But the verifier must walk it until its states
 * repeat, and whether they do depends on the kernel and on how Clang has used the stack. So the
 * loader tries it only on recent kernels, and can do without it.
 */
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

/* After machine_reset(). `run` is run_may_goto() or run_bounded(). */
INLINE void look_ahead(Machine *machine, const Registers *registers, int (*run)(Machine *))
{
    const CodeCache *cache = platform_code_cache(machine);
    kernel_forget_nodes(kernel_copies(machine));
    if (cache && machine_enter(machine, cache, registers))
        run(machine);
}
