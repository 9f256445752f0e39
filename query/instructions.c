#include "query/instructions.h"

#include "base/compare.h"
#include "base/log.h"
#include "estimator/mispredictions.h"

#define LEAST_BALANCE 0.05

enum {
    LEAST_EXPORTED_RUNS = 50,
    MOST_EXPORTED = 2000, /* of each kind */
};

static bool add_branches(Query *query, GArray *tallies, GError **error)
{
    uint64_t steps = 0;
    for (guint i = 0; i < query->segments->len; i++)
        steps += summary_at(query->segments, i)->kept_steps +
                 summary_at(query->segments, i)->exact_steps;
    g_autoptr(Mispredictions) mispredictions = mispredictions_new(query->profile, steps);
    log_progress("predicting the branches");
    bool is_read = snapshot_each_sample(query->snapshot, mispredictions_add, mispredictions, error);
    log_progress_clear();
    mispredictions_list(mispredictions, tallies);
    return is_read;
}

/* InstructionProfile of all modules, with shares of all the time. The query keeps them. */
static const GArray *all_instructions(Query *query, GError **error)
{
    if (query->instructions)
        return query->instructions;
    g_autoptr(GArray) tallies = snapshot_instructions(query->snapshot, error);
    if (!tallies || !add_branches(query, tallies, error))
        return NULL;
    const InstructionTally *all = (const InstructionTally *)tallies->data;
    double time = 0;
    for (guint i = 0; i < tallies->len; i++)
        time += all[i].kind == INSTRUCTION_ANY ? all[i].time : 0;
    query->instructions = g_array_new(FALSE, FALSE, sizeof(InstructionProfile));
    for (guint i = 0; i < tallies->len; i++) {
        InstructionProfile profile = instruction_profile_of(&all[i], time);
        g_array_append_val(query->instructions, profile);
    }
    return query->instructions;
}

bool query_stalls(Query *query, uint32_t top, StallsView *view, GError **error)
{
    const GArray *all = all_instructions(query, error);
    if (all)
        *view = stalls_view_new(query->symbols, all, query->module, top);
    return all != NULL;
}

/* A predictable branch is listed too, since it may share its line with one that is not. */
static bool is_of_use(const InstructionProfile *instruction)
{
    if (instruction_has_address(instruction))
        return instruction_is_scattered(instruction) || instruction_is_strided(instruction);
    return instruction->runs >= LEAST_EXPORTED_RUNS &&
           (instruction->kind != INSTRUCTION_BRANCH ||
            instruction_balance(instruction) >= LEAST_BALANCE);
}

static int slowest_first(const void *left, const void *right)
{
    const InstructionProfile *a = left, *b = right;
    return COMPARE(b->time, a->time) ?: COMPARE(b->runs, a->runs);
}

bool query_add_instructions(Query *query, ModuleProfile *profile, GError **error)
{
    const GArray *all = all_instructions(query, error);
    if (!all)
        return false;
    g_autoptr(GArray) own = g_array_new(FALSE, FALSE, sizeof(InstructionProfile));
    double module_time = 0;
    for (guint i = 0; i < all->len; i++) {
        const InstructionProfile *each = &g_array_index(all, InstructionProfile, i);
        if (code_module(each->address) != query->module)
            continue;
        if (each->kind == INSTRUCTION_ANY)
            module_time = each->time;
        else if (is_of_use(each))
            g_array_append_vals(own, each, 1);
    }
    g_array_sort(own, slowest_first);
    guint listed[INSTRUCTION_KINDS] = {0};
    for (guint i = 0; i < own->len; i++) {
        PlacedInstruction placed = {.profile = g_array_index(own, InstructionProfile, i)};
        placed.profile.address = code_vaddr(placed.profile.address);
        placed.profile.time = module_time > 0 ? MIN(placed.profile.time / module_time, 1) : 0;
        if (listed[placed.profile.kind]++ < MOST_EXPORTED)
            g_array_append_val(profile->instructions, placed);
    }
    g_array_sort(profile->instructions, by_first_address);
    return true;
}
