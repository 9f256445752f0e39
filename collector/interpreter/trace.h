/* What one look-ahead found. Shared with the BPF program. */
#pragma once

#include <stdbool.h>

#include "collector/interpreter/code_tables.h"
#include "collector/interpreter/mapping.h"

enum {
    TRACE_MAX_JUMPS = 8192,
    TRACE_MAX_UNPROVEN = 8,
    MAX_NOTED_STRIDE = 2047,
    MAX_SINGLE_STRIDE = 8, /* a function may run only twice in a sample */
    SAMPLES_PER_WATCHED = 8,
};

/* See lookahead/deferral.bpf.h. */
typedef enum {
    ATTEMPT_ONLY,
    ATTEMPT_DEFERRED, /* a retry may follow */
    ATTEMPT_RETRY,    /* in place of the thread's last deferred trace */
} TraceAttempt;

/* A taken branch. Positions stand for addresses, so no data can leave as a branch target. */
typedef struct {
    __u32 from, to;
} TraceJump;

typedef enum {
    NOTE_OF_LOAD,
    NOTE_OF_PREFETCH,
    NOTE_OF_SELECT,
} NoteKind;

/* What a watched look-ahead (watch.h) saw the instruction at `from` do. It stands for a `to`. */
typedef union {
    __u32 word;
    struct {
        __u32 kind : 2;
        __u32 holds : 1; /* the condition of a select; or that an access touched a new line */
        __u32 size : 3;  /* in bytes, less 1 */
        __u32 distance_bits : 6; /* how far it is from that instruction's last access */
        __s32 stride : 12;       /* that distance, if it may be a stride; else 0 */
    };
} TraceNote;

static inline bool jump_is_note(TraceJump jump)
{
    return jump.to >= POSITION_LIMIT;
}

/* A segment that is not one mapping of its file, so that its bytes may differ from the file's. */
typedef struct {
    __u64 file, tag;
    __u64 base, bias; /* its address, and that less its offset in the file */
    __u32 position, size;
} UnprovenSegment;

typedef struct {
    __u64 wanted_file;    /* the key of the file that holds undecoded code, or 0 */
    __u64 wants_hashes;   /* of its pages, because the process runs a copy */
    __u64 wanted_offset;  /* where in the file */
    __u64 wanted_address; /* where in the process; also set for a start in code without a file */
    __u64 wanted_page;    /* the page of any code that could not be entered, or 0 */
    __u64 wanted_tag;     /* of the mapping that holds that page */
    __u64 period_ns;
    __u32 account; /* whose budget paid for it */
    __u32 pid, tid;
    __u32 generation; /* of the code tables */
    __u32 steps;      /* micro-ops that ran */
    __u32 end;        /* the Counter that says why: an ENDED one, or a LOST one if nothing ran */
    __u32 first;      /* the position of its first instruction, or NO_POSITION if nothing ran */
    __u32 last;       /* that of the first instruction that did not run */
    __u32 lines, divisions; /* how many it read and made, for the estimate of its duration */
    __u32 cpu_to_preempt;   /* 1 more than the number of a CPU that lacked a preemptor, or 0 */
    __u32 attempt;          /* a TraceAttempt */
    __u32 jump_count, note_count; /* the first includes the second */
    __u32 unproven_count;
    UnprovenSegment unproven[TRACE_MAX_UNPROVEN];
    TraceJump jumps[TRACE_MAX_JUMPS];
} Trace;

/* What a trace stands for. One of the two is 0. */
typedef struct {
    double cpu_ns;     /* or cycles: it is divided by the time that the trace takes */
    double executions; /* of the whole trace */
} TraceWorth;

static inline bool trace_wants_file(const Trace *trace)
{
    return trace->wanted_file && trace->wanted_file != VDSO_FILE;
}

static inline __u64 trace_size(__u64 jump_count)
{
    return __builtin_offsetof(Trace, jumps) + jump_count * sizeof(TraceJump);
}
