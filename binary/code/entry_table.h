/*
 * The entries of branch stacks, each checked against the code once and then only counted.
 *
 * A branch stack lists only taken branches. Between two of them the code ran straight through, so
 * each conditional branch in that range was not taken. An entry is one such range together with the
 * taken branch that left it, and its steps are those transfers.
 *
 * Nothing is taken on trust. A branch must be an instruction that can lead to its target, and a
 * range must decode from its first instruction to that branch without meeting an unconditional one.
 */
#pragma once

#include "base/batch.h"
#include "base/index_table.h"
#include "binary/code/code_walker.h"

/* In place of an entry's `to`: `from` is the end of the stack, and did not run. */
#define END_OF_STACK (NO_CODE_ADDRESS - 1)

typedef struct {
    CodeAddress first, from, to; /* any may be NO_CODE_ADDRESS */
} EntryKey;

typedef struct {
    EntryKey key;
    Tally tally;         /* since the last batch; the caller adds to it */
    uint32_t first_step; /* in the table's steps */
    uint32_t step_count : 24;
    uint32_t last_gap : 4; /* how far the last instruction of its range lies before `from` */
    bool has_range : 1;
    bool joined : 1;     /* its steps follow on from the entry before */
    bool damaged : 1;    /* something in it does not fit the code */
    bool reaches_to : 1; /* the next entry can be trusted to begin at `to` */
} StackEntry;

typedef struct {
    CodeWalker *walker;
    IndexTable entries;   /* StackEntry */
    IndexTable transfers; /* Transfer */
    GArray *steps;        /* uint32_t indices into `transfers` */
    GArray *scratch;      /* Transfer */
} EntryTable;

static inline void tally_add(Tally *sum, Tally part)
{
    sum->count += part.count;
    sum->weight += part.weight;
}

/* `images` is as code_walker_new() takes it. */
EntryTable entry_table_new(const GPtrArray *images);
void entry_table_clear(EntryTable *table);

uint32_t entry_table_add(EntryTable *table, EntryKey key);

static inline uint32_t entry_key_hash(EntryKey key)
{
    return index_table_hash(&key, sizeof key);
}

/* The entry stays in its place until the next call. */
static inline StackEntry *entry_table_get(EntryTable *table, EntryKey key, uint32_t hash)
{
    uint32_t index = index_table_find_hashed(&table->entries, &key, sizeof key, hash);
    if (index == NO_INDEX)
        index = entry_table_add(table, key);
    return &g_array_index(table->entries.records, StackEntry, index);
}

/* Until the next batch, it should get no more entries. */
bool entry_table_is_full(const EntryTable *table);

/*
 * Moves the tallies to the batch, as those of its transfers and ranges, and counts its edges. The
 * batch's steps, which were copied from the table's, then refer to its own transfers.
 */
void entry_table_take(EntryTable *table, Batch *batch);
