#include "collector/perf/stack_resolver.h"

#include <string.h>

#include "binary/x86/processor.h"
#include "collector/decoder/packed_stack.h"
#include "collector/perf/branch_set.h"
#include "collector/perf/moved_stacks.h"

enum {
    MAX_KEY = 16000, /* within the pipeline's limit */
};

#define MIN_WEIGHT 1e-6
#define MAX_WEIGHT 1e9

struct StackResolver {
    AddressSpaces *spaces;
    Pipeline *pipeline;
    FileSupplier supply;
    void *context;
    MovedStacks *moved;       /* for live processes; else NULL */
    AnonymousCode *anonymous; /* for a recording; else NULL */

    GByteArray *stacks; /* PackedStack */
    size_t stack_count;
    GArray *new_files; /* FileUse, with the last keys that were given out */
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

StackResolver *stack_resolver_new(AddressSpaces *spaces, Pipeline *pipeline, FileSupplier supply,
                                  OriginalFinder find, void *context)
{
    StackResolver *resolver = g_new(StackResolver, 1);
    *resolver = (StackResolver){
        .spaces = spaces, .pipeline = pipeline, .supply = supply, .context = context};
    resolver->moved = find ? NULL : moved_stacks_new(spaces);
    resolver->anonymous = find ? anonymous_code_new(spaces, find, context) : NULL;
    resolver->stacks = g_byte_array_new();
    resolver->new_files = g_array_new(FALSE, FALSE, sizeof(FileUse));
    g_array_set_clear_func(resolver->new_files, file_use_clear);
    return resolver;
}

void stack_resolver_free(StackResolver *resolver)
{
    if (!resolver)
        return;
    moved_stacks_free(resolver->moved);
    anonymous_code_free(resolver->anonymous);
    g_byte_array_unref(resolver->stacks);
    g_array_unref(resolver->new_files);
    g_free(resolver);
}

static bool is_kernel(uint64_t address)
{
    return (int64_t)address < 0;
}

/* Fails where a CodeAddress has no room for it. */
static bool take_place(StackResolver *resolver, Placement placement, uint64_t start, uint64_t end)
{
    MappedFile *file = placement.file;
    uint64_t offset = start - placement.bias;
    if (!file || offset >= STACK_MISPREDICTED || (!file->key && resolver->last_key == MAX_KEY))
        return false;
    if (!file->key) {
        file->key = ++resolver->last_key;
        g_array_append_vals(resolver->new_files,
                            &(FileUse){file, resolver->tid, start, end, .original_fd = -1}, 1);
    }
    resolver->start = start;
    resolver->size = MIN(end - start, STACK_MISPREDICTED - offset);
    resolver->place = code_address(file->key, offset);
    return true;
}

static bool enter_mapping(StackResolver *resolver, uint64_t address)
{
    const FileMapping *mapping = address && !is_kernel(address)
                                     ? address_spaces_find(resolver->spaces, resolver->pid, address)
                                     : NULL;
    if (!mapping)
        return false;
    uint64_t start = mapping->start, end = mapping->end;
    /* A copy may reach beyond its file, and be patched in part. */
    if (mapping->is_copy || mapping->memory) {
        start = address & BASE_PAGE_MASK;
        end = start + BASE_PAGE_BYTES;
    }
    if (mapping->is_copy &&
        !moved_stacks_is_original(resolver->moved, (TaskId){resolver->pid, resolver->tid}, mapping,
                                  start))
        return false;
    return take_place(resolver, mapping_placement(mapping), start, end) &&
           address - resolver->start < resolver->size;
}

static inline CodeAddress place_of(StackResolver *resolver, uint64_t address)
{
    if (address - resolver->start >= resolver->size && !enter_mapping(resolver, address))
        return NO_CODE_ADDRESS;
    return address - resolver->start + resolver->place;
}

static Counter why_dropped(const BranchEntry *entry)
{
    if (is_kernel(entry->from) || is_kernel(entry->to))
        return COUNTER_CUT_KERNEL_BRANCH;
    return entry->from && entry->to ? COUNTER_CUT_FOREIGN_BRANCH : COUNTER_CUT_EMPTY_BRANCH;
}

/* The divisor is the greatest depth so far, or the branches of a short stack would weigh more. */
static double weight_of(StackResolver *resolver, const StackEvent *event)
{
    resolver->depth = MAX(resolver->depth, event->count);
    double weight = event->weight ?: event->period ? event->period / (double)resolver->depth : 1;
    return CLAMP(weight, MIN_WEIGHT, MAX_WEIGHT);
}

static void add_stack(StackResolver *resolver, const StackEvent *event)
{
    size_t used = resolver->stacks->len, count = MIN(event->count, MAX_STACK_BRANCHES);
    g_byte_array_set_size(resolver->stacks, used + packed_stack_size(count));
    PackedStack *stack = (PackedStack *)(resolver->stacks->data + used);
    Branch *next = stack->branches;
    for (size_t i = count; i-- > 0;) {
        const BranchEntry *entry = &event->entries[i];
        if ((entry->flags & ENTRY_SPECULATION) == ENTRY_WRONG_PATH) {
            resolver->counters[COUNTER_CUT_WRONG_PATH]++;
            continue;
        }
        Branch branch = {place_of(resolver, entry->from), place_of(resolver, entry->to)};
        if (branch.from == NO_CODE_ADDRESS || branch.to == NO_CODE_ADDRESS) {
            Counter cause = why_dropped(entry);
            resolver->counters[cause]++;
            if (resolver->anonymous && cause == COUNTER_CUT_FOREIGN_BRANCH)
                anonymous_code_add(resolver->anonymous, resolver->pid, entry,
                                   (uint8_t *)next - resolver->stacks->data);
        }
        if (entry->flags & ENTRY_MISPREDICTED)
            branch.from |= STACK_MISPREDICTED;
        *next++ = branch;
    }
    stack->weight = weight_of(resolver, event);
    stack->branch_count = next - stack->branches;
    stack->has_gaps = event->has_gaps;
    g_byte_array_set_size(resolver->stacks, used + packed_stack_size(stack->branch_count));
    resolver->stack_count++;
}

bool stack_resolver_add(StackResolver *resolver, const PerfEvent *event, GError **error)
{
    switch (event->kind) {
    case EVENT_STACK:
        if ((resolver->moved && moved_stacks_find_copies(resolver->moved, event)) ||
            event->pid != resolver->pid)
            resolver->size = 0;
        resolver->pid = event->pid;
        resolver->tid = event->tid;
        if (event->stack.count > 0)
            add_stack(resolver, &event->stack);
        else
            resolver->counters[COUNTER_LOST_NO_STACK]++;
        return true;
    case EVENT_LOSS:
        resolver->counters[COUNTER_LOST_OVERFLOW] += MIN(event->lost, UINT32_MAX);
        return true;
    case EVENT_THROTTLE:
        resolver->counters[COUNTER_CUT_THROTTLED]++;
        return true;
    case EVENT_DAMAGED:
        resolver->counters[COUNTER_LOST_DAMAGED]++;
        return true;
    case EVENT_OTHER_SAMPLE:
        resolver->counters[COUNTER_LOST_OTHER_EVENT]++;
        return true;
    default:
        resolver->size = 0;
        return address_spaces_apply(resolver->spaces, event, error);
    }
}

size_t stack_resolver_pending(const StackResolver *resolver)
{
    return resolver->stacks->len;
}

static void collect_branches(StackResolver *resolver)
{
    g_autoptr(GPtrArray) sets = g_ptr_array_new_with_free_func((GDestroyNotify)branch_set_free);
    while (sets->len < resolver->new_files->len)
        g_ptr_array_add(sets, branch_set_new());
    uint32_t first_key = resolver->last_key + 1 - resolver->new_files->len;
    size_t offset = 0;
    for (const PackedStack *stack;
         (stack = packed_stack_next(resolver->stacks->data, resolver->stacks->len, &offset));) {
        for (size_t i = 0; i < stack->branch_count; i++) {
            Branch branch = stack->branches[i];
            uint32_t index = code_module(branch.from) - first_key;
            if (index >= resolver->new_files->len ||
                code_module(branch.to) != code_module(branch.from))
                continue;
            branch.from &= ~STACK_MISPREDICTED;
            branch_set_add(sets->pdata[index],
                           (Branch){code_vaddr(branch.from), code_vaddr(branch.to)});
        }
    }
    for (guint i = 0; i < sets->len; i++)
        g_array_index(resolver->new_files, FileUse, i).branches = branch_set_select(sets->pdata[i]);
}

static bool resolve_pending_ends(StackResolver *resolver, GError **error)
{
    g_autoptr(GArray) ends = anonymous_code_take(resolver->anonymous, error);
    for (guint i = 0; ends && i < ends->len; i++) {
        const PendingEnd *end = &g_array_index(ends, PendingEnd, i);
        if (!take_place(resolver, end->memory->found, end->address, end->address + 1))
            continue;
        Branch *branch = (Branch *)(resolver->stacks->data + end->position);
        if (end->is_target)
            branch->to = resolver->place;
        else
            branch->from = resolver->place | (end->is_mispredicted ? STACK_MISPREDICTED : 0);
        resolver->counters[COUNTER_CUT_FOREIGN_BRANCH] -=
            branch->from != NO_CODE_ADDRESS && branch->to != NO_CODE_ADDRESS;
    }
    return ends != NULL;
}

bool stack_resolver_flush(StackResolver *resolver, GError **error)
{
    if (resolver->anonymous && !resolve_pending_ends(resolver, error))
        return false;
    if (resolver->new_files->len > 0)
        collect_branches(resolver);
    for (guint i = 0; i < resolver->new_files->len; i++) {
        FileUse *use = &g_array_index(resolver->new_files, FileUse, i);
        if (resolver->moved)
            use->original_fd = moved_stacks_original_fd(resolver->moved, use->file);
        if (!resolver->supply(use, resolver->context, error))
            return false;
    }
    g_array_set_size(resolver->new_files, 0);
    resolver->size = 0;
    if (resolver->moved)
        moved_stacks_forget(resolver->moved);

    if (resolver->stack_count > 0) {
        size_t size = resolver->stacks->len;
        pipeline_add_stacks(resolver->pipeline, g_byte_array_free_to_bytes(resolver->stacks),
                            resolver->stack_count);
        resolver->stacks = g_byte_array_sized_new(size);
        resolver->stack_count = 0;
    }
    for (Counter counter = 0; counter < COUNTER_COUNT; counter++)
        if (resolver->counters[counter])
            pipeline_count(resolver->pipeline, counter, resolver->counters[counter]);
    memset(resolver->counters, 0, sizeof resolver->counters);
    return true;
}
