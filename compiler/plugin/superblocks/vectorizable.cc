/*
 * Guesses whether a loop will be vectorized. That gains more than a superblock, which would prevent
 * it.
 */
#include "compiler/plugin/superblocks/duplicator.h"

enum {
    MAX_BLOCKS = 16,
    MAX_RECURRENCE_DEPTH = 16,
};

namespace
{

/* What becomes, within one round, of a value that the round before handed on. */
struct Recurrence {
    bool reaches(tree name, int depth = MAX_RECURRENCE_DEPTH);

    class loop *loop;
    tree start;
    tree_code operation = NOP_EXPR;
    bool is_reduction = true; /* all that reached `start` did so by one associative operation */
};

bool Recurrence::reaches(tree name, int depth)
{
    if (name == start)
        return true;
    gimple *maker = TREE_CODE(name) == SSA_NAME ? SSA_NAME_DEF_STMT(name) : nullptr;
    basic_block block = maker ? gimple_bb(maker) : nullptr;
    if (!block || depth == 0 || !flow_bb_inside_loop_p(loop, block) ||
        (is_a<gphi *>(maker) && block == loop->header))
        return false;
    bool found = false;
    ssa_op_iter operands;
    use_operand_p use = nullptr;
    FOR_EACH_PHI_OR_STMT_USE (use, maker, operands, SSA_OP_USE)
        found |= reaches(USE_FROM_PTR(use), depth * 3 / 4);
    tree_code code = is_gimple_assign(maker) ? gimple_assign_rhs_code(maker) : NOP_EXPR;
    code = code == MINUS_EXPR || code == POINTER_PLUS_EXPR ? PLUS_EXPR : code;
    if (found && !CONVERT_EXPR_CODE_P(code)) {
        is_reduction &= associative_tree_code(code) && (operation == NOP_EXPR || operation == code);
        operation = code;
    }
    return found;
}

} // namespace

static tree handed_on(class loop *loop, gphi *phi)
{
    return PHI_ARG_DEF_FROM_EDGE(phi, loop_latch_edge(loop));
}

static bool is_counter(class loop *loop, gphi *phi)
{
    const gassign *step = assignment_of(handed_on(loop, phi));
    return step && gimple_assign_rhs1(step) == gimple_phi_result(phi) && gimple_assign_rhs2(step) &&
           is_gimple_min_invariant(gimple_assign_rhs2(step));
}

/* A sum is only put together after the loop, so no other that is handed on may need it. */
static bool is_counter_or_reduction(class loop *loop, gphi *phi)
{
    Recurrence recurrence = {loop, gimple_phi_result(phi)};
    recurrence.reaches(handed_on(loop, phi));
    if (!recurrence.is_reduction || is_counter(loop, phi))
        return recurrence.is_reduction;
    for (gphi *other : phis_of(loop->header))
        if (other != phi && !virtual_operand_p(gimple_phi_result(other)) &&
            recurrence.reaches(handed_on(loop, other)))
            return false;
    return true;
}

bool may_be_vectorized(class loop *loop)
{
    if (!loop_outer(loop) || loop->inner || loop->num_nodes > MAX_BLOCKS || !loop->latch ||
        get_loop_exit_edges(loop).length() != 1)
        return false;
    bool possible = true;
    for (basic_block block : blocks_of(loop))
        for (gimple *statement : statements_of(block))
            possible &= !gimple_has_side_effects(statement);
    for (gphi *phi : phis_of(loop->header))
        possible &= virtual_operand_p(gimple_phi_result(phi)) || is_counter_or_reduction(loop, phi);
    return possible;
}
