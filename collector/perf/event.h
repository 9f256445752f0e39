/* What perf tells of a process, whether it came from a live ring, a perf.data file or text. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

#define ANY_PID UINT32_MAX /* also the kernel's own mappings */

enum {
    PERF_BUILD_ID_BYTES = 20, /* it keeps no more of one */
};

/* As struct perf_branch_entry. It may be unaligned. */
typedef struct __attribute__((packed, may_alias)) {
    uint64_t from, to, flags;
} BranchEntry;

enum {
    ENTRY_MISPREDICTED = 1,
    ENTRY_SPECULATION = 3 << 24,
    ENTRY_WRONG_PATH = 1 << 24, /* a value of that field */
};

typedef enum {
    EVENT_NOTHING,
    EVENT_STACK,
    EVENT_MAPPING, /* of executable memory */
    EVENT_EXEC,
    EVENT_FORK, /* of a process, not a thread */
    EVENT_EXIT, /* of a process's first thread */
    EVENT_LOSS,
    EVENT_THROTTLE,
    EVENT_DAMAGED,
    EVENT_OTHER_SAMPLE, /* of an event whose stacks cannot join the rest */
    EVENT_AUX,
} PerfEventKind;

/* The recording that a dump was written from. */
typedef struct {
    const char *id;   /* of its segment; interned */
    uint32_t overlap; /* the most stacks in which one of its branches can appear */
} DumpOrigin;

typedef struct {
    const BranchEntry *entries; /* newest first */
    size_t count;
    double period; /* 0 if not known */
    double weight; /* of each branch, where the source says so itself; else 0 */
    bool weights_by_time;
    bool has_gaps;     /* some kinds of branch were filtered out, so no two entries may be joined */
    DumpOrigin origin; /* in the first stack of a dump; else all zero */
} StackEvent;

typedef struct {
    uint64_t start, size, offset;
    uint64_t device, inode, generation;
    char build_id[2 * PERF_BUILD_ID_BYTES + 1]; /* hex, or "" */
    const char *path;
    bool is_copy; /* the memory is not the file's own, but was found to hold its text */
} MappingEvent;

/* Its pointers lead into the record that it came from. */
typedef struct {
    PerfEventKind kind;
    uint32_t pid, tid;
    union {
        StackEvent stack;
        MappingEvent mapping;
        uint32_t parent_pid;
        uint64_t lost;
        struct {
            uint64_t offset, size, flags;
        } aux;
    };
} PerfEvent;

typedef bool (*EventVisitor)(const PerfEvent *event, void *context, GError **error);
