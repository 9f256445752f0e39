/* Small questions about SSA names. Include it after GCC's ssa.h. */
#pragma once

/* Null if anything else defines it. */
inline gassign *assignment_of(tree value)
{
    return TREE_CODE(value) == SSA_NAME ? dyn_cast<gassign *>(SSA_NAME_DEF_STMT(value)) : nullptr;
}
