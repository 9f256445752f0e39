/* Finds the function's loops, and where the source has them. */
#include "depprof/plugin/steps.h"

namespace deps
{

/*
 * GIMPLE forgets a loop's keyword, so its body gets a hint that has the keyword's location. A hint
 * is the one statement that even constant evaluation passes over. No front end uses this predictor.
 */
static const br_predictor KEYWORD_HINT = PRED_LOOP_IV_COMPARE;

static tree add_keyword_hint(tree *node, int *, void *function)
{
    tree statement = *node, *body = nullptr;
    if (TREE_CODE(statement) == FOR_STMT)
        body = &FOR_BODY(statement);
    if (TREE_CODE(statement) == WHILE_STMT)
        body = &WHILE_BODY(statement);
    if (TREE_CODE(statement) == DO_STMT &&
        !integer_zerop(tree_strip_any_location_wrapper(DO_COND(statement))))
        body = &DO_BODY(statement);
    if (!body)
        return NULL_TREE;
    bool is_for = TREE_CODE(statement) == FOR_STMT;
    note_instance(static_cast<tree>(function), EXPR_LOCATION(statement), is_for);
    tree hint = build_predict_expr(KEYWORD_HINT, is_for ? TAKEN : NOT_TAKEN);
    SET_EXPR_LOCATION(hint, EXPR_LOCATION(statement));
    tree list = NULL_TREE;
    append_to_statement_list_force(hint, &list);
    append_to_statement_list_force(*body, &list);
    *body = list;
    return NULL_TREE;
}

void add_keyword_hints(void *function, void *)
{
    walk_tree_without_duplicates(&DECL_SAVED_TREE(static_cast<tree>(function)), add_keyword_hint,
                                 function);
}

SourceLoop *common_loop(SourceLoop *left, SourceLoop *right)
{
    while (left != right) {
        SourceLoop *&deeper = depth_of(left) > depth_of(right) ? left : right;
        deeper = deeper ? deeper->outer : nullptr;
    }
    return left;
}

unsigned common_depth(const Plan &plan, const gimple *statement, SourceLoop *loop)
{
    return depth_of(common_loop(plan.home_of(statement), loop));
}

bool is_regular(const SourceLoop *loop, const gimple *statement)
{
    return loop && gimple_bb(statement)->loop_father == loop->loop && loop->loop->latch &&
           dominated_by_p(CDI_DOMINATORS, loop->loop->latch, gimple_bb(statement));
}

/* Left alone, GCC might take a `continue` for a loop of its own. */
static void merge_latches()
{
    loop_optimizer_init(AVOID_CFG_MODIFICATIONS);
    for (class loop *loop : loops_list(cfun, 0)) {
        if (loop->latch)
            continue;
        std::set<edge> latches;
        for (edge e : loop->header->preds)
            if (flow_bb_inside_loop_p(loop, e->src))
                latches.insert(e);
        static const std::set<edge> *kept;
        kept = &latches;
        edge latch = make_forwarder_block(
            loop->header, [](edge e) { return kept->count(e) > 0; }, nullptr);
        kept = nullptr;
        loop->header = latch->dest;
        loop->latch = latch->src;
    }
    loop_optimizer_finalize();
}

static void consider_place(SourceLoop &loop, location_t place)
{
    if (LOCATION_LOCUS(place) <= BUILTINS_LOCATION)
        return;
    if (loop.keyword == UNKNOWN_LOCATION ||
        linemap_compare_locations(line_table, place, loop.keyword) > 0)
        loop.keyword = LOCATION_LOCUS(place);
}

/* Removes the hints, and weighs the block. A loop with none is known by its first statement. */
static void read_block(Plan &plan, basic_block block)
{
    SourceLoop *loop = plan.by_number[block->loop_father->num];
    unsigned statements = 0;
    for (gimple_stmt_iterator at = gsi_start_bb(block); !gsi_end_p(at);) {
        gimple *statement = gsi_stmt(at);
        if (gimple_code(statement) == GIMPLE_PREDICT &&
            gimple_predict_predictor(statement) == KEYWORD_HINT) {
            if (loop && !loop->body) {
                loop->body = block;
                loop->keyword = LOCATION_LOCUS(gimple_location(statement));
                loop->is_for = gimple_predict_outcome(statement) == TAKEN;
            }
            gsi_remove(&at, true);
            continue;
        }
        if (!is_gimple_debug(statement) && !gimple_clobber_p(statement)) {
            statements++;
            if (loop && !loop->body &&
                (!lang_GNU_Fortran() || gimple_code(statement) == GIMPLE_COND))
                consider_place(*loop, gimple_location(statement));
        }
        gsi_next(&at);
    }
    if (loop && !loop->body && block == loop->loop->latch)
        consider_place(*loop, single_succ_edge(block)->goto_locus);
    /* In quarters: about half of all statements become instructions, and a branch halves that. */
    bool always =
        loop && loop->loop->latch && dominated_by_p(CDI_DOMINATORS, loop->loop->latch, block);
    (loop ? loop->weight : plan.weight) += statements * (always ? 2 : 1);
}

void find_loops(Plan &plan)
{
    merge_latches();
    loop_optimizer_init(LOOPS_NORMAL);
    calculate_dominance_info(CDI_DOMINATORS);
    plan.by_number.resize(number_of_loops(cfun));
    for (class loop *loop : loops_list(cfun, 0)) {
        SourceLoop *&entry = plan.by_number[loop->num];
        entry = plan.by_number[loop_outer(loop)->num];
        if (loop_depth(loop) > MAX_LEXICAL_DEPTH) {
            for (SourceLoop *around = entry; around; around = around->outer)
                around->hazards |= HAZARD_LIMIT;
            continue;
        }
        SourceLoop &found = plan.loops.emplace_back();
        found.loop = loop;
        found.outer = entry;
        found.depth = loop_depth(loop);
        gcc_assert(found.depth == depth_of(found.outer) + 1);
        entry = &found;
    }

    std::vector<int> order(n_basic_blocks_for_fn(cfun));
    order.resize(pre_and_rev_post_order_compute(nullptr, order.data(), false));
    for (int index : order) {
        plan.blocks.push_back(BASIC_BLOCK_FOR_FN(cfun, index));
        read_block(plan, plan.blocks.back());
    }
    plan.weight = plan.weight / 4 + 2;
    for (SourceLoop &loop : plan.loops) {
        loop.weight = loop.weight / 4 + 1;
        if (loop.keyword == UNKNOWN_LOCATION)
            loop.keyword = DECL_SOURCE_LOCATION(current_function_decl);
    }
}

} // namespace deps
