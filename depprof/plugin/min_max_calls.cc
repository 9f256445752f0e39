/* Turns std::min and std::max into plain code, in which a reduction can be seen. */
#include "depprof/plugin/steps.h"

namespace deps
{

/* Only where the reference that it returns is read at once, and no more. */
static bool expand_min_max_call(gcall *call)
{
    tree callee = gimple_call_fndecl(call), reference = gimple_call_lhs(call);
    bool is_max = is_standard(callee, "max");
    gimple *load = reference && TREE_CODE(reference) == SSA_NAME ? single_user(reference) : nullptr;
    if (!(is_max || is_standard(callee, "min")) || gimple_call_num_args(call) != 2 ||
        !POINTER_TYPE_P(TREE_TYPE(gimple_call_arg(call, 1))) || !load ||
        !gimple_assign_load_p(load) ||
        gimple_vuse(load) != (gimple_vdef(call) ?: gimple_vuse(call)))
        return false;
    tree type = TYPE_MAIN_VARIANT(TREE_TYPE(TREE_TYPE(reference)));
    if ((TREE_CODE(type) != INTEGER_TYPE && TREE_CODE(type) != REAL_TYPE) ||
        !types_compatible_p(type, TREE_TYPE(gimple_assign_lhs(load))) ||
        TREE_CODE(gimple_assign_rhs1(load)) != MEM_REF ||
        !integer_zerop(TREE_OPERAND(gimple_assign_rhs1(load), 1)))
        return false;
    Emitter before = Emitter::before(call);
    tree first = before.value(build_fold_indirect_ref(gimple_call_arg(call, 0)));
    tree second = before.value(build_fold_indirect_ref(gimple_call_arg(call, 1)));
    tree takes_second =
        before.value(build2(is_max ? LT_EXPR : GT_EXPR, boolean_type_node, first, second));
    gimple_stmt_iterator at = gsi_for_stmt(load);
    gimple_assign_set_rhs_with_ops(&at, COND_EXPR, takes_second, second, first);
    update_stmt(gsi_stmt(at));
    at = gsi_for_stmt(call);
    unlink_stmt_vdef(call);
    gsi_remove(&at, true);
    release_defs(call);
    return true;
}

void expand_min_max_calls()
{
    bool changed = false;
    basic_block block;
    FOR_EACH_BB_FN (block, cfun) {
        /* An expansion may replace a later statement, but never a call. */
        std::vector<gcall *> calls;
        for (gimple *statement : statements_of(block))
            if (gcall *call = dyn_cast<gcall *>(statement))
                calls.push_back(call);
        for (gcall *call : calls)
            changed |= expand_min_max_call(call);
        if (changed)
            gimple_purge_dead_eh_edges(block);
    }
    if (changed) {
        mark_virtual_operands_for_renaming(cfun);
        cleanup_tree_cfg(TODO_update_ssa);
        update_ssa(TODO_update_ssa);
    }
}

} // namespace deps
