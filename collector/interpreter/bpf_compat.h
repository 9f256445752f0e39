/*
 * The interpreter is one source, compiled both for BPF and for user space. These macros hide what
 * BPF's instruction set and its verifier ask of that source.
 */
#pragma once

#include <linux/types.h>
#include <stdbool.h>

#define INLINE static inline __attribute__((always_inline, unused))

#define UNLIKELY(condition) __builtin_expect(!!(condition), 0)

/*
 * Makes the compiler forget what it knows of a variable. It then keeps a mask that it could prove
 * needless but the verifier cannot, and does not turn branch-free arithmetic back into a branch.
 */
#define OPAQUE(variable) __asm__ volatile("" : "+r"(variable))

/* BPF has no conditional move, so these two stand in for one. All ones if below 2^63 and not 0. */
INLINE __u64 mask_if(__u64 number)
{
    number = -number;
    OPAQUE(number);
    return (__s64)number >> 63;
}

INLINE __u64 choose(__u64 mask, __u64 then, __u64 otherwise)
{
    return otherwise ^ ((then ^ otherwise) & mask);
}

/* x86 keeps stores in order, so only the compiler must be told. BPF has no fence before 6.15. */
#define RELEASE_FENCE() __asm__ volatile("" ::: "memory")

#ifdef __bpf__
/*
 * A global function is verified once, not at each call. It must test its pointers for NULL. It is
 * weak so that its callers, like the verifier, know nothing of its result, and keep their masks.
 */
#define OUT_OF_LINE __attribute__((noinline, weak))

/*
 * BPF has no jump tables, and in the compiler's tree of tests for a switch any test may be
 * mispredicted. If the switch's argument first passes through a row of these, the compiler makes a
 * chain of tests in that order, of which at most one is mispredicted.
 */
#define TRY_FIRST(operation, name)                                                                 \
    do {                                                                                           \
        if ((operation) == UOP_##name)                                                             \
            return UOP_##name;                                                                     \
        OPAQUE(operation);                                                                         \
    } while (0)

/* Before a loop that would make the program larger if it were unrolled. */
#define KEEP_LOOP _Pragma("nounroll")

/* The verifier allows unaligned words, but a compiler that knew of them would go byte by byte. */
typedef __u64 __attribute__((may_alias)) UnalignedWord;
#else
#define OUT_OF_LINE static __attribute__((noinline, unused))
#define TRY_FIRST(operation, name) (void)0
#define KEEP_LOOP
typedef __u64 __attribute__((aligned(1), may_alias)) UnalignedWord;
#endif
