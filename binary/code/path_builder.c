/*
 * A partial path is the steps of consecutive entries (entry_table.h). Where an entry does not fit
 * the code the path is split, so no path holds a transfer that the code forbids. Every entry is
 * counted, but steps are copied only for the samples that the thinner admits.
 */
#include "binary/code/path_builder.h"

#include "binary/code/entry_table.h"
#include "binary/code/path_thinner.h"

enum {
    MAX_BATCH_STEPS = 32 << 20,
    SPARE_STEPS = 1024,
    GROUP_ENTRIES = 64,
};

struct PathBuilder {
    GPtrArray *images;
    EntryTable entries;
    Batch *batch;
    size_t step_count; /* batch->steps is grown ahead of this */
    PathThinner thinner;
};

PathBuilder *path_builder_new(void)
{
    PathBuilder *builder = g_new0(PathBuilder, 1);
    builder->images = g_ptr_array_new_with_free_func((GDestroyNotify)image_free);
    builder->entries = entry_table_new(builder->images);
    builder->batch = batch_new();
    return builder;
}

void path_builder_free(PathBuilder *builder)
{
    if (!builder)
        return;
    batch_free(builder->batch);
    entry_table_clear(&builder->entries);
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

static void append_steps(PathBuilder *builder, const StackEntry *entry)
{
    GArray *steps = builder->batch->steps;
    size_t first = builder->step_count, count = entry->step_count;
    builder->step_count += count;
    if (builder->step_count > steps->len)
        g_array_set_size(steps, builder->step_count + SPARE_STEPS);
    for (size_t i = 0; i < count; i++)
        g_array_index(steps, uint32_t, first + i) =
            g_array_index(builder->entries.steps, uint32_t, entry->first_step + i);
}

/* Makes a path of the steps from `*start` on, if there are any. */
static void end_path(PathBuilder *builder, size_t *start, double weight)
{
    PartialPath path = {*start, builder->step_count - *start, 0, weight};
    if (path.step_count > 0)
        g_array_append_val(builder->batch->paths, path);
    *start = builder->step_count;
}

bool path_builder_is_full(const PathBuilder *builder)
{
    /* A path takes the room of six steps. */
    return builder->step_count + 6 * builder->batch->paths->len >= MAX_BATCH_STEPS ||
           entry_table_is_full(&builder->entries);
}

/* As it is if the entry before it reaches its target, which nearly all do. */
static inline EntryKey key_at(const BranchStack *stack, size_t index)
{
    CodeAddress first = index > 0 ? stack->branches[index - 1].to : stack->start;
    return index < stack->branch_count
               ? (EntryKey){first, stack->branches[index].from, stack->branches[index].to}
               : (EntryKey){first, stack->end, END_OF_STACK};
}

/* The decoder wakes with cold caches, so it asks for the memory of many entries at once. */
static void prefetch_group(const IndexTable *entries, const BranchStack *stack, size_t first,
                           size_t count, uint32_t *hashes)
{
    for (size_t i = 0; i < count; i++) {
        hashes[i] = entry_key_hash(key_at(stack, first + i));
        index_table_prefetch_slot(entries, hashes[i]);
    }
    for (size_t i = 0; i < count; i++)
        index_table_prefetch_record(entries, hashes[i]);
}

void path_builder_add(PathBuilder *builder, const BranchStack *stack)
{
    uint64_t *counters = builder->batch->counters;
    if (path_builder_is_full(builder)) {
        counters[COUNTER_LOST_OVERFLOW]++;
        return;
    }
    counters[COUNTER_SAMPLES]++;

    bool is_admitted = path_thinner_admits(&builder->thinner);
    bool in_foreign_code = false, is_reached = true;
    size_t path_start = builder->step_count;
    size_t entry_count = stack->branch_count + (stack->end != NO_CODE_ADDRESS);
    uint32_t hashes[GROUP_ENTRIES];
    for (size_t i = 0; i < entry_count; i++) {
        if (i % GROUP_ENTRIES == 0)
            prefetch_group(&builder->entries.entries, stack, i, MIN(GROUP_ENTRIES, entry_count - i),
                           hashes);
        EntryKey key = key_at(stack, i);
        uint32_t hash = hashes[i % GROUP_ENTRIES];
        if (G_UNLIKELY(!is_reached)) {
            key.first = NO_CODE_ADDRESS;
            hash = entry_key_hash(key);
        }
        StackEntry *entry = entry_table_get(&builder->entries, key, hash);
        tally_add(&entry->tally, (Tally){1, stack->weight});
        if (!entry->joined) {
            end_path(builder, &path_start, stack->weight);
            /* A visit to code with no module is one split, counted when the stack comes back. */
            counters[COUNTER_CUT_RANGE] +=
                entry->damaged || (in_foreign_code && key.to != NO_CODE_ADDRESS);
        }
        if (is_admitted)
            append_steps(builder, entry);
        in_foreign_code = key.to == NO_CODE_ADDRESS && (entry->joined || in_foreign_code);
        is_reached = entry->reaches_to;
    }
    end_path(builder, &path_start, stack->weight);
    builder->step_count =
        path_thinner_bound(&builder->thinner, builder->batch, builder->step_count);
}

Batch *path_builder_take(PathBuilder *builder)
{
    Batch *batch = builder->batch;
    g_array_set_size(batch->steps, builder->step_count);
    entry_table_take(&builder->entries, batch);
    path_thinner_finish(&builder->thinner, batch);
    for (size_t i = 0; i < builder->images->len; i++) {
        const Module *module = image_module(builder->images->pdata[i]);
        g_ptr_array_add(batch->modules, module_copy(module));
    }
    builder->batch = batch_new();
    builder->step_count = 0;
    return batch;
}
