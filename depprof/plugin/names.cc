/*
 * Works back from GIMPLE to what the source calls a piece of memory. A clause redirects only the
 * names in the loop's own text, so a Naming also says to which loops the variable is visible, and
 * which reach it through a pointer that a clause would leave pointing at the original. Memory that
 * is no variable gets only a label for people to read, such as "p->next".
 */
#include "depprof/plugin/steps.h"

namespace deps
{

static const int LARGEST_PRIVATE = 1 << 20; /* threads may have stacks of 2 MB */

/* A parameter that the source uses without a star. */
static bool is_reference(tree pointer)
{
    if (TREE_CODE(pointer) != SSA_NAME || !SSA_NAME_IS_DEFAULT_DEF(pointer) ||
        !is_user_value(pointer))
        return false;
    return TREE_CODE(TREE_TYPE(pointer)) == REFERENCE_TYPE || lang_GNU_Fortran();
}

static std::string label_of_pointee(tree pointer, unsigned effort);

/* Its fields, without its subscripts. */
static std::string label_of(tree memory, unsigned effort)
{
    if (TREE_CODE(memory) == MEM_REF)
        return label_of_pointee(TREE_OPERAND(memory, 0), effort);
    if (!handled_component_p(memory))
        return name_of(memory);
    tree object = TREE_OPERAND(memory, 0);
    std::string label = label_of(object, effort);
    if (TREE_CODE(memory) != COMPONENT_REF || !is_user_variable(TREE_OPERAND(memory, 1)))
        return label;
    std::string field = name_of(memory);
    if (label == "__closure")
        return field.substr(startswith(field.c_str(), "__") ? 2 : 0);
    if (lang_GNU_Fortran())
        return field == "data" ? label : label + "%" + field;
    return label + (TREE_CODE(object) == MEM_REF ? "->" : ".") + field;
}

static std::string label_of_pointee(tree pointer, unsigned effort)
{
    if (TREE_CODE(pointer) == ADDR_EXPR)
        return label_of(TREE_OPERAND(pointer, 0), effort);
    if (TREE_CODE(pointer) != SSA_NAME || !effort)
        return "(memory)";
    gimple *definition = SSA_NAME_DEF_STMT(pointer);
    if (is_user_value(pointer))
        return name_of(pointer);
    if (gimple_assign_load_p(definition))
        return label_of(gimple_assign_rhs1(definition), effort - 1);
    if (is_gimple_assign(definition))
        return label_of_pointee(gimple_assign_rhs1(definition), effort - 1);
    /* v[i] in C++ */
    if (is_gimple_call(definition) && gimple_call_num_args(definition) &&
        POINTER_TYPE_P(TREE_TYPE(gimple_call_arg(definition, 0))))
        return label_of_pointee(gimple_call_arg(definition, 0), effort - 1);
    return SSA_NAME_VAR(pointer) ? name_of(pointer) : "(memory)";
}

/* Whether no clause before the loop could name it. The loop's own counter needs no clause. */
static bool is_hidden_from(tree variable, const SourceLoop &loop)
{
    if (lang_GNU_Fortran() && TREE_CODE(variable) == SSA_NAME && SSA_NAME_VAR(variable) &&
        lang_hooks.decls.omp_check_optional_argument(SSA_NAME_VAR(variable), false))
        return true;
    if (TREE_CODE(variable) == SSA_NAME)
        return is_inside(loop, SSA_NAME_DEF_STMT(variable)) ||
               !TYPE_SIZE(TREE_TYPE(TREE_TYPE(variable)));
    /* OpenMP has a static member always shared. */
    if (VAR_P(variable) && DECL_CONTEXT(variable) && TYPE_P(DECL_CONTEXT(variable)))
        return true;
    return DECL_P(variable) && variable != loop.counter &&
           (!is_user_variable(variable) || is_declared_inside(variable, loop) ||
            TYPE_NEEDS_CONSTRUCTING(TREE_TYPE(variable)) || TREE_ADDRESSABLE(TREE_TYPE(variable)));
}

static void name_variable(Naming &naming, tree variable, SourceLoop *home)
{
    tree type = type_of_variable(variable);
    naming.variable = variable;
    naming.name = name_of(variable);
    naming.traits |= SITE_NAMED | (is_allocatable(variable) ? +SITE_DESCRIPTOR : 0);
    tree declaration = TREE_CODE(variable) == COMPONENT_REF ? TREE_OPERAND(variable, 0) : variable;
    if (DECL_P(declaration) && is_global_var(declaration))
        naming.traits |= SITE_STATIC;
    /* It may lie in the caller's frame. */
    if (TREE_CODE(declaration) == RESULT_DECL ||
        (TREE_CODE(declaration) == PARM_DECL && AGGREGATE_TYPE_P(type)))
        naming.traits |= SITE_REFERENCE;
    for (SourceLoop *loop = home; loop && !naming.scope; loop = loop->outer)
        if (is_hidden_from(variable, *loop))
            naming.scope = loop->depth;
    if (int_size_in_bytes(type) < 0 || int_size_in_bytes(type) > LARGEST_PRIVATE)
        naming.traits |= SITE_LARGE;
    bool is_array = TREE_CODE(type) == ARRAY_TYPE && TYPE_SIZE(type);
    naming.whole = !AGGREGATE_TYPE_P(type)                                        ? ""
                   : is_array && !RECORD_OR_UNION_TYPE_P(strip_array_types(type)) ? naming.name
                                                                                  : NO_OPERAND;
}

/* A member of std::array that returns a pointer into it. */
static gcall *array_accessor(tree pointer)
{
    gcall *call = TREE_CODE(pointer) == SSA_NAME && !is_user_value(pointer)
                      ? dyn_cast<gcall *>(SSA_NAME_DEF_STMT(pointer))
                      : nullptr;
    tree callee = call ? gimple_call_fndecl(call) : nullptr;
    if (!callee || TREE_CODE(TREE_TYPE(callee)) != METHOD_TYPE)
        return nullptr;
    return is_standard(TYPE_NAME(DECL_CONTEXT(callee)), "array") ? call : nullptr;
}

static void find_variable(const Plan &plan, Naming &naming, tree memory, SourceLoop *home);

/* Turns the naming of an allocatable array's descriptor into that of its elements. */
void name_elements(Naming &naming)
{
    naming.traits &= ~SITE_DESCRIPTOR;
    naming.whole = naming.name;
}

/* A clause for an allocatable array copies the elements, where one for a pointer would not. */
static void find_allocatable(const Plan &plan, Naming &naming, gimple *load, SourceLoop *home)
{
    tree descriptor = descriptor_around(gimple_assign_rhs1(load));
    Naming array = naming;
    if (descriptor)
        find_variable(plan, array, descriptor, home);
    if (!(array.traits & SITE_DESCRIPTOR))
        return;
    naming = array;
    name_elements(naming);
    naming.reach = std::min(naming.reach, common_depth(plan, load, home));
}

static void find_pointee(const Plan &plan, Naming &naming, tree pointer, SourceLoop *home)
{
    for (unsigned effort = 0; effort < NAMING_EFFORT; effort++) {
        if (TREE_CODE(pointer) == ADDR_EXPR)
            return find_variable(plan, naming, TREE_OPERAND(pointer, 0), home);
        if (is_reference(pointer) || allocation_of(pointer)) {
            naming.traits |= is_reference(pointer) ? +SITE_REFERENCE : 0;
            return name_variable(naming, pointer, home);
        }
        if (gcall *call = array_accessor(pointer)) {
            naming.reach = std::min(naming.reach, common_depth(plan, call, home));
            pointer = gimple_call_arg(call, 0);
            continue;
        }
        gassign *definition = assignment_of(pointer);
        if (definition && gimple_assign_load_p(definition))
            return find_allocatable(plan, naming, definition, home);
        if (!definition || !POINTER_TYPE_P(TREE_TYPE(gimple_assign_rhs1(definition))))
            return;
        /* A pointer that is set before the loops is a name in its own right. */
        unsigned depth = common_depth(plan, definition, home);
        if (is_user_value(pointer) && !depth)
            return;
        naming.reach = std::min(naming.reach, depth);
        pointer = gimple_assign_rhs1(definition);
    }
}

static void find_variable(const Plan &plan, Naming &naming, tree memory, SourceLoop *home)
{
    tree member = nullptr;
    for (; handled_component_p(memory); memory = TREE_OPERAND(memory, 0))
        member = memory;
    if (TREE_CODE(memory) == MEM_REF)
        return find_pointee(plan, naming, TREE_OPERAND(memory, 0), home);
    if (!DECL_P(memory) || TREE_CODE(memory) == FUNCTION_DECL || TREE_CODE(memory) == LABEL_DECL)
        return;
    /* The variables of a COMMON block, and those that inner functions use, have become fields. */
    bool is_field = VAR_P(memory) && member && TREE_CODE(member) == COMPONENT_REF &&
                    (DECL_NONLOCAL_FRAME(memory) ||
                     (lang_GNU_Fortran() && DECL_IGNORED_P(memory) && is_global_var(memory)));
    tree variable = is_field ? member : memory;
    name_variable(naming, variable, home);
    for (auto [copy, end] = plan.address_copies.equal_range(variable); copy != end; ++copy)
        naming.reach = std::min(naming.reach, depth_of(common_loop(copy->second, home)));
}

Naming name_memory(const Plan &plan, tree reference, SourceLoop *home)
{
    Naming naming;
    find_variable(plan, naming, reference, home);
    if (!naming.variable)
        naming.name = label_of(reference, NAMING_EFFORT);
    if (naming.variable && naming.whole != NO_OPERAND) {
        tree type = type_of_variable(naming.variable);
        /* A reduction would combine items of the declared type. */
        if (is_allocatable(naming.variable)
                ? TREE_CODE(reference) != ARRAY_REF
                : !types_compatible_p(strip_array_types(type),
                                      strip_array_types(TREE_TYPE(reference))))
            naming.whole = NO_OPERAND;
    }
    if (home && !lang_GNU_Fortran() && !naming.whole.empty())
        write_element(plan, naming, reference, home);
    return naming;
}

Naming name_pointee(const Plan &plan, tree pointer, SourceLoop *home)
{
    Naming naming;
    find_pointee(plan, naming, pointer, home);
    if (!naming.variable)
        naming.name = label_of_pointee(pointer, NAMING_EFFORT);
    return naming;
}

} // namespace deps
