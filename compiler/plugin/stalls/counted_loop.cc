/*
 * A test of invariant values goes the same way in each round. So if such a test guards the block,
 * the code on its other side does not count: it may exit, call or store as it likes.
 *
 * An inner loop without effects is taken to end, as C11 and C++ allow for most.
 */
#include "compiler/plugin/stalls/counted_loop.h"

/* clang-format off */
#include <alias.h>
#include <tree-eh.h>
#include <tree-ssa-loop.h>
#include <tree-ssa-loop-niter.h>
/* clang-format on */

#include "compiler/plugin/stalls/speculation.h"

bool is_invariant_in(const class loop *loop, tree value)
{
    basic_block home = TREE_CODE(value) == SSA_NAME ? gimple_bb(SSA_NAME_DEF_STMT(value)) : nullptr;
    return !home || !flow_bb_inside_loop_p(loop, home);
}

static bool is_plain_arithmetic(tree expression)
{
    if (is_gimple_val(expression))
        return TREE_CODE(expression) != SSA_NAME || !SSA_NAME_OCCURS_IN_ABNORMAL_PHI(expression);
    bool is_plain = UNARY_CLASS_P(expression) || BINARY_CLASS_P(expression) ||
                    COMPARISON_CLASS_P(expression) || TREE_CODE(expression) == COND_EXPR;
    for (int i = 0; is_plain && i < TREE_OPERAND_LENGTH(expression); i++)
        is_plain = is_plain_arithmetic(TREE_OPERAND(expression, i));
    return is_plain;
}

tree rounds_after_first(class loop *loop, edge exit)
{
    tree_niter_desc bound;
    if (!number_of_iterations_exit(loop, exit, &bound, false) ||
        TYPE_PRECISION(TREE_TYPE(bound.niter)) > TYPE_PRECISION(sizetype))
        return NULL_TREE;
    tree rounds = fold_build3(COND_EXPR, sizetype, bound.may_be_zero, size_zero_node,
                              fold_convert(sizetype, bound.niter));
    return is_plain_arithmetic(rounds) ? rounds : NULL_TREE;
}

bool LaterRounds::may_follow(edge way) const
{
    gimple *test = last_nondebug_stmt(way->src);
    if (!test || !is_ctrl_stmt(test) || way->src->loop_father != loop)
        return true;
    for (tree operand : operands_of(test, SSA_OP_USE))
        if (!is_invariant_in(loop, operand))
            return true;
    for (edge other : way->src->succs)
        if (single_pred_p(other->dest) && dominated_by_p(CDI_DOMINATORS, block, other->dest))
            return way == other;
    return true;
}

/* Lists what one round can reach, and returns whether that includes its end. */
bool LaterRounds::reach(bool passes_block, std::vector<basic_block> *reached,
                        std::vector<edge> *exits) const
{
    std::set<basic_block> seen = {loop->header};
    *reached = {loop->header};
    bool goes_round = false;
    for (size_t i = 0; i < reached->size(); i++) {
        if ((*reached)[i] == block && !passes_block)
            continue;
        for (edge way : (*reached)[i]->succs) {
            if (!may_follow(way))
                continue;
            goes_round |= way->dest == loop->header;
            if (!flow_bb_inside_loop_p(loop, way->dest))
                exits->push_back(way);
            else if (seen.insert(way->dest).second)
                reached->push_back(way->dest);
        }
    }
    return goes_round;
}

/* It may not return, may free memory, or may order this thread with another. */
static bool has_unknown_effects(gimple *statement)
{
    if (hidden_by(statement) ||
        (is_gimple_call(statement) && gimple_call_builtin_p(statement, BUILT_IN_PREFETCH)))
        return false;
    return gimple_has_side_effects(statement) || gimple_code(statement) == GIMPLE_ASM ||
           stmt_could_throw_p(cfun, statement) || gimple_has_volatile_ops(statement);
}

LaterRounds::LaterRounds(class loop *its_loop, basic_block its_block)
    : loop(its_loop), block(its_block)
{
    std::vector<basic_block> reached;
    std::vector<edge> exits;
    if (block->loop_father != loop || reach(false, &reached, &exits))
        return;
    exits.clear();
    reach(true, &reached, &exits);
    for (basic_block each : reached) {
        for (gimple *statement : statements_of(each)) {
            if (!gimple_clobber_p(statement) && has_unknown_effects(statement))
                return;
            if (gimple_vdef(statement) && !gimple_get_lhs(statement))
                return;
            if (gimple_vdef(statement))
                stores.push_back(gimple_get_lhs(statement));
        }
    }
    if (exits.size() == 1 && rounds_after_first(loop, exits[0]))
        counted_exit = exits[0];
}

static tree pointer_to_base(tree reference)
{
    tree base = get_base_address(reference);
    return TREE_CODE(base) == MEM_REF ? TREE_OPERAND(base, 0)
           : DECL_P(base)             ? build_fold_addr_expr(base)
                                      : NULL_TREE;
}

/* GCC's own oracle compares offsets, which says nothing of accesses in different rounds. */
bool LaterRounds::may_write(tree reference) const
{
    if (!counted_exit)
        return true;
    tree read = pointer_to_base(reference);
    for (tree store : stores) {
        tree written = pointer_to_base(store);
        if (alias_sets_conflict_p(get_alias_set(store), get_alias_set(reference)) &&
            (!read || !written || ptr_derefs_may_alias_p(read, written)))
            return true;
    }
    return false;
}
