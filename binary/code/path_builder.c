/*
 * A branch stack lists only taken branches. Between two of them the code ran straight through, so
 * each conditional branch in that range was not taken. An entry is one such range together with the
 * taken branch that left it, and a partial path is the transfers of consecutive entries.
 *
 * Nothing is taken on trust. A branch must be an instruction that can lead to its target, and a
 * range must decode from its first instruction to that branch without meeting an unconditional one.
 * Where either check fails the path is split, so no path holds a transfer that the code forbids.
 *
 * Programs repeat a few thousand entries over and over, so each is checked once a batch. After that
 * it costs one look-up and a copy of its steps. Its tally is added to those of its transfers and
 * its range when the batch is taken.
 */
#include "binary/code/path_builder.h"

#include <string.h>

#include "base/hash.h"
#include "binary/code/code_walker.h"
#include "binary/code/path_thinner.h"

enum {
    RECENT_BITS = 15,
    USUAL_STEPS = 8, /* few entries have more */
    MAX_BATCH_STEPS = 32 << 20,
    MAX_BATCH_ENTRIES = 1 << 19,
};

/* In place of an entry's `to`: `from` is the end of the stack, and did not run. */
#define END_OF_STACK (NO_CODE_ADDRESS - 1)

typedef struct {
    CodeAddress first, from, to; /* any may be NO_CODE_ADDRESS */
} EntryKey;

typedef struct {
    EntryKey key;
    CodeAddress last;                /* of its range, or NO_CODE_ADDRESS if it has none */
    uint32_t first_step, step_count; /* in entry_steps */
    bool joined;                     /* its steps follow on from the entry before */
    bool damaged;                    /* something in it does not fit the code */
    bool reaches_to;                 /* the next entry can be trusted to begin at `to` */
    Tally tally;
} Entry;

typedef struct {
    Transfer transfer;
    uint32_t index;
} KnownTransfer;

struct PathBuilder {
    GPtrArray *images;
    CodeWalker *walker;
    GArray *scratch; /* Transfer */

    Batch *batch;
    size_t step_count; /* batch->steps is grown ahead of this */
    PathThinner thinner;
    GHashTable *transfers; /* KnownTransfer */
    GPtrArray *entries;    /* Entry, in the order first seen */
    GArray *entry_steps;   /* with USUAL_STEPS to spare at its end */
    GHashTable *entry_set;
    Entry *recent[1 << RECENT_BITS]; /* a quicker way into entry_set */
};

static uint32_t mix(uint64_t a, uint64_t b, uint64_t c)
{
    return (a * HASH_MULTIPLIER + b * UINT64_C(0xc2b2ae3d27d4eb4f) +
            c * UINT64_C(0x165667b19e3779f9)) >>
           32;
}

static guint entry_hash(const void *data)
{
    const EntryKey *key = data;
    return mix(key->first, key->from, key->to);
}

static gboolean entry_equal(const void *left, const void *right)
{
    const EntryKey *a = left, *b = right;
    return a->first == b->first && a->from == b->from && a->to == b->to;
}

/* For Transfer and RangeTally, which both begin with the two addresses that identify them. */
static guint pair_hash(const void *data)
{
    const CodeAddress *pair = data;
    return mix(pair[0], pair[1], 0);
}

static gboolean pair_equal(const void *left, const void *right)
{
    return memcmp(left, right, 2 * sizeof(CodeAddress)) == 0;
}

PathBuilder *path_builder_new(void)
{
    PathBuilder *builder = g_new0(PathBuilder, 1);
    builder->images = g_ptr_array_new_with_free_func((GDestroyNotify)image_free);
    builder->walker = code_walker_new(builder->images);
    builder->scratch = g_array_new(FALSE, FALSE, sizeof(Transfer));
    builder->batch = batch_new();
    builder->transfers = g_hash_table_new_full(pair_hash, pair_equal, g_free, NULL);
    builder->entries = g_ptr_array_new_with_free_func(g_free);
    builder->entry_steps =
        g_array_set_size(g_array_new(FALSE, TRUE, sizeof(uint32_t)), USUAL_STEPS);
    builder->entry_set = g_hash_table_new(entry_hash, entry_equal);
    return builder;
}

void path_builder_free(PathBuilder *builder)
{
    if (!builder)
        return;
    g_hash_table_unref(builder->entry_set);
    g_ptr_array_unref(builder->entries);
    g_array_unref(builder->entry_steps);
    g_hash_table_unref(builder->transfers);
    batch_free(builder->batch);
    g_array_unref(builder->scratch);
    code_walker_free(builder->walker);
    g_ptr_array_unref(builder->images);
    g_free(builder);
}

uint32_t path_builder_add_image(PathBuilder *builder, Image *image)
{
    g_ptr_array_add(builder->images, image);
    return builder->images->len - 1;
}

void path_builder_limit_paths(PathBuilder *builder, size_t steps)
{
    builder->thinner.limit = steps;
}

static uint32_t transfer_index(PathBuilder *builder, const Transfer *transfer)
{
    KnownTransfer *known = g_hash_table_lookup(builder->transfers, transfer);
    if (!known) {
        known = g_new(KnownTransfer, 1);
        *known = (KnownTransfer){*transfer, builder->batch->transfers->len};
        g_hash_table_add(builder->transfers, known);
        g_array_append_vals(builder->batch->transfers, transfer, 1);
    }
    return known->index;
}

static inline uint32_t *append_steps(PathBuilder *builder, size_t count)
{
    GArray *steps = builder->batch->steps;
    size_t first = builder->step_count;
    builder->step_count += count;
    if (builder->step_count + USUAL_STEPS > steps->len)
        g_array_set_size(steps, builder->step_count + 1024);
    return &g_array_index(steps, uint32_t, first);
}

/* Fills in what the code says of the entry, and leaves its transfers in builder->scratch. */
static void check_entry(PathBuilder *builder, Entry *entry)
{
    const EntryKey *key = &entry->key;
    g_array_set_size(builder->scratch, 0);
    entry->last = NO_CODE_ADDRESS;
    if (key->from == NO_CODE_ADDRESS) {
        entry->damaged = key->first != NO_CODE_ADDRESS;
        entry->reaches_to = true;
        return;
    }

    /* Either end of a branch that does not fit may be the false one, so neither is used. */
    Transfer taken = {0};
    bool has_branch = key->to != NO_CODE_ADDRESS && key->to != END_OF_STACK;
    if (has_branch && !code_walker_branch(builder->walker, key->from, key->to, &taken)) {
        entry->damaged = true;
        return;
    }
    if (key->first != NO_CODE_ADDRESS) {
        CodeAddress last = NO_CODE_ADDRESS;
        entry->joined =
            code_walker_run(builder->walker, key->first, key->from, builder->scratch, &last);
        entry->damaged = !entry->joined;
        if (entry->joined)
            entry->last = key->to == END_OF_STACK ? last : key->from;
    }
    if (has_branch)
        g_array_append_val(builder->scratch, taken);
    entry->reaches_to = has_branch;
}

static Entry *new_entry(PathBuilder *builder, const EntryKey *key)
{
    Entry *entry = g_new0(Entry, 1);
    entry->key = *key;
    check_entry(builder, entry);
    entry->first_step = builder->entry_steps->len - USUAL_STEPS;
    entry->step_count = builder->scratch->len;
    g_array_set_size(builder->entry_steps, builder->entry_steps->len + entry->step_count);
    uint32_t *steps = &g_array_index(builder->entry_steps, uint32_t, entry->first_step);
    for (uint32_t i = 0; i < entry->step_count; i++)
        steps[i] = transfer_index(builder, &g_array_index(builder->scratch, Transfer, i));
    g_ptr_array_add(builder->entries, entry);
    g_hash_table_add(builder->entry_set, entry);
    return entry;
}

static Entry *append_entry(PathBuilder *builder, const EntryKey *key)
{
    Entry **recent = &builder->recent[entry_hash(key) >> (32 - RECENT_BITS)];
    Entry *entry = *recent;
    if (!entry || !entry_equal(entry, key))
        entry = *recent = g_hash_table_lookup(builder->entry_set, key) ?: new_entry(builder, key);
    uint32_t *steps = append_steps(builder, entry->step_count);
    const uint32_t *model = &g_array_index(builder->entry_steps, uint32_t, entry->first_step);
    /* A copy of fixed size costs less than a mispredicted loop, and the arrays have the room. */
    if (entry->step_count <= USUAL_STEPS) {
        uint32_t usual[USUAL_STEPS];
        memcpy(usual, model, sizeof usual);
        memcpy(steps, usual, sizeof usual);
    } else {
        memcpy(steps, model, entry->step_count * sizeof *steps);
    }
    return entry;
}

static void add_path(PathBuilder *builder, size_t first_step, size_t end_step, double weight)
{
    PartialPath path = {first_step, end_step - first_step, 0, weight};
    if (path.step_count > 0)
        g_array_append_val(builder->batch->paths, path);
}

bool path_builder_is_full(const PathBuilder *builder)
{
    /* A path takes the room of six steps. */
    return builder->step_count + 6 * builder->batch->paths->len >= MAX_BATCH_STEPS ||
           builder->entries->len >= MAX_BATCH_ENTRIES;
}

void path_builder_add(PathBuilder *builder, const BranchStack *stack)
{
    uint64_t *counters = builder->batch->counters;
    if (path_builder_is_full(builder)) {
        counters[COUNTER_LOST_OVERFLOW]++;
        return;
    }
    counters[COUNTER_SAMPLES]++;

    size_t path_start = builder->step_count;
    guint first_path = builder->batch->paths->len;
    CodeAddress first = stack->start;
    bool in_foreign_code = false;
    size_t entry_count = stack->branch_count + (stack->end != NO_CODE_ADDRESS);
    for (size_t i = 0; i < entry_count; i++) {
        Branch branch =
            i < stack->branch_count ? stack->branches[i] : (Branch){stack->end, END_OF_STACK};
        size_t entry_start = builder->step_count;
        Entry *entry = append_entry(builder, &(EntryKey){first, branch.from, branch.to});
        entry->tally.count++;
        entry->tally.weight += stack->weight;
        if (!entry->joined) {
            add_path(builder, path_start, entry_start, stack->weight);
            path_start = entry_start;
            /* A visit to code with no module is one split, counted when the stack comes back. */
            counters[COUNTER_CUT_RANGE] +=
                entry->damaged || (in_foreign_code && branch.to != NO_CODE_ADDRESS);
        }
        in_foreign_code = branch.to == NO_CODE_ADDRESS && (entry->joined || in_foreign_code);
        first = entry->reaches_to ? branch.to : NO_CODE_ADDRESS;
    }
    add_path(builder, path_start, builder->step_count, stack->weight);
    builder->step_count =
        path_thinner_offer(&builder->thinner, builder->batch, first_path, builder->step_count);
}

static void tally_add(Tally *sum, Tally part)
{
    sum->count += part.count;
    sum->weight += part.weight;
}

static void tally_transfers(const GPtrArray *entries, const GArray *entry_steps, Batch *batch)
{
    g_array_set_size(batch->transfer_tallies, batch->transfers->len);
    for (size_t i = 0; i < entries->len; i++) {
        const Entry *entry = entries->pdata[i];
        for (uint32_t step = 0; step < entry->step_count; step++) {
            uint32_t index = g_array_index(entry_steps, uint32_t, entry->first_step + step);
            tally_add(&g_array_index(batch->transfer_tallies, Tally, index), entry->tally);
            if (transfer_is_edge(&g_array_index(batch->transfers, Transfer, index)))
                batch->counters[COUNTER_EDGES] += entry->tally.count;
        }
    }
}

static void tally_ranges(const GPtrArray *entries, GArray *ranges)
{
    /* With room for all from the start, the table may point into the array. */
    g_array_set_size(ranges, entries->len);
    g_autoptr(GHashTable) known = g_hash_table_new(pair_hash, pair_equal);
    size_t count = 0;
    for (size_t i = 0; i < entries->len; i++) {
        const Entry *entry = entries->pdata[i];
        if (entry->last == NO_CODE_ADDRESS)
            continue;
        RangeTally *fresh = &g_array_index(ranges, RangeTally, count);
        *fresh = (RangeTally){entry->key.first, entry->last, entry->tally};
        RangeTally *earlier = g_hash_table_lookup(known, fresh);
        if (earlier)
            tally_add(&earlier->tally, entry->tally);
        else
            count += g_hash_table_add(known, fresh);
    }
    g_array_set_size(ranges, count);
}

Batch *path_builder_take(PathBuilder *builder)
{
    Batch *batch = builder->batch;
    g_array_set_size(batch->steps, builder->step_count);
    path_thinner_finish(&builder->thinner, batch);
    tally_transfers(builder->entries, builder->entry_steps, batch);
    tally_ranges(builder->entries, batch->ranges);
    for (size_t i = 0; i < builder->images->len; i++) {
        const Module *module = image_module(builder->images->pdata[i]);
        g_ptr_array_add(batch->modules, module_copy(module));
    }

    builder->batch = batch_new();
    builder->step_count = 0;
    g_hash_table_remove_all(builder->transfers);
    g_hash_table_remove_all(builder->entry_set);
    g_ptr_array_set_size(builder->entries, 0);
    g_array_set_size(builder->entry_steps, USUAL_STEPS);
    memset(builder->recent, 0, sizeof builder->recent);
    return batch;
}
