/*
 * A profile may hold libraries and programs that the user did not name. They must not count as
 * lost, so each build is first paired with the modules that it is a build of. These are
 *
 * 1. those of its file name, whatever the version after .so, and those of which it has nearly all
 *    functions, as it has of a release with another name, unless another build has that name;
 * 2. if none has its name, those of which it has half;
 * 3. if that gives none, and it has neither symbols nor receipts, all that no other build is of.
 *
 * If nothing is paired, all modules count. Several builds of one module share its weight equally,
 * so that a good one cannot hide a bad one.
 */
#include "compiler/check/applied.h"

#include <string.h>

#include "base/compare.h"
#include "compiler/check/weights.h"

#define NEARLY_ALL 0.9
#define HALF 0.5
/* Sums of the same weights in another order differ by less. */
#define ROUNDING 1e-9

static CheckedModule *module_at(const GArray *modules, guint index)
{
    return &g_array_index(modules, CheckedModule, index);
}

static void module_clear(void *data)
{
    CheckedModule *module = data;
    g_clear_pointer(&module->functions, g_array_unref);
    g_clear_pointer(&module->builds, g_ptr_array_unref);
}

GArray *checked_modules_new(void)
{
    GArray *modules = g_array_new(FALSE, FALSE, sizeof(CheckedModule));
    g_array_set_clear_func(modules, module_clear);
    return modules;
}

static char *name_up_to_so(const char *path)
{
    char *name = g_path_get_basename(path), *version = strstr(name, ".so.");
    if (version)
        version[strlen(".so")] = '\0';
    return name;
}

static bool has_name_of(const BuildFile *build, const CheckedModule *module)
{
    g_autofree char *own = name_up_to_so(build->path);
    g_autofree char *other = name_up_to_so(module->profile->module->path);
    return strcmp(own, other) == 0;
}

/* Of the weight of the module's functions. Every program has a `main`, so that proves nothing. */
static double share_in(const BuildFile *build, const CheckedModule *module)
{
    g_autoptr(Receipts) receipts =
        receipts_new((const char *const *)build->texts, module->file_digest);
    const GArray *weights = module->functions;
    double all = 0, found = 0;
    for (guint i = 0; i < weights->len; i++) {
        const FunctionWeight *function = &g_array_index(weights, FunctionWeight, i);
        bool has_receipt = function->emitted &&
                           receipts_of_unit(receipts, function->emitted->unit, &(ReceiptKind){0});
        if (!function->emitted || (!has_receipt && strcmp(function->name, "main") == 0))
            continue;
        all += function->weight;
        if (has_receipt || g_hash_table_contains(build->functions, function->name))
            found += function->weight;
    }
    return all > 0 ? found / all : 0;
}

static bool has_named_build(const CheckedModule *module, const GPtrArray *builds)
{
    for (guint i = 0; i < builds->len; i++)
        if (has_name_of(builds->pdata[i], module))
            return true;
    return false;
}

static bool pair_build(GArray *modules, BuildFile *build, const GPtrArray *builds)
{
    bool is_named = false, is_paired = false;
    for (guint i = 0; i < modules->len; i++)
        is_named |= has_name_of(build, module_at(modules, i));
    for (guint i = 0; i < modules->len; i++) {
        CheckedModule *module = module_at(modules, i);
        if (has_name_of(build, module) ||
            (!(is_named && has_named_build(module, builds)) &&
             share_in(build, module) >= (is_named ? NEARLY_ALL : HALF))) {
            g_ptr_array_add(module->builds, build);
            is_paired = true;
        }
    }
    return is_paired;
}

static void pair_builds(GArray *modules, const GPtrArray *builds)
{
    g_autoptr(GPtrArray) unknown = g_ptr_array_new();
    bool is_any_paired = false, has_lines = false;
    for (guint i = 0; i < builds->len; i++) {
        BuildFile *build = builds->pdata[i];
        if (pair_build(modules, build, builds))
            is_any_paired = true;
        else if (build->is_stripped && !*build->texts)
            g_ptr_array_add(unknown, build);
    }
    for (guint i = 0; i < modules->len; i++)
        has_lines |= module_at(modules, i)->profile->functions->len > 0;
    for (guint i = 0; i < modules->len; i++) {
        CheckedModule *module = module_at(modules, i);
        if (module->builds->len == 0 && (module->profile->functions->len > 0 || !has_lines))
            g_ptr_array_extend(module->builds, is_any_paired ? unknown : (GPtrArray *)builds, NULL,
                               NULL);
    }
}

static void recipient_clear(void *recipient)
{
    receipts_free(((Recipient *)recipient)->receipts);
}

static void add_module(Applied *applied, CheckedModule *module, const GPtrArray *builds)
{
    g_autoptr(GArray) all = g_array_new(FALSE, FALSE, sizeof(Recipient));
    g_array_set_clear_func(all, recipient_clear);
    for (guint i = 0; i < builds->len; i++) {
        const BuildFile *build = builds->pdata[i];
        Recipient recipient = {
            build, receipts_new((const char *const *)build->texts, module->file_digest), false};
        g_array_append_val(all, recipient);
    }
    guint first = applied->misses->len;
    for (guint i = 0; i < builds->len; i++)
        if (g_ptr_array_find(module->builds, builds->pdata[i], NULL))
            applied->assumed += misses_find(module->profile, &g_array_index(all, Recipient, i), all,
                                            applied->misses) /
                                module->builds->len;
    for (guint i = first; i < applied->misses->len; i++) {
        Miss *miss = &g_array_index(applied->misses, Miss, i);
        miss->weight /= module->builds->len;
        module->lost += miss->weight;
        applied->lost_by[miss->reason] += miss->weight;
    }
    applied->weight += module->weight;
    applied->lost += module->lost;
}

static int by_function(const void *left, const void *right)
{
    const Miss *a = left, *b = right;
    return strcmp(a->name, b->name) ?: strcmp(a->file, b->file) ?: COMPARE(a->reason, b->reason);
}

static int heaviest_first(const void *left, const void *right)
{
    return COMPARE(((const Miss *)right)->weight, ((const Miss *)left)->weight);
}

static int heaviest_module_first(const void *left, const void *right)
{
    return COMPARE(((const CheckedModule *)right)->weight, ((const CheckedModule *)left)->weight);
}

/* One function can be in several releases, modules and parts. */
static void rank_misses(GArray *misses)
{
    g_array_sort(misses, by_function);
    Miss *all = (Miss *)misses->data;
    guint kept = 0;
    for (guint i = 0; i < misses->len; i++)
        if (kept > 0 && by_function(&all[kept - 1], &all[i]) == 0)
            all[kept - 1].weight += all[i].weight;
        else
            all[kept++] = all[i];
    g_array_set_size(misses, kept);
    g_array_sort(misses, heaviest_first);
}

Applied applied_find(GArray *modules, const GPtrArray *builds)
{
    Applied applied = {.misses = g_array_new(FALSE, FALSE, sizeof(Miss))};
    for (guint i = 0; i < modules->len; i++) {
        CheckedModule *module = module_at(modules, i);
        module->weight = module_weight(module->profile);
        module->functions = function_weights(module->profile, WEIGH_BY_LINE);
        module->builds = g_ptr_array_new();
        applied.all += module->weight;
    }
    g_array_sort(modules, heaviest_module_first);
    pair_builds(modules, builds);
    for (guint i = 0; i < modules->len; i++)
        if (module_at(modules, i)->builds->len > 0)
            add_module(&applied, module_at(modules, i), builds);
    rank_misses(applied.misses);
    return applied;
}

void applied_clear(Applied *applied)
{
    g_clear_pointer(&applied->misses, g_array_unref);
}

double applied_share(double weight, double lost)
{
    return lost < (1 - ROUNDING) * weight ? 1 - lost / weight : 0;
}
