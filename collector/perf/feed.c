#include "collector/perf/feed.h"

#include <string.h>
#include <sys/user.h>

#include "collector/evidence.h"
#include "collector/stacks.h"

enum {
    MAX_KEY = 16000, /* within the pipeline's limit */
};

#define MIN_WEIGHT 1e-6
#define MAX_WEIGHT 1e9

struct Feed {
    Spaces *spaces;
    Pipeline *pipeline;
    FileSupplier supply;
    void *context;
    CopyChecker check_copy;
    void *checker_context;
    Unfiled *unfiled; /* may be NULL */

    GByteArray *stacks; /* PackedStack */
    size_t stack_count;
    GArray *fresh; /* FileUse, with the last keys that were given out */
    uint32_t last_key;
    size_t depth; /* of the deepest stack so far */
    uint64_t counters[COUNTER_COUNT];

    /* Most addresses lie in the same mapping as the one before. */
    uint32_t pid, tid;
    uint64_t start, size;
    CodeAddress place;
};

static void file_use_clear(void *data)
{
    g_clear_pointer(&((FileUse *)data)->branches, g_array_unref);
}

Feed *feed_new(Spaces *spaces, Pipeline *pipeline, FileSupplier supply, void *context)
{
    Feed *feed = g_new(Feed, 1);
    *feed = (Feed){.spaces = spaces, .pipeline = pipeline, .supply = supply, .context = context};
    feed->stacks = g_byte_array_new();
    feed->fresh = g_array_new(FALSE, FALSE, sizeof(FileUse));
    g_array_set_clear_func(feed->fresh, file_use_clear);
    return feed;
}

void feed_free(Feed *feed)
{
    if (!feed)
        return;
    unfiled_free(feed->unfiled);
    g_byte_array_unref(feed->stacks);
    g_array_unref(feed->fresh);
    g_free(feed);
}

void feed_check_copies(Feed *feed, CopyChecker check, void *context)
{
    feed->check_copy = check;
    feed->checker_context = context;
}

void feed_find_originals(Feed *feed, OriginalFinder find)
{
    feed->unfiled = unfiled_new(feed->spaces, find, feed->context);
}

static bool is_kernel(uint64_t address)
{
    return (int64_t)address < 0;
}

/* Fails where a CodeAddress has no room for it. */
static bool take_place(Feed *feed, Placement placement, uint64_t start, uint64_t end)
{
    MappedFile *file = placement.file;
    uint64_t offset = start - placement.bias;
    if (!file || offset >= STACK_MISPREDICTED || (!file->key && feed->last_key == MAX_KEY))
        return false;
    if (!file->key) {
        file->key = ++feed->last_key;
        g_array_append_vals(feed->fresh, &(FileUse){file, feed->tid, start, end, NULL}, 1);
    }
    feed->start = start;
    feed->size = MIN(end - start, STACK_MISPREDICTED - offset);
    feed->place = code_address(file->key, offset);
    return true;
}

static bool enter_mapping(Feed *feed, uint64_t address)
{
    const FileMapping *mapping =
        address && !is_kernel(address) ? spaces_find(feed->spaces, feed->pid, address) : NULL;
    if (!mapping)
        return false;
    uint64_t start = mapping->start, end = mapping->end;
    /* A copy may reach beyond its file, and be patched in part. */
    if (mapping->is_copy || mapping->memory) {
        start = address & PAGE_MASK;
        end = start + PAGE_SIZE;
    }
    if (mapping->is_copy &&
        !feed->check_copy(feed->checker_context, feed->pid, feed->tid, mapping, start))
        return false;
    return take_place(feed, mapping_placement(mapping), start, end) &&
           address - feed->start < feed->size;
}

static inline CodeAddress place_of(Feed *feed, uint64_t address)
{
    if (address - feed->start >= feed->size && !enter_mapping(feed, address))
        return NO_CODE_ADDRESS;
    return address - feed->start + feed->place;
}

static Counter why_dropped(const BranchEntry *entry)
{
    if (is_kernel(entry->from) || is_kernel(entry->to))
        return COUNTER_CUT_KERNEL_BRANCH;
    return entry->from && entry->to ? COUNTER_CUT_FOREIGN_BRANCH : COUNTER_CUT_EMPTY_BRANCH;
}

/* A short stack saw less of the same period, so its branches weigh no more than others. */
static double weight_of(Feed *feed, const StackEvent *event)
{
    feed->depth = MAX(feed->depth, event->count);
    double weight = event->weight ?: event->period ? event->period / (double)feed->depth : 1;
    return CLAMP(weight, MIN_WEIGHT, MAX_WEIGHT);
}

static void add_stack(Feed *feed, const StackEvent *event)
{
    size_t used = feed->stacks->len, count = MIN(event->count, MAX_STACK_BRANCHES);
    g_byte_array_set_size(feed->stacks, used + packed_stack_size(count));
    PackedStack *stack = (PackedStack *)(feed->stacks->data + used);
    Branch *next = stack->branches;
    for (size_t i = count; i-- > 0;) {
        const BranchEntry *entry = &event->entries[i];
        if ((entry->flags & ENTRY_SPECULATION) == ENTRY_WRONG_PATH) {
            feed->counters[COUNTER_CUT_WRONG_PATH]++;
            continue;
        }
        Branch branch = {place_of(feed, entry->from), place_of(feed, entry->to)};
        if (branch.from == NO_CODE_ADDRESS || branch.to == NO_CODE_ADDRESS) {
            Counter cause = why_dropped(entry);
            feed->counters[cause]++;
            if (feed->unfiled && cause == COUNTER_CUT_FOREIGN_BRANCH)
                unfiled_add(feed->unfiled, feed->pid, entry, (uint8_t *)next - feed->stacks->data);
        }
        if (entry->flags & ENTRY_MISPREDICTED)
            branch.from |= STACK_MISPREDICTED;
        *next++ = branch;
    }
    stack->weight = weight_of(feed, event);
    stack->branch_count = next - stack->branches;
    stack->has_gaps = event->has_gaps;
    g_byte_array_set_size(feed->stacks, used + packed_stack_size(stack->branch_count));
    feed->stack_count++;
}

bool feed_add(Feed *feed, const PerfEvent *event, GError **error)
{
    switch (event->kind) {
    case EVENT_STACK:
        if (event->pid != feed->pid)
            feed->size = 0;
        feed->pid = event->pid;
        feed->tid = event->tid;
        if (event->stack.count > 0)
            add_stack(feed, &event->stack);
        else
            feed->counters[COUNTER_LOST_NO_STACK]++;
        return true;
    case EVENT_LOSS:
        feed->counters[COUNTER_LOST_OVERFLOW] += MIN(event->lost, UINT32_MAX);
        return true;
    case EVENT_THROTTLE:
        feed->counters[COUNTER_CUT_THROTTLED]++;
        return true;
    case EVENT_DAMAGED:
        feed->counters[COUNTER_LOST_DAMAGED]++;
        return true;
    case EVENT_OTHER_SAMPLE:
        feed->counters[COUNTER_LOST_OTHER_EVENT]++;
        return true;
    default:
        feed->size = 0;
        return spaces_apply(feed->spaces, event, error);
    }
}

size_t feed_pending(const Feed *feed)
{
    return feed->stacks->len;
}

static void gather_evidence(Feed *feed)
{
    g_autoptr(GPtrArray) evidence = g_ptr_array_new_with_free_func((GDestroyNotify)evidence_free);
    while (evidence->len < feed->fresh->len)
        g_ptr_array_add(evidence, evidence_new());
    uint32_t first_key = feed->last_key + 1 - feed->fresh->len;
    size_t offset = 0;
    for (const PackedStack *stack;
         (stack = packed_stack_next(feed->stacks->data, feed->stacks->len, &offset));) {
        for (size_t i = 0; i < stack->branch_count; i++) {
            Branch branch = stack->branches[i];
            uint32_t index = code_module(branch.from) - first_key;
            if (index >= feed->fresh->len || code_module(branch.to) != code_module(branch.from))
                continue;
            branch.from &= ~STACK_MISPREDICTED;
            evidence_add(evidence->pdata[index],
                         (Branch){code_vaddr(branch.from), code_vaddr(branch.to)});
        }
    }
    for (guint i = 0; i < evidence->len; i++)
        g_array_index(feed->fresh, FileUse, i).branches = evidence_branches(evidence->pdata[i]);
}

static bool file_late_ends(Feed *feed, GError **error)
{
    g_autoptr(GArray) ends = unfiled_take(feed->unfiled, error);
    for (guint i = 0; ends && i < ends->len; i++) {
        const UnfiledEnd *end = &g_array_index(ends, UnfiledEnd, i);
        if (!take_place(feed, end->memory->found, end->address, end->address + 1))
            continue;
        Branch *branch = (Branch *)(feed->stacks->data + end->position);
        if (end->is_target)
            branch->to = feed->place;
        else
            branch->from = feed->place | (end->is_mispredicted ? STACK_MISPREDICTED : 0);
        feed->counters[COUNTER_CUT_FOREIGN_BRANCH] -=
            branch->from != NO_CODE_ADDRESS && branch->to != NO_CODE_ADDRESS;
    }
    return ends != NULL;
}

bool feed_flush(Feed *feed, GError **error)
{
    if (feed->unfiled && !file_late_ends(feed, error))
        return false;
    if (feed->fresh->len > 0)
        gather_evidence(feed);
    for (guint i = 0; i < feed->fresh->len; i++)
        if (!feed->supply(&g_array_index(feed->fresh, FileUse, i), feed->context, error))
            return false;
    g_array_set_size(feed->fresh, 0);
    feed->size = 0;

    if (feed->stack_count > 0) {
        size_t size = feed->stacks->len;
        pipeline_add_stacks(feed->pipeline, g_byte_array_free_to_bytes(feed->stacks),
                            feed->stack_count);
        feed->stacks = g_byte_array_sized_new(size);
        feed->stack_count = 0;
    }
    for (Counter counter = 0; counter < COUNTER_COUNT; counter++)
        if (feed->counters[counter])
            pipeline_count(feed->pipeline, counter, feed->counters[counter]);
    memset(feed->counters, 0, sizeof feed->counters);
    return true;
}
