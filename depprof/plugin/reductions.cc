/*
 * Recognises accumulations. From the old value we follow every use. Each must pass it on, or
 * combine it by the one operator with something that does not depend on it.
 */
#include "depprof/plugin/deps.h"

namespace deps
{

static bool same_operands(const Plan &plan, tree left, tree right, unsigned effort)
{
    if (TREE_CODE(left) != TREE_CODE(right) || !EXPR_P(left))
        return false;
    if (TREE_CODE(left) != ADDR_EXPR && !types_compatible_p(TREE_TYPE(left), TREE_TYPE(right)))
        return false;
    for (int i = 0; i < TREE_OPERAND_LENGTH(left); i++)
        if (!same_value(plan, TREE_OPERAND(left, i), TREE_OPERAND(right, i), effort))
            return false;
    return true;
}

static tree without_copies(tree value)
{
    while (TREE_CODE(value) == SSA_NAME && gimple_assign_ssa_name_copy_p(SSA_NAME_DEF_STMT(value)))
        value = gimple_assign_rhs1(SSA_NAME_DEF_STMT(value));
    return value;
}

static bool is_mathematical(const Plan &plan, gimple *statement)
{
    gcall *call = dyn_cast<gcall *>(statement);
    return call && gimple_call_builtin_p(call, BUILT_IN_NORMAL) &&
           classify_call(plan, call).kind == CallKind::harmless &&
           (gimple_call_flags(call) & ECF_CONST || FLOAT_TYPE_P(gimple_call_return_type(call)));
}

bool same_value(const Plan &plan, tree left, tree right, unsigned effort)
{
    if (!left || !right)
        return left == right;
    left = without_copies(left);
    right = without_copies(right);
    if (left == right || (CONSTANT_CLASS_P(left) && operand_equal_p(left, right, 0)))
        return true;
    if (TREE_CODE(left) != SSA_NAME || TREE_CODE(right) != SSA_NAME)
        return same_operands(plan, left, right, effort);
    gimple *first = SSA_NAME_DEF_STMT(left), *second = SSA_NAME_DEF_STMT(right);
    if (!effort || gimple_code(first) != gimple_code(second) ||
        gimple_num_ops(first) != gimple_num_ops(second) || gimple_has_volatile_ops(first) ||
        !types_compatible_p(TREE_TYPE(left), TREE_TYPE(right)))
        return false;
    if (is_gimple_assign(first) ? gimple_assign_rhs_code(first) != gimple_assign_rhs_code(second)
                                : !is_mathematical(plan, first))
        return false;
    for (unsigned i = 1; i < gimple_num_ops(first); i++)
        if (!same_value(plan, gimple_op(first, i), gimple_op(second, i), effort - 1))
            return false;
    return !gimple_assign_load_p(first) || gimple_vuse(first) == gimple_vuse(second) ||
           is_unchanged_between(plan, first, second) || is_unchanged_between(plan, second, first);
}

/* As open_selections() leaves it: a < b ? b : a. */
static uint32_t operator_of_selection(gimple *selection)
{
    gassign *test = assignment_of(gimple_assign_rhs1(selection));
    if (!test || gimple_num_ops(test) != 3 ||
        gimple_assign_rhs1(test) != gimple_assign_rhs3(selection) ||
        gimple_assign_rhs2(test) != gimple_assign_rhs2(selection))
        return 0;
    tree_code code = gimple_assign_rhs_code(test);
    return code == LT_EXPR ? +REDUCE_MAX : code == GT_EXPR ? +REDUCE_MIN : 0;
}

static uint32_t operator_of(gimple *statement)
{
    if (is_gimple_assign(statement) && gimple_assign_rhs_code(statement) == COND_EXPR)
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
    auto found = operators.find(gimple_assign_rhs_code(statement));
    return found == operators.end() ? 0 : found->second;
}

/* One way out of a test, through at most one block, to where both ways meet. */
static edge end_of_arm(edge start)
{
    return single_pred_p(start->dest) && single_succ_p(start->dest) ? single_succ_edge(start->dest)
                                                                    : start;
}

/* Each thread starts afresh, and so evaluates an operand that the serial run may have skipped. */
static bool is_safe_unguarded(basic_block arm)
{
    std::set<tree> loaded;
    for (basic_block block : get_all_dominated_blocks(CDI_DOMINATORS, arm)) {
        for (gimple_stmt_iterator at = gsi_start_bb(block); !gsi_end_p(at); gsi_next(&at)) {
            gimple *statement = gsi_stmt(at);
            bool follows_load = false, loads = gimple_assign_load_p(statement);
            ssa_op_iter iterator;
            tree operand;
            FOR_EACH_SSA_TREE_OPERAND (operand, statement, iterator, SSA_OP_USE)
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

namespace
{

struct Comparison {
    gcond *test;
    tree_code code; /* accumulator `code` other */
    tree other;
    bool is_whole_test;
};

struct Web {
    const Plan &plan;
    const SourceLoop *loop; /* for a scalar */
    gimple *origin;         /* its PHI, or the load */
    tree type;
    std::set<tree> values = {};
    std::vector<tree> pending = {};
    std::vector<gimple *> combinations = {}, merges = {};
    std::set<std::pair<gimple *, edge>> chosen = {}; /* where a minimum or maximum comes in */
    Accumulation result = {};
    bool is_logical = false, is_converted = false, is_punned = false;

    bool add(tree value)
    {
        if (!value || TREE_CODE(value) != SSA_NAME)
            return false;
        if (values.insert(value).second)
            pending.push_back(value);
        return true;
    }

    bool is_own_place(tree memory) const
    {
        return !loop && same_value(plan, memory, gimple_assign_rhs1(origin));
    }

    bool store(gimple *statement)
    {
        if (result.store && result.store != statement)
            return false;
        result.store = statement;
        return is_own_place(gimple_assign_lhs(statement));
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
        is_punned |=
            TYPE_UNSIGNED(to) != TYPE_UNSIGNED(type) && TYPE_PRECISION(to) == TYPE_PRECISION(type);
        return TYPE_PRECISION(to) >= TYPE_PRECISION(type) && add(gimple_assign_lhs(statement));
    }

    bool is_candidate(tree value, tree other) const
    {
        auto unrounded = [](tree real) {
            real = without_copies(real);
            gassign *definition = assignment_of(real);
            bool rounds = definition && FLOAT_TYPE_P(TREE_TYPE(real)) &&
                          CONVERT_EXPR_CODE_P(gimple_assign_rhs_code(definition));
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

    /* `if (v > m) m = v;` or `m = v > m ? v : m;`, and nothing else may hang on the test. */
    bool takes_other(const Comparison &comparison, edge start, edge alternative)
    {
        edge taken = end_of_arm(start), kept = end_of_arm(alternative);
        if (taken->dest != kept->dest)
            return false;
        gphi *merge = nullptr;
        gimple *stores = nullptr;
        for (gphi_iterator at = gsi_start_phis(taken->dest); !gsi_end_p(at); gsi_next(&at)) {
            tree value = PHI_ARG_DEF_FROM_EDGE(at.phi(), taken),
                 old = PHI_ARG_DEF_FROM_EDGE(at.phi(), kept);
            if (value == old)
                continue;
            if (merge || stores)
                return false;
            if (!virtual_operand_p(value)) {
                merge = at.phi();
            } else {
                stores = SSA_NAME_DEF_STMT(value);
                if (!gimple_assign_single_p(stores) || gimple_vuse(stores) != old)
                    return false;
                value = gimple_assign_rhs1(stores);
            }
            if (!is_candidate(value, comparison.other))
                return false;
        }
        if (stores)
            return result.is_conditional = store(stores);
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
            auto truth = [&](edge path) {
                tree value = PHI_ARG_DEF_FROM_EDGE(merge, path);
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

    bool compare(gimple *statement, tree_code code, tree left, tree right, tree value)
    {
        Comparison comparison{dyn_cast<gcond *>(statement),
                              left == value ? code : swap_tree_comparison(code),
                              left == value ? right : left, true};
        combinations.push_back(statement);
        for (gimple *user = statement; !comparison.test;) {
            use_operand_p use;
            if (!single_imm_use(gimple_assign_lhs(user), &use, &user))
                return false;
            if (is_gimple_assign(user) && gimple_assign_rhs_code(user) == COND_EXPR)
                return operator_of(user);
            gcond *test = dyn_cast<gcond *>(user);
            if (test && gimple_cond_code(test) == NE_EXPR && integer_zerop(gimple_cond_rhs(test))) {
                comparison.test = test;
            } else if (code == NE_EXPR && integer_zerop(right)) {
                is_logical = true;
                return add(gimple_assign_lhs(statement));
            } else if (is_gimple_assign(user) && gimple_assign_rhs_code(user) == BIT_AND_EXPR) {
                comparison.is_whole_test = false;
            } else {
                return false;
            }
        }
        return branch(comparison);
    }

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
        tree_code code = is_gimple_call(user) ? CALL_EXPR : gimple_assign_rhs_code(user);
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

    bool is_closed() const
    {
        for (gimple *statement : combinations) {
            unsigned own = 0;
            ssa_op_iter iterator;
            tree operand;
            FOR_EACH_SSA_TREE_OPERAND (operand, statement, iterator, SSA_OP_USE)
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

    uint32_t operation(tree start)
    {
        if (POINTER_TYPE_P(type) || VECTOR_TYPE_P(type) || !add(start))
            return 0;
        while (!pending.empty()) {
            tree value = pending.back();
            pending.pop_back();
            imm_use_iterator iterator;
            use_operand_p use;
            FOR_EACH_IMM_USE_FAST(use, iterator, value)
            if (!is_gimple_debug(USE_STMT(use)) && !follow(USE_STMT(use), value))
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
        bool is_cut = orders && is_converted && !FLOAT_TYPE_P(type) && chosen.empty() &&
                      !result.is_conditional;
        if (!pow2p_hwi(found) || is_cut || (orders && is_punned) ||
            (is_logical && !(found & (REDUCE_AND | REDUCE_OR))) || !is_closed())
            return 0;
        return found;
    }
};

} // namespace

Accumulation scalar_reduction(const Plan &plan, const SourceLoop &loop, gphi *phi)
{
    Web web{plan, &loop, phi, TREE_TYPE(gimple_phi_result(phi))};
    web.result.operation = web.operation(gimple_phi_result(phi));
    return web.values.count(PHI_ARG_DEF_FROM_EDGE(phi, loop_latch_edge(loop.loop)))
               ? web.result
               : Accumulation{};
}

Accumulation memory_reduction(const Plan &plan, gimple *load)
{
    Web web{plan, nullptr, load, TREE_TYPE(gimple_assign_lhs(load))};
    web.result.operation = web.operation(gimple_assign_lhs(load));
    return web.result.store && web.result.operation ? web.result : Accumulation{};
}

} // namespace deps
