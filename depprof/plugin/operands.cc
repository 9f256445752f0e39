/* The text of a clause's operand, where a bare name will not do. */
#include "depprof/plugin/steps.h"

namespace deps
{

/* Writes C for an array element. The text is "" where it cannot. */
struct ElementWriter {
    const Plan &plan;
    SourceLoop *home;
    unsigned varies = 0, effort = 0;

    std::string binary(const std::string &left, const char *operation, const std::string &right)
    {
        return left.empty() || right.empty() ? "" : "(" + left + operation + right + ")";
    }

    std::string value(tree expression)
    {
        if (tree_fits_shwi_p(expression))
            return std::to_string(tree_to_shwi(expression));
        if (TREE_CODE(expression) != SSA_NAME || ++effort > NAMING_EFFORT)
            return "";
        if (is_user_value(expression)) {
            varies = std::max(varies, common_depth(plan, SSA_NAME_DEF_STMT(expression), home));
            return name_of(expression);
        }
        gassign *definition = assignment_of(expression);
        tree_code code = rhs_code(definition);
        tree first = definition ? gimple_assign_rhs1(definition) : nullptr;
        if ((code == VAR_DECL || code == PARM_DECL) && is_user_variable(first)) {
            for (SourceLoop *loop = home; loop; loop = loop->outer)
                if (plan.stored.count({first, loop}) || is_declared_inside(first, *loop))
                    varies = std::max(varies, loop->depth);
            return name_of(first);
        }
        if (code == SSA_NAME ||
            (CONVERT_EXPR_CODE_P(code) &&
             TYPE_PRECISION(TREE_TYPE(first)) <= TYPE_PRECISION(TREE_TYPE(expression))))
            return value(first);
        if (code == PLUS_EXPR || code == MINUS_EXPR || code == MULT_EXPR)
            return binary(value(first),
                          code == PLUS_EXPR    ? "+"
                          : code == MINUS_EXPR ? "-"
                                               : "*",
                          value(gimple_assign_rhs2(definition)));
        return "";
    }

    std::string index(tree bytes, tree item_size)
    {
        if (!item_size || !tree_fits_shwi_p(item_size) || integer_zerop(item_size))
            return "";
        HOST_WIDE_INT size = tree_to_shwi(item_size);
        if (TREE_CODE(bytes) == INTEGER_CST)
            return int_cst_value(bytes) % size ? "" : std::to_string(int_cst_value(bytes) / size);
        gassign *definition = assignment_of(bytes);
        tree_code code = rhs_code(definition);
        if (code == MULT_EXPR && tree_int_cst_equal(gimple_assign_rhs2(definition), item_size))
            return value(gimple_assign_rhs1(definition));
        return size == 1 ? value(bytes) : "";
    }

    std::string subscript(const std::string &array, std::string position)
    {
        if (!position.empty() && position[0] == '(')
            position = position.substr(1, position.size() - 2);
        return array.empty() || position.empty() ? "" : array + "[" + position + "]";
    }

    /* A clause for p[k] makes p point to a copy of that element, so p may have no other use. */
    void note_other_uses(tree pointer)
    {
        for (gimple *user : users_of(pointer)) {
            unsigned depth = common_depth(plan, user, home);
            if (depth <= varies || gimple_assign_load_p(user) ||
                (is_gimple_assign(user) && gimple_store_p(user) &&
                 gimple_assign_rhs1(user) != pointer))
                continue;
            if (rhs_code(user) == POINTER_PLUS_EXPR && !is_user_value(gimple_assign_lhs(user)))
                note_other_uses(gimple_assign_lhs(user));
            else
                varies = depth;
        }
    }

    std::string element(tree memory)
    {
        if (is_user_variable(memory))
            return name_of(memory);
        if (TREE_CODE(memory) == ARRAY_REF)
            return subscript(element(TREE_OPERAND(memory, 0)), value(TREE_OPERAND(memory, 1)));
        if (TREE_CODE(memory) != MEM_REF)
            return "";
        tree pointer = TREE_OPERAND(memory, 0), offset = TREE_OPERAND(memory, 1);
        if (allocation_of(pointer))
            return integer_zerop(offset) ? name_of(pointer) : "";
        gassign *sum = is_user_value(pointer) ? nullptr : assignment_of(pointer);
        if (sum && rhs_code(sum) == POINTER_PLUS_EXPR && integer_zerop(offset)) {
            pointer = gimple_assign_rhs1(sum);
            offset = gimple_assign_rhs2(sum);
        }
        if (!is_user_value(pointer) || TREE_CODE(TREE_TYPE(pointer)) != POINTER_TYPE)
            return "";
        note_other_uses(pointer);
        /* After a cast, the pointer's own subscripts are others. */
        if (!types_compatible_p(TREE_TYPE(TREE_TYPE(pointer)), TREE_TYPE(memory)))
            return "";
        return subscript(value(pointer), index(offset, TYPE_SIZE_UNIT(TREE_TYPE(memory))));
    }
};

/* Sets the naming's `element` and `varies`. */
void write_element(const Plan &plan, Naming &naming, tree reference, SourceLoop *home)
{
    ElementWriter writer{plan, home};
    naming.element = writer.element(reference);
    naming.varies = writer.varies;
    if (!startswith(naming.element.c_str(), (naming.name + "[").c_str()))
        naming.element.clear();
}

std::string step_operand(const std::string &name, tree type, tree step)
{
    HOST_WIDE_INT size = POINTER_TYPE_P(type) ? int_size_in_bytes(TREE_TYPE(type)) : 1;
    /* int_cst_value() is the step modulo 2^64. */
    bool is_constant = step && TREE_CODE(step) == INTEGER_CST &&
                       (TYPE_PRECISION(type) <= 64 || tree_fits_shwi_p(step));
    if (is_constant && size > 0 && int_cst_value(step) % size == 0)
        return name + ":" + std::to_string(int_cst_value(step) / size);
    if (step && size == 1 && is_user_value(step) &&
        (SSA_NAME_IS_DEFAULT_DEF(step) ||
         !loop_outer(gimple_bb(SSA_NAME_DEF_STMT(step))->loop_father)))
        return name + ":" + name_of(step);
    return NO_OPERAND;
}

} // namespace deps
