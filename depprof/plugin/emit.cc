#include "depprof/plugin/emit.h"

namespace deps
{

#define WORD_TYPE long_unsigned_type_node

static tree declarations; /* a list by name, which the garbage collector knows of */

void register_roots()
{
    static const ggc_root_tab roots[] = {
        {&declarations, 1, sizeof(tree), gt_ggc_mx_tree_node, gt_pch_nx_tree_node},
        LAST_GGC_ROOT_TAB};
    register_callback(PLUGIN_NAME, PLUGIN_REGISTER_GGC_ROOTS, nullptr,
                      const_cast<ggc_root_tab *>(roots));
}

tree word(uint64_t value)
{
    return build_int_cstu(WORD_TYPE, value);
}

tree as_word(tree value)
{
    return fold_convert(WORD_TYPE, value);
}

tree address_of(tree reference)
{
    mark_addressable(reference);
    return as_word(build_fold_addr_expr(unshare_expr(reference)));
}

tree operate(tree_code code, tree left, tree right)
{
    return fold_build2(
        code, TREE_CODE_CLASS(code) == tcc_comparison ? boolean_type_node : TREE_TYPE(left), left,
        right);
}

static tree declare(tree_code code, const std::string &short_name, tree type)
{
    tree name = get_identifier(("pathprof_" + short_name).c_str());
    if (tree known = purpose_member(name, declarations))
        return TREE_VALUE(known);
    tree declaration = build_decl(BUILTINS_LOCATION, code, name, type);
    SET_DECL_ASSEMBLER_NAME(declaration, name);
    DECL_EXTERNAL(declaration) = TREE_PUBLIC(declaration) = DECL_ARTIFICIAL(declaration) = true;
    DECL_IGNORED_P(declaration) = DECL_VISIBILITY_SPECIFIED(declaration) = true;
    DECL_VISIBILITY(declaration) = VISIBILITY_DEFAULT;
    if (code == VAR_DECL) {
        set_decl_tls_model(declaration, TLS_MODEL_INITIAL_EXEC);
    } else {
        TREE_NOTHROW(declaration) = true;
        for (const char *attribute : {"leaf", "noplt"})
            DECL_ATTRIBUTES(declaration) =
                tree_cons(get_identifier(attribute), nullptr, DECL_ATTRIBUTES(declaration));
    }
    declarations = tree_cons(name, declaration, declarations);
    return declaration;
}

tree thread_variable(const char *name)
{
    return declare(VAR_DECL, name, WORD_TYPE);
}

tree stack_top()
{
    /* Fortran does not declare it. */
    tree builtin = builtin_decl_explicit(BUILT_IN_DWARF_CFA);
    if (!builtin) {
        builtin = add_builtin_function("__builtin_dwarf_cfa",
                                       build_function_type_list(ptr_type_node, NULL_TREE),
                                       BUILT_IN_DWARF_CFA, BUILT_IN_NORMAL, nullptr, nullptr);
        set_builtin_decl(BUILT_IN_DWARF_CFA, builtin, true);
    }
    if (!lookup_attribute("leaf", DECL_ATTRIBUTES(builtin)))
        set_call_expr_flags(builtin, ECF_LEAF | ECF_NOTHROW);
    return build_call_expr(builtin, 0);
}

tree text_constant(const std::string &text)
{
    return as_word(build_string_literal(text.size() + 1, text.c_str()));
}

tree hook_call(const char *name, tree argument, bool returns)
{
    tree type =
        build_function_type_list(returns ? WORD_TYPE : void_type_node, WORD_TYPE, NULL_TREE);
    return build_call_expr(declare(FUNCTION_DECL, name, type), 1, as_word(argument));
}

tree static_words(size_t size, std::initializer_list<tree> first_words)
{
    static unsigned count;
    tree type = build_array_type_nelts(WORD_TYPE, size / sizeof(uint64_t));
    tree name = get_identifier(("pathprof.data." + std::to_string(count++)).c_str());
    gcc_assert(first_words.size() * sizeof(uint64_t) <= size);
    tree variable = build_decl(UNKNOWN_LOCATION, VAR_DECL, name, type);
    SET_DECL_ASSEMBLER_NAME(variable, name);
    vec<constructor_elt, va_gc> *elements = nullptr;
    for (tree value : first_words)
        CONSTRUCTOR_APPEND_ELT(elements, size_int(vec_safe_length(elements)), value);
    tree initial = DECL_INITIAL(variable) = build_constructor(type, elements);
    TREE_STATIC(initial) = TREE_CONSTANT(initial) = true;
    TREE_STATIC(variable) = TREE_ADDRESSABLE(variable) = TREE_USED(variable) = true;
    DECL_ARTIFICIAL(variable) = DECL_IGNORED_P(variable) = DECL_USER_ALIGN(variable) = true;
    varpool_node::finalize_decl(variable);
    return as_word(build_fold_addr_expr(variable));
}

Emitter Emitter::at_start(basic_block block)
{
    Emitter emitter;
    emitter.at = gsi_after_labels(block);
    emitter.place =
        gsi_end_p(emitter.at) ? UNKNOWN_LOCATION : gimple_location(gsi_stmt(emitter.at));
    return emitter;
}

Emitter Emitter::on_edge(edge e)
{
    return at_start(split_edge(e));
}

Emitter Emitter::before(gimple *statement)
{
    Emitter emitter;
    emitter.at = gsi_for_stmt(statement);
    emitter.place = gimple_location(statement);
    return emitter;
}

Emitter Emitter::after(gimple *statement)
{
    if (stmt_ends_bb_p(statement))
        return on_edge(find_fallthru_edge(gimple_bb(statement)->succs));
    Emitter emitter = before(statement);
    gsi_next(&emitter.at);
    return emitter;
}

void Emitter::add(gimple *statement)
{
    gimple_set_location(statement, place);
    suppress_warning(statement);
    gsi_insert_before(&at, statement, GSI_SAME_STMT);
}

tree Emitter::value(tree expression)
{
    gimple_seq statements = nullptr;
    tree result = force_gimple_operand(unshare_expr(expression), &statements, true, nullptr);
    for (gimple_stmt_iterator each = gsi_start(statements); !gsi_end_p(each); gsi_next(&each)) {
        gimple_set_location(gsi_stmt(each), place);
        suppress_warning(gsi_stmt(each));
    }
    gsi_insert_seq_before(&at, statements, GSI_SAME_STMT);
    /* Such a name must not live longer than it did, or GCC cannot leave SSA form. */
    if (TREE_CODE(result) != SSA_NAME || !SSA_NAME_OCCURS_IN_ABNORMAL_PHI(result))
        return result;
    tree copy = make_ssa_name(TREE_TYPE(result));
    add(gimple_build_assign(copy, result));
    return copy;
}

void Emitter::store(tree memory, tree expression)
{
    memory = unshare_expr(memory);
    if (TREE_CODE(memory) == MEM_REF)
        TREE_OPERAND(memory, 0) = value(TREE_OPERAND(memory, 0));
    add(gimple_build_assign(memory, value(expression)));
}

tree Emitter::hook(const std::string &name, std::initializer_list<tree> arguments, bool returns)
{
    auto_vec<tree> values, types;
    for (tree argument : arguments) {
        values.safe_push(value(as_word(argument)));
        types.safe_push(WORD_TYPE);
    }
    tree type = build_function_type_array(returns ? WORD_TYPE : void_type_node, types.length(),
                                          types.address());
    gcall *call = gimple_build_call_vec(declare(FUNCTION_DECL, name, type), values);
    if (returns)
        gimple_call_set_lhs(call, make_ssa_name(WORD_TYPE));
    add(call);
    return gimple_call_lhs(call);
}

static basic_block add_arm(basic_block from, basic_block to, int flags,
                           profile_probability probability)
{
    basic_block arm = create_empty_bb(from);
    add_bb_to_loop(arm, from->loop_father);
    make_edge(from, arm, flags)->probability = probability;
    make_single_succ_edge(arm, to, EDGE_FALLTHRU);
    return arm;
}

Emitter Emitter::when(tree condition, bool is_likely, Emitter *otherwise)
{
    gcond *test = COMPARISON_CLASS_P(condition)
                      ? gimple_build_cond(TREE_CODE(condition), value(TREE_OPERAND(condition, 0)),
                                          value(TREE_OPERAND(condition, 1)), nullptr, nullptr)
                      : gimple_build_cond(NE_EXPR, value(condition),
                                          build_zero_cst(TREE_TYPE(condition)), nullptr, nullptr);
    add(test);
    edge past = split_block(gimple_bb(test), test);
    basic_block from = past->src, rest = past->dest;
    remove_edge(past);
    profile_probability probability =
        is_likely ? profile_probability::likely() : profile_probability::unlikely();
    Emitter taken = at_start(add_arm(from, rest, EDGE_TRUE_VALUE, probability));
    Emitter other = at_start(add_arm(from, rest, EDGE_FALSE_VALUE, probability.invert()));
    taken.place = other.place = place;
    /* The probabilities above do not survive GCC's own estimate. */
    if (!is_likely)
        taken.add(gimple_build_predict(PRED_COLD_LABEL, NOT_TAKEN));
    if (otherwise)
        *otherwise = other;
    at = gsi_start_bb(rest);
    return taken;
}

tree Emitter::result_of(const Emitter &branch, tree result)
{
    gcc_assert(EDGE_COUNT(gsi_bb(at)->preds) == 2);
    gphi *phi = create_phi_node(make_ssa_name(WORD_TYPE), gsi_bb(at));
    for (edge in : gsi_bb(at)->preds)
        add_phi_arg(phi, in->src == gsi_bb(branch.at) ? result : word(0), in, UNKNOWN_LOCATION);
    return gimple_phi_result(phi);
}

Emitter Emitter::unless_quiet(const Plan &plan, tree address)
{
    if (!plan.techniques.inlining)
        return *this;
    tree offset = operate(MINUS_EXPR, address, thread_variable("quiet_start"));
    return when(operate(GE_EXPR, offset, thread_variable("quiet_size")));
}

} // namespace deps
