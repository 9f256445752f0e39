#include "compiler/plugin/stalls/speculation.h"

/* clang-format off */
#include <gimple-fold.h>
#include <gimplify-me.h>
#include <gimple-expr.h>
#include <tree-eh.h>
#include <tree-ssa-loop-ivopts.h>
/* clang-format on */

bool is_word(tree type)
{
    return (POINTER_TYPE_P(type) && ADDR_SPACE_GENERIC_P(TYPE_ADDR_SPACE(TREE_TYPE(type)))) ||
           (INTEGRAL_TYPE_P(type) && TYPE_PRECISION(type) <= TYPE_PRECISION(sizetype));
}

static bool may_overflow(tree_code code)
{
    return code == PLUS_EXPR || code == MINUS_EXPR || code == MULT_EXPR || code == NEGATE_EXPR ||
           code == POINTER_PLUS_EXPR || code == POINTER_DIFF_EXPR;
}

bool can_select(tree type)
{
    return is_word(type) || TYPE_MODE(type) == SFmode || TYPE_MODE(type) == DFmode;
}

bool is_total_arithmetic(const gimple *statement)
{
    tree_code code = rhs_code(statement);
    if (code == ERROR_MARK || gimple_vuse(statement) ||
        TREE_CODE(gimple_assign_lhs(statement)) != SSA_NAME)
        return false;
    for (unsigned i = 0; i < gimple_num_ops(statement); i++) {
        tree operand = gimple_op(statement, i);
        /* A wide product is the first half of many hashes. */
        if (!is_word(TREE_TYPE(operand)) && TREE_CODE(TREE_TYPE(operand)) != INTEGER_TYPE)
            return false;
        if (COMPARISON_CLASS_P(operand) && !is_word(TREE_TYPE(TREE_OPERAND(operand, 0))))
            return false;
    }
    switch (code) {
    case TRUNC_DIV_EXPR:
    case TRUNC_MOD_EXPR:
    case EXACT_DIV_EXPR:
        return TREE_CODE(gimple_assign_rhs2(statement)) == INTEGER_CST &&
               tree_int_cst_sgn(gimple_assign_rhs2(statement)) > 0;
    case SSA_NAME:
    case INTEGER_CST:
    case BIT_AND_EXPR:
    case BIT_IOR_EXPR:
    case BIT_XOR_EXPR:
    case BIT_NOT_EXPR:
    case LSHIFT_EXPR:
    case RSHIFT_EXPR:
    case LROTATE_EXPR:
    case RROTATE_EXPR:
    case MIN_EXPR:
    case MAX_EXPR:
    case COND_EXPR:
        return true;
    default:
        return may_overflow(code) || CONVERT_EXPR_CODE_P(code) ||
               TREE_CODE_CLASS(code) == tcc_comparison;
    }
}

bool has_plain_address(tree reference)
{
    tree base = get_base_address(reference);
    for (tree part = reference; handled_component_p(part); part = TREE_OPERAND(part, 0))
        if (TREE_CODE(part) != ARRAY_REF && TREE_CODE(part) != COMPONENT_REF)
            return false;
    return base && (TREE_CODE(base) == MEM_REF || (VAR_P(base) && !DECL_HARD_REGISTER(base))) &&
           !TREE_THIS_VOLATILE(reference) && !may_be_nonaddressable_p(reference) &&
           !reverse_storage_order_for_component_p(reference) &&
           ADDR_SPACE_GENERIC_P(TYPE_ADDR_SPACE(TREE_TYPE(base)));
}

tree reference_at(CodeBuilder *code, tree address, tree type, tree alias_type)
{
    tree unaligned = build_aligned_type(TYPE_MAIN_VARIANT(type), BITS_PER_UNIT);
    return build2(MEM_REF, unaligned, code->convert(ptr_type_node, address),
                  build_int_cst(alias_type, 0));
}

void CodeBuilder::add(gimple *statement)
{
    gimple_seq_add_stmt_without_update(&statements, statement);
}

tree CodeBuilder::convert(tree type, tree value)
{
    /* GIMPLE converts a pointer only to an integer of its own size. */
    if (POINTER_TYPE_P(type) != POINTER_TYPE_P(TREE_TYPE(value)))
        value = gimple_convert(&statements, sizetype, value);
    return gimple_convert(&statements, type, value);
}

tree CodeBuilder::compute(tree_code code, tree type, tree first, tree second, tree third)
{
    if (CONVERT_EXPR_CODE_P(code) || get_gimple_rhs_class(code) == GIMPLE_SINGLE_RHS)
        return convert(type, first);
    if (code == COND_EXPR)
        return select(first, convert(type, second), convert(type, third));
    tree own_type = type;
    code = code == EXACT_DIV_EXPR ? TRUNC_DIV_EXPR : code;
    if (may_overflow(code)) {
        own_type = unsigned_type_for(type);
        code = code == POINTER_PLUS_EXPR   ? PLUS_EXPR
               : code == POINTER_DIFF_EXPR ? MINUS_EXPR
                                           : code;
        first = convert(own_type, first);
        second = second ? convert(own_type, second) : NULL_TREE;
    }
    return convert(type, second ? gimple_build(&statements, code, own_type, first, second)
                                : gimple_build(&statements, code, own_type, first));
}

/* The processor moves only integers on a condition. */
tree CodeBuilder::select(tree condition, tree if_true, tree if_false)
{
    tree type = TREE_TYPE(if_true);
    if (operand_equal_p(if_true, if_false, 0))
        return if_true;
    if (SCALAR_FLOAT_TYPE_P(type)) {
        tree bits = build_nonstandard_integer_type(tree_to_uhwi(TYPE_SIZE(type)), true);
        auto view = [this](tree as, tree value) {
            return gimple_build(&statements, VIEW_CONVERT_EXPR, as, value);
        };
        return view(type, select(condition, view(bits, if_true), view(bits, if_false)));
    }
    tree result = make_ssa_name(TYPE_MAIN_VARIANT(type));
    add(gimple_build_assign(result, COND_EXPR, condition, unshare_expr(if_true),
                            unshare_expr(if_false)));
    return result;
}

tree CodeBuilder::expand(tree expression)
{
    if (is_gimple_val(expression))
        return unshare_expr(expression);
    if (TREE_CODE(expression) == ADDR_EXPR)
        return convert(TREE_TYPE(expression), address_of(TREE_OPERAND(expression, 0)));
    tree operands[3] = {};
    for (int i = 0; i < TREE_OPERAND_LENGTH(expression); i++)
        operands[i] = expand(TREE_OPERAND(expression, i));
    return compute(TREE_CODE(expression), TREE_TYPE(expression), operands[0], operands[1],
                   operands[2]);
}

tree CodeBuilder::address_of(tree reference)
{
    return expand(address_expression(reference));
}

tree CodeBuilder::load(tree reference)
{
    tree value = make_ssa_name(TYPE_MAIN_VARIANT(TREE_TYPE(reference)));
    add(gimple_build_assign(value, reference));
    return DECL_P(reference) ? value : hide(value);
}

/*
 * GCC would turn `c ? *(c ? p : q) : x` into a cmov from *p, which reads even where c is false. An
 * empty asm keeps the load apart from its uses.
 */
tree CodeBuilder::hide(tree value)
{
    tree result = make_ssa_name(TREE_TYPE(value));
    auto list = [](const char *constraint, tree operand) {
        vec<tree, va_gc> *operands = nullptr;
        tree text = build_string((unsigned)strlen(constraint) + 1, constraint);
        vec_safe_push(operands, build_tree_list(build_tree_list(NULL_TREE, text), operand));
        return operands;
    };
    gasm *barrier =
        gimple_build_asm_vec("", list("0", value), list("=r", result), nullptr, nullptr);
    SSA_NAME_DEF_STMT(result) = barrier;
    add(barrier);
    return result;
}

tree hidden_by(const gimple *statement)
{
    const auto *barrier = dyn_cast<const gasm *>(statement);
    if (!barrier || *gimple_asm_string(barrier) || gimple_asm_volatile_p(barrier) ||
        gimple_vuse(barrier) || gimple_asm_ninputs(barrier) != 1 ||
        gimple_asm_noutputs(barrier) != 1)
        return NULL_TREE;
    tree input = gimple_asm_input_op(barrier, 0),
         result = TREE_VALUE(gimple_asm_output_op(barrier, 0));
    bool is_copy = strcmp(TREE_STRING_POINTER(TREE_VALUE(TREE_PURPOSE(input))), "0") == 0 &&
                   TREE_CODE(result) == SSA_NAME && can_select(TREE_TYPE(result)) &&
                   types_compatible_p(TREE_TYPE(result), TREE_TYPE(TREE_VALUE(input)));
    return is_copy ? TREE_VALUE(input) : NULL_TREE;
}

gimple_seq CodeBuilder::take()
{
    gimple_seq taken = statements;
    statements = nullptr;
    for (auto at = gsi_start(taken); !gsi_end_p(at); gsi_next(&at)) {
        gimple_set_location(gsi_stmt(at), location);
        gimple_set_no_warning(gsi_stmt(at), true);
    }
    return taken;
}

void CodeBuilder::insert_before(gimple *statement)
{
    gimple_stmt_iterator at = gsi_for_stmt(statement);
    gsi_insert_seq_before(&at, take(), GSI_SAME_STMT);
}

void CodeBuilder::insert_after(gimple *statement)
{
    gimple_stmt_iterator at = gsi_for_stmt(statement);
    gsi_insert_seq_after(&at, take(), GSI_SAME_STMT);
}

static bool leads_straight_to_exit(basic_block block)
{
    while (single_succ_p(block) && !loop_outer(block->loop_father))
        block = single_succ(block);
    return block == EXIT_BLOCK_PTR_FOR_FN(cfun);
}

/* The first of the statements that must stay last: a jump, or what may become a tail call. */
static gimple *first_closing(basic_block block)
{
    gimple *last = last_nondebug_stmt(block);
    gimple *jump = last && stmt_ends_bb_p(last) ? last : nullptr;
    if (!leads_straight_to_exit(block))
        return jump;
    for (auto at = gsi_last_nondebug_bb(block); !gsi_end_p(at); gsi_prev_nondebug(&at)) {
        gimple *statement = gsi_stmt(at);
        if (is_gimple_call(statement) && !gimple_call_builtin_p(statement, BUILT_IN_PREFETCH))
            return gimple_vuse(statement) ? statement : jump;
        if (statement != jump && !gimple_clobber_p(statement) &&
            !CONVERT_EXPR_CODE_P(rhs_code(statement)))
            break;
    }
    return jump;
}

bool closes_block(gimple *statement)
{
    for (gimple *each = first_closing(gimple_bb(statement)); each; each = each->next)
        if (each == statement)
            return true;
    return false;
}

void CodeBuilder::append_to(basic_block block)
{
    if (gimple *closing = first_closing(block)) {
        insert_before(closing);
        return;
    }
    gimple_stmt_iterator at = gsi_last_bb(block);
    gsi_insert_seq_after(&at, take(), GSI_NEW_STMT);
}

tree address_expression(tree reference)
{
    poly_int64 size, position;
    tree offset = NULL_TREE;
    machine_mode mode;
    int is_unsigned = 0, is_reversed = 0, is_volatile = 0;
    tree base = get_inner_reference(reference, &size, &position, &offset, &mode, &is_unsigned,
                                    &is_reversed, &is_volatile);
    tree bytes = size_int(bits_to_bytes_round_down(position).to_constant());
    if (TREE_CODE(base) == MEM_REF) {
        bytes = size_binop(PLUS_EXPR, bytes, fold_convert(sizetype, TREE_OPERAND(base, 1)));
        base = TREE_OPERAND(base, 0);
    } else {
        mark_addressable(base);
        base = build_fold_addr_expr(base);
    }
    tree start = build1(NOP_EXPR, sizetype, base);
    return build2(PLUS_EXPR, sizetype, offset ? build2(PLUS_EXPR, sizetype, start, offset) : start,
                  bytes);
}
