/* Classifies calls, and names the variables whose addresses they pass. */
#include "depprof/plugin/steps.h"

namespace deps
{

std::string linker_name(tree function)
{
    const char *name = IDENTIFIER_POINTER(DECL_ASSEMBLER_NAME(function));
    return name + (*name == '*');
}

bool is_defined_here(tree function)
{
    cgraph_node *node = cgraph_node::get(function);
    return node && node->definition && !DECL_EXTERNAL(function);
}

/* A program may have an index() of its own. */
bool is_from_library(tree function)
{
    return !is_defined_here(function) &&
           (fndecl_built_in_p(function) || DECL_IN_SYSTEM_HEADER(function) ||
            linker_name(function)[0] == '_');
}

static bool is_known(const LibraryFunction &function)
{
    return function.hazards != HAZARD_UNINSTRUMENTED;
}

/* An inline body for a known routine, as with _FORTIFY_SOURCE. Its callers get the hooks. */
bool is_library_wrapper(tree function)
{
    return is_from_library(function) && is_known(library_function(linker_name(function).c_str()));
}

static bool is_pointer_argument(gcall *call, unsigned index)
{
    return POINTER_TYPE_P(TREE_TYPE(gimple_call_arg(call, index)));
}

static bool is_literal(tree pointer)
{
    return TREE_CODE(pointer) == ADDR_EXPR &&
           CONSTANT_CLASS_P(get_base_address(TREE_OPERAND(pointer, 0)));
}

static bool has_pointer_from(gcall *call, unsigned first)
{
    for (unsigned i = first; i < gimple_call_num_args(call); i++)
        if (is_pointer_argument(call, i) && !is_literal(gimple_call_arg(call, i)))
            return true;
    return false;
}

bool is_numeric(gcall *call)
{
    return FLOAT_TYPE_P(gimple_call_return_type(call)) ||
           (gimple_call_num_args(call) && FLOAT_TYPE_P(TREE_TYPE(gimple_call_arg(call, 0))));
}

static bool allocates_on_stack(gcall *call)
{
    return gimple_call_builtin_p(call, BUILT_IN_NORMAL) &&
           ALLOCA_FUNCTION_CODE_P(DECL_FUNCTION_CODE(gimple_call_fndecl(call)));
}

static void classify_builtin(Call &call, tree callee)
{
    gcall *statement = call.statement;
    bool has_pointer = has_pointer_from(statement, 0);
    if (allocates_on_stack(statement))
        call.library = {ROUTINE_ALLOCATE, 0, 0, 0};
    else if (DECL_BUILT_IN_CLASS(callee) == BUILT_IN_MD)
        call.library = {ROUTINE_NONE, HAZARD_ASSEMBLY, 0, 0};
    else if (is_numeric(statement) && has_pointer)
        call.library = {}; /* frexp() and its like, whose pointers are for results */
    else if (is_numeric(statement) || startswith(linker_name(callee).c_str(), "__builtin_"))
        call.kind = CallKind::ignored;
}

Call classify_call(const Plan &plan, gcall *statement)
{
    Call call{statement, plan.home_of(statement), is_regular(plan.home_of(statement), statement)};
    tree callee = gimple_call_fndecl(statement);
    if (gimple_call_internal_p(statement, IFN_VA_ARG)) {
        call.library = {};
    } else if (gimple_call_internal_p(statement) ||
               (gimple_call_flags(statement) & ECF_CONST && !(callee && is_defined_here(callee)))) {
        call.kind = CallKind::ignored;
    } else if (!callee) {
        call.kind = CallKind::external;
    } else if (is_defined_here(callee) &&
               (gimple_call_flags(statement) & ECF_CONST || decl_binds_to_current_def_p(callee))) {
        call.kind = CallKind::instrumented;
    } else {
        call.library = library_function(linker_name(callee).c_str());
        if (!is_from_library(callee) || (!is_known(call.library) && !fndecl_built_in_p(callee)))
            call.kind = CallKind::external;
        else if (!is_known(call.library))
            classify_builtin(call, callee);
        else if (call.library.routine >= ROUTINE_PRINT &&
                 call.library.routine <= ROUTINE_PRINT_BOUNDED && has_pointer_from(statement, 1))
            call.library.hazards = HAZARD_UNINSTRUMENTED; /* we cannot tell what %s reads */
    }
    return call;
}

static bool holds_pointer(tree type)
{
    type = strip_array_types(type);
    for (tree field = RECORD_OR_UNION_TYPE_P(type) ? TYPE_FIELDS(type) : nullptr; field;
         field = DECL_CHAIN(field))
        if (TREE_CODE(field) == FIELD_DECL && holds_pointer(TREE_TYPE(field)))
            return true;
    return POINTER_TYPE_P(type);
}

/* Whether it uses errno or the stack, which would differ if another thread made the call. */
bool uses_thread_state(const Plan &plan, gcall *call)
{
    tree callee = gimple_call_fndecl(call);
    if (!callee)
        return false;
    bool sets_errno = (gimple_call_builtin_p(call, BUILT_IN_NORMAL) && is_numeric(call) &&
                       !(gimple_call_flags(call) & ECF_CONST)) ||
                      startswith(linker_name(callee).c_str(), "strto");
    return gimple_call_builtin_p(call, BUILT_IN_ALLOCA) || (plan.uses_errno && sets_errno);
}

void find_pointers(const Plan &plan, Call &call)
{
    unsigned count = gimple_call_num_args(call.statement);
    for (unsigned i = 0; i < count; i++)
        if (is_pointer_argument(call.statement, i) &&
            !is_literal(gimple_call_arg(call.statement, i)))
            call.pointers.push_back(
                {i, name_pointee(plan, gimple_call_arg(call.statement, i), call.home)});
    for (size_t i = call.pointers.size(); i-- > 0;) {
        if (call.pointers[i].naming.traits & SITE_DESCRIPTOR) {
            call.pointers.push_back(call.pointers[i]);
            name_elements(call.pointers.back().naming);
        }
    }
    /* The callee might follow a pointer in it back to the original. */
    for (PointerArgument &pointer : call.pointers) {
        tree variable = pointer.naming.variable;
        if (variable && call.home && DECL_P(variable) && AGGREGATE_TYPE_P(TREE_TYPE(variable)) &&
            holds_pointer(TREE_TYPE(variable)) && !is_allocatable(variable) &&
            variable != call.home->counter)
            pointer.naming.reach = 0;
    }
    tree result = gimple_call_lhs(call.statement);
    if (result && gimple_call_return_slot_opt_p(call.statement))
        call.pointers.push_back({count, name_memory(plan, result, call.home)});
}

} // namespace deps
