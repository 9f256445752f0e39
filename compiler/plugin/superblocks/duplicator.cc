/*
 * Tail duplication. The planner's proofs hold only if the copy has a single entrance. So every
 * block is copied from the untouched original before any edge is moved, and then each copy gets
 * exactly one edge into it. All other edges out of a copy lead to the original blocks.
 */
#include "compiler/plugin/superblocks/duplicator.h"

/* clang-format off */
#include <cfghooks.h>
#include <fold-const.h>
#include <gimple-fold.h>
#include <gimple-walk.h>
#include <tree-cfgcleanup.h>
#include <tree-into-ssa.h>
#include <tree-ssa.h>
/* clang-format on */

extern "C" {
#include "compiler/plugin/superblocks/precondition.h"
}

/* The original keeps this share of its count, in case the profile overrates the copy. */
#define LEAST_SHARE_LEFT (1.0 / 64)

enum {
    USUAL_GROWTH_PERCENT = 200,
    MOST_GROWTH_PERCENT = 10000,
    LEAST_BUDGET_BASE = 128, /* statements */
};

bool can_copy(basic_block block)
{
    for (edge way : block->succs)
        if (way->flags & EDGE_ABNORMAL)
            return false;
    /* The labels of these belong to their region, which a copy would share. */
    gimple *last = last_nondebug_stmt(block);
    if (last && (gimple_code(last) == GIMPLE_EH_DISPATCH || gimple_code(last) == GIMPLE_RESX))
        return false;
    /* __builtin_constant_p could hold in each copy, but not in the shared code that it guards. */
    for (gimple *statement : statements_of(block))
        if (gimple_call_builtin_p(statement, BUILT_IN_CONSTANT_P))
            return false;
    const class loop *loop = block->loop_father;
    return block->index >= NUM_FIXED_BLOCKS && can_duplicate_block_p(block) && !loop->simduid &&
           !loop->safelen && !loop->force_vectorize && !loop->unroll;
}

/* A copy that entered a loop would leave it with two entrances, and so unfit to optimize. */
bool can_follow(basic_block from, basic_block to)
{
    edge way = find_edge(from, to);
    return way && !(way->flags & EDGE_COMPLEX) && to->index >= NUM_FIXED_BLOCKS &&
           flow_bb_inside_loop_p(to->loop_father, from);
}

dump_user_location_t place_of(basic_block block)
{
    gimple *last = last_nondebug_stmt(block);
    return last && gimple_has_location(last)
               ? dump_user_location_t(last)
               : dump_user_location_t::from_function_decl(current_function_decl);
}

static void set_flows(basic_block block, const vec<double> &flows)
{
    double total = 0;
    for (double flow : flows)
        total += flow;
    block->count = as_count(total);
    for (unsigned i = 0; i < flows.length() && total > 0; i++)
        EDGE_SUCC(block, i)->probability = as_probability(flows[i] / total);
}

/* Moves flow from the original to its copy, whose edges are still alike. Returns what stays on. */
static double share_counts(basic_block original, basic_block copy, basic_block next,
                           const PathBlock &planned, double flow)
{
    edge onward = next ? find_edge(original, next) : nullptr;
    double aside = 0;
    for (edge way : original->succs)
        aside += way == onward ? 0 : as_number(way->count()) + 1;
    double staying = !onward ? 0 : aside > 0 ? flow * planned.staying : flow;
    auto_vec<double> moved, left;
    for (edge way : original->succs) {
        double before = as_number(way->count());
        double leaving =
            planned.decision == BRANCH_KEPT ? (flow - staying) * (before + 1) / aside : 0;
        moved.safe_push(way == onward ? staying : leaving);
        left.safe_push(MAX(before - moved.last(), before * LEAST_SHARE_LEFT));
    }
    set_flows(original, left);
    set_flows(copy, moved);
    copy->count = as_count(flow);
    return staying;
}

static basic_block duplicate(basic_block original, basic_block after)
{
    basic_block copy = duplicate_block(original, nullptr, after);
    add_phi_args_after_copy(&copy, 1, nullptr);
    return copy;
}

static void redirect(edge way, basic_block to)
{
    flush_pending_stmts(redirect_edge_and_branch(way, to));
}

static void fold_branch(edge kept)
{
    basic_block block = kept->src;
    gimple_stmt_iterator last = gsi_last_bb(block);
    gsi_remove(&last, true);
    while (EDGE_COUNT(block->succs) > 1)
        remove_edge(EDGE_SUCC(block, EDGE_SUCC(block, 0) == kept ? 1 : 0));
    kept->flags = (kept->flags & ~(EDGE_TRUE_VALUE | EDGE_FALSE_VALUE)) | EDGE_FALLTHRU;
    kept->probability = profile_probability::always();
}

/* The block that holds only the branch of `block`. */
static basic_block split_off_branch(basic_block block, hash_map<basic_block, basic_block> &tails)
{
    if (const basic_block *tail = tails.get(block))
        return *tail;
    gimple_stmt_iterator before = gsi_last_bb(block);
    gsi_prev(&before);
    edge between =
        gsi_end_p(before) ? split_block_after_labels(block) : split_block(block, gsi_stmt(before));
    tails.put(block, between->dest);
    return between->dest;
}

/* In unsigned arithmetic, where nothing is undefined. */
static tree build_guard(gimple_seq *code, location_t place, tree name, IntegerType kind,
                        AbstractValue guard)
{
    tree type = build_nonstandard_integer_type(kind.precision, true);
    tree value = gimple_convert(code, place, type, name), result = boolean_true_node;
    GuardTest tests[MAX_GUARD_TESTS];
    for (unsigned i = 0, count = guard_tests(guard, kind, tests); i < count; i++) {
        tree_code operation = tests[i].operation == OPERATION_ADD   ? PLUS_EXPR
                              : tests[i].operation == OPERATION_AND ? BIT_AND_EXPR
                                                                    : TRUNC_MOD_EXPR;
        tree left = gimple_build(code, place, operation, type, value,
                                 build_int_cstu(type, tests[i].constant));
        tree part = gimple_build(code, place, operation == PLUS_EXPR ? LE_EXPR : EQ_EXPR,
                                 boolean_type_node, left, build_int_cstu(type, tests[i].bound));
        result = gimple_build(code, place, BIT_AND_EXPR, boolean_type_node, result, part);
    }
    return result;
}

static void add_guard(const GimplePath &path, const PathBlock &planned, basic_block block,
                      basic_block fallback)
{
    location_t place = gimple_location(last_nondebug_stmt(fallback));
    gimple_seq code = nullptr;
    tree passes = build_guard(&code, place, path.names[planned.guarded_value],
                              path.values[planned.guarded_value].type, planned.guard);
    gcond *test = gimple_build_cond(NE_EXPR, passes, boolean_false_node, NULL_TREE, NULL_TREE);
    gimple_set_location(test, place);
    gimple_seq_add_stmt(&code, test);
    gimple_stmt_iterator end = gsi_last_bb(block);
    gsi_insert_seq_after(&end, code, GSI_NEW_STMT);

    edge onward = single_succ_edge(block);
    onward->flags = (onward->flags & ~EDGE_FALLTHRU) | EDGE_TRUE_VALUE;
    onward->probability = as_probability(MIN(planned.staying, 1 - LEAST_SHARE_LEFT));
    make_edge(block, fallback, EDGE_FALSE_VALUE)->probability = onward->probability.invert();
}

unsigned growth_percent()
{
    const char *option = plugin_option("growth");
    if (!option)
        return USUAL_GROWTH_PERCENT;
    char *end = nullptr;
    unsigned long percent = strtoul(option, &end, 10);
    if (!ISDIGIT(option[0]) || *end || percent > MOST_GROWTH_PERCENT)
        fatal_error(UNKNOWN_LOCATION,
                    "%<-fplugin-arg-pathprof-growth%> takes a percentage from 0 to %d, not %qs",
                    MOST_GROWTH_PERCENT, option);
    return percent;
}

/*
 * A copy's edge into a loop may come from a block that the loop's head dominates, and so make a
 * round of an outer loop count as one of its own. All that was known of it would then be false.
 */
static void forget_loops_entered_from(basic_block block)
{
    for (edge way : block->succs) {
        class loop *loop = way->dest->loop_father;
        if (loop->header == way->dest && !flow_bb_inside_loop_p(loop, block))
            mark_loop_for_removal(loop);
    }
}

/*
 * A clique is a set of `restrict` pointers. Clique 1 is that of the function's own parameters, and
 * a loop owns the clique of an inlined call that contains it. Both stay true.
 */
static bool forget_clique(gimple * /*unused*/, tree access, tree /*unused*/, void *loop)
{
    while (handled_component_p(access))
        access = TREE_OPERAND(access, 0);
    if (TREE_CODE(access) == MEM_REF && MR_DEPENDENCE_CLIQUE(access) > 1 &&
        MR_DEPENDENCE_CLIQUE(access) != static_cast<class loop *>(loop)->owned_clique)
        MR_DEPENDENCE_CLIQUE(access) = MR_DEPENDENCE_BASE(access) = 0;
    return false;
}

/*
 * The `restrict` parameters of an inlined call promise nothing about the next round's call. Once
 * a copy joins two rounds without a back edge between them, GCC would take them for one call.
 */
static void forget_restrict_within(class loop *loop)
{
    for (basic_block block : blocks_of(loop))
        for (gimple *statement : statements_of(block))
            walk_stmt_load_store_addr_ops(statement, loop, forget_clique, forget_clique,
                                          forget_clique);
}

/* GCC may have found callees to be const or noreturn, and calls must reflect that when copied. */
void TailDuplicator::prepare()
{
    if (is_prepared)
        return;
    is_prepared = true;
    unsigned todo = execute_fixup_cfg();
    if (todo & TODO_cleanup_cfg)
        cleanup_tree_cfg(TODO_update_ssa);
    update_ssa(TODO_update_ssa);
    calculate_dominance_info(CDI_DOMINATORS);
    uint64_t size = 0;
    basic_block block = nullptr;
    FOR_EACH_BB_FN (block, cfun)
        size += size_of(block);
    budget = MIN(MAX(size, LEAST_BUDGET_BASE) * growth_percent() / 100, INT32_MAX);
}

/* A deleted block is not freed until the pass is over. */
bool is_alive(basic_block block)
{
    return block && BASIC_BLOCK_FOR_FN(cfun, block->index) == block;
}

void TailDuplicator::copy(const GimplePath &path, const SuperblockPlan &plan)
{
    mark_dfs_back_edges();
    for (uint32_t i = plan.fork + 1; i <= plan.last; i++)
        if (find_edge(path.blocks[i - 1], path.blocks[i])->flags & EDGE_DFS_BACK)
            forget_restrict_within(path.blocks[i]->loop_father);
    free_dominance_info(CDI_DOMINATORS);
    free_dominance_info(CDI_POST_DOMINATORS);
    loops_state_set(LOOPS_NEED_FIXUP);
    for (uint32_t i = plan.fork + 1; i <= plan.last; i++)
        forget_loops_entered_from(path.blocks[i]);
    initialize_original_copy_tables();
    auto next_of = [&](uint32_t i) {
        return i + 1 < path.blocks.length() ? path.blocks[i + 1] : nullptr;
    };

    basic_block fork = path.blocks[plan.fork];
    bool opens_with_guard = path.descriptions[plan.fork].decision == BRANCH_GUARDED;
    profile_count at_fork = fork->count;
    auto_vec<basic_block> originals, copies;
    originals.safe_splice(path.blocks);
    copies.safe_grow_cleared(originals.length());
    for (uint32_t i = plan.fork + 1; i <= plan.last; i++)
        copies[i] = duplicate(originals[i], i > plan.fork + 1 ? copies[i - 1] : fork);

    /* A guard's block is copied only from its branch on. */
    edge entrance = find_edge(fork, next_of(plan.fork));
    uint32_t first = plan.fork + 1;
    if (opens_with_guard) {
        basic_block tail = split_off_branch(fork, tails);
        for (basic_block &original : originals)
            original = original == fork ? tail : original;
        copies[--first] = duplicate(tail, fork);
        entrance = single_succ_edge(fork);
    }
    double flow = as_number(opens_with_guard ? at_fork : entrance->count());
    for (uint32_t i = first; i <= plan.last; i++) {
        const PathBlock &planned = path.descriptions[i];
        flow = share_counts(originals[i], copies[i], next_of(i), planned, flow);
        edge onward = next_of(i) ? find_edge(copies[i], next_of(i)) : nullptr;
        if (planned.decision != BRANCH_KEPT)
            fold_branch(onward);
        if (i < plan.last)
            redirect(onward, copies[i + 1]);
    }
    redirect(entrance, copies[first]);
    for (uint32_t i = first; i <= plan.last; i++) {
        gcc_assert(single_pred_p(copies[i]));
        if (path.descriptions[i].decision == BRANCH_GUARDED)
            add_guard(path, path.descriptions[i], copies[i],
                      split_off_branch(path.blocks[i], tails));
    }

    free_original_copy_tables();
    update_ssa(TODO_update_ssa);
    calculate_dominance_info(CDI_DOMINATORS);
    fix_loop_structure(nullptr);
    budget -= plan.size;
}

void TailDuplicator::finish() const
{
    if (!is_prepared)
        return;
    cleanup_tree_cfg();
    free_dominance_info(CDI_DOMINATORS);
    update_max_bb_count();
    cgraph_edge::rebuild_edges();
    if (dump_file)
        dump_function_to_file(current_function_decl, dump_file, dump_flags);
}
