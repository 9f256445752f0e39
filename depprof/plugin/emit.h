/* Builds GIMPLE: calls of the run-time's hooks, and their arguments, which are all 64-bit words. */
#pragma once

#include "depprof/plugin/plan.h"

namespace deps
{

void register_roots();

tree word(uint64_t value);
tree as_word(tree value);
tree address_of(tree reference);
tree text_constant(const std::string &text);
tree stack_top();                       /* above all of the function's variables */
tree thread_variable(const char *name); /* pathprof_NAME */
/* The address of a new static structure, whose other words are 0. */
tree static_words(size_t size, std::initializer_list<tree> first_words);
/* The call of a hook that takes one word, as an expression. */
tree hook_call(const char *name, tree argument, bool returns);
/* A comparison yields a boolean, and any other operation the type of `left`. */
tree operate(tree_code code, tree left, tree right);

/* Adds statements at a point of the function, in order. Its operands may be any expressions. */
class Emitter
{
  public:
    static Emitter before(gimple *statement);
    static Emitter after(gimple *statement);
    static Emitter at_start(basic_block block);
    static Emitter on_edge(edge e);

    tree value(tree expression);
    void store(tree memory, tree expression);
    tree hook(const std::string &name, std::initializer_list<tree> arguments, bool returns = false);
    /* Emits into a block that runs only if the condition holds. */
    Emitter when(tree condition, bool is_likely = false, Emitter *otherwise = nullptr);
    /* Just after when(): what `branch` has computed if it ran, and else 0. */
    tree result_of(const Emitter &branch, tree result);
    /* The hooks of memory are for addresses outside the quiet range. */
    Emitter unless_quiet(const Plan &plan, tree address);

  private:
    void add(gimple *statement);

    gimple_stmt_iterator at; /* statements go before it */
    location_t place;
};

} // namespace deps
