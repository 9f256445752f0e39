/*
 * Clang takes one checksum for each name, and maps a changed function onto that version. So of the
 * versions of a function, the one that ran most is kept, and is scaled up to stand for them all.
 * After a deploy that is the old one, until the new one has more weight.
 */
#include "compiler/probes/probe_counts.h"

#include "base/index_table.h"

typedef struct {
    const char *name, *file; /* interned */
    uint64_t checksum;
    double weight;
} Version;

typedef struct {
    const char *name, *file;
    uint64_t checksum;        /* of the version that is kept */
    double weight, of_others; /* of that version, and of the rest */
} Choice;

static void weigh_versions(IndexTable *versions, const FunctionInstance *instance)
{
    Version version = {instance->name, instance->file, instance->checksum, 0};
    uint32_t at = index_table_find(versions, &version, offsetof(Version, weight));
    at = at == NO_INDEX ? index_table_add(versions, &version) : at;
    g_array_index(versions->records, Version, at).weight += (double)instance->bytes;
    for (guint i = 0; i < instance->inlined->len; i++) {
        const FunctionInstance *callee = instance->inlined->pdata[i];
        if (!callee->is_context)
            weigh_versions(versions, callee);
    }
}

static Choice *choice_of(IndexTable *choices, const char *name, const char *file, uint64_t checksum)
{
    Choice choice = {name, file, checksum, 0, 0};
    uint32_t at = index_table_find(choices, &choice, offsetof(Choice, checksum));
    at = at == NO_INDEX ? index_table_add(choices, &choice) : at;
    return &g_array_index(choices->records, Choice, at);
}

static IndexTable choose_versions(const GArray *functions)
{
    g_auto(IndexTable) versions = index_table_new(sizeof(Version), offsetof(Version, weight));
    for (guint i = 0; i < functions->len; i++)
        weigh_versions(&versions, g_array_index(functions, ProfiledFunction, i).body);
    IndexTable choices = index_table_new(sizeof(Choice), offsetof(Choice, checksum));
    for (guint i = 0; i < versions.records->len; i++) {
        const Version *version = &g_array_index(versions.records, Version, i);
        Choice *choice = choice_of(&choices, version->name, version->file, version->checksum);
        choice->of_others += MIN(choice->weight, version->weight);
        if (version->weight > choice->weight ||
            (version->weight == choice->weight && version->checksum > choice->checksum)) {
            choice->checksum = version->checksum;
            choice->weight = version->weight;
        }
    }
    return choices;
}

static bool is_chosen(IndexTable *choices, const FunctionInstance *instance)
{
    return choice_of(choices, instance->name, instance->file, instance->checksum)->checksum ==
           instance->checksum;
}

/* An inlined call of another version becomes a plain call. */
static void drop_other_versions(IndexTable *choices, FunctionInstance *instance)
{
    for (guint i = instance->inlined->len; i-- > 0;) {
        FunctionInstance *callee = instance->inlined->pdata[i];
        if (is_chosen(choices, callee)) {
            drop_other_versions(choices, callee);
            continue;
        }
        if (!callee->is_context) {
            LineCount *call = instance_line(instance, callee->call);
            call->count = count_add(call->count, callee->head);
            line_add_target(call, (CallTarget){callee->name, callee->head, false});
        }
        g_ptr_array_remove_index(instance->inlined, i);
    }
}

static void keep_one_version(ProbeCounts *counts)
{
    g_auto(IndexTable) choices = choose_versions(counts->functions);
    for (guint i = counts->functions->len; i-- > 0;) {
        FunctionInstance *body = g_array_index(counts->functions, ProfiledFunction, i).body;
        Choice choice = *choice_of(&choices, body->name, body->file, body->checksum);
        if (choice.checksum != body->checksum) {
            g_array_remove_index_fast(counts->functions, i);
            continue;
        }
        drop_other_versions(&choices, body);
        if (choice.of_others > 0)
            instance_scale(body, 1 + choice.of_others / choice.weight);
    }
}

void probe_counts_add(ProbeCounts **sum, const ProbeCounts *from)
{
    if (!from)
        return;
    *sum = *sum ?: probe_counts_new();
    (*sum)->is_in_order |= from->is_in_order;
    for (guint i = 0; i < from->functions->len; i++) {
        ProfiledFunction function = g_array_index(from->functions, ProfiledFunction, i);
        function.body = instance_copy(function.body);
        g_array_append_val((*sum)->functions, function);
    }
}

void probe_counts_sort(ProbeCounts *counts)
{
    if (!counts)
        return;
    keep_one_version(counts);
    profiled_functions_sort(counts->functions);
}
