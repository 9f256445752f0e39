/*
 * Replaces a branch that is a coin toss with conditional moves. Both arms then run every time, and
 * each value that they hand on is selected by the condition. So nothing in an arm may have an
 * effect when it is not its turn:
 *
 * - Arithmetic must be unable to trap, and signed arithmetic is redone so that it wraps round.
 * - An access of memory gets a selected address. If the other arm has a like access, the two become
 *   one. Otherwise the other choice is a spare variable on the stack.
 *
 * So the program touches the same memory as before, in the same order, whatever the profile says.
 *
 * A branch is left if its outcome picks the address of a load that stalls. The processor starts
 * such a load early by guessing the branch, and a move would make it wait.
 */
#include "compiler/plugin/hints.h"
#include "compiler/plugin/stalls/speculation.h"

/* clang-format off */
#include <alias.h>
#include <tree-cfgcleanup.h>
#include <tree-eh.h>
#include <tree-into-ssa.h>
#include <tree-ssa.h>
/* clang-format on */

#include "base/gcc/add_pass.h"

/* In statements that the processor could have run meanwhile. */
static const double COST_OF_MISPREDICTION = 60;

enum {
    MAX_ARM_STATEMENTS = 32,
    MAX_NESTED_BRANCHES = 3,
    MAX_FOLLOWED_VALUES = 1024,
    COST_OF_SELECTED_ACCESS = 3,
    COST_OF_WAITING = 12, /* if its next test needs what it picks now */
};

namespace
{

struct Arm {
    basic_block block; /* null if the branch leads straight to the join */
    edge into_join;
    std::vector<gimple *> statements;
};

/* A branch whose two ways meet again after at most one block each. */
struct Hammock {
    gcond *test;
    Arm arms[2]; /* the true one first */
};

} // namespace

static Arm arm_at(edge way)
{
    basic_block next = way->dest;
    if (single_pred_p(next) && single_succ_p(next) && gimple_seq_empty_p(phi_nodes(next)))
        return {next, single_succ_edge(next), statements_of(next)};
    return {nullptr, way, {}};
}

static bool only_passes_to(basic_block block, basic_block next)
{
    /* What a pragma promises of the outer loop would come to cover the rounds of the inner. */
    bool has_pragma =
        block->loop_father->safelen || block->loop_father->simduid || next->loop_father->safelen;
    return !has_pragma && single_succ_p(block) && single_succ(block) == next &&
           statements_of(block).empty() && !bb_has_abnormal_pred(block);
}

static bool find_hammock(basic_block block, Hammock *hammock)
{
    edge ways[2];
    extract_true_false_edges_from_block(block, &ways[0], &ways[1]);
    *hammock = {as_a<gcond *>(last_nondebug_stmt(block)), {arm_at(ways[0]), arm_at(ways[1])}};
    edge first = hammock->arms[0].into_join, second = hammock->arms[1].into_join;
    return first->dest->index != EXIT_BLOCK && second->dest->index != EXIT_BLOCK &&
           !((first->flags | second->flags) & EDGE_COMPLEX) &&
           (first->dest == second->dest || only_passes_to(first->dest, second->dest) ||
            only_passes_to(second->dest, first->dest));
}

/*
 * Where a branch ends a loop's body, as in a binary search, GCC makes two nested loops of it. One
 * arm then joins the other only after an empty block. This leads the other through that block too.
 */
static void share_join(Hammock *hammock)
{
    Arm *arms = hammock->arms;
    if (arms[0].into_join->dest == arms[1].into_join->dest)
        return;
    int side = only_passes_to(arms[0].into_join->dest, arms[1].into_join->dest);
    /* Two edges from the test to one block would become one. */
    if (!arms[side].block)
        arms[side] = arm_at(single_pred_edge(split_edge(arms[side].into_join)));
    edge direct = arms[side].into_join;
    basic_block empty = arms[!side].into_join->dest;
    edge onward = single_succ_edge(empty);

    std::vector<std::pair<gphi *, tree>> arguments;
    bool is_above = dominated_by_p(CDI_DOMINATORS, direct->src, empty);
    for (gphi *phi : phis_of(empty)) {
        tree own = gimple_phi_result(phi);
        arguments.emplace_back(
            phi, is_above || virtual_operand_p(own) ? own : build_zero_cst(TREE_TYPE(own)));
    }
    for (gphi *later : phis_of(direct->dest)) {
        tree passed = PHI_ARG_DEF_FROM_EDGE(later, onward), result = gimple_phi_result(later);
        if (virtual_operand_p(result))
            continue;
        gimple *source = TREE_CODE(passed) == SSA_NAME ? SSA_NAME_DEF_STMT(passed) : nullptr;
        bool is_own = source && gimple_bb(source) == empty;
        gphi *phi = create_phi_node(make_ssa_name(TREE_TYPE(result)), empty);
        for (edge way : empty->preds)
            add_phi_arg(phi, unshare_expr(is_own ? PHI_ARG_DEF_FROM_EDGE(source, way) : passed),
                        way, UNKNOWN_LOCATION);
        arguments.emplace_back(phi, PHI_ARG_DEF_FROM_EDGE(later, direct));
        SET_PHI_ARG_DEF(later, onward->dest_idx, gimple_phi_result(phi));
    }
    empty->count += direct->count();
    direct = arms[side].into_join = redirect_edge_and_branch(direct, empty);
    redirect_edge_var_map_clear(direct);
    for (auto [phi, argument] : arguments)
        add_phi_arg(phi, argument, direct, UNKNOWN_LOCATION);

    class loop *loop = empty->loop_father;
    loop->any_upper_bound = loop->any_likely_upper_bound = loop->any_estimate = loop->finite_p =
        false;
    loops_state_set(LOOPS_NEED_FIXUP);
    free_dominance_info(CDI_DOMINATORS);
    calculate_dominance_info(CDI_DOMINATORS);
}

static tree memory_of(const gimple *access)
{
    return gimple_store_p(access) ? gimple_assign_lhs(access) : gimple_assign_rhs1(access);
}

static bool is_selectable_access(const gimple *statement)
{
    if (!gimple_assign_single_p(statement) || !gimple_vuse(statement) ||
        gimple_has_volatile_ops(statement) || gimple_clobber_p(statement) ||
        gimple_store_p(statement) == gimple_assign_load_p(statement))
        return false;
    tree type = TREE_TYPE(memory_of(statement));
    return is_gimple_reg_type(type) && can_select(type) &&
           has_plain_address(memory_of(statement)) && !cfun->can_throw_non_call_exceptions;
}

static bool is_idle(const gimple *statement)
{
    return gimple_code(statement) == GIMPLE_PREDICT ||
           (gimple_code(statement) == GIMPLE_LABEL &&
            !FORCED_LABEL(gimple_label_label(as_a<const glabel *>(statement))));
}

static bool takes_address(const gimple *statement)
{
    return rhs_code(statement) == ADDR_EXPR && !gimple_store_p(statement) &&
           has_plain_address(TREE_OPERAND(gimple_assign_rhs1(statement), 0));
}

static std::vector<gphi *> differing_phis(const Hammock &hammock)
{
    std::vector<gphi *> phis;
    edge first = hammock.arms[0].into_join, second = hammock.arms[1].into_join;
    for (gphi *phi : phis_of(first->dest))
        if (first->dest != second->dest || !operand_equal_p(PHI_ARG_DEF_FROM_EDGE(phi, first),
                                                            PHI_ARG_DEF_FROM_EDGE(phi, second), 0))
            phis.push_back(phi);
    for (gphi *phi : first->dest != second->dest ? phis_of(second->dest) : std::vector<gphi *>())
        phis.push_back(phi);
    auto is_virtual = [](gphi *phi) { return virtual_operand_p(gimple_phi_result(phi)); };
    phis.erase(std::remove_if(phis.begin(), phis.end(), is_virtual), phis.end());
    return phis;
}

static std::vector<gimple *> choices_of(const Hammock &hammock)
{
    std::vector<gimple *> choices;
    for (const Arm &arm : hammock.arms)
        choices.insert(choices.end(), arm.statements.begin(), arm.statements.end());
    for (gphi *phi : differing_phis(hammock))
        choices.push_back(phi);
    return choices;
}

/* Its bits may be anything, whatever GCC has concluded, and may leak through a folded move. */
static bool may_be_undefined(tree value)
{
    std::vector<tree> values = {value};
    for (size_t i = 0; i < values.size(); i++) {
        if (TREE_CODE(values[i]) != SSA_NAME)
            continue;
        if (ssa_undefined_value_p(values[i], false) || values.size() > MAX_FOLLOWED_VALUES)
            return true;
        gphi *phi = dyn_cast<gphi *>(SSA_NAME_DEF_STMT(values[i]));
        for (unsigned j = 0; phi && j < gimple_phi_num_args(phi); j++)
            if (std::find(values.begin(), values.end(), gimple_phi_arg_def(phi, j)) == values.end())
                values.push_back(gimple_phi_arg_def(phi, j));
    }
    return false;
}

static bool uses_undefined(const Hammock &hammock)
{
    for (gimple *choice : choices_of(hammock)) {
        std::vector<tree> operands;
        if (!is_a<gphi *>(choice))
            operands = operands_of(choice, SSA_OP_USE);
        for (const Arm &arm : hammock.arms)
            if (is_a<gphi *>(choice) && gimple_bb(choice) == arm.into_join->dest)
                operands.push_back(PHI_ARG_DEF_FROM_EDGE(choice, arm.into_join));
        if (std::any_of(operands.begin(), operands.end(), may_be_undefined))
            return true;
    }
    return false;
}

/* Null if it can be done, and pays. */
static const char *obstacle_of(const Hammock &hammock, double missed)
{
    double cost = 0;
    for (const Arm &arm : hammock.arms) {
        if (arm.statements.size() > MAX_ARM_STATEMENTS)
            return "an arm is too long";
        for (gimple *statement : arm.statements) {
            if (is_selectable_access(statement))
                cost += COST_OF_SELECTED_ACCESS / 2.0;
            else if (is_total_arithmetic(statement) || takes_address(statement))
                cost += CONVERT_EXPR_CODE_P(rhs_code(statement)) ? 0 : 0.5;
            else if (!is_idle(statement) && !hidden_by(statement))
                return "an arm has a call, or something else that may trap or has effects";
        }
    }
    for (gphi *phi : differing_phis(hammock)) {
        if (!can_select(TREE_TYPE(gimple_phi_result(phi))) ||
            SSA_NAME_OCCURS_IN_ABNORMAL_PHI(gimple_phi_result(phi)))
            return "it picks a value that cannot be moved on a condition";
        cost += 1;
    }
    if (uses_undefined(hammock))
        return "it picks a value that may be uninitialized";
    for (gimple *dependent : with_dependents(choices_of(hammock))) {
        if (load_stalls(dependent))
            return "it picks the address of a load that stalls";
        cost += dependent == hammock.test ? COST_OF_WAITING : 0;
    }
    return cost > missed * COST_OF_MISPREDICTION ? "moves would cost more than its mispredictions"
                                                 : nullptr;
}

namespace
{

class HammockFlattener
{
  public:
    explicit HammockFlattener(const Hammock &its_hammock)
        : hammock(its_hammock), code(gimple_location(hammock.test))
    {
    }

    void flatten();

  private:
    tree now(tree value);
    gimple *run_until_access(int side);
    tree merge_places(gimple *const accesses[2]);
    void merge_accesses(gimple *const accesses[2]);
    void empty_arm(const Arm &arm);

    const Hammock &hammock;
    CodeBuilder code;
    tree condition = NULL_TREE;
    size_t done[2] = {};
    std::map<tree, tree> values; /* what stands for each value of an arm */
};

/* An operand or a reference, in terms of the new code. */
tree HammockFlattener::now(tree value)
{
    auto replace = [](tree *place, int * /*unused*/, void *known) {
        auto found = static_cast<std::map<tree, tree> *>(known)->find(*place);
        if (found != static_cast<std::map<tree, tree> *>(known)->end())
            *place = found->second;
        return NULL_TREE;
    };
    value = value ? unshare_expr(value) : NULL_TREE;
    walk_tree(&value, replace, &values, nullptr);
    return value;
}

/* Repeats the arm's arithmetic up to its next access, which it returns, or null. */
gimple *HammockFlattener::run_until_access(int side)
{
    const std::vector<gimple *> &statements = hammock.arms[side].statements;
    for (; done[side] < statements.size(); done[side]++) {
        gimple *statement = statements[done[side]];
        if (gimple_vuse(statement))
            return statement;
        if (is_idle(statement))
            continue;
        if (tree value = hidden_by(statement)) {
            values[SINGLE_SSA_TREE_OPERAND(statement, SSA_OP_DEF)] = code.hide(now(value));
            continue;
        }
        tree result = gimple_assign_lhs(statement), operands[3] = {};
        for (unsigned i = 1; i < gimple_num_ops(statement); i++)
            operands[i - 1] = code.expand(now(gimple_op(statement, i)));
        values[result] = code.compute(rhs_code(statement), TREE_TYPE(result), operands[0],
                                      operands[1], operands[2]);
    }
    return nullptr;
}

/* One of the two may be null. A variable that is safe whichever way the branch goes needs no
 * address. */
tree HammockFlattener::merge_places(gimple *const accesses[2])
{
    gimple *model = accesses[0] ?: accesses[1];
    tree places[2], addresses[2], first = now(memory_of(model));
    for (int side = 0; side < 2; side++)
        places[side] = accesses[side] ? now(memory_of(accesses[side])) : NULL_TREE;
    tree alias_type = reference_alias_ptr_type(first), type = TYPE_MAIN_VARIANT(TREE_TYPE(first));
    bool is_pair = places[0] && places[1];
    if (is_pair && !alias_ptr_types_compatible_p(alias_type, reference_alias_ptr_type(places[1])))
        alias_type = ptr_type_node;
    else if (is_pair ? DECL_P(first) && first == places[1]
                     : !gimple_store_p(model) && DECL_P(first) && !tree_could_trap_p(first))
        return first;
    for (int side = 0; side < 2; side++) {
        if (!places[side]) {
            places[side] = create_tmp_var(type, "spare");
            mark_addressable(places[side]);
            /* Not every pattern of bits is a value of its type. */
            if (!gimple_store_p(model))
                code.add(gimple_build_assign(
                    reference_at(&code, code.address_of(places[side]), type, alias_type),
                    build_zero_cst(type)));
        }
        addresses[side] = code.address_of(places[side]);
    }
    return reference_at(&code, code.select(condition, addresses[0], addresses[1]), type,
                        alias_type);
}

void HammockFlattener::merge_accesses(gimple *const accesses[2])
{
    gimple *model = accesses[0] ?: accesses[1];
    tree reference = merge_places(accesses);
    if (gimple_store_p(model)) {
        tree value = code.select(condition, now(gimple_assign_rhs1(model)),
                                 now(gimple_assign_rhs1(accesses[1] ?: model)));
        code.add(gimple_build_assign(reference, value));
        return;
    }
    tree loaded = code.load(reference);
    for (int side = 0; side < 2; side++)
        if (accesses[side])
            values[gimple_assign_lhs(accesses[side])] = loaded;
}

/* The arm's marks go too, since they would seem to run every time. */
void HammockFlattener::empty_arm(const Arm &arm)
{
    for (auto at = gsi_last_bb(arm.block); !gsi_end_p(at);) {
        gimple_stmt_iterator current = at;
        gimple *statement = gsi_stmt(at);
        gsi_prev(&at);
        if (gimple_debug_bind_p(statement)) {
            gimple_debug_bind_reset_value(statement);
            update_stmt(statement);
        } else if (gimple_code(statement) != GIMPLE_LABEL) {
            reset_debug_uses(statement);
            unlink_stmt_vdef(statement);
            gsi_remove(&current, true);
            release_defs(statement);
        }
    }
}

static bool are_alike(const gimple *first, const gimple *second)
{
    return first && second && gimple_store_p(first) == gimple_store_p(second) &&
           types_compatible_p(TREE_TYPE(memory_of(first)), TREE_TYPE(memory_of(second)));
}

void HammockFlattener::flatten()
{
    gcond *test = hammock.test;
    condition =
        code.compute(gimple_cond_code(test), boolean_type_node, unshare_expr(gimple_cond_lhs(test)),
                     unshare_expr(gimple_cond_rhs(test)));
    for (;;) {
        gimple *accesses[2] = {run_until_access(0), run_until_access(1)};
        if (!accesses[0] && !accesses[1])
            break;
        /* A lone load goes first, since a store after it may still find a partner. */
        if (accesses[0] && accesses[1] && !are_alike(accesses[0], accesses[1]))
            accesses[gimple_store_p(accesses[0]) ? 0 : 1] = nullptr;
        merge_accesses(accesses);
        for (int side = 0; side < 2; side++)
            done[side] += accesses[side] != nullptr;
    }
    for (gphi *phi : differing_phis(hammock)) {
        tree choices[2];
        for (int side = 0; side < 2; side++)
            choices[side] = now(PHI_ARG_DEF_FROM_EDGE(phi, hammock.arms[side].into_join));
        tree chosen = code.select(condition, choices[0], choices[1]);
        for (const Arm &arm : hammock.arms)
            SET_PHI_ARG_DEF(phi, arm.into_join->dest_idx, unshare_expr(chosen));
    }
    code.insert_before(test);
    for (const Arm &arm : hammock.arms)
        if (arm.block)
            empty_arm(arm);
    if (hammock.arms[0].block)
        hammock.arms[0].block->count = gimple_bb(test)->count;
    gimple_cond_make_true(test);
    update_stmt(test);
}

} // namespace

static tree function_with_moves;

/* Returns whether it removed any. `left` gets the others, each with its obstacle. */
static bool remove_coin_tosses(std::vector<std::pair<gimple *, const char *>> *left)
{
    bool has_changed = false;
    basic_block block = nullptr;
    calculate_dominance_info(CDI_DOMINATORS);
    FOR_EACH_BB_FN (block, cfun) {
        gcond *test = safe_dyn_cast<gcond *>(last_nondebug_stmt(block));
        InstructionProfile hint =
            test && !is_unlikely(block) ? hint_of_test(block) : InstructionProfile{};
        if (!instruction_is_unpredictable(&hint))
            continue;
        double missed = hint.missed;
        Hammock hammock;
        const char *obstacle = find_hammock(block, &hammock)
                                   ? obstacle_of(hammock, missed)
                                   : "it leaves a loop, or its arms have branches of their own";
        if (obstacle) {
            left->emplace_back(test, obstacle);
            continue;
        }
        report_at(test, true,
                  "pathprof: branch replaced by conditional moves, because history misses %d%% of "
                  "its outcomes\n",
                  as_percent(missed));
        share_join(&hammock);
        HammockFlattener(hammock).flatten();
        has_changed = true;
    }
    return has_changed;
}

static void make_branch_free()
{
    if (!has_hints() || optimize_function_for_size_p(cfun) || flag_trapv || flag_sanitize)
        return;
    std::vector<std::pair<gimple *, const char *>> left;
    for (int round = 0; round < MAX_NESTED_BRANCHES && remove_coin_tosses(&left); round++) {
        left.clear();
        function_with_moves = current_function_decl;
        mark_virtual_operands_for_renaming(cfun);
        update_ssa(TODO_update_ssa_only_virtuals);
        cleanup_tree_cfg();
    }
    for (auto [test, obstacle] : left)
        report_at(test, false, "pathprof: a branch that is a coin toss stays, because %s\n",
                  obstacle);
}

/* With a comparison of its own, each move reads the flags, and need not test a stored outcome. */
static void repeat_comparisons()
{
    basic_block block = nullptr;
    if (function_with_moves != current_function_decl)
        return;
    FOR_EACH_BB_FN (block, cfun) {
        for (gimple *move : statements_of(block)) {
            gassign *comparison =
                rhs_code(move) == COND_EXPR ? assignment_of(gimple_assign_rhs1(move)) : nullptr;
            if (!comparison || TREE_CODE_CLASS(rhs_code(comparison)) != tcc_comparison ||
                gimple_bb(comparison) != block || has_single_use(gimple_assign_lhs(comparison)) ||
                !is_word(TREE_TYPE(gimple_assign_rhs1(comparison))))
                continue;
            gimple *copy = gimple_copy(comparison);
            gimple_assign_set_lhs(copy, copy_ssa_name(gimple_assign_lhs(comparison), copy));
            gimple_stmt_iterator at = gsi_for_stmt(move);
            gsi_insert_before(&at, copy, GSI_SAME_STMT);
            gimple_assign_set_rhs1(move, gimple_assign_lhs(copy));
            update_stmt(move);
        }
    }
}

/* It runs after inlining, and before jump threading copies the joins. */
void install_branch_free()
{
    if (!plugin_option("hints") || plugin_option("no-branch-free"))
        return;
    add_pass<gimple_opt_pass>(GIMPLE_PASS, make_branch_free, "threadfull", PASS_POS_INSERT_BEFORE,
                              "pathprof-branch-free");
    add_pass<gimple_opt_pass>(GIMPLE_PASS, repeat_comparisons, "optimized", PASS_POS_INSERT_BEFORE);
}
