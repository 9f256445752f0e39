/*
 * Finds the loads and stores that together update memory, as a reduction or by a fixed step. Their
 * sites carry the operator, and the run-time finds out whether anything else touches that memory.
 *
 * Some values make a reduction differ from the serial loop. A NaN in a minimum or maximum makes it
 * depend on the order, and OpenMP's && and || turn 2 into 1 though no iteration touches it. So
 * value checks report these, also in the copy of a loop that has no other hooks.
 */
#include "depprof/plugin/steps.h"

namespace deps
{

/* Whether OpenMP's && and || would change some values of the type. */
static bool is_wider_than_truth(const Reduction &found, tree type)
{
    return found.operation & (REDUCE_AND | REDUCE_OR) && TREE_CODE(type) != BOOLEAN_TYPE;
}

/* `origin` is the PHI of a scalar, or the load from memory. */
void add_value_checks(Plan &plan, const Reduction &found, gimple *origin, const Naming &naming,
                      location_t place)
{
    gphi *phi = dyn_cast<gphi *>(origin);
    tree start = phi ? PHI_ARG_DEF_FROM_EDGE(phi, loop_preheader_edge(gimple_bb(phi)->loop_father))
                     : gimple_assign_lhs(origin);
    tree type = TREE_TYPE(start);
    auto add = [&](gimple *statement, tree_code code, tree left, tree right) {
        tree condition = build2(code, boolean_type_node, left, right);
        plan.value_checks.push_back({statement, condition, naming, place});
    };
    if (phi && is_wider_than_truth(found, type)) {
        add(origin, BIT_AND_EXPR, operate(NE_EXPR, start, build_zero_cst(type)),
            operate(NE_EXPR, start, build_one_cst(type)));
    } else if (found.operation & (REDUCE_MIN | REDUCE_MAX) && HONOR_NANS(type)) {
        add(origin, UNORDERED_EXPR, start, start);
        for (gimple *step : found.steps) {
            /* Which operand these two return for a NaN is left to the compiler. */
            if (rhs_code(step) == MIN_EXPR || rhs_code(step) == MAX_EXPR)
                add(step, UNORDERED_EXPR, gimple_assign_rhs1(step), gimple_assign_rhs2(step));
            else
                add(step, UNORDERED_EXPR, gimple_get_lhs(step), gimple_get_lhs(step));
        }
        if (found.stores_conditionally)
            add(found.store, UNORDERED_EXPR, gimple_assign_rhs1(found.store),
                gimple_assign_rhs1(found.store));
    }
}

/* x = x + invariant, whatever else is done with the old value and the new. */
static void find_linear_update(Plan &plan, MemoryAccess &store)
{
    tree sum = gimple_assign_rhs1(store.statement);
    gassign *addition = assignment_of(sum);
    if (rhs_code(addition) != PLUS_EXPR && rhs_code(addition) != POINTER_PLUS_EXPR)
        return;
    tree old = gimple_assign_rhs1(addition), step = gimple_assign_rhs2(addition);
    auto is_invariant = [&](tree value) {
        return TREE_CODE(value) == SSA_NAME && store.home &&
               !is_inside(*store.home, SSA_NAME_DEF_STMT(value));
    };
    if (is_invariant(old))
        std::swap(old, step);
    bool is_fixed =
        !FLOAT_TYPE_P(TREE_TYPE(sum)) && (TREE_CODE(step) == INTEGER_CST || is_invariant(step));
    MemoryAccess *load = TREE_CODE(old) == SSA_NAME && is_fixed
                             ? access_of(plan, SSA_NAME_DEF_STMT(old), ACCESS_READ)
                             : nullptr;
    if (!load || gimple_bb(load->statement) != gimple_bb(store.statement) ||
        !same_place(plan, *load, store) || !is_unchanged_between(load, &store))
        return;
    /* Fortran counts a DO loop with a step by a variable of its own. */
    if (lang_GNU_Fortran() && store.home &&
        LOCATION_LINE(store.place) == LOCATION_LINE(store.home->keyword))
        add_fact(*store.home, store.naming.name, USE_COUNTER);
    store.traits |= SITE_STEP | REDUCE_ADD << SITE_OPERATOR_SHIFT;
    store.step = store.naming.whole.empty() ? step_operand(store.naming.name, TREE_TYPE(sum), step)
                                            : NO_OPERAND;
    make_update(*load, store, single_user(old) && single_user(sum));
}

static void find_reduction(Plan &plan, MemoryAccess &load)
{
    Reduction found = memory_reduction(plan, load.statement);
    MemoryAccess *store = found.store ? access_of(plan, found.store, ACCESS_WRITE) : nullptr;
    if (!store)
        return;
    uint32_t traits = found.operation << SITE_OPERATOR_SHIFT;
    /* A value check could miss what the memory holds as a loop begins. */
    if (is_wider_than_truth(found, TREE_TYPE(*load.operand)))
        traits |= SITE_IRREDUCIBLE;
    load.traits |= traits;
    store->traits |= traits;
    add_value_checks(plan, found, load.statement, store->naming, store->place);
    make_update(load, *store,
                gimple_bb(load.statement) == gimple_bb(found.store) &&
                    is_unchanged_between(&load, store));
    for (gimple *other : found.other_loads)
        if (MemoryAccess *again = access_of(plan, other, ACCESS_READ))
            again->representative = &load;
}

void find_updates(Plan &plan)
{
    for (MemoryAccess &access : plan.accesses)
        if (access.operand && is_gimple_assign(access.statement) && access.kind() == ACCESS_WRITE)
            find_linear_update(plan, access);
    for (MemoryAccess &access : plan.accesses)
        if (access.operand && access.is_checked() && gimple_assign_load_p(access.statement) &&
            access.kind() == ACCESS_READ)
            find_reduction(plan, access);
}

} // namespace deps
