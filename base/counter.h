/*
 * What a recording counts beside its branches: effort, why samples ended, and every loss.
 * Databases store the names, so a name never changes its meaning.
 */
#pragma once

typedef enum {
    COUNTER_GROUP_TOTAL,
    COUNTER_GROUP_ENDED, /* why a sample that was kept ended */
    COUNTER_GROUP_LOST,  /* samples that gave nothing */
    COUNTER_GROUP_CUT,   /* other damage, which is not counted in samples */
} CounterGroup;

/* X(identifier, group, name, description) */
#define COUNTERS(X)                                                                                \
    X(SAMPLES, TOTAL, "samples", "samples kept")                                                   \
    X(EDGES, TOTAL, "edges", "edges observed")                                                     \
    X(CPU_NS, TOTAL, "cpu_ns", "CPU time of the program")                                          \
    X(OVERHEAD_NS, TOTAL, "overhead_ns", "time taken from the program")                            \
    X(LONG_SAMPLES, TOTAL, "long_samples", "held interrupts off for 100 microseconds or more")     \
    X(OTHER_TICKS, TOTAL, "other_ticks", "ticks that interrupted other tasks")                     \
    X(OTHER_OVERHEAD_NS, TOTAL, "other_overhead_ns", "time that those took from them")             \
    X(HELD_BACK_NS, TOTAL, "held_back_ns", "budget left unused, to limit the rate of ticks")       \
    X(ENDED_BUDGET, ENDED, "budget", "ran to the full budget")                                     \
    X(ENDED_UNKNOWN_BRANCH, ENDED, "unknown_branch", "a branch on an unknown value")               \
    X(ENDED_UNKNOWN_STORE, ENDED, "unknown_store", "a store to an unknown address")                \
    X(ENDED_SYSTEM_CALL, ENDED, "system_call", "a system call")                                    \
    X(ENDED_SPIN_WAIT, ENDED, "spin_wait", "a wait for another thread")                            \
    X(ENDED_INSTRUCTION, ENDED, "instruction", "an instruction that cannot be followed")           \
    X(ENDED_FAULT, ENDED, "fault", "an access or a division that may fault")                       \
    X(ENDED_DEVICE, ENDED, "device", "an access to device memory")                                 \
    X(ENDED_ALIAS, ENDED, "alias", "memory that is mapped twice")                                  \
    X(ENDED_MEMORY_FULL, ENDED, "memory_full", "touched too much memory")                          \
    X(ENDED_NOT_DECODED, ENDED, "not_decoded", "reached code that was not decoded yet")            \
    X(ENDED_FOREIGN_CODE, ENDED, "foreign_code", "reached code that no file describes")            \
    X(ENDED_BUFFER_FULL, ENDED, "buffer_full", "filled the trace buffer")                          \
    X(LOST_NOT_DECODED, LOST, "warm_up", "began in code that was not decoded yet")                 \
    X(LOST_NO_FILE, LOST, "no_file", "in code with no file, such as JIT output or the vDSO")       \
    X(LOST_MODIFIED, LOST, "modified_code", "in code that differs from its file")                  \
    X(LOST_UNCHECKED, LOST, "unchecked_code", "in moved code whose memory could not be read")      \
    X(LOST_BAD_FILE, LOST, "bad_file", "in a file that is damaged or cannot be opened")            \
    X(LOST_NOT_64_BIT, LOST, "not_64_bit", "in 32-bit code")                                       \
    X(LOST_UNTRACEABLE, LOST, "untraceable", "in a process that must not be traced")               \
    X(LOST_WOULD_DISTURB, LOST, "would_disturb", "skipped, so as not to end a system call early")  \
    X(LOST_TOO_BRIEF, LOST, "too_brief", "in spells of work that were too brief to stop")          \
    X(LOST_OVERFLOW, LOST, "overflow", "came faster than they could be processed")                 \
    X(LOST_DEFERRED, LOST, "deferred", "waited in vain for a breakpoint (in old recordings)")      \
    X(LOST_NO_STACK, LOST, "no_stack", "came without a branch stack")                              \
    X(LOST_OTHER_EVENT, LOST, "other_event", "of an event that is weighted differently")           \
    X(LOST_DAMAGED, LOST, "damaged_record", "in a record that is damaged")                         \
    X(LOST_DECODER, LOST, "decoder_failed", "were with a decoder that crashed or hung")            \
    X(LOST_UNSTORED, LOST, "unstored", "waited too long for a full or locked database")            \
    X(CUT_EMPTY_BRANCH, CUT, "empty_branch", "branch records that were empty")                     \
    X(CUT_KERNEL_BRANCH, CUT, "kernel_branch", "branches in, into or out of the kernel")           \
    X(CUT_FOREIGN_BRANCH, CUT, "foreign_branch", "branches in code that no file describes")        \
    X(CUT_WRONG_PATH, CUT, "wrong_path", "branches that were only speculated")                     \
    X(CUT_REPEATED_BRANCH, CUT, "repeated_branch", "newest branches, which the processor repeats") \
    X(CUT_MISFIT_BRANCH, CUT, "misfit_branch", "branches that do not fit the code")                \
    X(CUT_UNREAD_BRANCH, CUT, "unread_branch", "taken branches kept without their paths")          \
    X(CUT_THROTTLED, CUT, "throttled", "pauses that the kernel imposed on sampling")               \
    X(CUT_NO_EVENT, CUT, "no_event", "failures to open a perf event again")                        \
    X(CUT_MISSED_PROCESS, CUT, "missed_process", "new processes that there was no room to follow") \
    X(CUT_TRUNCATED, CUT, "truncated_input", "imported files that were cut short")                 \
    X(CUT_RANGE, CUT, "bad_range", "paths split at code that does not fit or has no file")

typedef enum {
#define X(identifier, group, name, description) COUNTER_##identifier,
    COUNTERS(X)
#undef X
    COUNTER_COUNT
} Counter;

typedef struct {
    CounterGroup group;
    const char *name;
    const char *description;
} CounterInfo;

extern const CounterInfo counter_info[COUNTER_COUNT];
