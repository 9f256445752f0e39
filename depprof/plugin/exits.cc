/*
 * Decides how a loop counts and ends. OpenMP computes the trip count beforehand, so a loop's test
 * must depend on one counter and on nothing else that changes, and no other exit may be taken.
 *
 * This file judges what the loop does with values, which the text cannot show: whether the body
 * moves the index or the bound. depprof/openmp/c_header.h judges how the header is spelled, which
 * GIMPLE cannot show. A loop gets a directive only if it passes both.
 */
#include "depprof/plugin/steps.h"

namespace deps
{

static const unsigned VARIATION_EFFORT = 200;

/* How a value changes between the iterations of a loop. */
enum class Variation {
    none,
    counted, /* it follows from the number of the iteration */
    by_data,
};

/*
 * Memory at a fixed address counts as fixed: if the loop changes it, the profile shows a dependence
 * on whatever reads it.
 */
struct VariationFinder {
    const Plan &plan;
    const SourceLoop &loop;
    std::vector<tree> counters = {};
    bool calls = false;
    unsigned effort = 0;

    Variation of_operands(gimple *statement)
    {
        Variation most = Variation::none;
        for (tree operand : operands_of(statement, SSA_OP_USE))
            most = std::max(most, of(operand));
        return most;
    }

    /* In C++, `it != end` is a call whose first argument is the counter. */
    Variation of_call(gcall *call)
    {
        if (gimple_call_internal_p(call) || gimple_call_builtin_p(call, BUILT_IN_EXPECT))
            return of_operands(call);
        calls = true;
        if (of_operands(call) != Variation::none)
            return Variation::by_data;
        tree callee = gimple_call_fndecl(call);
        if (!callee || !DECL_NAME(callee) || gimple_call_num_args(call) != 2 ||
            !startswith(IDENTIFIER_POINTER(DECL_NAME(callee)), "operator"))
            return Variation::none;
        tree first = gimple_call_arg(call, 0);
        first = TREE_CODE(first) == ADDR_EXPR ? TREE_OPERAND(first, 0) : first;
        if (!DECL_P(first) || POINTER_TYPE_P(gimple_call_return_type(call)))
            return Variation::none;
        counters.push_back(first);
        return Variation::counted;
    }

    Variation of(tree value)
    {
        if (TREE_CODE(value) != SSA_NAME || !is_inside(loop, SSA_NAME_DEF_STMT(value)))
            return Variation::none;
        gimple *definition = SSA_NAME_DEF_STMT(value);
        if (loop.inductions.count(value)) {
            counters.push_back(value);
            return Variation::counted;
        }
        if (++effort > VARIATION_EFFORT)
            return Variation::by_data;
        if (gcall *call = dyn_cast<gcall *>(definition))
            return of_call(call);
        if (!is_gimple_assign(definition))
            return Variation::by_data;
        if (!gimple_assign_load_p(definition) && rhs_code(definition) != ARRAY_REF)
            return of_operands(definition);
        tree memory = gimple_assign_rhs1(definition);
        tree variable = identity_of(name_memory(plan, memory, nullptr).variable);
        if (variable && plan.stored.count({variable, &loop})) {
            counters.push_back(variable);
            return Variation::counted;
        }
        return of_operands(definition) == Variation::none ? Variation::none : Variation::by_data;
    }
};

/* Follows the value for the next iteration back to the PHI. */
static bool find_step(const Plan &plan, const SourceLoop &loop, Induction &induction)
{
    tree start = gimple_phi_result(induction.phi);
    tree value = PHI_ARG_DEF_FROM_EDGE(induction.phi, loop_latch_edge(loop.loop));
    tree constant = ssize_int(0);
    std::vector<tree> others;
    auto is_fixed = [&](tree operand) {
        VariationFinder finder{plan, loop};
        return finder.of(operand) == Variation::none && !finder.calls;
    };
    while (value != start) {
        gassign *definition = assignment_of(value);
        if (!definition || !is_inside(loop, definition) ||
            !(INTEGRAL_TYPE_P(TREE_TYPE(value)) || POINTER_TYPE_P(TREE_TYPE(value))) ||
            TYPE_PRECISION(TREE_TYPE(value)) < TYPE_PRECISION(TREE_TYPE(start)))
            return false;
        tree_code code = rhs_code(definition);
        value = gimple_assign_rhs1(definition);
        if (code == SSA_NAME || CONVERT_EXPR_CODE_P(code))
            continue;
        if (code != PLUS_EXPR && code != MINUS_EXPR && code != POINTER_PLUS_EXPR)
            return false;
        tree addend = gimple_assign_rhs2(definition);
        if (code == PLUS_EXPR && !is_fixed(addend))
            std::swap(value, addend);
        if (!is_fixed(addend))
            return false;
        /* Constants are added up modulo 2^64, which only a wider variable would notice. */
        if (TREE_CODE(addend) == INTEGER_CST && TYPE_PRECISION(TREE_TYPE(start)) <= 64)
            constant = size_binop(
                code == MINUS_EXPR ? MINUS_EXPR : PLUS_EXPR, constant,
                ssize_int(
                    wi::sext(wi::to_widest(addend), TYPE_PRECISION(TREE_TYPE(addend))).to_shwi()));
        else
            others.push_back(code == MINUS_EXPR ? nullptr : addend);
    }
    if (others.empty())
        induction.step = constant;
    else if (others.size() == 1 && integer_zerop(constant))
        induction.step = others[0];
    return !others.empty() || !integer_zerop(constant);
}

/* None is entered until all are found, so that no step can depend on another induction. */
static std::map<tree, Induction> find_inductions(const Plan &plan, const SourceLoop &loop)
{
    std::map<tree, Induction> found;
    for (gphi *phi : phis_of(loop.loop->header)) {
        Induction induction{phi, nullptr};
        if (!virtual_operand_p(gimple_phi_result(phi)) && find_step(plan, loop, induction))
            found[gimple_phi_result(phi)] = induction;
    }
    return found;
}

static gcond *test_of(edge exit)
{
    return safe_dyn_cast<gcond *>(last_nondebug_stmt(exit->src));
}

/* The way to abort(), a failed assertion or a throw. It counts as an exit only if it is taken. */
static bool is_fatal(const SourceLoop &loop, edge exit)
{
    basic_block block = exit->dest;
    if (safe_dyn_cast<geh_dispatch *>(last_nondebug_stmt(exit->src)))
        return true;
    for (unsigned length = 0; length < 16; length++) {
        for (edge in : block->preds)
            if (in != exit && !(length == 0 && flow_bb_inside_loop_p(loop.loop, in->src) &&
                                !std::count(loop.tests.begin(), loop.tests.end(), in)))
                return false;
        gcall *call = safe_dyn_cast<gcall *>(last_nondebug_stmt(block));
        if ((call && gimple_call_noreturn_p(call)) ||
            safe_dyn_cast<gresx *>(last_nondebug_stmt(block)))
            return true;
        exit = find_fallthru_edge(block->succs);
        if (!exit)
            return false;
        block = exit->dest;
    }
    return false;
}

static bool is_counter(const Plan &plan, const SourceLoop &loop, tree value)
{
    while (assignment_of(value) && gimple_assign_cast_p(assignment_of(value)) &&
           !FLOAT_TYPE_P(TREE_TYPE(value)))
        value = gimple_assign_rhs1(assignment_of(value));
    if (TREE_CODE(value) != SSA_NAME)
        return false;
    gimple *definition = SSA_NAME_DEF_STMT(value);
    if (gimple_assign_load_p(definition))
        return loop.counter ==
               identity_of(name_memory(plan, gimple_assign_rhs1(definition), nullptr).variable);
    if (!loop.inductions.count(value))
        return false;
    /* Its only definitions in the loop must be the PHI and the step. */
    unsigned definitions = 0, index;
    tree name;
    FOR_EACH_SSA_NAME(index, name, cfun)
    definitions +=
        SSA_NAME_VAR(name) == SSA_NAME_VAR(value) && is_inside(loop, SSA_NAME_DEF_STMT(name));
    return definitions == 2;
}

/* Looks past truth values, which C++ and Fortran put between a comparison and its branch. */
ExitTest exit_test(edge exit)
{
    gcond *branch = test_of(exit);
    ExitTest test = {gimple_cond_code(branch), gimple_cond_lhs(branch), gimple_cond_rhs(branch)};
    bool leaves_if_true = exit->flags & EDGE_TRUE_VALUE, is_negated = false;
    bool is_truth = test.code == NE_EXPR && TREE_CODE(TREE_TYPE(test.left)) == BOOLEAN_TYPE &&
                    integer_zerop(test.right);
    for (tree truth = test.left; is_truth && TREE_CODE(truth) == SSA_NAME;) {
        gimple *definition = SSA_NAME_DEF_STMT(truth);
        tree_code code = rhs_code(definition);
        if (is_gimple_call(definition))
            return {CALL_EXPR, nullptr, nullptr};
        if (TREE_CODE_CLASS(code) == tcc_comparison) {
            test = {code, gimple_assign_rhs1(definition), gimple_assign_rhs2(definition)};
            leaves_if_true ^= is_negated;
        }
        if (code != SSA_NAME && code != BIT_NOT_EXPR)
            break;
        is_negated ^= code == BIT_NOT_EXPR;
        truth = gimple_assign_rhs1(definition);
    }
    if (leaves_if_true)
        test.code = invert_tree_comparison(test.code, false);
    return test;
}

/* Whether it is a for or DO loop that compares its counter with a bound that stays fixed. */
static bool is_counted_for(const Plan &plan, const SourceLoop &loop)
{
    if (loop.tests.size() != 1 || loop.hazards & HAZARD_UNCOUNTED)
        return false;
    if (lang_GNU_Fortran())
        return true;
    if (!loop.is_for || !loop.tests_at_top)
        return false;
    auto [code, left, right] = exit_test(loop.tests[0]);
    if (code == CALL_EXPR)
        return DECL_P(loop.counter);
    if (!is_counter(plan, loop, left))
        std::swap(left, right);
    return is_counter(plan, loop, left) && VariationFinder{plan, loop}.of(right) == Variation::none;
}

static Variation variation_of_test(VariationFinder &finder, edge exit)
{
    return std::max(finder.of(gimple_cond_lhs(test_of(exit))),
                    finder.of(gimple_cond_rhs(test_of(exit))));
}

/* The exits before the body are the loop's own tests. Without any, the likeliest exit is taken. */
static void find_tests(const Plan &plan, SourceLoop &loop, const std::vector<edge> &exits)
{
    for (edge exit : exits)
        if (loop.body && test_of(exit) && !dominated_by_p(CDI_DOMINATORS, exit->src, loop.body))
            loop.tests.push_back(exit);
    loop.tests_at_top = !loop.tests.empty();
    if (loop.tests_at_top)
        return;
    edge best = nullptr;
    int best_rank = -1;
    for (edge exit : exits) {
        if (!test_of(exit) || !is_regular(&loop, test_of(exit)))
            continue;
        VariationFinder finder{plan, loop};
        int rank = 4 * !is_fatal(loop, exit) +
                   2 * (variation_of_test(finder, exit) == Variation::counted) +
                   (exit->src == loop.loop->header);
        if (rank > best_rank) {
            best = exit;
            best_rank = rank;
        }
    }
    if (!best)
        return;
    loop.tests.push_back(best);
    basic_block stays = EDGE_SUCC(best->src, EDGE_SUCC(best->src, 0) == best)->dest;
    loop.tests_at_top = !loop.body && best->src == loop.loop->header &&
                        !(stays == loop.loop->latch && empty_block_p(stays));
}

void find_exits(const Plan &plan, SourceLoop &loop)
{
    loop.inductions = find_inductions(plan, loop);
    std::vector<edge> exits;
    for (edge exit : get_loop_exit_edges(loop.loop))
        if (!(exit->flags & EDGE_COMPLEX))
            exits.push_back(exit);
    find_tests(plan, loop, exits);

    VariationFinder finder{plan, loop};
    Variation variation = Variation::none;
    for (edge test : loop.tests) {
        variation = std::max(variation, variation_of_test(finder, test));
        loop.exits[test] = loop.tests_at_top ? EXIT_AT_TOP : EXIT_AT_BOTTOM;
    }
    /* With two counters, the body may be moving the bound. */
    if (variation != Variation::counted ||
        std::set<tree>(finder.counters.begin(), finder.counters.end()).size() > 1)
        loop.hazards |= HAZARD_UNCOUNTED;
    loop.counter = finder.counters.empty() ? nullptr : finder.counters[0];
    for (edge exit : exits) {
        if (loop.exits.count(exit) || is_fatal(loop, exit))
            continue;
        loop.exits[exit] = EXIT_BREAK;
        loop.hazards |= HAZARD_EARLY_EXIT;
    }
    loop.is_counted_for = is_counted_for(plan, loop);
}

} // namespace deps
