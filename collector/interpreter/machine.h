/*
 * The state of one look-ahead: its private copy of the thread's registers and memory, and the trace
 * so far. In BPF it lives in a map value, and the verifier is the reason for each mask on an index.
 */
#pragma once

#include "base/counter.h"
#include "collector/interpreter/code_cache.h"
#include "collector/interpreter/encoding.h"
#include "collector/interpreter/trace.h"
#include "collector/interpreter/value.h"

enum {
    SLOT_COUNT = 256, /* a micro-op names a slot in one byte */
    LINE_BITS = 8,
    LINE_SIZE = 1 << LINE_BITS,
    MAX_LINES = 512,
    LINE_BYTES = MAX_LINES * LINE_SIZE,
    LINE_TABLE_BITS = 10,
    LINE_TABLE_SIZE = 1 << LINE_TABLE_BITS,
    KNOWN_MAPPINGS = 32,
    KNOWN_TARGET_BITS = 7,
    WATCHED_ACCESS_BITS = 9,
    MAX_BLOCK_INSTRUCTIONS = 64,
};

/* What slow work takes from the budget, in units of one fast micro-op. */
enum {
    COST_OF_RARE_OPERATION = 4,
    COST_OF_SLOW_ACCESS = 4,
    COST_OF_NOTE = 4,
    COST_OF_FLOAT = 8,
    COST_OF_TRANSLATION = 8, /* for each instruction */
    COST_OF_TARGET = 24,
    COST_OF_LINE = 32,
    COST_OF_FAILED_READ = 80,
    COST_OF_MAPPING = 80,
    COST_OF_PAGE_HASH = 160,
    STOP = -1, /* in place of a cost or an index: the look-ahead ends, and the trace says why */
};

/* An aligned piece of the thread's memory that has been copied. */
typedef struct {
    __u64 address;
    __u16 next; /* 1 more than the index of the next line in its hash chain, or 0 */
    bool is_read_only;
    bool has_unknown; /* if not, its part of Machine.unknown_bytes is stale, and is not read */
} Line;

/* An entry in a direct-mapped table of the lines that were used last, like a TLB's. */
typedef struct {
    __u64 tag;      /* the line's last address, less 1 if it has unknown bits; or 0 */
    __u32 to_bytes; /* added to an address in the line, gives an index into Machine.bytes */
    __u32 is_read_only;
} RecentLine;

/* The micro-op for an address of the process, with the start of its segment there. */
typedef struct {
    __u64 address, base;
    __u64 serial; /* it holds only in the look-ahead with this number */
    __u64 uop;
} KnownTarget;

/* The last access by one instruction. */
typedef struct {
    __u64 key; /* of the instruction and the look-ahead */
    __u64 address, distance;
    __u64 slot; /* that it loaded */
} WatchedAccess;

/* One instruction of the block that is being translated. */
typedef struct {
    Instruction instruction;
    Form form;
} BlockPart;

typedef struct {
    Value slots[SLOT_COUNT + 1]; /* so that the last can begin a pair */
    __u64 serial;
    __u64 deadline_ns;
    __u64 target, has_target; /* the address for which the inner loop was left */
    Value transfer;   /* to and from out-of-line functions, which in BPF return only a number */
    __s32 budget;     /* in micro-ops, less what slow work has cost */
    __s32 checkpoint; /* the step at which to look at the budget and the clock again */
    int unbounded;    /* see machine_unbounded() */
    __u32 is_watched; /* see watch.h */
    __u32 lines_before_load; /* no local, since BPF's stack has no room for it */
    __u32 line_count;
    __u32 mapping_count;
    __u32 fetched_mappings; /* a bit for each from which code has been translated */
    __u32 uop;              /* the next to run, while the loop does not hold it */
    __u32 epoch;            /* of the code cache */
    PlacedSegment segment;  /* of the last address that was resolved */
    __u64 scratch[840];     /* the platform's */
    Mapping found;
    Mapping mappings[KNOWN_MAPPINGS];
    KnownTarget targets[1 << KNOWN_TARGET_BITS];
    WatchedAccess accesses[1 << WATCHED_ACCESS_BITS];
    RecentLine recent_lines[LINE_TABLE_SIZE];
    __u16 line_chains[LINE_TABLE_SIZE]; /* the heads of the hash chains, as Line.next */
    Line lines[MAX_LINES];
    __u8 bytes[LINE_BYTES + 8]; /* with room for a whole word at the last byte */
    __u8 unknown_bytes[LINE_BYTES + 8];
    __u8 code[BLOCK_BYTES + ARCH_BYTES_READ];
    BlockPart block[MAX_BLOCK_INSTRUCTIONS];
    Trace trace;
} Machine;

INLINE Value slot_value(const Machine *machine, __u32 slot)
{
    return value_at(&machine->slots[slot]);
}

/* These two end the look-ahead. They differ in what their callers must return. */
INLINE __u32 machine_end(Machine *machine, Counter reason)
{
    machine->trace.end = reason;
    return NO_UOP;
}

INLINE int machine_stop(Machine *machine, Counter reason)
{
    machine_end(machine, reason);
    return STOP;
}

/* Returns false if the cost is STOP. */
INLINE bool machine_charge(Machine *machine, int cost)
{
    machine->budget -= cost;
    machine->checkpoint -= cost;
    return cost >= 0;
}

/*
 * Passes a number through memory, so that the verifier forgets its value. All the ways out of a
 * loop that computed it then lead to one state, and what follows is verified only once.
 */
INLINE int machine_unbounded(Machine *machine, int number)
{
    *(volatile int *)&machine->unbounded = number;
    return *(volatile int *)&machine->unbounded;
}
