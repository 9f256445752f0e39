/* Describes a path to the planner. Whatever is not understood is opaque, and so decides nothing. */
#include "compiler/plugin/superblocks/duplicator.h"

#include <fold-const.h>
#include <tree-inline.h>

enum {
    MAX_DEPTH = 8,
};

static bool is_integer(tree operand)
{
    tree type = TREE_TYPE(operand);
    return (INTEGRAL_TYPE_P(type) || POINTER_TYPE_P(type)) && TYPE_PRECISION(type) <= 64 &&
           !(TREE_CODE(operand) == SSA_NAME && SSA_NAME_OCCURS_IN_ABNORMAL_PHI(operand));
}

static IntegerType type_of(tree operand)
{
    return {(uint8_t)TYPE_PRECISION(TREE_TYPE(operand)), !TYPE_UNSIGNED(TREE_TYPE(operand))};
}

static Integer constant_of(tree constant)
{
    return integer_wrap(TREE_INT_CST_ELT(constant, 0), type_of(constant));
}

/* Sets the operation and its constant, if the assignment is one that the planner knows. */
static bool read_operation(const gassign *assignment, PathValue *value)
{
    tree_code code = gimple_assign_rhs_code(assignment);
    tree right = gimple_assign_rhs2(assignment);
    value->operation = OPERATION_CAST;
    if (CONVERT_EXPR_CODE_P(code) || code == SSA_NAME)
        return true;
    if (code == BIT_NOT_EXPR) {
        value->operation = OPERATION_XOR;
        value->constant = -1;
        return true;
    }
    if (!right || TREE_CODE(right) != INTEGER_CST || !is_integer(right))
        return false;
    value->constant = code == MINUS_EXPR ? -constant_of(right) : constant_of(right);
    switch (code) {
    case PLUS_EXPR:
    case MINUS_EXPR:
        value->operation = OPERATION_ADD;
        /* Under -ftrapv, a sum must still be made when only a folded branch needed it. */
        return !TYPE_OVERFLOW_TRAPS(TREE_TYPE(right));
    case BIT_AND_EXPR:
        value->operation = OPERATION_AND;
        return true;
    case BIT_XOR_EXPR:
        value->operation = OPERATION_XOR;
        return true;
    case RSHIFT_EXPR:
        value->operation = OPERATION_SHIFT_RIGHT;
        return value->constant >= 0 && value->constant < value->type.precision;
    case TRUNC_MOD_EXPR:
        value->operation = OPERATION_REMAINDER;
        return value->constant > 0 && value->constant <= MAX_MODULUS;
    default:
        return false;
    }
}

uint32_t GimplePath::add_value(tree name, PathValue value)
{
    values.safe_push(value);
    names.safe_push(name);
    if (TREE_CODE(name) == SSA_NAME)
        current.put(name, values.length() - 1);
    return values.length() - 1;
}

/* In SSA form, the operands of a live name still have the values that it was computed from. */
uint32_t GimplePath::value_of(tree operand, int depth)
{
    if (const uint32_t *known = current.get(operand))
        return *known;
    PathValue value = {VALUE_OPAQUE, type_of(operand), OPERATION_CAST, 0, 0, 0};
    const gassign *assignment = depth < MAX_DEPTH ? assignment_of(operand) : nullptr;
    tree source = assignment ? gimple_assign_rhs1(assignment) : NULL_TREE;
    if (TREE_CODE(operand) == INTEGER_CST) {
        value.kind = VALUE_CONSTANT;
        value.constant = constant_of(operand);
    } else if (source && TREE_CODE(source) == SSA_NAME && is_integer(source) &&
               read_operation(assignment, &value)) {
        value.kind = VALUE_COMPUTED;
        value.operand = value_of(source, depth + 1);
    }
    return add_value(operand, value);
}

static unsigned orders_of(tree_code code)
{
    return (code == LT_EXPR || code == LE_EXPR || code == NE_EXPR ? ORDER_LESS : 0) |
           (code == EQ_EXPR || code == LE_EXPR || code == GE_EXPR ? ORDER_EQUAL : 0) |
           (code == GT_EXPR || code == GE_EXPR || code == NE_EXPR ? ORDER_GREATER : 0);
}

/* Takes apart what `&&` and `||` were turned into, where all of its parts must hold. */
bool GimplePath::add_comparison(PathBlock *block, tree_code code, tree left, tree right, int depth)
{
    if (!is_integer(left) || !is_integer(right) || !orders_of(code))
        return false;
    bool is_flag = TYPE_PRECISION(TREE_TYPE(left)) == 1 && TYPE_UNSIGNED(TREE_TYPE(left)) &&
                   integer_zerop(right) && (code == EQ_EXPR || code == NE_EXPR);
    if (const gassign *flag = is_flag && depth < MAX_DEPTH ? assignment_of(left) : nullptr) {
        tree_code made_by = gimple_assign_rhs_code(flag);
        tree a = gimple_assign_rhs1(flag), b = gimple_assign_rhs2(flag);
        if (orders_of(made_by) && is_integer(a) && is_integer(b))
            return add_comparison(
                block, code == NE_EXPR ? made_by : invert_tree_comparison(made_by, false), a, b,
                depth + 1);
        if (made_by == (code == NE_EXPR ? BIT_AND_EXPR : BIT_IOR_EXPR))
            return add_comparison(block, code, a, right, depth + 1) &&
                   add_comparison(block, code, b, right, depth + 1);
    }
    if (block->comparison_count == MAX_COMPARISONS)
        return false;
    block->comparisons[block->comparison_count++] = {value_of(left), value_of(right),
                                                     orders_of(code)};
    return true;
}

/* Null unless just one case leads along the edge. */
static tree only_case(const gswitch *choice, edge way)
{
    tree found = NULL_TREE;
    for (unsigned i = 0; i < gimple_switch_num_labels(choice); i++) {
        tree label = gimple_switch_label(choice, i);
        if (label_to_block(cfun, CASE_LABEL(label)) != way->dest)
            continue;
        if (found || !CASE_LOW(label))
            return NULL_TREE;
        found = label;
    }
    return found;
}

void GimplePath::describe_branch(edge way, PathBlock *block)
{
    gimple *last = last_nondebug_stmt(way->src);
    bool understood = false;
    if (const gcond *test = safe_dyn_cast<gcond *>(last)) {
        tree_code code = gimple_cond_code(test);
        understood =
            orders_of(code) &&
            add_comparison(
                block, way->flags & EDGE_TRUE_VALUE ? code : invert_tree_comparison(code, false),
                gimple_cond_lhs(test), gimple_cond_rhs(test), 0);
    } else if (const gswitch *choice = safe_dyn_cast<gswitch *>(last)) {
        tree label = only_case(choice, way), index = gimple_switch_index(choice);
        tree high = label ? CASE_HIGH(label) : NULL_TREE;
        understood = label &&
                     add_comparison(block, high ? GE_EXPR : EQ_EXPR, index, CASE_LOW(label), 0) &&
                     (!high || add_comparison(block, LE_EXPR, index, high, 0));
    }
    if (!understood)
        block->comparison_count = 0;
}

/* All of a block's PHI nodes read their arguments before any of them writes. */
void GimplePath::enter(edge way)
{
    auto_vec<std::pair<tree, uint32_t>> merges;
    for (gphi *phi : phis_of(way->dest)) {
        tree result = gimple_phi_result(phi), argument = PHI_ARG_DEF_FROM_EDGE(phi, way);
        bool is_known = is_integer(result) && is_integer(argument);
        merges.safe_push({result, is_known ? value_of(argument) : UINT32_MAX});
    }
    for (const auto &[result, argument] : merges) {
        current.remove(result);
        if (argument != UINT32_MAX)
            add_value(result,
                      {VALUE_PHI, type_of(result), OPERATION_CAST, argument, blocks.length(), 0});
    }
    for (gimple *statement : statements_of(way->dest))
        for (tree defined : operands_of(statement, SSA_OP_DEF))
            current.remove(defined);
}

uint32_t size_of(basic_block block)
{
    uint32_t size = 0;
    for (gimple *statement : statements_of(block))
        if (gimple_code(statement) != GIMPLE_SWITCH)
            size += estimate_num_insns(statement, &eni_size_weights);
    return size;
}

void GimplePath::append(basic_block block, double count)
{
    if (!blocks.is_empty()) {
        edge way = find_edge(blocks.last(), block);
        describe_branch(way, &descriptions.last());
        enter(way);
    }
    PathBlock description = {};
    description.count = count;
    description.others = MAX(as_number(block->count) - count, 0);
    description.joins = !single_pred_p(block);
    description.repeats = blocks.contains(block);
    description.size = size_of(block);
    descriptions.safe_push(description);
    blocks.safe_push(block);
}

PathCode GimplePath::code()
{
    return {values.address(), values.length(), descriptions.address(), descriptions.length(),
            false};
}
