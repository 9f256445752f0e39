/* Builds code that may run where the program would not have run it, and on any operands. */
#pragma once

#include "compiler/plugin/blocks.h"

#include <gimplify.h>

/* A list of new statements. They have one location, and raise no warnings. */
class CodeBuilder
{
  public:
    explicit CodeBuilder(location_t its_location) : location(its_location)
    {
    }

    /* The operands that it does not have are null. A signed result wraps round. */
    tree compute(tree_code code, tree type, tree first, tree second = NULL_TREE,
                 tree third = NULL_TREE);
    tree convert(tree type, tree value);
    /* Of integers, pointers or floats. */
    tree select(tree condition, tree if_true, tree if_false);
    /* Any expression of sizes and offsets, as get_inner_reference() and loop bounds give them. */
    tree expand(tree expression);
    /* As an integer. */
    tree address_of(tree reference);
    tree load(tree reference);
    tree hide(tree value);
    void add(gimple *statement);

    /* These empty it. The first puts the code ahead of those that close the block. */
    void append_to(basic_block block);
    void insert_before(gimple *statement);
    void insert_after(gimple *statement);

  private:
    gimple_seq take();

    location_t location;
    gimple_seq statements = nullptr;
};

/* Whether CodeBuilder::append_to() puts its code ahead of it. */
bool closes_block(gimple *statement);

/* An integer or a pointer that fits a register. */
bool is_word(tree type);
bool can_select(tree type);

/* The value that it copies if it is like those of CodeBuilder::hide(), or null. */
tree hidden_by(const gimple *statement);

/* Arithmetic on words that CodeBuilder::compute() can repeat, and that cannot trap. */
bool is_total_arithmetic(const gimple *statement);

/* It reads or writes whole bytes of ordinary memory, and so can be done through a pointer. */
bool has_plain_address(tree reference);

/* A reference to a value of the type at an address, which is an integer. */
tree reference_at(CodeBuilder *code, tree address, tree type, tree alias_type);

/* The address of such a reference, as an expression in integers: (base + offset) + constant. */
tree address_expression(tree reference);
