/*
 * A sample has no stack, but it is a long run with calls and returns. A call shows the caller of
 * what follows it, and a return that has no call in the sample shows the caller of what came before
 * it. So a first pass collects those returns, and a second replays the sample on that stack.
 *
 * Code counts only under the callers that the sample shows. A callee that runs for longer than a
 * sample therefore seems shorter than it is, but such a one is seldom worth inlining.
 */
#include "compiler/probes/call_contexts.h"

#include "base/index_table.h"
#include "base/sorted.h"

enum {
    /* About 20 MB. After that only known stretches are counted, among which are the hot ones. */
    MAX_STRETCHES = 1 << 18,
};

/* The code between two transfers. While samples are added, they and the calls are indices. */
typedef struct {
    uint32_t calls[CONTEXT_DEPTH]; /* NO_INDEX where the chain ends */
    uint32_t before, after, unused;
    double weight;
} CountedStretch;

typedef struct {
    CallChain chain;
    uint64_t start;
    Transfer end;
    double weight;
    bool is_entry;
} Stretch;

struct CallContexts {
    const Transfer *transfers;
    uint32_t module;
    GHashTable *calls; /* from where a direct call returns to, to its index plus 1 */
    GArray *stack;     /* uint32_t: the index of a direct call in the module, or NO_INDEX */
    IndexTable counted;
    GArray *stretches; /* Stretch, by chain, once all samples are in */
};

CallContexts *call_contexts_new(const GArray *transfers, uint32_t module)
{
    CallContexts *contexts = g_new(CallContexts, 1);
    *contexts = (CallContexts){
        (const Transfer *)transfers->data,
        module,
        g_hash_table_new(NULL, NULL),
        g_array_new(FALSE, FALSE, sizeof(uint32_t)),
        index_table_new(sizeof(CountedStretch), offsetof(CountedStretch, weight)),
        g_array_new(FALSE, FALSE, sizeof(Stretch)),
    };
    for (guint i = 0; i < transfers->len; i++) {
        const Transfer *call = &contexts->transfers[i];
        if (call->kind == TRANSFER_CALL && code_module(call->from) == module)
            g_hash_table_insert(contexts->calls, GSIZE_TO_POINTER(call->from + call->length),
                                GUINT_TO_POINTER(i + 1));
    }
    return contexts;
}

void call_contexts_free(CallContexts *contexts)
{
    if (!contexts)
        return;
    g_hash_table_unref(contexts->calls);
    g_array_unref(contexts->stack);
    index_table_clear(&contexts->counted);
    g_array_unref(contexts->stretches);
    g_free(contexts);
}

static uint32_t call_returning_to(const CallContexts *contexts, CodeAddress address)
{
    return GPOINTER_TO_UINT(g_hash_table_lookup(contexts->calls, GSIZE_TO_POINTER(address))) - 1;
}

/* Backwards, a return enters a function and a call leaves it. */
static void find_first_stack(CallContexts *contexts, const Sample *sample)
{
    GArray *stack = g_array_set_size(contexts->stack, 0);
    for (uint32_t i = sample->step_count; i-- > 0;) {
        const Transfer *step = &contexts->transfers[sample->steps[i]];
        if (step->kind == TRANSFER_RETURN)
            g_array_append_vals(stack, &(uint32_t){call_returning_to(contexts, step->to)}, 1);
        else if (transfer_is_call(step) && stack->len > 0)
            g_array_set_size(stack, stack->len - 1);
    }
}

static void follow(CallContexts *contexts, uint32_t index, uint32_t *chain)
{
    const Transfer *step = &contexts->transfers[index];
    GArray *stack = contexts->stack;
    if (transfer_is_call(step)) {
        uint32_t call = step->kind == TRANSFER_CALL && code_module(step->from) == contexts->module
                            ? index
                            : NO_INDEX;
        g_array_append_val(stack, call);
    } else if (step->kind == TRANSFER_RETURN && stack->len > 0) {
        g_array_set_size(stack, stack->len - 1);
    }
    for (guint depth = 0; depth < CONTEXT_DEPTH; depth++)
        chain[depth] = depth < stack->len && (depth == 0 || chain[depth - 1] != NO_INDEX)
                           ? g_array_index(stack, uint32_t, stack->len - 1 - depth)
                           : NO_INDEX;
}

void call_contexts_add(const Sample *sample, void *data)
{
    CallContexts *contexts = data;
    IndexTable *table = &contexts->counted;
    find_first_stack(contexts, sample);
    for (uint32_t i = 0; i + 1 < sample->step_count; i++) {
        CountedStretch stretch = {.before = sample->steps[i], .after = sample->steps[i + 1]};
        follow(contexts, stretch.before, stretch.calls);
        if (stretch.calls[0] == NO_INDEX)
            continue;
        uint32_t at = index_table_find(table, &stretch, offsetof(CountedStretch, weight));
        if (at == NO_INDEX && table->records->len < MAX_STRETCHES)
            at = index_table_add(table, &stretch);
        if (at != NO_INDEX)
            g_array_index(table->records, CountedStretch, at).weight += sample->weight;
    }
}

/* A chain equals each longer one that it begins, if it is the second. */
static int chain_order(const CallChain *chain, const CallChain *beginning)
{
    int order = 0;
    for (size_t i = 0; i < CONTEXT_DEPTH && beginning->calls[i] && order == 0; i++)
        order = COMPARE(chain->calls[i], beginning->calls[i]);
    return order;
}

static int by_chain(const void *left, const void *right)
{
    return chain_order(left, right) ?: -chain_order(right, left);
}

void call_contexts_finish(CallContexts *contexts)
{
    const Transfer *transfers = g_steal_pointer(&contexts->transfers);
    for (guint i = 0; i < contexts->counted.records->len; i++) {
        const CountedStretch *counted =
            &g_array_index(contexts->counted.records, CountedStretch, i);
        CodeAddress start = transfers[counted->before].to;
        Transfer end = transfers[counted->after];
        if (code_module(start) != contexts->module || code_module(end.from) != contexts->module ||
            start > end.from)
            continue;
        end.from = code_vaddr(end.from);
        end.to = code_module(end.to) == contexts->module ? code_vaddr(end.to) : OUTSIDE_MODULE;
        Stretch stretch = {.start = code_vaddr(start),
                           .end = end,
                           .weight = counted->weight,
                           .is_entry = counted->before == counted->calls[0]};
        for (size_t j = 0; j < CONTEXT_DEPTH && counted->calls[j] != NO_INDEX; j++)
            stretch.chain.calls[j] = code_vaddr(transfers[counted->calls[j]].from);
        g_array_append_val(contexts->stretches, stretch);
    }
    index_table_keep(&contexts->counted, 0);
    g_array_sort(contexts->stretches, by_chain);
}

/* Every branch ends a stretch, so those that overlap have the same end. */
static void separate_blocks(GArray *blocks)
{
    g_array_sort(blocks, by_first_address);
    BlockCount *all = (BlockCount *)blocks->data;
    guint kept = 0;
    for (guint i = 0; i < blocks->len; i++) {
        BlockCount block = all[i];
        if (kept > 0 && all[kept - 1].end > block.start) {
            block.count = count_add(block.count, all[kept - 1].count);
            all[kept - 1].end = block.start;
            kept -= all[kept - 1].start == block.start;
        }
        all[kept++] = block;
    }
    g_array_set_size(blocks, kept);
}

ModuleProfile *call_contexts_counts(const CallContexts *contexts, CallChain chain, double *calls)
{
    ModuleProfile *counts = module_profile_new();
    const Stretch *all = (const Stretch *)contexts->stretches->data;
    guint size = contexts->stretches->len;
    *calls = 0;
    for (guint at = FIRST_INDEX(i, size, chain_order(&all[i].chain, &chain) >= 0);
         at < size && chain_order(&all[at].chain, &chain) == 0; at++) {
        const Stretch *stretch = &all[at];
        uint64_t count = count_from_weight(stretch->weight);
        BlockCount block = {stretch->start, stretch->end.from + stretch->end.length, count};
        g_array_append_val(counts->blocks, block);
        g_array_append_vals(counts->transfers, &(TransferCount){stretch->end, count, 0}, 1);
        *calls += stretch->is_entry ? stretch->weight : 0;
    }
    separate_blocks(counts->blocks);
    module_profile_sort(counts);
    return counts;
}
