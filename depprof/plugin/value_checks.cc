/*
 * Some values make a reduction differ from the serial loop. A NaN in a minimum or maximum makes it
 * depend on the order, and OpenMP's && and || turn 2 into 1 though no iteration touches it. So the
 * code reports such a value, also in the copy of a loop that has no other hooks.
 */
#include "depprof/plugin/deps.h"

namespace deps
{

static tree either_is_nan(tree left, tree right)
{
    return build2(UNORDERED_EXPR, boolean_type_node, left, right);
}

/* Which operand these return for a NaN is left to the compiler. */
static bool hides_nans(gimple *step)
{
    return is_gimple_assign(step) &&
           (gimple_assign_rhs_code(step) == MIN_EXPR || gimple_assign_rhs_code(step) == MAX_EXPR);
}

bool is_wider_than_truth(const Accumulation &found, tree type)
{
    return found.operation & (REDUCE_AND | REDUCE_OR) && TREE_CODE(type) != BOOLEAN_TYPE;
}

void add_value_checks(Plan &plan, const Accumulation &found, gimple *origin, const Naming &naming,
                      location_t place)
{
    gphi *phi = dyn_cast<gphi *>(origin);
    tree start = phi ? PHI_ARG_DEF_FROM_EDGE(phi, loop_preheader_edge(gimple_bb(phi)->loop_father))
                     : gimple_assign_lhs(origin);
    tree type = TREE_TYPE(start);
    auto add = [&](gimple *statement, tree condition) {
        plan.value_checks.push_back({statement, condition, naming, place});
    };
    if (phi && is_wider_than_truth(found, type)) {
        add(origin, build2(BIT_AND_EXPR, boolean_type_node,
                           build2(NE_EXPR, boolean_type_node, start, build_zero_cst(type)),
                           build2(NE_EXPR, boolean_type_node, start, build_one_cst(type))));
    } else if (found.operation & (REDUCE_MIN | REDUCE_MAX) && HONOR_NANS(type)) {
        add(origin, either_is_nan(start, start));
        for (gimple *step : found.steps)
            add(step, hides_nans(step)
                          ? either_is_nan(gimple_assign_rhs1(step), gimple_assign_rhs2(step))
                          : either_is_nan(gimple_get_lhs(step), gimple_get_lhs(step)));
        if (found.is_conditional)
            add(found.store,
                either_is_nan(gimple_assign_rhs1(found.store), gimple_assign_rhs1(found.store)));
    }
}

static Emitter emitter_for(const ValueCheck &check)
{
    basic_block block = gimple_bb(check.statement);
    if (!is_a<gphi *>(check.statement))
        return Emitter::after(check.statement);
    return block == block->loop_father->header
               ? Emitter::on_edge(loop_preheader_edge(block->loop_father))
               : Emitter::at_start(block);
}

void instrument_value_checks(Plan &plan)
{
    if (plan.value_checks.empty())
        return;
    free_dominance_info(CDI_DOMINATORS);
    std::set<gimple *> done; /* a nest's loops share their steps */
    for (const ValueCheck &check : plan.value_checks) {
        if (!done.insert(check.statement).second)
            continue;
        tree site = new_site(plan, check.naming, SITE_VALUE_CHECK, plan.home_of(check.statement),
                             check.place, check.place);
        emitter_for(check).when(check.condition).hook("unsafe_value", {site});
    }
    calculate_dominance_info(CDI_DOMINATORS);
}

} // namespace deps
