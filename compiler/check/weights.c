#include "compiler/check/weights.h"

#include <math.h>

#include "binary/elf/names.h"
#include "binary/marks/mark_tables.h"
#include "compiler/plugin/unit_hash.h"

enum {
    MAX_STUB_BYTES = 16,
};

static double bytes_of(const FunctionInstance *instance)
{
    double bytes = (double)instance->bytes;
    for (guint i = 0; i < instance->inlined->len; i++)
        bytes += bytes_of(instance->inlined->pdata[i]);
    return bytes;
}

/* A function that a linker folded into another only repeats its counts. */
static double weight_of(const ProfiledFunction *function)
{
    return function->is_folded ? 0 : bytes_of(function->body);
}

/* A stub is one short block, which is called or leaves the module, and ends in an indirect jump. */
static bool is_stub(const ModuleProfile *profile, const BlockCount *block, GHashTable *called)
{
    bool is_called = g_hash_table_contains(called, GSIZE_TO_POINTER(block->start));
    FOR_EACH_TRANSFER (counted, profile, block->start, block->end)
        if (counted->transfer.kind == TRANSFER_INDIRECT_JUMP &&
            (is_called || counted->transfer.to == OUTSIDE_MODULE))
            return block->end - block->start <= MAX_STUB_BYTES;
    return false;
}

static double weight_with_lines(const ModuleProfile *profile)
{
    double weight = 0;
    for (guint i = 0; i < profile->functions->len; i++)
        weight += weight_of(&g_array_index(profile->functions, ProfiledFunction, i));
    return weight;
}

double module_weight(const ModuleProfile *profile)
{
    g_autoptr(GHashTable) called = g_hash_table_new(NULL, NULL);
    for (guint i = 0; i < profile->transfers->len; i++) {
        const Transfer *transfer = &g_array_index(profile->transfers, TransferCount, i).transfer;
        if (transfer_is_call(transfer))
            g_hash_table_add(called, GSIZE_TO_POINTER(transfer->to));
    }
    double weight = 0;
    for (guint i = 0; i < profile->blocks->len; i++) {
        const BlockCount *block = &g_array_index(profile->blocks, BlockCount, i);
        if (!is_stub(profile, block, called))
            weight += (double)block->count * (double)(block->end - block->start);
    }
    return fmax(weight, weight_with_lines(profile));
}

/* Marks know a function only by a hash, so each name in the profile is tried against them. */
typedef struct {
    GArray *marked;      /* FunctionWeight, by key */
    GHashTable *by_hash; /* from the hash of a name to the first of those */
    GHashTable *units;   /* the set of those that have marks */
} Naming;

static void try_hash(Naming *naming, uint32_t hash, const FunctionInstance *instance,
                     const ProfiledFunction *emitted)
{
    FunctionWeight *first = g_hash_table_lookup(naming->by_hash, GUINT_TO_POINTER(hash));
    const FunctionWeight *end = &g_array_index(naming->marked, FunctionWeight, naming->marked->len);
    bool is_emitted = instance == emitted->body;
    if (first)
        g_hash_table_add(naming->units, (void *)emitted->unit);
    if (first && first->emitted && !is_emitted)
        return;
    for (FunctionWeight *each = first; first && each < end && key_name_hash(each->key) == hash;
         each++)
        *each =
            (FunctionWeight){each->weight, instance->name, instance->file, emitted, each->key, 0};
}

static void try_symbol(Naming *naming, const char *symbol, const FunctionInstance *instance,
                       const ProfiledFunction *emitted)
{
    try_hash(naming, mark_hash_of_symbol(symbol, ""), instance, emitted);
    /* Link-time optimization inlines the static functions of other files. */
    const char *units[] = {emitted->unit, instance->file};
    for (size_t i = 0; i < G_N_ELEMENTS(units); i++) {
        uint32_t hash = mark_hash_of_symbol(symbol, units[i]);
        try_hash(naming, hash, instance, emitted);
        try_hash(naming, namesake_hash(hash, unit_hash(units[i])), instance, emitted);
    }
}

static void try_names(Naming *naming, const FunctionInstance *instance,
                      const ProfiledFunction *emitted)
{
    g_autofree char *base = name_of_variant(instance->name, VARIANT_BASE);
    g_autofree char *part = g_strconcat(base ?: instance->name, ".part.0", NULL);
    try_symbol(naming, instance->name, instance, emitted);
    try_symbol(naming, part, instance, emitted);
    if (base)
        try_symbol(naming, base, instance, emitted);
    for (guint i = 0; i < instance->inlined->len; i++)
        try_names(naming, instance->inlined->pdata[i], emitted);
}

/* Those that no sample saw are listed too, since they show which files have marks. */
static void list_marked(const ModuleProfile *profile, GArray *weights)
{
    for (guint i = 0; i < profile->mark_counts->len; i++) {
        const MarkCount *counted = &g_array_index(profile->mark_counts, MarkCount, i);
        if (counted->kind != COUNT_OF_BLOCK)
            continue;
        if (weights->len == 0 ||
            g_array_index(weights, FunctionWeight, weights->len - 1).key != counted->function)
            g_array_append_vals(weights, &(FunctionWeight){0, "", "", NULL, counted->function, 0},
                                1);
        g_array_index(weights, FunctionWeight, weights->len - 1).weight += (double)counted->count;
    }
}

static void name_marked(const ModuleProfile *profile, GArray *marked, GHashTable *units)
{
    g_autoptr(GHashTable) by_hash = g_hash_table_new(NULL, NULL);
    for (guint i = marked->len; i-- > 0;) {
        FunctionWeight *each = &g_array_index(marked, FunctionWeight, i);
        g_hash_table_insert(by_hash, GUINT_TO_POINTER(key_name_hash(each->key)), each);
    }
    for (guint i = 0; marked->len > 0 && i < profile->functions->len; i++) {
        const ProfiledFunction *function = &g_array_index(profile->functions, ProfiledFunction, i);
        try_names(&(Naming){marked, by_hash, units}, function->body, function);
    }
}

static void list_probed(const FunctionInstance *instance, const ProfiledFunction *emitted,
                        GArray *weights)
{
    FunctionWeight own = {(double)instance->bytes, instance->name, instance->file, emitted, 0,
                          instance->checksum};
    g_array_append_val(weights, own);
    for (guint i = 0; i < instance->inlined->len; i++)
        if (!((const FunctionInstance *)instance->inlined->pdata[i])->is_context)
            list_probed(instance->inlined->pdata[i], emitted, weights);
}

/* Their weights are the counts of their blocks. `units` gets the source files that they cover. */
static void list_by_blocks(const ModuleProfile *profile, Weighing weighing, GArray *weights,
                           GHashTable *units)
{
    if (weighing == WEIGH_BY_MARK) {
        list_marked(profile, weights);
        name_marked(profile, weights, units);
    }
    for (guint i = 0; weighing == WEIGH_BY_PROBE && i < profile->probes->functions->len; i++) {
        const ProfiledFunction *function =
            &g_array_index(profile->probes->functions, ProfiledFunction, i);
        list_probed(function->body, function, weights);
        g_hash_table_add(units, (void *)function->unit);
    }
}

GArray *function_weights(const ModuleProfile *profile, Weighing weighing)
{
    GArray *weights = g_array_new(FALSE, FALSE, sizeof(FunctionWeight));
    g_autoptr(GHashTable) covered = g_hash_table_new(g_str_hash, g_str_equal);
    list_by_blocks(profile, weighing, weights, covered);
    guint by_blocks = weights->len;
    double block_counts = 0, covered_weight = 0;
    for (guint i = 0; i < by_blocks; i++)
        block_counts += g_array_index(weights, FunctionWeight, i).weight;

    FOR_EACH_PROFILED_FUNCTION (function, profile) {
        FunctionWeight own = {
            weight_of(function), function->body->name, function->body->file, function, 0, 0};
        if (g_hash_table_contains(covered, function->unit))
            covered_weight += own.weight;
        else
            g_array_append_val(weights, own);
    }
    for (guint i = 0; i < by_blocks; i++)
        g_array_index(weights, FunctionWeight, i).weight *= covered_weight / fmax(block_counts, 1);
    FunctionWeight rest = {module_weight(profile) - weight_with_lines(profile), "", "", NULL, 0, 0};
    return g_array_append_val(weights, rest);
}
