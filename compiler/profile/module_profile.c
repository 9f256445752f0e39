#include "compiler/profile/module_profile.h"

#include <float.h>
#include <json.h>
#include <string.h>

#include "base/error.h"
#include "base/sorted.h"

static void function_clear(void *data)
{
    ProfiledFunction *function = data;
    g_clear_pointer(&function->body, instance_free);
}

ProbeCounts *probe_counts_new(void)
{
    ProbeCounts *counts = g_new(ProbeCounts, 1);
    *counts = (ProbeCounts){g_array_new(FALSE, FALSE, sizeof(ProfiledFunction)), false};
    g_array_set_clear_func(counts->functions, function_clear);
    return counts;
}

void probe_counts_free(ProbeCounts *counts)
{
    if (counts)
        g_array_unref(counts->functions);
    g_free(counts);
}

static void path_clear(void *data)
{
    PathCount *path = data;
    g_clear_pointer(&path->edges, g_array_unref);
}

ModuleProfile *module_profile_new(void)
{
    ModuleProfile *profile = g_new(ModuleProfile, 1);
    *profile = (ModuleProfile){
        .weight = 1,
        .scale = 1,
        .blocks = g_array_new(FALSE, FALSE, sizeof(BlockCount)),
        .transfers =
            g_array_sized_new(FALSE, FALSE, sizeof(TransferCount), 1), /* never NULL data */
        .functions = g_array_new(FALSE, FALSE, sizeof(ProfiledFunction)),
        .paths = g_array_new(FALSE, FALSE, sizeof(PathCount)),
        .positions = g_ptr_array_new_with_free_func((GDestroyNotify)location_free),
        .superblocks = superblocks_new(),
        .mark_counts = g_array_new(FALSE, FALSE, sizeof(MarkCount)),
        .instructions = g_array_new(FALSE, FALSE, sizeof(PlacedInstruction)),
    };
    g_array_set_clear_func(profile->paths, path_clear);
    g_array_set_clear_func(profile->functions, function_clear);
    return profile;
}

void module_profile_free(ModuleProfile *profile)
{
    if (!profile)
        return;
    g_clear_pointer(&profile->module, module_free);
    g_array_unref(profile->blocks);
    g_array_unref(profile->transfers);
    g_array_unref(profile->functions);
    g_array_unref(profile->paths);
    g_ptr_array_unref(profile->positions);
    json_object_put(profile->loops);
    g_array_unref(profile->superblocks);
    g_array_unref(profile->mark_counts);
    g_array_unref(profile->instructions);
    probe_counts_free(profile->probes);
    g_free(profile);
}

ModuleProfile *module_profile_of_loops(Module *module, json_object *loops)
{
    ModuleProfile *profile = module_profile_new();
    profile->module = module ?: module_new("", "", "");
    profile->weighting = "count";
    profile->loops = loops;
    return profile;
}

GPtrArray *module_profiles_new(void)
{
    return g_ptr_array_new_with_free_func((GDestroyNotify)module_profile_free);
}

static void scale_by_address(ModuleProfile *profile, double factor)
{
    for (guint i = 0; i < profile->blocks->len; i++)
        count_weigh(&g_array_index(profile->blocks, BlockCount, i).count, factor);
    for (guint i = 0; i < profile->transfers->len; i++) {
        count_weigh(&g_array_index(profile->transfers, TransferCount, i).count, factor);
        count_weigh(&g_array_index(profile->transfers, TransferCount, i).mispredicts, factor);
    }
    for (guint i = 0; i < profile->paths->len; i++) {
        g_array_index(profile->paths, PathCount, i).count *= factor;
        g_array_index(profile->paths, PathCount, i).error *= factor;
    }
    for (guint i = 0; i < profile->superblocks->len; i++) {
        GArray *steps = g_array_index(profile->superblocks, Superblock, i).steps;
        for (guint j = 0; j < steps->len; j++)
            g_array_index(steps, SuperblockStep, j).count *= factor;
    }
}

void module_profile_scale(ModuleProfile *profile, double factor)
{
    if (factor == 1)
        return;
    profile->scale = CLAMP(profile->scale * factor, DBL_MIN, DBL_MAX);
    scale_by_address(profile, factor);
    FOR_EACH_PROFILED_FUNCTION (function, profile)
        instance_weigh(function->body, factor);
    for (guint i = 0; i < profile->mark_counts->len; i++) {
        MarkCount *mark = &g_array_index(profile->mark_counts, MarkCount, i);
        if (mark_is_counted(mark))
            count_weigh(&mark->count, factor);
    }
    if (profile->probes) {
        FOR_EACH_PROFILED_FUNCTION (function, profile->probes)
            instance_weigh(function->body, factor);
    }
}

static int transfer_order(const void *left, const void *right)
{
    const Transfer *a = left, *b = right;
    return COMPARE(a->from, b->from) ?: COMPARE(a->to, b->to) ?: COMPARE(a->kind, b->kind);
}

static int function_order(const void *left, const void *right)
{
    const ProfiledFunction *a = left, *b = right;
    return strcmp(a->body->name, b->body->name)
               ?: strcmp(a->body->file, b->body->file)
               ?: COMPARE(a->body->decl_line, b->body->decl_line)
               ?: strcmp(a->unit, b->unit);
}

/* Sorts the array. Of equal elements it keeps the first, and has `merge` add the others to that. */
static void sort_and_merge(GArray *array, GCompareFunc order, void (*merge)(void *sum, void *other))
{
    g_array_sort(array, order);
    size_t size = g_array_get_element_size(array), kept = 0;
    for (guint i = 0; i < array->len; i++) {
        char *element = array->data + i * size;
        if (kept > 0 && order(array->data + (kept - 1) * size, element) == 0) {
            merge(array->data + (kept - 1) * size, element);
        } else if (kept++ < i) {
            memcpy(array->data + (kept - 1) * size, element, size);
            memset(element, 0, size); /* or the array would free what has moved */
        }
    }
    g_array_set_size(array, kept);
}

static void add_transfer(void *sum, void *other)
{
    TransferCount *a = sum, *b = other;
    a->count = count_add(a->count, b->count);
    a->mispredicts = count_add(a->mispredicts, b->mispredicts);
}

static void add_clone(void *sum, void *other)
{
    instance_merge(((ProfiledFunction *)sum)->body, ((ProfiledFunction *)other)->body, JOIN_SUM);
    function_clear(other);
}

static void add_part(void *sum, void *other)
{
    instance_merge(((ProfiledFunction *)sum)->body, ((ProfiledFunction *)other)->body, JOIN_MAX);
    function_clear(other);
}

void profiled_functions_sort(GArray *functions)
{
    sort_and_merge(functions, function_order, add_clone);
}

void mark_counts_sort(GArray *counts)
{
    g_array_set_size(counts, mark_counts_merge((MarkCount *)counts->data, counts->len));
}

void module_profile_sort(ModuleProfile *profile)
{
    sort_and_merge(profile->transfers, transfer_order, add_transfer);
    profiled_functions_sort(profile->functions);
    mark_counts_sort(profile->mark_counts);
}

void module_profile_add_parts(ModuleProfile *profile, ModuleProfile *parts)
{
    module_profile_sort(profile);
    module_profile_sort(parts);
    gsize count = 0;
    g_autofree ProfiledFunction *taken = g_array_steal(parts->functions, &count);
    g_array_append_vals(profile->functions, taken, count);
    sort_and_merge(profile->functions, function_order, add_part);
}

const BlockCount *module_profile_block_in(const ModuleProfile *profile, uint64_t start,
                                          uint64_t end)
{
    const BlockCount *blocks = (const BlockCount *)profile->blocks->data;
    guint at = FIRST_INDEX(i, profile->blocks->len, blocks[i].end > start);
    return at < profile->blocks->len && blocks[at].start < end ? &blocks[at] : NULL;
}

const TransferCount *module_profile_transfer_from(const ModuleProfile *profile, uint64_t address)
{
    guint at = first_at_least(profile->transfers, offsetof(TransferCount, transfer.from), address);
    return &g_array_index(profile->transfers, TransferCount, at);
}

Producer module_profile_producer(const ModuleProfile *profile, const ProfiledFunction *function)
{
    return function->producer == PRODUCER_UNKNOWN && profile->marked_by ? PRODUCER_GCC
                                                                        : function->producer;
}

static double bytes_within(const FunctionInstance *instance)
{
    double bytes = (double)instance->bytes;
    for (guint i = 0; i < instance->inlined->len; i++)
        bytes += bytes_within(instance->inlined->pdata[i]);
    return bytes;
}

double module_profile_total(const ModuleProfile *profile)
{
    double all = 0;
    for (guint i = 0; i < profile->blocks->len; i++) {
        const BlockCount *block = &g_array_index(profile->blocks, BlockCount, i);
        all += (double)block->count * (double)(block->end - block->start);
    }
    return all;
}

double module_profile_bytes_with_lines(const ModuleProfile *profile, bool with_folded)
{
    double bytes = 0;
    FOR_EACH_PROFILED_FUNCTION (function, profile)
        bytes += function->is_folded && !with_folded ? 0 : bytes_within(function->body);
    return bytes;
}

double module_profile_share_without_lines(const ModuleProfile *profile)
{
    double all = module_profile_total(profile);
    double with_lines = module_profile_bytes_with_lines(profile, false);
    return with_lines < all ? 1 - with_lines / all : 0;
}

bool module_profile_require_functions(const ModuleProfile *profile, GError **error)
{
    return profile->functions->len > 0 ||
           fail(error,
                "the profile of %s has no source lines, because no debug information was found; "
                "build it with -g, or add them with `pathprof export --from PROFILE.json --binary "
                "DEBUGFILE`",
                profile->module->path);
}

/* Copies of one definition are next to each other, and so are definitions of one name. */
GPtrArray *module_profile_by_name(const ModuleProfile *profile)
{
    GPtrArray *result = g_ptr_array_new_with_free_func((GDestroyNotify)instance_free);
    const ProfiledFunction *functions = (const ProfiledFunction *)profile->functions->data;
    for (guint i = 0; i < profile->functions->len;) {
        g_autoptr(FunctionInstance) sum = instance_copy(functions[i++].body);
        for (; i < profile->functions->len && instance_same_definition(functions[i].body, sum); i++)
            instance_merge(sum, functions[i].body, JOIN_SUM);
        const FunctionInstance *last = result->len ? result->pdata[result->len - 1] : NULL;
        if (last && last->name == sum->name) {
            if (instance_total(last) >= instance_total(sum))
                continue;
            g_ptr_array_remove_index(result, result->len - 1);
        }
        g_ptr_array_add(result, g_steal_pointer(&sum));
    }
    return result;
}

GTree *module_profile_namesakes(const ModuleProfile *profile)
{
    GTree *names = g_tree_new((GCompareFunc)strcmp);
    const ProfiledFunction *functions = (const ProfiledFunction *)profile->functions->data;
    for (guint i = 1; i < profile->functions->len; i++) {
        const FunctionInstance *body = functions[i].body, *before = functions[i - 1].body;
        if (body->name == before->name && !instance_same_definition(body, before))
            g_tree_insert(names, (void *)body->name, (void *)body->name);
    }
    return names;
}
