/* Proves that a later round of a loop will run a statement, and what a load will find then. */
#pragma once

#include "compiler/plugin/blocks.h"

/* What holds in later rounds of a loop, given that this round runs one block. */
class LaterRounds
{
  public:
    LaterRounds(class loop *its_loop, basic_block its_block);

    /*
     * Each round that the loop's bound promises comes, and runs the block. If so, this is the exit
     * that has the bound; else it is null.
     */
    edge exit() const
    {
        return counted_exit;
    }

    /* Whether any of those rounds may write what the reference reads in any of them. */
    bool may_write(tree reference) const;

  private:
    bool may_follow(edge way) const;
    bool reach(bool passes_block, std::vector<basic_block> *reached,
               std::vector<edge> *exits) const;

    class loop *loop;
    basic_block block;
    edge counted_exit = nullptr;
    std::vector<tree> stores;
};

/* How often the loop will go round again, as an expression that holds before it; or null. */
tree rounds_after_first(class loop *loop, edge exit);

bool is_invariant_in(const class loop *loop, tree value);
