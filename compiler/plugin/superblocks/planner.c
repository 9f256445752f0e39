/*
 * A copy of a path gains nothing by itself on a processor that predicts branches, so one is made
 * only where branches vanish from it. The planner walks the path from some start, and gives each
 * branch one of three decisions:
 *
 * - It is folded if what is known at that point proves that it stays on the path. That is known
 *   either from the abstract values, or from an earlier comparison of the same two values.
 * - It is guarded if it can be replaced by a stronger test, the guard, which also proves later
 *   branches. A run that fails the guard goes to the original branch, and so leaves the copy.
 * - Otherwise it is kept.
 *
 * The invariant is that all that is known at a branch holds for every run that gets there from the
 * start along the path. Only three things are ever assumed: that a PHI after the start took its
 * operand from the path, that the branches since the start stayed on the path, and that the guards
 * so far passed. All are true if no run can join the path after its start. Up to the first
 * block with another predecessor, none can. That block and the rest are copied, and duplicator.cc
 * gives the copy a single entrance. A guard also begins the copy, since the runs that fail it need
 * the original.
 *
 * Counts enter only into the gain, and never into a proof. So a false profile cannot change a
 * result.
 *
 * The gain is in executions of a well-predicted compare and branch: those that are folded, less the
 * cost of the guards and of the code's growth. The plan ends at the fold where that gain is
 * highest.
 */
#include "compiler/plugin/superblocks/planner.h"

#include <glib.h>
#include <math.h>

#include "compiler/plugin/superblocks/precondition.h"

#define MISPREDICTION 20.0
/* A test joins a guard if it nearly always stays, and most runs that pass the guard reach it. */
#define LEAST_AGREEMENT (1 - 1 / MISPREDICTION)
#define LEAST_REACH 0.6
/* For each statement of the copy, and each run that enters it: the price of the code's growth. */
#define COST_OF_A_STATEMENT 0.05
/* For each run that enters the copy. GCC removes a single test by itself, by jump threading. */
#define LEAST_GAIN 1.25

typedef struct {
    const PathCode *code;
    uint32_t start, end; /* the branches of the blocks from `start` to before `end` are decided */
    AbstractValue *assumed; /* of each value, from the guards so far */
    AbstractValue *known;   /* and all that follows from them */
} Planner;

static bool is_resolved_phi(const Planner *planner, const PathValue *value)
{
    return value->kind == VALUE_PHI && value->position > planner->start;
}

static void infer_from(Planner *planner, uint32_t first)
{
    for (uint32_t i = first; i < planner->code->value_count; i++) {
        const PathValue *value = &planner->code->values[i];
        g_assert(value->kind == VALUE_OPAQUE || value->kind == VALUE_CONSTANT ||
                 value->operand < i);
        AbstractValue known = abstract_top(value->type);
        if (value->kind == VALUE_CONSTANT)
            known = abstract_constant(value->constant);
        else if (is_resolved_phi(planner, value))
            known = planner->known[value->operand];
        else if (value->kind == VALUE_COMPUTED)
            known = abstract_apply(value->operation, planner->known[value->operand],
                                   value->constant, value->type);
        planner->known[i] = abstract_meet(known, planner->assumed[i], value->type);
    }
}

static uint32_t original_of(const Planner *planner, uint32_t index)
{
    while (is_resolved_phi(planner, &planner->code->values[index]))
        index = planner->code->values[index].operand;
    return index;
}

static bool are_same(const Planner *planner, uint32_t a, uint32_t b)
{
    return original_of(planner, a) == original_of(planner, b) ||
           abstract_compare(planner->known[a], planner->known[b]) == ORDER_EQUAL;
}

static unsigned mirrored(unsigned orders)
{
    return (orders & ORDER_EQUAL) | (orders & ORDER_LESS ? ORDER_GREATER : 0) |
           (orders & ORDER_GREATER ? ORDER_LESS : 0);
}

/* The orders in which two values can still stand, after the branches before `position`. */
static unsigned orders_after_branches(const Planner *planner, uint32_t position, Comparison asked)
{
    unsigned orders = ORDER_ANY;
    for (uint32_t i = planner->start; i < position; i++) {
        const PathBlock *block = &planner->code->blocks[i];
        for (uint32_t j = 0; j < block->comparison_count; j++) {
            Comparison held = block->comparisons[j];
            if (are_same(planner, held.left, asked.left) &&
                are_same(planner, held.right, asked.right))
                orders &= held.orders;
            else if (are_same(planner, held.left, asked.right) &&
                     are_same(planner, held.right, asked.left))
                orders &= mirrored(held.orders);
        }
    }
    return orders;
}

static bool holds(const Planner *planner, Comparison comparison)
{
    return !(abstract_compare(planner->known[comparison.left], planner->known[comparison.right]) &
             ~comparison.orders);
}

/* From the values alone; or with `by_branches`, also from the same comparison made before. */
static bool is_decided(const Planner *planner, uint32_t position, bool by_branches)
{
    const PathBlock *block = &planner->code->blocks[position];
    for (uint32_t i = 0; i < block->comparison_count; i++) {
        Comparison asked = block->comparisons[i];
        if (!holds(planner, asked) &&
            (!by_branches || (orders_after_branches(planner, position, asked) & ~asked.orders)))
            return false;
    }
    return block->comparison_count > 0;
}

static double staying_of(const PathBlock *block)
{
    return block->count > block[1].count ? block[1].count / block->count : 1;
}

typedef struct {
    uint32_t root;
    AbstractValue before; /* what earlier guards assume of the root */
    AbstractValue guard;
    double agreement; /* the probability that its other tests stay on the path if the first does */
    uint32_t members; /* the later branches that it proves */
} Proposal;

static void assume(Planner *planner, const Proposal *proposal, AbstractValue guard)
{
    IntegerType type = planner->code->values[proposal->root].type;
    planner->assumed[proposal->root] = abstract_meet(proposal->before, guard, type);
    infer_from(planner, proposal->root);
}

/* Narrows the guard, and keeps that only if it decides the block's branch. */
static bool add_to_guard(Planner *planner, Proposal *proposal, uint32_t position)
{
    const PathBlock *block = &planner->code->blocks[position];
    AbstractValue guard = proposal->guard;
    for (uint32_t i = 0; i < block->comparison_count; i++)
        if (!holds(planner, block->comparisons[i]) &&
            !precondition_add(&guard, proposal->root, planner->code, planner->known,
                              block->comparisons[i]))
            return false;
    assume(planner, proposal, guard);
    if (is_decided(planner, position, false))
        proposal->guard = guard;
    else
        assume(planner, proposal, proposal->guard);
    return is_decided(planner, position, false);
}

/*
 * Each part is a test. A run that passes saves the first branch, and one that fails only because of
 * the other tests is taken to be mispredicted.
 */
static double cost_of_guard(const Planner *planner, const PathBlock *block,
                            const Proposal *proposal)
{
    GuardTest tests[MAX_GUARD_TESTS];
    unsigned parts =
        guard_tests(proposal->guard, planner->code->values[proposal->root].type, tests);
    double passes = block[1].count * proposal->agreement;
    return block->count * parts - passes + MISPREDICTION * (block[1].count - passes);
}

/* Builds a guard for the branch from it and later ones. Returns the gain, and assumes nothing. */
static double propose(Planner *planner, uint32_t position, const bool *was_decided,
                      Proposal *proposal)
{
    const PathBlock *blocks = planner->code->blocks;
    if (!add_to_guard(planner, proposal, position))
        return 0;
    double gain = 0;
    for (uint32_t i = position + 1; i < planner->end; i++) {
        if (was_decided[i] || blocks[i].comparison_count == 0)
            continue;
        if (!is_decided(planner, i, false)) {
            if (staying_of(&blocks[i]) < LEAST_AGREEMENT ||
                blocks[i + 1].count < LEAST_REACH * blocks[position + 1].count ||
                !add_to_guard(planner, proposal, i))
                continue;
            proposal->agreement *= staying_of(&blocks[i]);
        }
        proposal->members++;
        gain += blocks[i + 1].count;
    }
    /* A guard that has become contradictory proves nothing, not even its first branch. */
    bool is_sound = is_decided(planner, position, false);
    assume(planner, proposal, proposal->before);
    return is_sound ? gain - cost_of_guard(planner, &blocks[position], proposal) : 0;
}

/*
 * Tries a guard on the tested value, and on each that it is computed from. Those are all available
 * at the test, whereas the operand of a PHI may not be. Returns the cost of the guard, if it makes
 * one.
 */
static double try_guard(Planner *planner, uint32_t position)
{
    PathBlock *block = &planner->code->blocks[position];
    const PathValue *values = planner->code->values;
    g_autofree bool *was_decided = g_new0(bool, planner->end);
    for (uint32_t i = position + 1; i < planner->end; i++)
        was_decided[i] = is_decided(planner, i, false);
    Proposal best = {0};
    double best_gain = 0;
    for (uint32_t root = block->comparisons[0].left; values[root].kind != VALUE_CONSTANT;
         root = values[root].operand) {
        Proposal proposal = {root, planner->assumed[root], abstract_top(values[root].type), 1, 0};
        double gain = propose(planner, position, was_decided, &proposal);
        if (gain > best_gain) {
            best = proposal;
            best_gain = gain;
        }
        if (values[root].kind != VALUE_COMPUTED)
            break;
    }
    if (best.members == 0)
        return 0;
    assume(planner, &best, best.guard);
    g_assert(is_decided(planner, position, false));
    block->decision = BRANCH_GUARDED;
    block->staying *= best.agreement;
    block->guarded_value = best.root;
    block->guard = best.guard;
    return cost_of_guard(planner, block, &best);
}

/* Decides one branch, and returns the gain. Ahead of the copy, GCC can fold a branch by itself. */
static double decide(Planner *planner, uint32_t position, bool is_copied)
{
    PathBlock *block = &planner->code->blocks[position];
    block->decision = BRANCH_KEPT;
    block->staying = staying_of(block);
    if (is_decided(planner, position, true)) {
        block->decision = is_copied ? BRANCH_FOLDED : BRANCH_KEPT;
        block->staying = 1;
        return is_copied ? block[1].count : 0;
    }
    /* A block that repeats gets no guard: a loop can jump back to that of its first round. */
    return block->comparison_count > 0 && !block->repeats ? -try_guard(planner, position) : 0;
}

/* Of the plans from `start` that end by `end`, the one that gains most. */
static SuperblockPlan plan_between(Planner *planner, uint32_t start, uint32_t end, uint32_t budget)
{
    PathBlock *blocks = planner->code->blocks;
    planner->start = start;
    planner->end = end;
    for (uint32_t i = 0; i < planner->code->value_count; i++)
        planner->assumed[i] = abstract_top(planner->code->values[i].type);
    infer_from(planner, 0);

    SuperblockPlan plan = {.fork = start}, best = {.verdict = PLAN_NOTHING_FOLDS};
    bool is_copied = false;
    for (uint32_t i = start; i < end; i++) {
        is_copied |= i > start && blocks[i].joins;
        plan.fork = is_copied ? plan.fork : i;
        plan.size += is_copied ? blocks[i].size : 0;
        if (plan.size > budget)
            break;
        double entries = blocks[plan.fork + 1].count;
        plan.gain += decide(planner, i, is_copied) -
                     (is_copied ? COST_OF_A_STATEMENT * blocks[i].size * entries : 0);
        /* A guard ahead of the copy is also met, and mostly failed, by runs from elsewhere. */
        if (!is_copied && blocks[i].decision == BRANCH_GUARDED) {
            plan.gain -= blocks[i].others;
            blocks[i].staying *= blocks[i].count / fmax(blocks[i].count + blocks[i].others, 1);
        }
        plan.last = i;
        plan.folded += blocks[i].decision == BRANCH_FOLDED;
        plan.guarded += blocks[i].decision == BRANCH_GUARDED;
        is_copied |= blocks[i].decision == BRANCH_GUARDED;
        if (blocks[i].decision != BRANCH_FOLDED)
            continue;
        if (plan.gain > fmax(best.gain, LEAST_GAIN * entries))
            best = plan;
        else if (best.verdict != PLAN_MADE)
            best.verdict = PLAN_TOO_LITTLE_GAIN;
    }
    return best;
}

SuperblockPlan superblock_plan(const PathCode *code, uint32_t budget)
{
    g_autofree AbstractValue *assumed = g_new0(AbstractValue, code->value_count + 1);
    g_autofree AbstractValue *known = g_new0(AbstractValue, code->value_count + 1);
    Planner planner = {code, .assumed = assumed, .known = known};
    SuperblockPlan best = {.verdict = PLAN_NOTHING_FOLDS};
    uint32_t best_start = 0;
    /* A later start copies less but knows less. Try each in turn, until the gain falls. */
    for (uint32_t at = 0; at + 1 < code->block_count; at++) {
        if (at > 0 && code->blocks[at].comparison_count == 0 && !code->blocks[at + 1].joins)
            continue;
        SuperblockPlan plan = plan_between(&planner, at, code->block_count - 1, budget);
        if (best.verdict == PLAN_MADE && plan.gain < best.gain)
            break;
        if (plan.verdict <= best.verdict || plan.verdict == PLAN_TOO_LITTLE_GAIN) {
            best = plan.verdict == PLAN_NOTHING_FOLDS ? best : plan;
            best_start = at;
        }
        if (plan.verdict == PLAN_NOTHING_FOLDS || code->starts_at_first)
            break;
    }
    /* A guard may include tests beyond the end of the copy, so plan again without those. */
    for (uint32_t end = code->block_count; best.verdict == PLAN_MADE && end > best.last + 1;) {
        end = best.last + 1;
        best = plan_between(&planner, best_start, end, budget);
    }
    g_assert(best.verdict != PLAN_MADE || (best.fork < best.last && best.size <= budget));
    return best;
}
