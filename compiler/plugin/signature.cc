#include "compiler/plugin/signature.h"

namespace
{

/* Stays 0 until something is added. */
class ShortHash
{
  public:
    void add(unsigned HOST_WIDE_INT number)
    {
        hash.add_hwi((HOST_WIDE_INT)number);
        is_empty = false;
    }

    void add_name(tree identifier)
    {
        /* GCC numbers the names that it makes up, and any edit changes the numbers. */
        const char *name = identifier ? IDENTIFIER_POINTER(identifier) : "";
        add(iterative_hash(name, strcspn(name, "."), 0));
    }

    uint16_t value()
    {
        return is_empty ? 0 : 1 + hash.end() % UINT16_MAX;
    }

  private:
    inchash::hash hash;
    bool is_empty = true;
};

} // namespace

static void add_operand(ShortHash *hash, tree operand, bool in_detail)
{
    for (; operand && EXPR_P(operand); operand = TREE_OPERAND(operand, 0))
        if (TREE_CODE(operand) == COMPONENT_REF)
            hash->add_name(DECL_NAME(TREE_OPERAND(operand, 1)));
    if (!operand)
        return;
    if (VAR_OR_FUNCTION_DECL_P(operand) && (in_detail || is_global_var(operand)))
        hash->add_name(DECL_NAME(operand));
    else if (in_detail && TREE_CODE(operand) == SSA_NAME)
        hash->add_name(SSA_NAME_IDENTIFIER(operand));
    else if (in_detail && TREE_CODE(operand) == INTEGER_CST)
        hash->add(TREE_INT_CST_ELT(operand, 0));
}

/* A constant argument is often __LINE__, and the cases of a switch are often renumbered. */
static void add_operation(ShortHash *hash, const gimple *statement, bool in_detail)
{
    enum gimple_code code = gimple_code(statement);
    bool computes = code == GIMPLE_COND || (code == GIMPLE_ASSIGN && !gimple_clobber_p(statement));
    if (!computes && code != GIMPLE_CALL && code != GIMPLE_SWITCH && code != GIMPLE_GOTO &&
        code != GIMPLE_RETURN)
        return;
    hash->add(computes ? statement->subcode << CHAR_BIT | code : code);
    unsigned operands = code == GIMPLE_SWITCH ? 1 : gimple_num_ops(statement);
    for (unsigned i = 0; i < operands; i++) {
        tree operand = gimple_op(statement, i);
        if (operand && (computes || TREE_CODE(operand) != INTEGER_CST))
            add_operand(hash, operand, in_detail);
    }
}

static BlockHashes hashes_of(basic_block block)
{
    ShortHash contents, operations, callees, test;
    for (gimple *statement : statements_of(block)) {
        add_operation(&contents, statement, true);
        add_operation(&operations, statement, false);
        if (is_gimple_call(statement) && gimple_call_fndecl(statement))
            callees.add_name(DECL_NAME(gimple_call_fndecl(statement)));
        if (!is_ctrl_stmt(statement) || EDGE_COUNT(block->succs) < 2)
            continue;
        add_operation(&test, statement, true);
        tree tested = gimple_num_ops(statement) > 0 ? gimple_op(statement, 0) : NULL_TREE;
        if (tested && TREE_CODE(tested) == SSA_NAME)
            add_operation(&test, SSA_NAME_DEF_STMT(tested), false);
    }
    return {contents.value(), operations.value(), callees.value(), test.value()};
}

MarkCountList signature_of(const BlockNumbering &numbering)
{
    FunctionKey key = numbering.key;
    MarkCountList records;
    records.push_back({key, SIGNATURE_NAMES, bare_name_hash_of(current_function_decl),
                       file_name_hash_of(main_input_filename), 0, 0});
    for (uint32_t number = 0; number < numbering.blocks.length(); number++) {
        records.push_back(signature_block(key, number, hashes_of(numbering.blocks[number])));
        for (edge way : numbering.blocks[number]->succs)
            records.push_back({key, SIGNATURE_EDGE, number, numbering.numbers[way->dest->index],
                               (way->flags & EDGE_TRUE_VALUE) != 0, 0});
    }
    for (uint32_t number = 0; number < numbering.indirect_calls.length(); number++)
        records.push_back({key, SIGNATURE_CALL, number,
                           numbering.numbers[gimple_bb(numbering.indirect_calls[number])->index], 0,
                           0});
    records.sort_and_merge();
    return records;
}

/* What was inlined stands on the line of its call. */
static location_t own_location(const gimple *statement, tree *callee)
{
    location_t location = gimple_location(statement);
    *callee = is_gimple_call(statement) ? gimple_call_fndecl(statement) : NULL_TREE;
    for (tree scope = gimple_block(statement); scope && TREE_CODE(scope) == BLOCK;
         scope = BLOCK_SUPERCONTEXT(scope)) {
        if (inlined_function_outer_scope_p(scope)) {
            location = BLOCK_SOURCE_LOCATION(scope);
            *callee = BLOCK_ABSTRACT_ORIGIN(scope);
        }
    }
    return location;
}

MarkCountList lines_of(const BlockNumbering &numbering)
{
    MarkCountList records;
    int first = DECL_SOURCE_LINE(current_function_decl);
    for (uint32_t number = 0; number < numbering.blocks.length(); number++) {
        for (gimple *statement : statements_of(numbering.blocks[number])) {
            tree callee = NULL_TREE;
            int line = LOCATION_LINE(own_location(statement, &callee));
            if (is_gimple_debug(statement) || gimple_clobber_p(statement) || line < first)
                continue;
            bool calls = callee && TREE_CODE(callee) == FUNCTION_DECL;
            records.push_back({0, COUNT_OF_LINE, (uint32_t)(line - first),
                               calls ? bare_name_hash_of(callee) : 0, number, 0});
        }
    }
    records.sort_and_merge();
    return records;
}
