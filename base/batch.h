/*
 * What some samples showed: the unit that goes from the decoder to the store in one transaction.
 *
 * A weight is the number of executions that one observation stands for. Under time weighting that
 * is the CPU time which the sample represents over the time that its code is estimated to take.
 */
#pragma once

#include <glib.h>

#include "base/counter.h"
#include "base/instruction.h"
#include "base/module.h"
#include "base/transfer.h"

/* Far above any real count or weight, and low enough that sums of them do not overflow. */
#define MAX_BATCH_AMOUNT (UINT64_C(1) << 52)

typedef struct {
    uint64_t count;
    double weight;
} Tally;

/* Code that ran straight through, from the target of a taken branch to the next taken branch. */
typedef struct {
    CodeAddress first, last; /* both are instructions that ran */
    Tally tally;
} RangeTally;

/* Every transfer that one thread made in a row, whether or not it is an edge. */
typedef struct {
    uint32_t first_step, step_count;
    uint32_t thread; /* 0 for a sample; else this continues the complete run of that thread */
    double weight;
} PartialPath;

/* How many of a transfer's observations the processor had predicted wrongly. */
typedef struct {
    uint64_t transfer; /* an index */
    uint64_t count;
} Mispredicts;

/* How many samples ended early at one instruction, for one reason. */
typedef struct {
    CodeAddress address;
    uint64_t count;
    uint32_t reason;      /* a Counter */
    char instruction[20]; /* its mnemonic */
} EarlyEnd;

typedef struct {
    GPtrArray *modules; /* Module, indexed by code_module(); one may appear twice, or unused */
    GArray *transfers;  /* Transfer, each once */
    GArray *transfer_tallies; /* Tally, one for each transfer */
    GArray *mispredicts;      /* Mispredicts, of the transfers that had any */
    GArray *ranges;           /* RangeTally; one range may have several */
    GArray *endings;          /* EarlyEnd */
    GArray *instructions;     /* InstructionTally, of those that matter most */
    GArray *steps;            /* uint32_t indices into transfers */
    GArray *paths;            /* PartialPath */
    GPtrArray *locations; /* Location, of all those addresses but ranges', if not given before */
    uint64_t counters[COUNTER_COUNT];
} Batch;

Batch *batch_new(void);
void batch_free(Batch *batch);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Batch, batch_free)

/*
 * Whether every index, kind, count and weight is in range, apart from those of its locations. The
 * decoder is not trusted, and one value that a reader refuses would spoil a whole database.
 * Counters have no limit here, because the daemon adds to them those of the batches it has dropped.
 */
bool batch_is_valid(const Batch *batch);
