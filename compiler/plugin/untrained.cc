/*
 * Keeps a profile from making code slower than it is without one, on work that was not recorded.
 *
 * GCC has one threshold of hotness. It lets code above it grow, and optimizes code below it for
 * size, so that it even divides by a constant with a division. Only the first is wanted. So the
 * threshold holds for the passes that copy code, and all other passes take whatever may run for
 * hot, as they do without a profile.
 */
#include "compiler/plugin/blocks.h"

#include <predict.h>
#include <profile.h>

#include "base/gcc/add_pass.h"

/* Of the passes over the whole program, only the inliner also copies code without a profile. */
static bool copies_code(const opt_pass *pass)
{
    if (pass->type != GIMPLE_PASS && pass->type != RTL_PASS)
        return strcmp(pass->name, "inline") != 0;
    /* What PRE inserts on a rare path can keep the hot loop around it from being vectorized. */
    for (const char *name : {"bbro", "cunroll", "ldist", "loop2_unroll", "lsplit", "lversion",
                             "pcom", "pre", "tracer", "unrolljam", "unswitch"})
        if (strcmp(pass->name, name) == 0)
            return true;
    return false;
}

/* A link computes the threshold in one of its passes, so it is saved each time. */
static void choose_threshold(void *pass, void * /*unused*/)
{
    static gcov_type saved = -1;
    if (saved >= 0)
        set_hot_bb_threshold(saved);
    saved = -1;
    if (!profile_info || copies_code(static_cast<opt_pass *>(pass)))
        return;
    saved = get_hot_bb_threshold();
    set_hot_bb_threshold(0);
}

/*
 * Converting a long double to an integer switches the rounding mode of the x87 there and back. A
 * loop with copies of that runs at as little as half the speed of one that is not unrolled.
 */
static bool switches_rounding(const gimple *statement)
{
    return is_gimple_assign(statement) && gimple_assign_rhs_code(statement) == FIX_TRUNC_EXPR &&
           TYPE_MAIN_VARIANT(TREE_TYPE(gimple_assign_rhs1(statement))) == long_double_type_node;
}

/* Inlining and copying scale counts down, and GCC takes those below 2 for cold whatever else holds.
 */
static void prepare_for_expansion()
{
    basic_block block = nullptr;
    if (profile_status_for_fn(cfun) != PROFILE_READ)
        return;
    FOR_EACH_BB_FN (block, cfun) {
        if (block->count.ipa_p() && !is_unlikely(block) && as_number(block->count) < UNSEEN_COUNT)
            block->count = as_count(UNSEEN_COUNT);
        class loop *loop = block->loop_father;
        for (gimple *statement : statements_of(block))
            if (loop_outer(loop) && !loop->unroll && switches_rounding(statement))
                loop->unroll = 1;
    }
}

void install_untrained()
{
    if (!plugin_option("optimize"))
        return;
    register_callback(PLUGIN_NAME, PLUGIN_PASS_EXECUTION, choose_threshold, nullptr);
    add_pass<gimple_opt_pass>(GIMPLE_PASS, prepare_for_expansion, "optimized",
                              PASS_POS_INSERT_BEFORE);
}
