/* Tells the user's variables from the compiler's, and finds their names and scopes. */
#include "depprof/plugin/steps.h"

namespace deps
{

bool is_user_variable(tree variable)
{
    if (!variable || !DECL_P(variable) || !DECL_NAME(variable))
        return false;
    const char *name = IDENTIFIER_POINTER(DECL_NAME(variable));
    if (lang_GNU_Fortran() && startswith(name, FRONT_END_PREFIX))
        return false;
    return !DECL_ARTIFICIAL(variable) || TREE_CODE(variable) == RESULT_DECL ||
           (lang_GNU_Fortran() && startswith(name, "__result_"));
}

bool is_standard(tree declaration, const char *name)
{
    tree space = declaration && DECL_P(declaration) ? DECL_CONTEXT(declaration) : nullptr;
    return space && TREE_CODE(space) == NAMESPACE_DECL && DECL_NAME(space) &&
           id_equal(DECL_NAME(space), "std") && DECL_NAME(declaration) &&
           id_equal(DECL_NAME(declaration), name);
}

tree identity_of(tree variable)
{
    return variable && TREE_CODE(variable) == COMPONENT_REF ? TREE_OPERAND(variable, 1) : variable;
}

/* An SSA name points to the variable. */
tree type_of_variable(tree variable)
{
    return TREE_CODE(variable) == SSA_NAME ? TREE_TYPE(TREE_TYPE(variable)) : TREE_TYPE(variable);
}

std::string name_of(tree variable)
{
    variable = identity_of(variable);
    if (variable && TREE_CODE(variable) == SSA_NAME)
        variable = SSA_NAME_VAR(variable);
    if (!variable || !DECL_P(variable) || !DECL_NAME(variable))
        return "(temporary)";
    if (lang_GNU_CXX() && VAR_P(variable) && is_global_var(variable) &&
        !decl_function_context(variable))
        return lang_hooks.decl_printable_name(variable, 1);
    std::string name = IDENTIFIER_POINTER(DECL_NAME(variable));
    if (lang_GNU_Fortran() && startswith(name.c_str(), "__result_"))
        return name.substr(strlen("__result_"));
    /* The compiler's stand-in for `a` is `a.3`. */
    return name.substr(0, name.find('.', 1));
}

bool is_user_value(tree value)
{
    return TREE_CODE(value) == SSA_NAME && is_user_variable(SSA_NAME_VAR(value));
}

gimple *allocation_of(tree pointer)
{
    if (TREE_CODE(pointer) != SSA_NAME)
        return nullptr;
    gimple *maker = SSA_NAME_DEF_STMT(pointer);
    if (gimple_call_builtin_p(maker, BUILT_IN_ALLOCA_WITH_ALIGN))
        return maker;
    tree type = TREE_TYPE(TREE_TYPE(pointer));
    if (!lang_GNU_Fortran() || !is_user_value(pointer) || TREE_CODE(type) != ARRAY_TYPE ||
        TYPE_STRING_FLAG(type))
        return nullptr;
    while (gimple_assign_ssa_name_copy_p(maker))
        maker = SSA_NAME_DEF_STMT(gimple_assign_rhs1(maker));
    return gimple_call_builtin_p(maker, BUILT_IN_MALLOC) ? maker : nullptr;
}

bool is_declared_inside(tree variable, const SourceLoop &loop)
{
    if (!VAR_P(variable) || decl_function_context(variable) != current_function_decl)
        return false;
    /* The compiler's own variables are temporaries, except the union behind an EQUIVALENCE. */
    if (!is_user_variable(variable))
        return !TREE_STATIC(variable) &&
               !(lang_GNU_Fortran() && TREE_CODE(TREE_TYPE(variable)) == UNION_TYPE);
    /* An implicit variable has the place of its first use, but only a BLOCK limits a scope. */
    if (lang_GNU_Fortran())
        return DECL_SOURCE_LINE(variable) > LOCATION_LINE(loop.keyword) &&
               !chain_member(variable, BLOCK_VARS(DECL_INITIAL(current_function_decl)));
    return loop.body &&
           linemap_compare_locations(line_table, loop.keyword, DECL_SOURCE_LOCATION(variable)) > 0;
}

} // namespace deps
