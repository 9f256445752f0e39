/* Gives a function the counts of a marked profile, as -fprofile-use would give it its own. */
#include "compiler/plugin/function_counts.h"

/* clang-format off */
#include <opts.h>
#include <coverage.h>
#include <profile.h>
#include <predict.h>
#include <value-prof.h>
#include <tree-ssa-loop-niter.h>
/* clang-format on */

#include "compiler/plugin/hints.h"

/* Of a block, for each entry of its function. */
static const double LONG_CALL = 1000;

static void set_probabilities(basic_block block, const FlowEdge *flows)
{
    unsigned count = EDGE_COUNT(block->succs);
    double total = 0;
    for (unsigned i = 0; i < count; i++)
        total += flows[i].count;
    for (unsigned i = 0; i < count && total > 0; i++) {
        double least = MIN(UNSEEN_COUNT / total, flows[i].guess);
        EDGE_SUCC(block, i)->probability = as_probability(MAX(flows[i].count / total, least));
    }
}

static bool has_counts(tree function)
{
    const struct function *body = DECL_STRUCT_FUNCTION(function);
    return body && body->cfg && profile_status_for_fn(body) == PROFILE_READ;
}

/* A sample inside a long call does not show its caller, which must not be taken for dead. */
static bool calls_sampled_function(basic_block block)
{
    for (gimple *statement : statements_of(block)) {
        tree callee = is_gimple_call(statement) ? gimple_call_fndecl(statement) : NULL_TREE;
        if (callee && (was_sampled(callee) || has_counts(callee)))
            return true;
    }
    return false;
}

/*
 * Where nothing tells of a conditional move's outcome, a guess must do. GCC guesses that a number
 * equals a constant a third of the time. But a comparison with the very end of a signed range is a
 * check for overflow, and is taken never to hold.
 */
static bool leads_to_overflow(edge way)
{
    const gcond *test = safe_dyn_cast<gcond *>(last_nondebug_stmt(way->src));
    tree limit = test ? gimple_cond_rhs(test) : NULL_TREE;
    if (!limit || TREE_CODE(limit) != INTEGER_CST || TYPE_UNSIGNED(TREE_TYPE(limit)) ||
        gimple_cond_code(test) != (way->flags & EDGE_TRUE_VALUE ? EQ_EXPR : NE_EXPR))
        return false;
    unsigned precision = TYPE_PRECISION(TREE_TYPE(limit));
    return precision > CHAR_BIT && (wi::to_wide(limit) == wi::min_value(precision, SIGNED) ||
                                    wi::to_wide(limit) == wi::max_value(precision, SIGNED));
}

/*
 * How often the way was taken, by the conditional moves on its line; or a negative number. Their
 * operands may have been swapped, so only equality and a comparison with a constant can be read.
 */
static double share_by_moves(edge way)
{
    const gcond *test = safe_dyn_cast<gcond *>(last_nondebug_stmt(way->src));
    if (!test || !has_hints() || FLOAT_TYPE_P(TREE_TYPE(gimple_cond_lhs(test))))
        return -1;
    tree_code code = gimple_cond_code(test);
    bool is_equality = code == EQ_EXPR || code == NE_EXPR;
    if (!is_equality && TREE_CODE(gimple_cond_rhs(test)) != INTEGER_CST)
        return -1;
    InstructionProfile moves =
        hint_of_moves(way->src, is_equality ? INSTRUCTION_MOVE_IF_EQUAL : INSTRUCTION_MOVE_IF_LESS);
    bool holds_if_true = code == EQ_EXPR || code == LT_EXPR || code == LE_EXPR;
    if (moves.runs == 0)
        return -1;
    return holds_if_true == !!(way->flags & EDGE_TRUE_VALUE) ? moves.held : 1 - moves.held;
}

static void set_counts(const BlockNumbering &numbering, MarkCounts observed)
{
    auto_vec<FlowEdge> flows;
    numbering.list_edges(&flows);
    for (FlowEdge &flow : flows) {
        edge way = find_edge(numbering.blocks[flow.from], numbering.blocks[flow.to]);
        double moved = share_by_moves(way);
        flow.guess = leads_to_overflow(way) ? 0 : moved >= 0 ? moved : flow.guess;
    }
    auto_vec<double> counts;
    for (basic_block block : numbering.blocks)
        counts.safe_push(calls_sampled_function(block) ? LEAST_COUNT : 0);
    mark_routing_solve(observed, counts.length(), flows.address(), flows.length(),
                       counts.address());

    const FlowEdge *own = flows.address();
    for (unsigned number = 0; number < counts.length(); number++) {
        basic_block block = numbering.blocks[number];
        block->count =
            as_count(is_unlikely(block) ? counts[number] : MAX(counts[number], UNSEEN_COUNT));
        set_probabilities(block, own);
        own += EDGE_COUNT(block->succs);
    }
}

static int hottest_first(const void *left, const void *right)
{
    const auto *a = static_cast<const MarkCount *>(left),
               *b = static_cast<const MarkCount *>(right);
    return COMPARE(b->count, a->count) ?: COMPARE(a->to, b->to);
}

/* GCC's pass for whole-program profiles reads these, and calls the likely targets directly. */
static void set_call_targets(gcall *call, MarkCounts targets)
{
    size_t count = targets.end - targets.begin;
    auto_vec<MarkCount> sorted;
    for (const MarkCount *target = targets.begin; target < targets.end; target++)
        sorted.safe_push(*target);
    sorted.qsort(hottest_first);
    histogram_value histogram =
        gimple_alloc_histogram_value(cfun, HIST_TYPE_INDIR_CALL, call, gimple_call_fn(call));
    histogram->n_counters = 2 + 2 * count;
    gcov_type *counters = histogram->hvalue.counters = XCNEWVEC(gcov_type, histogram->n_counters);
    counters[1] = (gcov_type)count;
    for (size_t i = 0; i < count; i++) {
        counters[2 + 2 * i] = sorted[i].to;
        counters[0] += counters[3 + 2 * i] = (gcov_type)sorted[i].count;
    }
    gimple_add_histogram_value(cfun, call, histogram);
}

static void set_all_call_targets(const BlockNumbering &numbering, MarkCounts all)
{
    FOR_EACH_GROUP (some, all) {
        if (some.begin->from < numbering.indirect_calls.length())
            set_call_targets(numbering.indirect_calls[some.begin->from], some);
    }
}

static void estimate_trip_counts()
{
    for (class loop *loop : loops_list(cfun, 0))
        if (loop->header && as_number(loop->header->count) > UNSEEN_COUNT) {
            loop->any_estimate = false;
            record_niter_bound(
                loop, gcov_type_to_wide_int(expected_loop_iterations_unbounded(loop)), true, false);
        }
}

/*
 * What -fprofile-use turns on, unless the user has chosen. These let code grow, so they are only
 * for functions whose counts tell where that pays.
 */
static void enable_optimizations()
{
    gcc_options options = global_options;
    for (int gcc_options::*flag :
         {&gcc_options::x_flag_gcse_after_reload, &gcc_options::x_flag_ipa_cp_clone,
          &gcc_options::x_flag_loop_interchange, &gcc_options::x_flag_peel_loops,
          &gcc_options::x_flag_predictive_commoning, &gcc_options::x_flag_split_loops,
          &gcc_options::x_flag_tracer, &gcc_options::x_flag_tree_loop_distribution,
          &gcc_options::x_flag_unroll_jam, &gcc_options::x_flag_unroll_loops,
          &gcc_options::x_flag_unswitch_loops, &gcc_options::x_flag_version_loops_for_strides})
        options.*flag |= !(global_options_set.*flag);
    SET_OPTION_IF_UNSET(&options, &global_options_set, flag_vect_cost_model,
                        VECT_COST_MODEL_DYNAMIC);
    SET_OPTION_IF_UNSET(&options, &global_options_set, flag_web, options.x_flag_unroll_loops);
    SET_OPTION_IF_UNSET(&options, &global_options_set, flag_rename_registers,
                        options.x_flag_unroll_loops);
    options.x_flag_cunroll_grow_size |= options.x_flag_unroll_loops || options.x_flag_peel_loops;
    DECL_FUNCTION_SPECIFIC_OPTIMIZATION(current_function_decl) =
        build_optimization_node(&options, &global_options_set);
}

/* Of the functions that got counts, by their shapes; and the functions that the profile lacks. */
static std::map<uint32_t, tree> optimizations_by_shape;
static std::vector<std::pair<uint32_t, tree>> unprofiled;

/*
 * A function that GCC folded into another and then inlined left neither marks nor a symbol. GCC
 * folds it again, and so gives it the counts of the other, only if both have the same options.
 */
static void allow_folding()
{
    for (auto function : unprofiled) {
        auto other = optimizations_by_shape.find(function.first);
        if (other != optimizations_by_shape.end())
            DECL_FUNCTION_SPECIFIC_OPTIMIZATION(function.second) = other->second;
    }
}

static void give_counts(const BlockNumbering &numbering, MarkCounts observed)
{
    set_counts(numbering, observed);
    profile_status_for_fn(cfun) = PROFILE_READ;
    update_max_bb_count();
    set_all_call_targets(numbering, mark_counts_of_kind(observed, COUNT_OF_CALL));
    estimate_trip_counts();
    compute_function_frequency();
    cgraph_edge::rebuild_edges();
    enable_optimizations();
}

static void apply_profile()
{
    static gcov_summary summary = summary_of_one_run((gcov_type)profile_peak());
    profile_info = &summary;
    BlockNumbering numbering;
    cgraph_node *node = cgraph_node::get(current_function_decl);
    node->profile_id = (int)target_hash_of(current_function_decl);

    MarkCounts observed = counts_of_function(current_function_decl);
    MarkCounts marks = mark_counts_of_body(numbering.profiled_key);
    auto place = dump_user_location_t::from_function_decl(current_function_decl);
    bool may_fold = flag_ipa_icf_functions && opts_for_fn(current_function_decl) ==
                                                  TREE_OPTIMIZATION(optimization_default_node);
    if (!mark_counts_show_a_run(observed)) {
        if (may_fold && marks.begin == marks.end)
            unprofiled.emplace_back(numbering.shape, current_function_decl);
        return;
    }
    give_counts(numbering, observed);
    if (may_fold)
        optimizations_by_shape[numbering.shape] =
            DECL_FUNCTION_SPECIFIC_OPTIMIZATION(current_function_decl);
    if (dump_enabled_p())
        dump_printf_loc(MSG_OPTIMIZED_LOCATIONS, place, "pathprof: counts set for %s\n",
                        node->name());
    if (dump_file)
        dump_function_to_file(current_function_decl, dump_file, dump_flags);
}

/*
 * Inlining scales a body by its call's share of its entries. Both are small and noisy where the
 * body is a long loop, so the entries are made to agree with the calls.
 */
static void match_entries_to_calls()
{
    cgraph_node *node = nullptr;
    FOR_EACH_FUNCTION_WITH_GIMPLE_BODY (node) {
        profile_count calls = profile_count::zero();
        bool all_known = node->only_called_directly_p();
        for (const cgraph_edge *call = node->callers; call; call = call->next_caller) {
            all_known &= call->count.ipa_p();
            if (call->count.ipa().nonzero_p())
                calls += call->count.ipa();
        }
        if (node->count.ipa().nonzero_p() && calls.nonzero_p() &&
            (all_known || calls > node->count))
            node->count = ENTRY_BLOCK_PTR_FOR_FN(DECL_STRUCT_FUNCTION(node->decl))->count = calls;
    }
}

/*
 * No sample may show the few statements of main() around a long call. If that call is inlined, its
 * counts would become guesses. So the only caller of such a function gets counts too.
 */
static void count_unseen_callers()
{
    std::vector<cgraph_node *> pending;
    cgraph_node *node = nullptr;
    FOR_EACH_FUNCTION_WITH_GIMPLE_BODY (node)
        if (has_counts(node->decl) && as_number(DECL_STRUCT_FUNCTION(node->decl)->cfg->count_max) >=
                                          LONG_CALL * MAX(as_number(node->count), OBSERVATION))
            pending.push_back(node);
    for (size_t i = 0; i < pending.size(); i++) {
        node = pending[i];
        cgraph_node *caller =
            node->callers && !node->callers->next_caller ? node->callers->caller : nullptr;
        if (!caller || !caller->has_gimple_body_p() || has_counts(caller->decl) ||
            !opt_for_fn(caller->decl, optimize))
            continue;
        push_cfun(DECL_STRUCT_FUNCTION(caller->decl));
        give_counts(BlockNumbering(), mark_counts_at(nullptr, 0));
        pop_cfun();
        pending.push_back(caller);
    }
}

static void finish()
{
    count_unseen_callers();
    match_entries_to_calls();
    allow_folding();
}

/*
 * GCC trusts counts only under -fbranch-probabilities. But that option would also read a profile of
 * GCC's own, and would leave unsplit the functions that the marked build split. This undoes both.
 */
static void keep_early_passes(void *gate, void * /*unused*/)
{
    if (current_pass->type == SIMPLE_IPA_PASS && strcmp(current_pass->name, "profile") == 0)
        *static_cast<bool *>(gate) = false;
    else if (current_pass->type == GIMPLE_PASS && strcmp(current_pass->name, "fnsplit") == 0)
        *static_cast<bool *>(gate) = flag_partial_inlining;
}

void install_counts()
{
    if (!plugin_option("counts"))
        return;
    add_pass_over_functions("pathprof-counts", apply_profile, "afdo", PASS_POS_INSERT_AFTER,
                            finish);
    install_function_counts("pathprof-counts");
    register_callback(PLUGIN_NAME, PLUGIN_OVERRIDE_GATE, keep_early_passes, nullptr);
}
