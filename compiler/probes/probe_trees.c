/*
 * A probe counts as often as the code at its address ran, and the copies of a probe add up.
 *
 * A hot direct call of a small function also gets a context: the callee's tree as if it had been
 * inlined, with the counts that it had below this chain of calls. If Clang inlines the call, the
 * copy has its own counts. If not, Clang ignores the context, because the callee keeps all its
 * counts too. llvm-profgen nests its contexts in the same way.
 */
#include "compiler/probes/probe_trees.h"

#include "base/text.h"
#include "compiler/lines/line_counts.h"
#include "compiler/probes/merged_calls.h"
#include "compiler/probes/probe_counts.h"
#include "compiler/profile/count_summary.h"

enum {
    /* Clang inlines no hot callee that is much larger. */
    MAX_CONTEXT_PROBES = 200,
    /* Contexts may add this many probes for each that the functions have, and some more. */
    CONTEXT_GROWTH = 2,
    CONTEXT_ALLOWANCE = 10000,
    /*
     * A context is mixed with this many average calls of the function, so that a branch which a
     * few samples missed does not seem dead.
     */
    PRIOR_CALLS = 8,
};

/* One record of the map. */
typedef struct {
    guint first_scope, scope_count, first_probe, probe_count;
    const SourceScope *source; /* NULL without debug information */
    bool is_open;              /* it is among the callers of the context that is being counted */
} ProbedFunction;

typedef struct {
    const ModuleProfile *profile;
    const ProbeMap *map;
    const SourceMap *sources;
    const CallContexts *contexts;
    GPtrArray *names;     /* those of the map, printable and interned */
    GArray *functions;    /* ProbedFunction */
    const char **files;   /* for each scope */
    GHashTable *at_entry; /* ProbedFunction */
    uint64_t least_calls; /* that get a context */
    int64_t room;         /* for the probes of contexts */
} ProbeCounter;

/* The counts of one function in one context. */
typedef struct {
    const ProbedFunction *function;
    FunctionInstance **instances; /* for each of its scopes */
    double *counts;               /* for each of its probes */
} Tree;

static const ProbeScope *scope_at(const ProbeCounter *counter, guint index)
{
    return &g_array_index(counter->map->scopes, ProbeScope, index);
}

static const Probe *probe_of(const ProbeCounter *counter, const ProbedFunction *function, guint i)
{
    return &g_array_index(counter->map->probes, Probe, function->first_probe + i);
}

static const char *name_of(const ProbeCounter *counter, const ProbedFunction *function)
{
    return counter->names->pdata[scope_at(counter, function->first_scope)->name];
}

static void list_functions(ProbeCounter *counter)
{
    const ProbeMap *map = counter->map;
    for (guint scope = 0, probe = 0; scope < map->scopes->len;) {
        ProbedFunction function = {.first_scope = scope++, .first_probe = probe};
        while (scope < map->scopes->len && scope_at(counter, scope)->caller != NO_SCOPE)
            scope++;
        while (probe < map->probes->len && g_array_index(map->probes, Probe, probe).scope < scope)
            probe++;
        function.scope_count = scope - function.first_scope;
        function.probe_count = probe - function.first_probe;
        g_array_append_val(counter->functions, function);
    }
    for (guint i = counter->functions->len; i-- > 0;) {
        ProbedFunction *function = &g_array_index(counter->functions, ProbedFunction, i);
        g_hash_table_insert(counter->at_entry,
                            GSIZE_TO_POINTER(scope_at(counter, function->first_scope)->entry),
                            function);
    }
}

/* Takes the files from the DWARF scopes of the same code, which begin at `first`. */
static void find_files(ProbeCounter *counter, ProbedFunction *function, guint first)
{
    const SourceScope *all = (const SourceScope *)counter->sources->scopes->data;
    char **names = (char **)counter->sources->names->pdata;
    g_autoptr(GHashTable) files = g_hash_table_new(NULL, NULL);
    function->source = &all[first];
    for (guint i = first; i < counter->sources->scopes->len; i++) {
        if (all[i].caller == NO_SCOPE && all[i].entry != all[first].entry)
            break;
        g_hash_table_insert(files, names[all[i].name], names[all[i].file]);
        if (all[i].caller == NO_SCOPE && names[all[i].name] == name_of(counter, function))
            function->source = &all[i];
    }
    g_hash_table_insert(files, (void *)name_of(counter, function), names[function->source->file]);
    for (guint i = function->first_scope; i < function->first_scope + function->scope_count; i++)
        counter->files[i] =
            g_hash_table_lookup(files, counter->names->pdata[scope_at(counter, i)->name]);
}

static void find_sources(ProbeCounter *counter)
{
    g_autoptr(GHashTable) firsts = g_hash_table_new(NULL, NULL);
    for (guint i = counter->sources->scopes->len; i-- > 0;) {
        const SourceScope *scope = &g_array_index(counter->sources->scopes, SourceScope, i);
        if (scope->caller == NO_SCOPE)
            g_hash_table_insert(firsts, GSIZE_TO_POINTER(scope->entry), GUINT_TO_POINTER(i + 1));
    }
    for (guint i = 0; i < counter->functions->len; i++) {
        ProbedFunction *function = &g_array_index(counter->functions, ProbedFunction, i);
        guint found = GPOINTER_TO_UINT(g_hash_table_lookup(
            firsts, GSIZE_TO_POINTER(scope_at(counter, function->first_scope)->entry)));
        if (found)
            find_files(counter, function, found - 1);
    }
}

static Tree tree_new(const ProbeCounter *counter, const ProbedFunction *function)
{
    Tree tree = {function, g_new0(FunctionInstance *, function->scope_count),
                 g_new0(double, function->probe_count + 1)};
    for (guint i = 0; i < function->scope_count; i++) {
        const ProbeScope *scope = scope_at(counter, function->first_scope + i);
        const char *name = counter->names->pdata[scope->name];
        const char *file = counter->files[function->first_scope + i] ?: "";
        tree.instances[i] =
            i == 0 ? instance_new(name, file, 0)
                   : instance_inlined(tree.instances[scope->caller - function->first_scope],
                                      (LineLocation){scope->call, 0}, name, file, 0);
        tree.instances[i]->checksum = scope->checksum;
    }
    return tree;
}

static FunctionInstance *instance_of(const Tree *tree, const Probe *probe)
{
    return tree->instances[probe->scope - tree->function->first_scope];
}

static uint64_t count_at(const ModuleProfile *counts, uint64_t address)
{
    const BlockCount *block = module_profile_block_in(counts, address, address + 1);
    return block ? block->count : 0;
}

/* What ran counts at least 1. */
static uint64_t count_of(double weight)
{
    return weight > 0 ? MAX(count_from_weight(weight), 1) : 0;
}

static void add_targets(const ProbeCounter *counter, const Probe *probe,
                        const ModuleProfile *counts, double factor, LineCount *line)
{
    const char *named = probe->callee ? counter->names->pdata[probe->callee] : NULL;
    if (named)
        line_add_target(line, (CallTarget){named, 0, false});
    FOR_EACH_TRANSFER (counted, counts, probe->address, probe->address + 1) {
        const ProbedFunction *callee =
            g_hash_table_lookup(counter->at_entry, GSIZE_TO_POINTER(counted->transfer.to));
        const char *name = named ?: callee ? name_of(counter, callee) : NULL;
        bool indirect = probe->kind != PROBE_OF_DIRECT_CALL;
        if (counted->transfer.kind != TRANSFER_NOT_TAKEN && (name || indirect))
            line_add_target(line,
                            (CallTarget){name ?: g_intern_string(UNNAMED_TARGET),
                                         count_of(factor * (double)counted->count), indirect});
    }
}

static void tree_add(const ProbeCounter *counter, Tree *tree, const ModuleProfile *counts,
                     double factor)
{
    double count = 0;
    for (guint i = 0; i < tree->function->probe_count; i++) {
        const Probe *probe = probe_of(counter, tree->function, i);
        double runs = (double)count_at(counts, probe->address);
        count = probe->kind == PROBE_OF_MERGED_CALL ? count : factor * runs;
        tree->counts[i] += count;
        LineCount *line = instance_line(instance_of(tree, probe), (LineLocation){probe->id, 0});
        if (probe->kind != PROBE_OF_BLOCK)
            add_targets(counter, probe, counts, runs > 0 ? count / runs : factor, line);
    }
}

/* Frees the tree, and returns its root. */
static FunctionInstance *tree_finish(const ProbeCounter *counter, Tree *tree)
{
    for (guint i = 0; i < tree->function->probe_count; i++) {
        const Probe *probe = probe_of(counter, tree->function, i);
        FunctionInstance *instance = instance_of(tree, probe);
        LineCount *line = instance_line(instance, (LineLocation){probe->id, 0});
        uint64_t count = count_of(tree->counts[i]);
        line->count = count_add(line->count, count);
        instance->bytes = count_add(instance->bytes, count);
        instance->head = probe->id == ENTRY_PROBE ? line->count : instance->head;
    }
    FunctionInstance *root = tree->instances[0];
    g_free(tree->instances);
    g_free(tree->counts);
    return root;
}

static ProbedFunction *callee_of(const ProbeCounter *counter, const Probe *probe)
{
    FOR_EACH_TRANSFER (counted, counter->profile, probe->address, probe->address + 1)
        if (probe->kind == PROBE_OF_DIRECT_CALL && counted->transfer.kind == TRANSFER_CALL)
            return g_hash_table_lookup(counter->at_entry, GSIZE_TO_POINTER(counted->transfer.to));
    return NULL;
}

static Tree count_context(const ProbeCounter *counter, const ProbedFunction *callee,
                          CallChain chain, double calls)
{
    double seen = 0, prior = PRIOR_CALLS * counter->profile->scale;
    g_autoptr(ModuleProfile) own = call_contexts_counts(counter->contexts, chain, &seen);
    uint64_t all_calls = count_at(counter->profile, scope_at(counter, callee->first_scope)->entry);
    Tree tree = tree_new(counter, callee);
    tree_add(counter, &tree, own, calls / (seen + prior));
    tree_add(counter, &tree, counter->profile,
             calls / (seen + prior) * prior / (double)MAX(all_calls, 1));
    return tree;
}

static void add_contexts(ProbeCounter *counter, Tree *tree, CallChain callers)
{
    if (callers.calls[CONTEXT_DEPTH - 1])
        return;
    for (guint i = 0; i < tree->function->probe_count && counter->room >= 0; i++) {
        const Probe *probe = probe_of(counter, tree->function, i);
        ProbedFunction *callee =
            tree->counts[i] >= (double)counter->least_calls ? callee_of(counter, probe) : NULL;
        if (!callee || callee->is_open || callee == tree->function ||
            callee->probe_count > MAX_CONTEXT_PROBES)
            continue;
        counter->room -= callee->probe_count;
        CallChain chain = {{probe->address}};
        memcpy(chain.calls + 1, callers.calls, sizeof chain.calls - sizeof *chain.calls);
        Tree inner = count_context(counter, callee, chain, tree->counts[i]);
        callee->is_open = true;
        add_contexts(counter, &inner, chain);
        callee->is_open = false;
        g_autoptr(FunctionInstance) context = tree_finish(counter, &inner);
        context->is_context = true;
        instance_merge(instance_inlined(instance_of(tree, probe), (LineLocation){probe->id, 0},
                                        context->name, context->file, 0),
                       context, JOIN_SUM);
    }
}

static ProbeCounts *count_functions(ProbeCounter *counter)
{
    ProbeCounts *counts = probe_counts_new();
    counter->room = CONTEXT_GROWTH * (int64_t)counter->map->probes->len + CONTEXT_ALLOWANCE;
    for (guint i = 0; i < counter->functions->len; i++) {
        const ProbedFunction *function = &g_array_index(counter->functions, ProbedFunction, i);
        Tree tree = tree_new(counter, function);
        tree_add(counter, &tree, counter->profile, 1);
        if (counter->least_calls)
            add_contexts(counter, &tree, (CallChain){0});
        ProfiledFunction counted = {
            .body = tree_finish(counter, &tree),
            .unit = counter->sources->names->pdata[function->source ? function->source->unit : 0],
            .producer = PRODUCER_OTHER};
        if (*counted.body->name && instance_total(counted.body) > 0)
            g_array_append_val(counts->functions, counted);
        else
            instance_free(counted.body);
    }
    probe_counts_sort(counts);
    return counts;
}

static uint64_t least_hot_count(const ProbeCounts *counts)
{
    g_auto(CountSummary) summary = count_summary_new();
    for (guint i = 0; i < counts->functions->len; i++)
        count_summary_add(&summary, g_array_index(counts->functions, ProfiledFunction, i).body);
    return MAX(count_summary_cutoff(&summary, SUMMARY_HOT).least, 1);
}

/* Where no call comes before a block, both ways of numbering agree. */
static bool is_in_order(const ProbeMap *map)
{
    g_autofree uint32_t *last_block = g_new0(uint32_t, map->scopes->len + 1);
    const Probe *probes = (const Probe *)map->probes->data;
    for (guint i = 0; i < map->probes->len; i++)
        if (probes[i].kind == PROBE_OF_BLOCK)
            last_block[probes[i].scope] = MAX(last_block[probes[i].scope], probes[i].id);
    for (guint i = 0; i < map->probes->len; i++)
        if (probes[i].kind != PROBE_OF_BLOCK && probes[i].id < last_block[probes[i].scope])
            return true;
    for (guint i = 0; i < map->scopes->len; i++) {
        const ProbeScope *scope = &g_array_index(map->scopes, ProbeScope, i);
        if (scope->caller != NO_SCOPE && scope->call < last_block[scope->caller])
            return true;
    }
    return false;
}

ProbeCounts *probe_trees_count(const ModuleProfile *profile, ProbeMap *map,
                               const SourceMap *sources, const CallContexts *contexts)
{
    bool has_ids_in_order = is_in_order(map);
    if (has_ids_in_order)
        merged_calls_restore(map, profile);
    g_autoptr(GPtrArray) names = g_ptr_array_new();
    for (guint i = 0; i < map->names->len; i++) {
        g_autofree char *name = text_printable(map->names->pdata[i]);
        g_ptr_array_add(names, (void *)g_intern_string(name));
    }
    g_autoptr(GArray) functions = g_array_new(FALSE, FALSE, sizeof(ProbedFunction));
    g_autofree const char **files = g_new0(const char *, map->scopes->len + 1);
    g_autoptr(GHashTable) at_entry = g_hash_table_new(NULL, NULL);
    ProbeCounter counter = {profile,   map,   sources,  contexts, names,
                            functions, files, at_entry, 0,        0};
    list_functions(&counter);
    find_sources(&counter);

    ProbeCounts *counts = count_functions(&counter);
    /* If the contexts do not fit, only hotter calls get one. */
    for (counter.least_calls = contexts ? least_hot_count(counts) : 0; counter.least_calls;
         counter.least_calls = counter.room < 0 ? counter.least_calls * 4 : 0) {
        probe_counts_free(counts);
        counts = count_functions(&counter);
    }
    counts->is_in_order = has_ids_in_order;
    if (counts->functions->len == 0)
        g_clear_pointer(&counts, probe_counts_free);
    return counts;
}
