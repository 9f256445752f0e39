#include "compiler/mark_facts.h"

#include <math.h>

#include "base/compare.h"
#include "compiler/instance.h"

/* GCC multiplies counts by sizes and times in 64 bits. */
#define MOST_COUNT 0x1p40

static int fact_order(const void *left, const void *right)
{
    const MarkFact *a = left, *b = right;
    return COMPARE(a->function, b->function)
               ?: COMPARE(a->kind, b->kind)
               ?: COMPARE(a->from, b->from) ?: COMPARE(a->to, b->to) ?: COMPARE(a->block, b->block);
}

void mark_facts_sort(GArray *facts)
{
    g_array_sort(facts, fact_order);
    MarkFact *all = (MarkFact *)facts->data;
    guint kept = 0;
    for (guint i = 0; i < facts->len; i++) {
        if (kept > 0 && fact_order(&all[kept - 1], &all[i]) == 0)
            all[kept - 1].count = count_add(all[kept - 1].count, all[i].count);
        else
            all[kept++] = all[i];
    }
    g_array_set_size(facts, kept);
}

GBytes *mark_facts_for_plugin(const GArray *facts, double scale, GccVersions marked_by)
{
    if (facts->len == 0)
        return g_bytes_new(NULL, 0);
    double peak = 1;
    for (guint i = 0; i < facts->len; i++)
        peak = fmax(peak, (double)g_array_index(facts, MarkFact, i).count);
    double factor = fmin(OBSERVATION / scale, MOST_COUNT / peak);
    MarkFact *scaled = g_new(MarkFact, facts->len + 1);
    scaled[0] = (MarkFact){marked_by, FACT_PEAK, .count = (uint64_t)ceil(peak * factor)};
    for (guint i = 0; i < facts->len; i++) {
        scaled[i + 1] = g_array_index(facts, MarkFact, i);
        scaled[i + 1].count = (uint64_t)ceil((double)scaled[i + 1].count * factor);
    }
    return g_bytes_new_take(scaled, (facts->len + 1) * sizeof *scaled);
}

static const MarkFact *first_not_before(FactRange facts, FunctionKey function, uint32_t kind)
{
    MarkFact wanted = {.function = function, .kind = kind};
    while (facts.begin < facts.end) {
        const MarkFact *middle = facts.begin + (facts.end - facts.begin) / 2;
        if (fact_order(middle, &wanted) < 0)
            facts.begin = middle + 1;
        else
            facts.end = middle;
    }
    return facts.begin;
}

FactRange facts_of_functions(FactRange facts, FunctionKey lowest, FunctionKey highest)
{
    return (FactRange){first_not_before(facts, lowest, 0),
                       first_not_before(facts, highest, FACT_KINDS)};
}

FactRange facts_of_kind(FactRange facts, FactKind kind)
{
    FunctionKey function = facts.begin < facts.end ? facts.begin->function : 0;
    return (FactRange){first_not_before(facts, function, kind),
                       first_not_before(facts, function, kind + 1)};
}

FactRange facts_first_group(FactRange facts)
{
    FactRange group = {facts.begin, facts.begin};
    while (group.end < facts.end && group.end->from == group.begin->from)
        group.end++;
    return group;
}

bool facts_show_a_run(FactRange facts)
{
    while (facts.begin < facts.end && facts.begin->count == 0)
        facts.begin++;
    return facts.begin < facts.end;
}

const FactSpelling fact_spellings[FACT_KINDS] = {
    [FACT_BLOCK] = {"blocks", "block", NULL, NULL},
    [FACT_PASSAGE] = {"passages", "from", "to", NULL},
    [FACT_CALL] = {"calls", "call", "target", NULL},
    [FACT_STEP] = {"steps", "superblock", "step", "block"},
};
