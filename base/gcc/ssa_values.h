/* Small questions about GIMPLE and SSA form, and lists to use in place of GCC's iterators. */
#pragma once

#include "base/gcc/plugin.h"

/* clang-format off */
#include <ssa.h>
#include <cfgloop.h>
#include <gimple-iterator.h>
/* clang-format on */

/* Null if anything else defines it. */
inline gassign *assignment_of(tree value)
{
    return TREE_CODE(value) == SSA_NAME ? dyn_cast<gassign *>(SSA_NAME_DEF_STMT(value)) : nullptr;
}

/* ERROR_MARK for null, and for a statement that is no assignment. */
inline tree_code rhs_code(const gimple *statement)
{
    return statement && is_gimple_assign(statement) ? gimple_assign_rhs_code(statement)
                                                    : ERROR_MARK;
}

/* Null unless it has exactly one use. */
inline gimple *single_user(tree value)
{
    use_operand_p use;
    gimple *user;
    return single_imm_use(value, &use, &user) ? user : nullptr;
}

/* These lists are copies, so the code may change meanwhile. They hold no debug statements. */
inline std::vector<gimple *> users_of(tree value)
{
    std::vector<gimple *> users;
    imm_use_iterator iterator;
    use_operand_p use;
    FOR_EACH_IMM_USE_FAST(use, iterator, value)
    if (!is_gimple_debug(USE_STMT(use)))
        users.push_back(USE_STMT(use));
    return users;
}

/* `kind` is SSA_OP_USE or SSA_OP_DEF. */
inline std::vector<tree> operands_of(gimple *statement, int kind)
{
    std::vector<tree> operands;
    ssa_op_iter iterator;
    tree operand;
    FOR_EACH_SSA_TREE_OPERAND (operand, statement, iterator, kind)
        operands.push_back(operand);
    return operands;
}

inline std::vector<gimple *> statements_of(basic_block block)
{
    std::vector<gimple *> statements;
    for (auto at = gsi_start_nondebug_bb(block); !gsi_end_p(at); gsi_next_nondebug(&at))
        statements.push_back(gsi_stmt(at));
    return statements;
}

inline std::vector<gphi *> phis_of(basic_block block)
{
    std::vector<gphi *> phis;
    for (gphi_iterator at = gsi_start_phis(block); !gsi_end_p(at); gsi_next(&at))
        phis.push_back(at.phi());
    return phis;
}

inline std::vector<basic_block> blocks_of(const class loop *loop)
{
    basic_block *body = get_loop_body(loop);
    std::vector<basic_block> blocks(body, body + loop->num_nodes);
    free(body);
    return blocks;
}

/* The statements, and up to a few hundred that need their results, however indirectly. */
inline std::vector<gimple *> with_dependents(std::vector<gimple *> reached)
{
    const size_t most_followed = 256;
    std::set<gimple *> seen(reached.begin(), reached.end());
    for (size_t i = 0; i < MIN(reached.size(), most_followed); i++) {
        tree value = is_a<gphi *>(reached[i]) ? gimple_phi_result(reached[i])
                                              : SINGLE_SSA_TREE_OPERAND(reached[i], SSA_OP_DEF);
        if (!value || TREE_CODE(value) != SSA_NAME)
            continue;
        for (gimple *user : users_of(value))
            if (seen.insert(user).second)
                reached.push_back(user);
    }
    return reached;
}
