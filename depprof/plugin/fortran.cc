/* What gfortran makes of allocatable arrays and of array syntax. */
#include "depprof/plugin/steps.h"

namespace deps
{

/* gfortran's GFC_DESCRIPTOR_TYPE_P, which plugins do not get. */
static bool is_descriptor(tree type)
{
    return lang_GNU_Fortran() && TREE_CODE(type) == RECORD_TYPE && TYPE_LANG_FLAG_1(type);
}

/* Only its name tells, as in array01_real(kind=4). */
static bool describes_numbers(tree type)
{
    const char *name = TYPE_IDENTIFIER(type) ? IDENTIFIER_POINTER(TYPE_IDENTIFIER(type)) : "";
    return strstr(name, "(kind=") && !strstr(name, "character");
}

/* Whether a Naming's variable is an allocatable array of numbers. */
bool is_allocatable(tree variable)
{
    if (!variable || !is_descriptor(type_of_variable(variable)) ||
        !describes_numbers(type_of_variable(variable)))
        return false;
    bool is_dummy = TREE_CODE(variable) == SSA_NAME;
    tree declaration = is_dummy ? SSA_NAME_VAR(variable) : identity_of(variable);
    /* An absent argument has no descriptor to look into. */
    return is_user_variable(declaration) && lang_hooks.decls.omp_private_outer_ref(declaration) &&
           !(is_dummy && lang_hooks.decls.omp_check_optional_argument(declaration, false));
}

/* The descriptor, if the memory is the field of one that points to the elements. */
tree descriptor_around(tree memory)
{
    tree object = TREE_CODE(memory) == COMPONENT_REF ? TREE_OPERAND(memory, 0) : nullptr;
    return object && is_descriptor(TREE_TYPE(object)) &&
                   TREE_OPERAND(memory, 1) == TYPE_FIELDS(TREE_TYPE(object))
               ? object
               : nullptr;
}

tree elements_of(tree allocatable)
{
    tree descriptor =
        TREE_CODE(allocatable) == SSA_NAME ? build_simple_mem_ref(allocatable) : allocatable;
    tree field = TYPE_FIELDS(TREE_TYPE(descriptor));
    return build3(COMPONENT_REF, TREE_TYPE(field), descriptor, field, nullptr);
}

static bool reports_an_error(edge arm)
{
    gcall *call = safe_dyn_cast<gcall *>(last_nondebug_stmt(arm->dest));
    tree callee = call ? gimple_call_fndecl(call) : nullptr;
    return callee && startswith(name_of(callee).c_str(), "_gfortran_runtime_error");
}

static bool only_decides_an_error(tree value)
{
    if (!value || TREE_CODE(value) != SSA_NAME)
        return false;
    for (gimple *user : users_of(value)) {
        basic_block block = gimple_bb(user);
        bool computes = (is_gimple_assign(user) && !gimple_vuse(user)) ||
                        gimple_call_internal_p(user, IFN_BUILTIN_EXPECT);
        if (is_a<gcond *>(user)
                ? !reports_an_error(EDGE_SUCC(block, 0)) && !reports_an_error(EDGE_SUCC(block, 1))
                : !computes || !only_decides_an_error(gimple_get_lhs(user)))
            return false;
    }
    return true;
}

/* A load by which ALLOCATE or DEALLOCATE only decides whether to end the program. */
bool only_checks_status(gimple *load)
{
    return descriptor_around(gimple_assign_rhs1(load)) &&
           only_decides_an_error(gimple_assign_lhs(load));
}

/* Of an SSA name or a variable. It may be empty. */
static const char *identifier_of(tree value)
{
    tree identifier = TREE_CODE(value) == SSA_NAME ? SSA_NAME_IDENTIFIER(value) : DECL_NAME(value);
    return identifier ? IDENTIFIER_POINTER(identifier) : "";
}

/*
 * An inlined MINLOC or MAXLOC has two loops, and this variable tells the second where the first
 * stopped. It is not initialised, so in SSA form it seems to carry a value from the last search.
 */
bool is_search_position(tree value)
{
    return lang_GNU_Fortran() && !is_user_value(value) && startswith(identifier_of(value), "idx");
}

/* Whether gfortran made it of array syntax, a constructor or an intrinsic. Its counter tells. */
bool is_implied(const SourceLoop &loop)
{
    if (!lang_GNU_Fortran() || !loop.counter)
        return false;
    const char *name = identifier_of(loop.counter);
    return startswith(name, "S.") || startswith(name, "Q.") ||
           startswith(name, "shadow_loopvar.") || startswith(name, FRONT_END_PREFIX);
}

} // namespace deps
