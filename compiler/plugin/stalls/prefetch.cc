/*
 * Prefetches for the loads that stall. future.cc computes each address ahead. This file chooses the
 * loop to look ahead in, the method, and the distance.
 *
 * If the address comes from another load that misses, that one is prefetched twice as far ahead, so
 * that it has arrived by the time that it is read early.
 */
#include "compiler/plugin/hints.h"
#include "compiler/plugin/stalls/future.h"

/* clang-format off */
#include <tree-dfa.h>
#include <tree-into-ssa.h>
#include <tree-scalar-evolution.h>
#include <tree-ssa-loop.h>
/* clang-format on */

#include "base/gcc/add_pass.h"

static const double FEW_MISPREDICTIONS = 0.05; /* in each round */

enum {
    /* What a processor runs while it waits for memory, and what a call is taken to run. */
    STATEMENTS_PER_MISS = 600,
    STATEMENTS_PER_CALL = 60,
    LEAST_DISTANCE = 4,
    MOST_DISTANCE = 32,
    LEAST_ROUNDS = 2 * LEAST_DISTANCE, /* of a loop that is worth looking ahead in */
    SHORT_ROUND_STATEMENTS = 30,
    MOST_PREFETCHES_PER_USE = 8,
    MOST_ROUNDS_PER_PREFETCH = 4,
    MAX_LEVELS = 3,
    MOST_INLINED_CALLS = 8,
    MOST_INLINED_FRAME_BYTES = 256,
    MOST_INLINED_STATEMENTS = 250,
    /* The hardware prefetches shorter steps by itself. */
    LEAST_STEP_BYTES = 512,
    SAME_LINE_BYTES = 32,
};

namespace
{

struct Attempt {
    AheadMethod method;
    class loop *loop;
    unsigned distance;
};

class Prefetcher
{
  public:
    Prefetcher();
    void prefetch(gimple *load, unsigned level);

    bool has_changed = false;

  private:
    std::vector<Attempt> attempts_for(const gimple *load, unsigned level) const;
    bool misses_overlap(gimple *load) const;
    const char *try_one(gimple *load, Attempt attempt, std::set<gimple *> *chained);
    bool has_neighbour(tree address) const;

    std::map<const class loop *, double> round_sizes; /* before anything was added */
    std::set<gimple *> tried;
    std::vector<tree> addresses; /* that have a prefetch */
};

} // namespace

static double runs_of(basic_block block)
{
    return MAX(as_number(block->count), 1);
}

/* For the function as a whole, a round is a call of it. */
static double statements_in_round(const class loop *loop)
{
    double statements = 0;
    for (basic_block block : blocks_of(loop))
        for (gimple *statement :
             block->index < NUM_FIXED_BLOCKS ? std::vector<gimple *>() : statements_of(block))
            statements +=
                runs_of(block) *
                (is_gimple_call(statement) && gimple_vuse(statement) ? STATEMENTS_PER_CALL : 1);
    return MAX(statements / runs_of(loop->header), 1);
}

static double rounds_of(class loop *loop)
{
    return runs_of(loop->header) / MAX(as_number(loop_preheader_edge(loop)->count()), 1);
}

/* The innermost loop from this one outwards that has enough rounds, or else the function. */
static class loop *long_loop(class loop *loop)
{
    while (loop_outer(loop) && rounds_of(loop) < LEAST_ROUNDS)
        loop = loop_outer(loop);
    return loop;
}

Prefetcher::Prefetcher()
{
    for (const class loop *loop : loops_list(cfun, LI_INCLUDE_ROOT))
        round_sizes[loop] = statements_in_round(loop);
}

std::vector<Attempt> Prefetcher::attempts_for(const gimple *load, unsigned level) const
{
    auto distance_in = [this](const class loop *loop) {
        return MAX(MIN(STATEMENTS_PER_MISS / round_sizes.at(loop), MOST_DISTANCE), LEAST_DISTANCE);
    };
    std::vector<Attempt> attempts;
    class loop *innermost = long_loop(gimple_bb(load)->loop_father);
    for (class loop *loop = innermost; loop_outer(loop); loop = long_loop(loop_outer(loop))) {
        unsigned distance = (unsigned)MIN(distance_in(loop), rounds_of(loop) / 2) * level;
        attempts.push_back({AHEAD_IN_PAGE, loop, distance});
        attempts.push_back({AHEAD_IN_BOUNDS, loop, distance});
    }
    attempts.push_back(
        {AHEAD_BY_STRIDE, current_loops->tree_root, (unsigned)distance_in(innermost)});
    return attempts;
}

/*
 * The processor runs ahead by itself, into the next rounds of a short loop, unless a branch that
 * waits for the load is mispredicted. Prefetches then only add work.
 */
bool Prefetcher::misses_overlap(gimple *load) const
{
    class loop *loop = long_loop(gimple_bb(load)->loop_father);
    double mispredictions = 0;
    for (gimple *dependent : with_dependents({load}))
        if (is_a<gcond *>(dependent) && flow_bb_inside_loop_p(loop, gimple_bb(dependent)))
            mispredictions +=
                runs_of(gimple_bb(dependent)) * hint_of_test(gimple_bb(dependent)).missed;
    return loop_outer(loop) && round_sizes.at(loop) < SHORT_ROUND_STATEMENTS &&
           mispredictions < FEW_MISPREDICTIONS * runs_of(loop->header);
}

/* Fortran has no such built-in function of its own. */
static tree prefetch_function()
{
    if (!builtin_decl_explicit_p(BUILT_IN_PREFETCH)) {
        tree type =
            build_varargs_function_type_list(void_type_node, const_ptr_type_node, NULL_TREE);
        tree function = add_builtin_function("__builtin_prefetch", type, BUILT_IN_PREFETCH,
                                             BUILT_IN_NORMAL, nullptr, NULL_TREE);
        DECL_IS_NOVOPS(function) = TREE_NOTHROW(function) = true;
        set_builtin_decl(BUILT_IN_PREFETCH, function, false);
    }
    return builtin_decl_explicit(BUILT_IN_PREFETCH);
}

bool Prefetcher::has_neighbour(tree address) const
{
    for (tree other : addresses)
        if (operand_equal_p(TREE_OPERAND(other, 0), TREE_OPERAND(address, 0), 0) &&
            absu_hwi(int_cst_value(TREE_OPERAND(other, 1)) -
                     int_cst_value(TREE_OPERAND(address, 1))) < SAME_LINE_BYTES)
            return true;
    return false;
}

/* Returns null if it made the prefetch, and else why not. */
const char *Prefetcher::try_one(gimple *load, Attempt attempt, std::set<gimple *> *chained)
{
    tree address = address_expression(gimple_assign_rhs1(load));
    Foresight trial(attempt.method, attempt.loop, attempt.distance, load, false);
    Future future = trial.of(address);
    chained->insert(trial.chained_loads.begin(), trial.chained_loads.end());
    if (!future.value || !future.moves)
        return trial.obstacle ?: "its address follows from no counter and no stride";
    if (runs_of(future.block) > MOST_PREFETCHES_PER_USE * runs_of(gimple_bb(load)) ||
        MOST_ROUNDS_PER_PREFETCH * runs_of(future.block) < runs_of(attempt.loop->header))
        return "most rounds do not make the load";

    future = Foresight(attempt.method, attempt.loop, attempt.distance, load, true).of(address);
    CodeBuilder code(gimple_location(load));
    code.add(
        gimple_build_call(prefetch_function(), 1, code.convert(const_ptr_type_node, future.value)));
    code.append_to(future.block);
    addresses.push_back(address);
    has_changed = true;
    return nullptr;
}

void Prefetcher::prefetch(gimple *load, unsigned level)
{
    tree reference = gimple_assign_rhs1(load);
    if (!tried.insert(load).second || !has_plain_address(reference) ||
        TREE_CODE(gimple_assign_lhs(load)) != SSA_NAME ||
        has_neighbour(address_expression(reference)))
        return;
    /* Another load of its line is the one that stalls. */
    class loop *own = gimple_bb(load)->loop_father;
    HOST_WIDE_INT step = loop_outer(own) ? step_of(own, load) : 0;
    if (step != 0 && absu_hwi(step) < LEAST_STEP_BYTES)
        return;
    if (level == 1 && misses_overlap(load)) {
        report_at(load, false, "pathprof: no prefetch for a load that stalls, because %s\n",
                  "the processor already overlaps its misses");
        return;
    }
    std::set<gimple *> chained;
    const char *obstacle = nullptr;
    for (Attempt attempt : attempts_for(load, level)) {
        const char *reason = try_one(load, attempt, &chained);
        if (!reason) {
            InstructionProfile hint = hint_of_scattered(load);
            report_at(load, true,
                      "pathprof: prefetching %u %s ahead for a load that is spread over %wu MB and "
                      "takes %d%% of the time\n",
                      attempt.distance, attempt.method == AHEAD_BY_STRIDE ? "strides" : "rounds",
                      (unsigned HOST_WIDE_INT)(hint.spread / 1e6), as_percent(hint.time));
            obstacle = nullptr;
            break;
        }
        obstacle = !obstacle || attempt.method == AHEAD_IN_BOUNDS ? reason : obstacle;
    }
    if (obstacle)
        report_at(load, false, "pathprof: no prefetch for a load that stalls, because %s\n",
                  obstacle);
    std::vector<gimple *> in_order(chained.begin(), chained.end());
    std::sort(in_order.begin(), in_order.end(),
              [](gimple *a, gimple *b) { return gimple_uid(a) > gimple_uid(b); });
    for (gimple *feeder : in_order) {
        InstructionProfile hint = hint_of_scattered(feeder);
        if (instruction_is_scattered(&hint) && level < MAX_LEVELS)
            prefetch(feeder, level + !obstacle);
    }
}

/* The last first, so that a load is met through those that need it before it is met by itself. */
static std::vector<gimple *> list_stalled_loads()
{
    std::vector<gimple *> loads;
    unsigned serial = 0;
    std::vector<int> order(n_basic_blocks_for_fn(cfun));
    order.resize(pre_and_rev_post_order_compute_fn(cfun, nullptr, order.data(), false));
    for (int index : order) {
        basic_block block = BASIC_BLOCK_FOR_FN(cfun, index);
        for (gimple *statement : statements_of(block)) {
            gimple_set_uid(statement, serial++);
            if (!is_unlikely(block) && load_stalls(statement))
                loads.push_back(statement);
        }
    }
    std::reverse(loads.begin(), loads.end());
    return loads;
}

/* A sanitizer would take a read past the end of an array for the program's. */
static bool may_prefetch()
{
    return has_hints() && !optimize_function_for_size_p(cfun) && !flag_sanitize && !flag_trapv;
}

static void add_prefetches()
{
    if (!may_prefetch() || cfun->calls_setjmp || cfun->can_throw_non_call_exceptions ||
        cfun->has_nonlocal_label)
        return;
    std::vector<gimple *> loads = list_stalled_loads();
    if (loads.empty())
        return;
    loop_optimizer_init(LOOPS_NORMAL | LOOPS_HAVE_RECORDED_EXITS);
    calculate_dominance_info(CDI_DOMINATORS);
    scev_initialize();
    Prefetcher prefetcher;
    for (gimple *load : loads)
        prefetcher.prefetch(load, 1);
    scev_finalize();
    loop_optimizer_finalize();
    if (prefetcher.has_changed) {
        mark_virtual_operands_for_renaming(cfun);
        update_ssa(TODO_update_ssa_only_virtuals);
    }
}

/* Inlining by force would also lift GCC's limit on the growth of the stack. */
static bool has_large_frame()
{
    unsigned HOST_WIDE_INT bytes = 0;
    unsigned index = 0;
    tree local = NULL_TREE;
    FOR_EACH_LOCAL_DECL(cfun, index, local)
    if (VAR_P(local) && !is_global_var(local) && !is_gimple_reg(local))
        bytes += MIN((unsigned HOST_WIDE_INT)int_size_in_bytes(TREE_TYPE(local)), UINT32_MAX);
    return cfun->calls_alloca || bytes > MOST_INLINED_FRAME_BYTES;
}

/* A load in a small function can be prefetched only where the loop that calls it is seen. */
static void inline_into_loops()
{
    cgraph_node *node = cgraph_node::get(current_function_decl);
    if (!may_prefetch() || DECL_UNINLINABLE(node->decl) || flag_no_inline)
        return;
    unsigned calls = 0, size = 0;
    bool is_called_in_loop = false;
    for (cgraph_edge *call = node->callers; call; call = call->next_caller, calls++) {
        if (call->caller == node)
            return;
        is_called_in_loop |=
            call->count.ipa_p() &&
            as_number(call->count) >= LEAST_ROUNDS * as_number(call->caller->count) &&
            2 * as_number(call->count) >= as_number(node->count);
    }
    if (!is_called_in_loop || calls > MOST_INLINED_CALLS || has_large_frame())
        return;
    basic_block block = nullptr;
    FOR_EACH_BB_FN (block, cfun)
        size += statements_of(block).size();
    std::vector<gimple *> users;
    for (tree parameter = DECL_ARGUMENTS(node->decl); parameter; parameter = DECL_CHAIN(parameter))
        if (tree value = is_gimple_reg(parameter) ? ssa_default_def(cfun, parameter) : NULL_TREE)
            for (gimple *user : users_of(value))
                users.push_back(user);
    std::vector<gimple *> dependents = with_dependents(users);
    if (size <= MOST_INLINED_STATEMENTS &&
        std::any_of(dependents.begin(), dependents.end(), load_stalls))
        DECL_DISREGARD_INLINE_LIMITS(node->decl) = true;
}

/* It runs when loops have their final form, and invariant loads have left them. */
void install_prefetch()
{
    if (!plugin_option("hints") || plugin_option("no-prefetch"))
        return;
    add_pass_over_functions("pathprof-inline", inline_into_loops, "profile", PASS_POS_INSERT_AFTER);
    add_pass<gimple_opt_pass>(GIMPLE_PASS, add_prefetches, "fix_loops", PASS_POS_INSERT_AFTER,
                              "pathprof-prefetch");
}
