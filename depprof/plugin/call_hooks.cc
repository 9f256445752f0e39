/*
 * The hooks around calls. A known library routine reports the memory that it touches. A call to
 * another unit may or may not reach instrumented code, so each instrumented function stores a
 * signature in a thread-local word as it returns, and the caller reports a hazard if it is missing.
 */
#include "depprof/plugin/steps.h"

namespace deps
{

/* Constructors and destructors have several symbols, which may be aliases of each other. */
static tree signature_of(tree function)
{
    bool is_special = DECL_CXX_CONSTRUCTOR_P(function) || DECL_CXX_DESTRUCTOR_P(function);
    std::string name =
        is_special ? lang_hooks.decl_printable_name(function, 1) : linker_name(function);
    return word(htab_hash_string(name.c_str()) >> 1 | 1);
}

static location_t place_of(gimple *statement)
{
    return gimple_has_location(statement) ? gimple_location(statement)
                                          : DECL_SOURCE_LOCATION(current_function_decl);
}

struct Extent {
    tree start, size;
};

/* Of the whole variable. The size is null if it is not known. */
static Extent extent_of(const Naming &naming)
{
    tree variable = naming.variable;
    if (!variable)
        return {};
    if (is_allocatable(variable) && !(naming.traits & SITE_DESCRIPTOR))
        return {as_word(elements_of(variable)),
                hook_call("block_size", elements_of(variable), true)};
    if (gimple *allocation = allocation_of(variable))
        return {as_word(variable), gimple_call_arg(allocation, 0)};
    tree size = TYPE_SIZE_UNIT(type_of_variable(variable));
    if (!size || TREE_CODE(size) != INTEGER_CST || TREE_READONLY(variable) ||
        TREE_CODE(variable) == CONST_DECL)
        return {};
    return {TREE_CODE(variable) == SSA_NAME ? as_word(variable) : address_of(variable), size};
}

static uint64_t likely_size(tree pointer)
{
    const HOST_WIDE_INT string = 256, size = int_size_in_bytes(TREE_TYPE(TREE_TYPE(pointer)));
    return size > 1 ? size : string;
}

struct CallHooks {
    Plan &plan;
    const Call &call;
    gcall *statement = call.statement;
    tree callee = gimple_call_fndecl(statement);
    Emitter before = Emitter::before(statement);

    tree site(const Naming &naming, uint32_t traits)
    {
        location_t place = place_of(statement);
        return new_site(plan, naming, traits | (call.is_regular * SITE_REGULAR), call.home, place,
                        place);
    }

    tree site_of_argument(unsigned index, uint32_t access, const Naming &otherwise)
    {
        if (!access)
            return word(0);
        for (const PointerArgument &pointer : call.pointers)
            if (pointer.index == index)
                return site(pointer.naming, access);
        return site(otherwise, access);
    }

    /* A copy, since the call's result may replace the variable that it came from. */
    tree argument(unsigned index)
    {
        tree value =
            index < gimple_call_num_args(statement) ? gimple_call_arg(statement, index) : nullptr;
        bool is_word =
            value && (INTEGRAL_TYPE_P(TREE_TYPE(value)) || POINTER_TYPE_P(TREE_TYPE(value)));
        return is_word ? before.value(as_word(value)) : word(0);
    }

    tree result()
    {
        tree type = gimple_call_return_type(statement);
        if (!INTEGRAL_TYPE_P(type) && !POINTER_TYPE_P(type))
            return word(0);
        if (!gimple_call_lhs(statement)) {
            gimple_call_set_lhs(statement, make_ssa_name(type, statement));
            update_stmt(statement);
        }
        return gimple_call_lhs(statement);
    }

    bool is_result(const PointerArgument &pointer) const
    {
        return pointer.index == gimple_call_num_args(statement);
    }

    /* We cannot see what it reads, but a variable that it was given is probably live. */
    void report_hazard(Emitter &place, const std::vector<Extent> &extents)
    {
        std::string name =
            callee ? lang_hooks.decl_printable_name(callee, 1) : "a function pointer";
        place.hook("hazard",
                   {word(call.library.hazards ?: +HAZARD_UNINSTRUMENTED), text_constant(name)});
        for (size_t i = 0; i < extents.size(); i++)
            if (extents[i].size)
                place.hook("access",
                           {extents[i].start, site(call.pointers[i].naming, ACCESS_MAY_READ),
                            extents[i].size});
    }

    std::vector<Extent> extents_that_may_be_read()
    {
        std::vector<Extent> extents;
        if (call.library.routine == ROUTINE_SEND || call.library.routine == ROUTINE_SEND_ITEMS ||
            (callee && is_defined_here(callee)))
            return extents;
        for (const PointerArgument &pointer : call.pointers) {
            Extent extent = extent_of(pointer.naming);
            if (!extent.size && !is_result(pointer) && callee && is_from_library(callee))
                extent = {argument(pointer.index),
                          word(likely_size(gimple_call_arg(statement, pointer.index)))};
            extents.push_back(extent);
        }
        return extents;
    }

    void follow_routine()
    {
        Routine routine = call.library.routine;
        tree a = argument(0), b = argument(1), c = argument(2);
        Naming block;
        if (gimple_call_lhs(statement) && POINTER_TYPE_P(TREE_TYPE(gimple_call_lhs(statement))))
            block.name = name_of(gimple_call_lhs(statement));
        tree first = site_of_argument(0, call.library.first, Naming{});
        tree second = site_of_argument(1, call.library.second, block);
        bool frees = routine >= ROUTINE_FREE;
        if (frees || routine == ROUTINE_REALLOCATE)
            before.hook("routine",
                        {word(frees ? routine : ROUTINE_FREE), first, second, a, b, c, word(0)});
        if (!frees) {
            tree value = result();
            Emitter::after(statement).hook("routine",
                                           {word(routine), first, second, a, b, c, value});
        }
    }

    void follow_results()
    {
        bool is_va_arg = gimple_call_internal_p(statement);
        for (const PointerArgument &pointer : call.pointers) {
            if (is_result(pointer))
                continue;
            tree pointee = TREE_TYPE(TREE_TYPE(gimple_call_arg(statement, pointer.index)));
            if (is_va_arg ? pointer.index == 0 : int_size_in_bytes(pointee) > 0)
                before.hook("access",
                            {argument(pointer.index),
                             site(pointer.naming, is_va_arg ? ACCESS_UPDATE : ACCESS_WRITE),
                             word(is_va_arg ? 1 : int_size_in_bytes(pointee))});
        }
    }

    /* A callee that throws leaves no signature, so a flag tells whether instrumented code threw. */
    void follow_exceptions(const std::string &name)
    {
        tree thrown = thread_variable("thrown");
        if (name == "__cxa_throw" || name == "__cxa_rethrow")
            before.store(thrown, word(1));
        if (name != "__cxa_begin_catch")
            return;
        before.when(operate(EQ_EXPR, thrown, word(0)))
            .hook("hazard", {word(HAZARD_UNINSTRUMENTED), word(0)});
        before.store(thrown, word(0));
    }

    void instrument_library()
    {
        if (call.library.hazards) {
            bool is_early = !(gimple_call_flags(statement) & ECF_RETURNS_TWICE);
            std::vector<Extent> extents =
                is_early ? extents_that_may_be_read() : std::vector<Extent>{};
            Emitter place = is_early ? Emitter::before(statement) : Emitter::after(statement);
            report_hazard(place, extents);
        }
        if (call.library.routine)
            follow_routine();
        else if (!callee || (is_numeric(statement) && !call.library.hazards))
            follow_results();
        else
            follow_exceptions(linker_name(callee));
    }

    void check_signature()
    {
        std::vector<Extent> extents = extents_that_may_be_read();
        tree variable = thread_variable(callee ? "signature" : "signer");
        tree function = gimple_call_fn(statement);
        if (TREE_CODE(function) == OBJ_TYPE_REF)
            function = OBJ_TYPE_REF_EXPR(function);
        tree expected = callee ? signature_of(callee) : before.value(as_word(function));
        if (!(gimple_call_flags(statement) & ECF_RETURNS_TWICE))
            before.store(variable, word(0));
        Emitter unsigned_return =
            Emitter::after(statement).when(operate(NE_EXPR, variable, expected));
        report_hazard(unsigned_return, extents);
    }

    void bind_arguments()
    {
        bool binds = false;
        for (const PointerArgument &pointer : call.pointers) {
            Extent extent = extent_of(pointer.naming);
            if (!extent.size)
                continue;
            tree address = before.value(extent.start);
            before.unless_quiet(plan, address)
                .hook("lend", {address, site(pointer.naming, 0), extent.size, call.home->frame});
            binds = true;
        }
        if (binds)
            Emitter::after(statement).hook("end_loans", {call.home->frame});
    }
};

void instrument_call(Plan &plan, const Call &call)
{
    CallHooks hooks{plan, call};
    int flags = gimple_call_flags(call.statement);
    if (gimple_call_must_tail_p(call.statement)) {
        /* No hook may follow it, so nothing can show what the callee was or did. */
        if (call.kind != CallKind::instrumented)
            hooks.report_hazard(hooks.before, {});
    } else if (call.kind == CallKind::library) {
        hooks.instrument_library();
    } else if (!(flags & ECF_NORETURN)) {
        /* With its hooks the callee is no longer pure, and GCC must not merge or drop its calls. */
        if (flags & ECF_PURE && hooks.callee) {
            DECL_PURE_P(hooks.callee) = false;
            update_stmt(call.statement);
        }
        if (call.home && !(flags & ECF_RETURNS_TWICE))
            hooks.bind_arguments();
        if (call.kind == CallKind::external)
            hooks.check_signature();
    }
    if (flags & ECF_RETURNS_TWICE && plan.base_frame)
        Emitter::after(call.statement)
            .hook("land", {call.home ? call.home->frame : plan.base_frame});
}

void instrument_descriptor_store(Plan &plan, const DescriptorStore &store)
{
    Extent extent = extent_of(store.naming);
    if (!extent.size)
        return;
    location_t place = place_of(store.statement);
    tree site =
        new_site(plan, store.naming, ACCESS_MAY_READ, plan.home_of(store.statement), place, place);
    Emitter before = Emitter::before(store.statement);
    tree start = before.value(extent.start);
    before.unless_quiet(plan, start).hook("access", {start, site, extent.size});
}

static bool has_forced_tail_call()
{
    basic_block block = nullptr;
    FOR_EACH_BB_FN (block, cfun)
        for (gimple *statement : statements_of(block))
            if (is_gimple_call(statement) && gimple_call_must_tail_p(as_a<gcall *>(statement)))
                return true;
    return false;
}

void sign_returns()
{
    /* No store may follow such a call, and all returns share a block. Callers report a hazard. */
    if (has_forced_tail_call())
        return;
    tree function = current_function_decl;
    cgraph_node *node = cgraph_node::get(function);
    /* To take its address would force out a copy of an inline function. */
    bool has_address =
        !DECL_EXTERNAL(function) && (node->address_taken || DECL_VIRTUAL_P(function) ||
                                     (TREE_PUBLIC(function) && !DECL_COMDAT(function)));
    for (edge exit : EXIT_BLOCK_PTR_FOR_FN(cfun)->preds) {
        gimple *last = last_nondebug_stmt(exit->src);
        if (!last || gimple_code(last) != GIMPLE_RETURN)
            continue;
        Emitter end = Emitter::before(last);
        if (TREE_PUBLIC(function))
            end.store(thread_variable("signature"), signature_of(function));
        if (has_address)
            end.store(thread_variable("signer"), as_word(build_fold_addr_expr(function)));
    }
}

} // namespace deps
