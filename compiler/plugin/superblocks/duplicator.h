/* Describes a path through the current function to the planner, and copies it as planned. */
#pragma once

#include "compiler/plugin/blocks.h"

extern "C" {
#include "compiler/plugin/superblocks/planner.h"
}

/* A path in GCC's terms and in the planner's. */
struct GimplePath {
    /* The edges between them are plain ones, and the counts never rise. */
    void append(basic_block block, double count);
    PathCode code();

    auto_vec<basic_block> blocks;
    auto_vec<PathBlock> descriptions;
    auto_vec<PathValue> values;
    auto_vec<tree> names; /* of the values */

  private:
    uint32_t add_value(tree name, PathValue value);
    uint32_t value_of(tree operand, int depth = 0);
    bool add_comparison(PathBlock *block, tree_code code, tree left, tree right, int depth);
    void describe_branch(edge way, PathBlock *block);
    void enter(edge way);

    hash_map<tree, uint32_t> current; /* the value that each name has at the end of the path */
};

/* In statements. A switch is left out, because its table is data. */
uint32_t size_of(basic_block block);
bool can_copy(basic_block block);

/* A guess, which errs towards yes. It needs the dominators. */
bool may_be_vectorized(class loop *loop);

/* Whether a path may go on from the one to the other. */
bool can_follow(basic_block from, basic_block to);

/* Of a block that may be null, or have been deleted since the pass began. */
bool is_alive(basic_block block);

/* For messages. */
dump_user_location_t place_of(basic_block block);

/* Of -fplugin-arg-pathprof-growth. Ends the compilation if that is no percentage. */
unsigned growth_percent();

/* Changes the current function, within its budget of growth. */
struct TailDuplicator {
    /* Call it before a GimplePath is made, as often as is convenient. */
    void prepare();
    /* Makes the plan's copy, and leaves true counts, and valid SSA form, dominators and loops. */
    void copy(const GimplePath &path, const SuperblockPlan &plan);
    void finish() const;

    uint32_t budget = 0; /* in statements */
    /* A block whose branch was guarded is split ahead of that branch. This has its second half. */
    hash_map<basic_block, basic_block> tails;
    bool is_prepared = false;
};

void thread_dispatches(TailDuplicator *duplicator, const BlockNumbering &numbering);
