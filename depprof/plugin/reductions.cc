/*
 * Recognises reductions. A reduction clause gives each thread an accumulator of its own, and
 * combines them at the end. That keeps the result if all updates use one associative and
 * commutative operator, and if nothing else in the loop depends on the accumulator's value.
 *
 * ReductionFinder starts at the origin, which is the PHI of a scalar or a load from memory, and
 * follows uses to collect `values`, whose members are the SSA names that hold the accumulator. It
 * succeeds only if these invariants hold at the end:
 *
 *  1. Each use of a member copies it, converts it to a type no narrower than the accumulator's,
 *     merges it in a PHI, applies the operator, stores it where it was loaded from, or reads the
 *     scalar after the loop. A test of a member may decide nothing but the next value, as in
 *     `if (v > m) m = v` and `a = a || b`. So no partial result can affect anything else.
 *  2. Each operation and test has exactly one member among its operands, which rules out `s += s`.
 *  3. Each PHI merges only members, but for the initial value, the new minimum or maximum, and the
 *     0 and 1 of && and ||. This rules out `if (c) s = 0`.
 *  4. All updates have the same operator. `s - x` counts as a sum, and `x - s` is refused.
 *  5. The value that reaches the next iteration, by the back edge or by the store, is a member.
 *
 * By induction over the members, each is then the origin combined with values that do not depend on
 * it, and those may be combined in any order. The exceptions are rounding, which the patch points
 * out, and the values that updates.cc checks for. For memory this covers one load and its store;
 * the run-time sees to the other accesses.
 */
#include "depprof/plugin/steps.h"

namespace deps
{

/* As expand_min_max_calls() leaves it: a < b ? b : a. */
static uint32_t operator_of_selection(gimple *selection)
{
    gassign *test = assignment_of(gimple_assign_rhs1(selection));
    if (!test || gimple_num_ops(test) != 3 ||
        gimple_assign_rhs1(test) != gimple_assign_rhs3(selection) ||
        gimple_assign_rhs2(test) != gimple_assign_rhs2(selection))
        return 0;
    tree_code code = rhs_code(test);
    return code == LT_EXPR ? +REDUCE_MAX : code == GT_EXPR ? +REDUCE_MIN : 0;
}

static uint32_t operator_of(gimple *statement)
{
    if (rhs_code(statement) == COND_EXPR)
        return operator_of_selection(statement);
    if (is_gimple_call(statement)) {
        switch (gimple_call_combined_fn(statement)) {
            CASE_FLT_FN(CFN_BUILT_IN_FMIN) : case CFN_FMIN : return REDUCE_MIN;
            CASE_FLT_FN(CFN_BUILT_IN_FMAX) : case CFN_FMAX : return REDUCE_MAX;
        default:
            return 0;
        }
    }
    static const std::map<tree_code, uint32_t> operators = {
        {PLUS_EXPR, REDUCE_ADD},       {MINUS_EXPR, REDUCE_ADD},
        {MULT_EXPR, REDUCE_MULTIPLY},  {MIN_EXPR, REDUCE_MIN},
        {MAX_EXPR, REDUCE_MAX},        {BIT_AND_EXPR, REDUCE_BIT_AND},
        {BIT_IOR_EXPR, REDUCE_BIT_OR}, {BIT_XOR_EXPR, REDUCE_BIT_XOR},
    };
    auto found = operators.find(rhs_code(statement));
    return found == operators.end() ? 0 : found->second;
}

/* One way out of a test, through at most one block, to where both ways meet. */
static edge end_of_arm(edge start)
{
    return single_pred_p(start->dest) && single_succ_p(start->dest) ? single_succ_edge(start->dest)
                                                                    : start;
}

/*
 * In `a = a || b` each thread starts with a false `a`, and so evaluates a `b` that the serial loop
 * skips. That must not fault, so it may not call, divide, or load from an address that it loaded.
 */
static bool is_safe_unguarded(basic_block arm)
{
    std::set<tree> loaded;
    for (basic_block block : get_all_dominated_blocks(CDI_DOMINATORS, arm)) {
        for (gimple *statement : statements_of(block)) {
            bool follows_load = false, loads = gimple_assign_load_p(statement);
            for (tree operand : operands_of(statement, SSA_OP_USE))
                follows_load |= loaded.count(operand) > 0;
            bool divides = is_gimple_assign(statement) && !loads &&
                           gimple_num_ops(statement) == 3 &&
                           INTEGRAL_TYPE_P(TREE_TYPE(gimple_assign_rhs1(statement))) &&
                           gimple_could_trap_p(statement);
            if (is_gimple_call(statement) || divides || (loads && follows_load))
                return false;
            if (is_gimple_assign(statement) &&
                (follows_load || (loads && !DECL_P(gimple_assign_rhs1(statement)))))
                loaded.insert(gimple_assign_lhs(statement));
        }
    }
    return true;
}

struct Comparison {
    gcond *test;
    tree_code code; /* accumulator `code` other */
    tree other;
    bool is_whole_test; /* and not one side of an && */
};

struct ReductionFinder {
    Plan &plan;
    const SourceLoop *loop; /* for a scalar */
    gimple *origin;         /* its PHI, or the load */
    tree type;
    std::set<tree> values = {};
    std::vector<tree> pending = {}; /* members whose uses are still to be followed */
    std::vector<gimple *> combinations = {}, merges = {}; /* for invariants 2 and 3 */
    std::set<std::pair<gimple *, edge>> chosen = {};      /* where a minimum or maximum comes in */
    Reduction result = {};
    bool is_logical = false, is_converted = false, changes_sign = false;

    bool add(tree value)
    {
        if (!value || TREE_CODE(value) != SSA_NAME)
            return false;
        if (values.insert(value).second)
            pending.push_back(value);
        return true;
    }

    bool store(gimple *statement)
    {
        if (result.store && result.store != statement)
            return false;
        result.store = statement;
        return !loop && same_value(plan, gimple_assign_lhs(statement), gimple_assign_rhs1(origin));
    }

    bool convert(gimple *statement)
    {
        tree to = TREE_TYPE(gimple_assign_lhs(statement)),
             from = TREE_TYPE(gimple_assign_rhs1(statement));
        if (FLOAT_TYPE_P(to) != FLOAT_TYPE_P(type) || POINTER_TYPE_P(to))
            return false;
        if (TREE_CODE(from) == BOOLEAN_TYPE)
            return add(gimple_assign_lhs(statement));
        is_converted = true;
        changes_sign |=
            TYPE_UNSIGNED(to) != TYPE_UNSIGNED(type) && TYPE_PRECISION(to) == TYPE_PRECISION(type);
        return TYPE_PRECISION(to) >= TYPE_PRECISION(type) && add(gimple_assign_lhs(statement));
    }

    /* Whether the value that is assigned is the one that was compared, but for conversions. */
    bool is_compared_value(tree value, tree other) const
    {
        auto unrounded = [](tree real) {
            real = without_copies(real);
            gassign *definition = assignment_of(real);
            bool rounds =
                FLOAT_TYPE_P(TREE_TYPE(real)) && CONVERT_EXPR_CODE_P(rhs_code(definition));
            return rounds ? gimple_assign_rhs1(definition) : real;
        };
        auto unwidened = [&](tree number) {
            gassign *definition = assignment_of(number);
            bool widens = definition && gimple_assign_cast_p(definition) &&
                          types_compatible_p(TREE_TYPE(gimple_assign_rhs1(definition)), type);
            return widens ? gimple_assign_rhs1(definition) : number;
        };
        return same_value(plan, unrounded(value), unrounded(other)) ||
               same_value(plan, value, unwidened(other));
    }

    /* `if (v > m) m = v;` or `m = v > m ? v : m;`, where the test decides nothing else. */
    bool takes_other(const Comparison &comparison, edge start, edge alternative)
    {
        edge taken = end_of_arm(start), kept = end_of_arm(alternative);
        if (taken->dest != kept->dest)
            return false;
        gphi *merge = nullptr;
        gimple *stores = nullptr;
        for (gphi *phi : phis_of(taken->dest)) {
            tree value = PHI_ARG_DEF_FROM_EDGE(phi, taken), old = PHI_ARG_DEF_FROM_EDGE(phi, kept);
            if (value == old)
                continue;
            if (merge || stores)
                return false;
            if (!virtual_operand_p(value)) {
                merge = phi;
            } else {
                stores = SSA_NAME_DEF_STMT(value);
                if (!gimple_assign_single_p(stores) || gimple_vuse(stores) != old)
                    return false;
                value = gimple_assign_rhs1(stores);
            }
            if (!is_compared_value(value, comparison.other))
                return false;
        }
        if (stores)
            return result.stores_conditionally = store(stores);
        if (!merge)
            return false;
        /* The other arm may load the accumulator again. */
        tree old = without_copies(PHI_ARG_DEF_FROM_EDGE(merge, kept));
        if (!loop && TREE_CODE(old) == SSA_NAME && !values.count(old) &&
            same_value(plan, old, gimple_assign_lhs(origin))) {
            result.other_loads.push_back(SSA_NAME_DEF_STMT(old));
            add(old);
        }
        chosen.insert({merge, taken});
        result.steps.push_back(merge);
        return follow(merge, old);
    }

    /* `a = a || b`: one outcome yields a constant, and the other a truth value with no effects. */
    bool short_circuits(const Comparison &comparison, edge if_true, edge if_false)
    {
        if (comparison.code == EQ_EXPR)
            std::swap(if_true, if_false);
        for (edge start : {if_true, if_false}) {
            edge in = single_succ_p(start->dest) && !phi_nodes(start->dest)
                          ? single_succ_edge(start->dest)
                          : start;
            gimple_seq phis = phi_nodes(in->dest);
            if (!phis || !gimple_seq_singleton_p(phis) ||
                get_immediate_dominator(CDI_DOMINATORS, in->dest) != start->src)
                continue;
            gphi *merge = as_a<gphi *>(gimple_seq_first_stmt(phis));
            auto truth = [&](edge e) {
                tree value = PHI_ARG_DEF_FROM_EDGE(merge, e);
                if (TREE_CODE(value) == SSA_NAME &&
                    gimple_assign_single_p(SSA_NAME_DEF_STMT(value)))
                    value = gimple_assign_rhs1(SSA_NAME_DEF_STMT(value));
                return integer_onep(value) ? 1 : integer_zerop(value) ? 0 : -1;
            };
            if (EDGE_COUNT(in->dest->preds) != 2 || truth(in) != (start == if_true) ||
                truth(EDGE_PRED(in->dest, !in->dest_idx)) != (start != if_true) ||
                single_pred_p(in->src) ||
                !is_safe_unguarded((start == if_true ? if_false : if_true)->dest))
                continue;
            result.operation |= start == if_true ? REDUCE_OR : REDUCE_AND;
            is_logical = true;
            return add(gimple_phi_result(merge));
        }
        return false;
    }

    bool branch(const Comparison &comparison)
    {
        edge if_true, if_false;
        extract_true_false_edges_from_block(gimple_bb(comparison.test), &if_true, &if_false);
        tree_code code = comparison.code;
        if ((code == NE_EXPR || code == EQ_EXPR) && integer_zerop(comparison.other))
            return comparison.is_whole_test && short_circuits(comparison, if_true, if_false);
        bool is_less = code == LT_EXPR || code == LE_EXPR;
        if (!is_less && code != GT_EXPR && code != GE_EXPR)
            return false;
        if (takes_other(comparison, if_true, if_false))
            result.operation |= is_less ? REDUCE_MAX : REDUCE_MIN;
        else if (comparison.is_whole_test && takes_other(comparison, if_false, if_true))
            result.operation |= is_less ? REDUCE_MIN : REDUCE_MAX;
        else
            return false;
        return true;
    }

    /* Follows a comparison to the branch that it decides, or to the truth value that it yields. */
    bool compare(gimple *statement, tree_code code, tree left, tree right, tree value)
    {
        Comparison comparison{dyn_cast<gcond *>(statement),
                              left == value ? code : swap_tree_comparison(code),
                              left == value ? right : left, true};
        combinations.push_back(statement);
        for (gimple *user = statement; !comparison.test;) {
            if (!(user = single_user(gimple_assign_lhs(user))))
                return false;
            if (rhs_code(user) == COND_EXPR)
                return operator_of(user);
            gcond *test = dyn_cast<gcond *>(user);
            if (test && gimple_cond_code(test) == NE_EXPR && integer_zerop(gimple_cond_rhs(test))) {
                comparison.test = test;
            } else if (code == NE_EXPR && integer_zerop(right)) {
                is_logical = true;
                return add(gimple_assign_lhs(statement));
            } else if (rhs_code(user) == BIT_AND_EXPR) {
                comparison.is_whole_test = false;
            } else {
                return false;
            }
        }
        return branch(comparison);
    }

    /* Invariant 1, for one use. */
    bool follow(gimple *user, tree value)
    {
        if (loop && !is_inside(*loop, user))
            return SSA_NAME_VAR(value) == SSA_NAME_VAR(gimple_phi_result(origin));
        if (!loop && gimple_bb(user)->loop_father != gimple_bb(origin)->loop_father)
            return false;
        if (gimple_code(user) == GIMPLE_PHI) {
            merges.push_back(user);
            return user == origin || (gimple_bb(user) != gimple_bb(origin)->loop_father->header &&
                                      add(gimple_phi_result(user)));
        }
        if (gcond *test = dyn_cast<gcond *>(user))
            return compare(test, gimple_cond_code(test), gimple_cond_lhs(test),
                           gimple_cond_rhs(test), value);
        if (!is_gimple_assign(user) && !is_gimple_call(user))
            return false;
        tree_code code = is_gimple_call(user) ? CALL_EXPR : rhs_code(user);
        if (code == SSA_NAME)
            return gimple_store_p(user) ? store(user) : add(gimple_assign_lhs(user));
        if (CONVERT_EXPR_CODE_P(code))
            return convert(user);
        if (code == PAREN_EXPR)
            return add(gimple_assign_lhs(user));
        if (TREE_CODE_CLASS(code) == tcc_comparison)
            return compare(user, code, gimple_assign_rhs1(user), gimple_assign_rhs2(user), value);
        if (!operator_of(user) || (code == MINUS_EXPR && gimple_assign_rhs2(user) == value))
            return false;
        result.operation |= operator_of(user);
        combinations.push_back(user);
        result.steps.push_back(user);
        return add(gimple_get_lhs(user));
    }

    /* Invariants 2 and 3. */
    bool is_closed() const
    {
        for (gimple *statement : combinations) {
            unsigned own = 0;
            for (tree operand : operands_of(statement, SSA_OP_USE))
                own += values.count(operand);
            if (own != 1)
                return false;
        }
        for (gimple *merge : merges)
            for (edge in : gimple_bb(merge)->preds)
                if (!values.count(PHI_ARG_DEF_FROM_EDGE(merge, in)) && !chosen.count({merge, in}) &&
                    !(merge == origin && in == loop_preheader_edge(loop->loop)))
                    return false;
        return true;
    }

    /* The one operator, or 0. */
    uint32_t operation(tree start)
    {
        if (POINTER_TYPE_P(type) || VECTOR_TYPE_P(type) || !add(start))
            return 0;
        while (!pending.empty()) {
            tree value = pending.back();
            pending.pop_back();
            for (gimple *user : users_of(value))
                if (!follow(user, value))
                    return 0;
        }
        uint32_t found = result.operation;
        if (is_logical || TREE_CODE(type) == BOOLEAN_TYPE)
            found = found == REDUCE_BIT_AND  ? +REDUCE_AND
                    : found == REDUCE_BIT_OR ? +REDUCE_OR
                                             : found;
        if (lang_GNU_Fortran() && TREE_CODE(type) == BOOLEAN_TYPE && found == REDUCE_BIT_XOR)
            return 0;
        bool orders = found & (REDUCE_MIN | REDUCE_MAX);
        /* A maximum taken in a wider type, and cut down again, depends on the order. */
        bool is_truncated = orders && is_converted && !FLOAT_TYPE_P(type) && chosen.empty() &&
                            !result.stores_conditionally;
        if (!pow2p_hwi(found) || is_truncated || (orders && changes_sign) ||
            (is_logical && !(found & (REDUCE_AND | REDUCE_OR))) || !is_closed())
            return 0;
        return found;
    }
};

Reduction scalar_reduction(Plan &plan, const SourceLoop &loop, gphi *phi)
{
    ReductionFinder finder{plan, &loop, phi, TREE_TYPE(gimple_phi_result(phi))};
    finder.result.operation = finder.operation(gimple_phi_result(phi));
    return finder.values.count(PHI_ARG_DEF_FROM_EDGE(phi, loop_latch_edge(loop.loop)))
               ? finder.result
               : Reduction{};
}

Reduction memory_reduction(Plan &plan, gimple *load)
{
    ReductionFinder finder{plan, nullptr, load, TREE_TYPE(gimple_assign_lhs(load))};
    finder.result.operation = finder.operation(gimple_assign_lhs(load));
    return finder.result.store && finder.result.operation ? finder.result : Reduction{};
}

} // namespace deps
