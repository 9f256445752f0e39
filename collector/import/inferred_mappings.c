#include "collector/import/inferred_mappings.h"

#include "collector/perf/branch_set.h"

enum {
    MAX_HELD_BYTES = 24 << 20,
};

typedef struct {
    Binaries *binaries;
    EventVisitor visit;
    void *context;
    GArray *held; /* PerfEvent, with copies of their entries; NULL once they have gone on */
    size_t held_bytes;
} Inference;

static void event_clear(void *data)
{
    g_free((void *)((PerfEvent *)data)->stack.entries);
}

static bool release(Inference *inference, GError **error)
{
    g_autoptr(GArray) held = g_steal_pointer(&inference->held);
    for (guint i = 0; held && i < held->len; i++)
        if (!inference->visit(&g_array_index(held, PerfEvent, i), inference->context, error))
            return false;
    return true;
}

static bool infer_and_release(Inference *inference, GError **error)
{
    if (!inference->held || inference->held->len == 0)
        return true;
    g_autoptr(BranchSet) set = branch_set_new();
    for (guint i = 0; i < inference->held->len; i++) {
        const StackEvent *stack = &g_array_index(inference->held, PerfEvent, i).stack;
        for (const BranchEntry *entry = stack->entries; entry < stack->entries + stack->count;
             entry++)
            if ((int64_t)entry->from > 0)
                branch_set_add(set, (Branch){entry->from, entry->to});
    }
    g_autoptr(GArray) branches = branch_set_select(set);
    return binaries_place(inference->binaries, branches, inference->visit, inference->context,
                          error) &&
           release(inference, error);
}

static bool hold_or_pass_on(const PerfEvent *event, void *context, GError **error)
{
    Inference *inference = context;
    if (inference->held && event->kind == EVENT_STACK) {
        size_t size = event->stack.count * sizeof(BranchEntry);
        PerfEvent copy = *event;
        copy.stack.entries = g_memdup2(event->stack.entries, size);
        g_array_append_val(inference->held, copy);
        inference->held_bytes += size + sizeof copy;
        return inference->held_bytes < MAX_HELD_BYTES || infer_and_release(inference, error);
    }
    if (event->kind == EVENT_MAPPING && !release(inference, error))
        return false;
    return inference->visit(event, inference->context, error);
}

bool read_script_text_inferring_mappings(Input *input, Binaries *binaries, Reading *reading,
                                         GError **error)
{
    Inference inference = {binaries, reading->visit, reading->context,
                           g_array_new(FALSE, FALSE, sizeof(PerfEvent)), 0};
    g_array_set_clear_func(inference.held, event_clear);
    Reading text = {.visit = hold_or_pass_on, .context = &inference};
    bool is_read = read_script_text(input, &text, error) && infer_and_release(&inference, error);
    reading->cut_at = text.cut_at;
    g_clear_pointer(&inference.held, g_array_unref);
    return is_read;
}
