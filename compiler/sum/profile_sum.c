#include "compiler/sum/profile_sum.h"

#include <json.h>
#include <math.h>

#include "base/compare.h"
#include "base/json/read.h"
#include "compiler/probes/probe_counts.h"
#include "compiler/sum/mark_units.h"

static bool is_by_time(const ModuleProfile *profile)
{
    return g_str_equal(profile->weighting, "time");
}

/* Of the modules that a compiler can use: those weighted by count, and those by time. */
static void total_by_weighting(const GPtrArray *modules, double totals[2])
{
    totals[0] = totals[1] = 0;
    for (guint i = 0; i < modules->len; i++) {
        const ModuleProfile *profile = modules->pdata[i];
        if (profile->functions->len > 0)
            totals[is_by_time(profile)] += module_profile_total(profile);
    }
}

bool profiles_mix_weightings(const GPtrArray *modules)
{
    double totals[2];
    total_by_weighting(modules, totals);
    return totals[0] > 0 && totals[1] > 0;
}

void profiles_weigh(GPtrArray *modules)
{
    double totals[2];
    total_by_weighting(modules, totals);
    bool is_mixed = totals[0] > 0 && totals[1] > 0;
    for (guint i = 0; i < modules->len; i++) {
        ModuleProfile *profile = modules->pdata[i];
        double unit = is_mixed ? fmax(totals[0], totals[1]) / totals[is_by_time(profile)] : 1;
        module_profile_scale(profile, profile->weight * unit);
        profile->weight = 1;
    }
}

/* One without counts by line is of no use, however heavy. */
static int heaviest_first(const void *left, const void *right, void *totals)
{
    const ModuleProfile *a = *(void *const *)left, *b = *(void *const *)right;
    return COMPARE(b->functions->len > 0, a->functions->len > 0)
               ?: COMPARE(*(double *)g_hash_table_lookup(totals, b),
                          *(double *)g_hash_table_lookup(totals, a));
}

void profiles_align(GPtrArray *modules)
{
    if (modules->len < 2)
        return;
    g_autoptr(GHashTable) totals = g_hash_table_new_full(NULL, NULL, NULL, g_free);
    for (guint i = 0; i < modules->len; i++)
        g_hash_table_insert(
            totals, modules->pdata[i],
            g_memdup2(&(double){module_profile_total(modules->pdata[i])}, sizeof(double)));
    g_ptr_array_sort_with_data(modules, heaviest_first, totals);
    g_autofree TreeMove *moves = releases_find_moves(modules);
    mark_units_separate(modules, moves);
    releases_align(modules, moves);
}

static void add_loops(ModuleProfile *sum, const ModuleProfile *from)
{
    for (size_t i = 0; i < json_list_length(from->loops); i++) {
        sum->loops = sum->loops ?: json_object_new_array();
        json_object_array_add(sum->loops,
                              json_object_get(json_object_array_get_idx(from->loops, i)));
    }
}

/* Each module numbers its superblocks from 0. `*next` is the first number that is still free. */
static void add_mark_counts(GArray *sum, const GArray *from, uint32_t *next)
{
    uint32_t first = *next;
    for (guint i = 0; i < from->len; i++) {
        MarkCount counted = g_array_index(from, MarkCount, i);
        if (counted.kind == COUNT_OF_STEP) {
            counted.from += first;
            *next = MAX(*next, counted.from + 1);
        }
        g_array_append_val(sum, counted);
    }
}

/* Their times become shares of the sum's, of which the module has this part. */
static void add_instructions(GArray *sum, const GArray *from, double part)
{
    for (guint i = 0; i < from->len; i++) {
        PlacedInstruction instruction = g_array_index(from, PlacedInstruction, i);
        instruction.profile.time *= part;
        g_array_append_val(sum, instruction);
    }
}

static ModuleProfile *add_counts(GPtrArray *modules, guint count)
{
    const ModuleProfile *heaviest = modules->pdata[0];
    ModuleProfile *sum = module_profile_new();
    sum->module = module_copy(heaviest->module);
    sum->weighting = heaviest->weighting;
    double total = 0, observations = 0;
    uint32_t next_superblock = 0;
    for (guint i = 0; i < count; i++)
        total += module_profile_total(modules->pdata[i]);
    for (guint i = 0; i < count; i++) {
        ModuleProfile *from = modules->pdata[i];
        double own = module_profile_total(from);
        observations += own / from->scale;
        sum->samples = count_add(sum->samples, from->samples);
        sum->cpu_seconds = fmax(sum->cpu_seconds, from->cpu_seconds);
        sum->is_exact |= from->is_exact;
        sum->marked_by |= from->marked_by;
        FOR_EACH_PROFILED_FUNCTION (function, from)
            function->producer = module_profile_producer(from, function);
        gsize taken = 0;
        g_autofree ProfiledFunction *functions = g_array_steal(from->functions, &taken);
        g_array_append_vals(sum->functions, functions, taken);
        add_mark_counts(sum->mark_counts, from->mark_counts, &next_superblock);
        add_instructions(sum->instructions, from->instructions, own / fmax(total, 1));
        probe_counts_add(&sum->probes, from->probes);
    }
    sum->scale = isnormal(total / observations) ? total / observations : heaviest->scale;
    module_profile_sort(sum);
    probe_counts_sort(sum->probes);
    return sum;
}

ModuleProfile *profiles_add(GPtrArray *modules)
{
    guint count = 0;
    while (count < modules->len && ((ModuleProfile *)modules->pdata[count])->functions->len > 0)
        count++;
    ModuleProfile *sum =
        count > 1 ? add_counts(modules, count) : g_ptr_array_steal_index(modules, 0);
    for (guint i = 0; i < modules->len; i++)
        add_loops(sum, modules->pdata[i]);
    g_ptr_array_set_size(modules, 0);
    return sum;
}
