/*
 * Strides. If each address in an innermost loop is `first + iteration * stride`, the run-time can
 * check a whole entry at once, from one StridedRange for each access. So such a loop gets a copy
 * without hooks. The code before it computes the trip count and the ranges, and pathprof_ranges()
 * says whether it has accounted for them, so that the copy may run.
 *
 * The ranges are exactly what the loop will touch, because:
 *
 *  - The loop has one exit, at its top, which compares an induction with an invariant. It has no
 *    calls, and each checked access runs once in every iteration.
 *  - AffineAnalysis shows that each address has degree at most 1 in the number of the iteration.
 *    Iteration evaluates it for iterations 0 and 1, and also for the last, which reveals an index
 *    that wraps round.
 *  - An address or the bound may depend on a load from a fixed place. That load is done early, and
 *    its range is flagged, so that the run-time refuses if another range writes there.
 */
#include "depprof/plugin/steps.h"

namespace deps
{

static const unsigned AFFINE_EFFORT = 4000;
static const unsigned NOT_AFFINE = 2; /* as a degree */

/* Ranges are computed in 64 bits. A much narrower value could wrap round and return unnoticed. */
static bool has_usual_width(tree type)
{
    return TYPE_PRECISION(type) >= 32 && TYPE_PRECISION(type) <= 64;
}

struct AffineAnalysis {
    Plan &plan;
    SourceLoop &loop;
    std::vector<MemoryAccess *> accesses = {};
    unsigned effort = 0;

    bool is_outside(tree value) const
    {
        return TREE_CODE(value) != SSA_NAME || !is_inside(loop, SSA_NAME_DEF_STMT(value));
    }

    /* We load it early, so the run-time must make sure that the loop does not write it. */
    bool assume_fixed(gimple *load, bool may_trap)
    {
        auto first = plan.first_access.find(load);
        if (first == plan.first_access.end() || gimple_has_volatile_ops(load) ||
            !is_regular(&loop, load))
            return false;
        MemoryAccess *access = &plan.accesses[first->second];
        while (access->representative)
            access = access->representative;
        access->must_be_invariant = true;
        /* A stale pointer or divisor could fault before the run-time has had a chance to refuse. */
        for (const MemoryAccess *other : accesses)
            if (may_trap && other < access && other->operand && other->traits & ACCESS_WRITE &&
                refs_may_alias_p(*other->operand, gimple_assign_rhs1(load), true))
                return false;
        return access->operand && !(access->traits & ACCESS_WRITE);
    }

    unsigned degree_of_place(tree memory, bool may_trap)
    {
        if (TREE_CODE(memory) == MEM_REF)
            return degree(TREE_OPERAND(memory, 0), may_trap);
        if (!handled_component_p(memory))
            return DECL_P(memory) || CONSTANT_CLASS_P(memory) ? 0 : NOT_AFFINE;
        unsigned most = degree_of_place(TREE_OPERAND(memory, 0), may_trap);
        for (int i = 1; i < TREE_OPERAND_LENGTH(memory); i++)
            if (unsigned own =
                    TREE_OPERAND(memory, i) ? degree(TREE_OPERAND(memory, i), may_trap) : 0)
                most = std::max<unsigned>(most, i == 1 ? own : NOT_AFFINE);
        return most;
    }

    /* 0 if invariant, 1 if affine. `may_trap` if an early load or division uses the value. */
    unsigned degree(tree value, bool may_trap)
    {
        if (TREE_CODE(value) == ADDR_EXPR)
            return degree_of_place(TREE_OPERAND(value, 0), may_trap);
        if (is_outside(value))
            return 0;
        tree type = TREE_TYPE(value);
        if (++effort > AFFINE_EFFORT || !(INTEGRAL_TYPE_P(type) || POINTER_TYPE_P(type)))
            return NOT_AFFINE;
        if (auto found = loop.inductions.find(value); found != loop.inductions.end()) {
            tree step = found->second.step;
            return step && has_usual_width(type) && !degree(step, may_trap) ? 1 : NOT_AFFINE;
        }
        gassign *definition = dyn_cast<gassign *>(SSA_NAME_DEF_STMT(value));
        if (!definition || gimple_num_ops(definition) > 3)
            return NOT_AFFINE;
        if (gimple_assign_load_p(definition))
            return !degree_of_place(gimple_assign_rhs1(definition), true) &&
                           assume_fixed(definition, may_trap)
                       ? 0
                       : NOT_AFFINE;
        tree_code code = rhs_code(definition);
        if (gimple_assign_single_p(definition) && REFERENCE_CLASS_P(gimple_assign_rhs1(definition)))
            return NOT_AFFINE;
        may_trap |= gimple_could_trap_p(definition);
        unsigned left = degree(gimple_assign_rhs1(definition), may_trap);
        unsigned right =
            gimple_num_ops(definition) > 2 ? degree(gimple_assign_rhs2(definition), may_trap) : 0;
        if (!left && !right)
            return 0;
        if (!has_usual_width(type))
            return NOT_AFFINE;
        if (code == MULT_EXPR || (code == LSHIFT_EXPR && !right))
            return left + right;
        static const std::set<tree_code> linear = {
            SSA_NAME,  ADDR_EXPR,  NOP_EXPR,    CONVERT_EXPR, PAREN_EXPR,
            PLUS_EXPR, MINUS_EXPR, NEGATE_EXPR, BIT_NOT_EXPR, POINTER_PLUS_EXPR};
        return linear.count(code) ? std::max(left, right) : NOT_AFFINE;
    }
};

/* Computes, before the loop, the values that one of its iterations will have. */
struct Iteration {
    const AffineAnalysis &affine;
    Emitter &emitter;
    tree number;
    std::map<tree, tree> known = {};

    tree induction(const Induction &induction)
    {
        tree start = PHI_ARG_DEF_FROM_EDGE(induction.phi, loop_preheader_edge(affine.loop.loop));
        tree type = TREE_TYPE(number);
        tree distance =
            fold_build2(MULT_EXPR, type, number, fold_convert(type, value(induction.step)));
        if (POINTER_TYPE_P(TREE_TYPE(start)))
            return fold_build_pointer_plus(start, distance);
        return fold_convert(TREE_TYPE(start),
                            fold_build2(PLUS_EXPR, type, fold_convert(type, start), distance));
    }

    tree place(tree memory)
    {
        if (!EXPR_P(memory))
            return TREE_CODE(memory) == SSA_NAME ? value(memory) : memory;
        memory = copy_node(memory);
        for (int i = 0; i < TREE_OPERAND_LENGTH(memory); i++)
            if (TREE_OPERAND(memory, i))
                TREE_OPERAND(memory, i) = place(TREE_OPERAND(memory, i));
        if (TREE_CODE(memory) == ADDR_EXPR)
            recompute_tree_invariant_for_addr_expr(memory);
        return memory;
    }

    tree compute(tree name)
    {
        if (auto found = affine.loop.inductions.find(name); found != affine.loop.inductions.end())
            return induction(found->second);
        gassign *definition = assignment_of(name);
        gcc_assert(definition); /* degree() accepts nothing else */
        tree_code code = rhs_code(definition);
        tree first = place(gimple_assign_rhs1(definition));
        if (gimple_assign_single_p(definition))
            return first;
        if (gimple_num_ops(definition) == 2)
            return fold_build1(code, TREE_TYPE(name), first);
        return fold_build2(code, TREE_TYPE(name), first, value(gimple_assign_rhs2(definition)));
    }

    tree value(tree name)
    {
        if (affine.is_outside(name))
            return name;
        if (!known.count(name)) {
            tree computed = emitter.value(compute(name));
            known[name] = computed;
        }
        return known[name];
    }

    tree address(const MemoryAccess &access)
    {
        return emitter.value(address_of(place(access.slot ?: touched_memory(*access.operand))));
    }
};

/* The loop goes on while `counter code bound`. */
struct CountedTest {
    tree_code code;
    tree counter, bound;
    HOST_WIDE_INT step;
};

static bool read_test(AffineAnalysis &affine, CountedTest &test)
{
    auto [code, left, right] = exit_test(affine.loop.tests[0]);
    if (code == CALL_EXPR)
        return false;
    test = {code, left, right, 0};
    if (affine.degree(test.bound, false) != 0)
        test = {swap_tree_comparison(test.code), test.bound, test.counter, 0};
    if (affine.degree(test.bound, false) != 0 || affine.degree(test.counter, false) != 1)
        return false;

    tree variable = test.counter;
    if (gimple_assign_cast_p(SSA_NAME_DEF_STMT(variable)))
        variable = gimple_assign_rhs1(SSA_NAME_DEF_STMT(variable));
    auto induction = affine.loop.inductions.find(variable);
    if (induction == affine.loop.inductions.end() || !tree_fits_shwi_p(induction->second.step))
        return false;
    test.step = tree_to_shwi(induction->second.step);
    if (test.code == NE_EXPR)
        return true;
    return test.step > 0 ? test.code == LT_EXPR || test.code == LE_EXPR
                         : test.code == GT_EXPR || test.code == GE_EXPR;
}

static bool is_eligible(AffineAnalysis &affine, CountedTest &test)
{
    const Plan &plan = affine.plan;
    SourceLoop &loop = affine.loop;
    if (loop.loop->inner || loop.loop->simduid || !loop.tests_at_top || loop.hazards ||
        get_loop_exit_edges(loop.loop).length() != 1 || loop.tests[0]->src != loop.loop->header ||
        cfun->calls_setjmp || cfun->has_nonlocal_label || !can_duplicate_loop_p(loop.loop) ||
        !loop.has_only_accesses)
        return false;
    for (const Local &local : plan.locals)
        if (local.declared_in == &loop && !local.is_filtered)
            return false;
    for (MemoryAccess *access : loop.accesses)
        if (access->is_checked())
            affine.accesses.push_back(access);
    for (const MemoryAccess *access : affine.accesses)
        if (!(access->traits & SITE_REGULAR) ||
            (gimple_bb(access->statement) == loop.loop->header && access->traits & ACCESS_WRITE) ||
            affine.degree_of_place(access->slot ?: *access->operand, false) >= NOT_AFFINE)
            return false;
    if (affine.accesses.size() > MAX_RANGES || !read_test(affine, test))
        return false;
    /* The header runs once more than the body, so a moving read there would exceed its range. */
    for (const MemoryAccess *access : affine.accesses)
        if (gimple_bb(access->statement) == loop.loop->header && access->operand &&
            affine.degree_of_place(*access->operand, false))
            return false;
    return true;
}

/* 0 if it does not run. */
static tree count_trips(const CountedTest &test, Iteration &first)
{
    tree start = first.value(test.counter), bound = first.value(test.bound);
    tree span = test.step > 0 ? operate(MINUS_EXPR, as_word(bound), as_word(start))
                              : operate(MINUS_EXPR, as_word(start), as_word(bound));
    if (test.code != LE_EXPR && test.code != GE_EXPR)
        span = operate(MINUS_EXPR, span, word(1));
    tree trips =
        operate(PLUS_EXPR, operate(TRUNC_DIV_EXPR, span, word(absu_hwi(test.step))), word(1));
    return first.emitter.value(
        operate(MULT_EXPR, trips, as_word(operate(test.code, start, bound))));
}

static tree describe_ranges(AffineAnalysis &affine, Emitter &emitter, tree trips)
{
    const size_t words = sizeof(StridedRange) / sizeof(uint64_t), count = affine.accesses.size();
    tree type = TREE_TYPE(trips);
    tree &ranges = affine.plan.ranges;
    if (!ranges)
        ranges =
            create_tmp_var(build_array_type_nelts(type, MAX_RANGES * words), "pathprof_ranges");
    tree last_number = emitter.value(operate(MINUS_EXPR, trips, word(1))), deviation = word(0);
    Iteration first{affine, emitter, word(0)}, second{affine, emitter, word(1)},
        last{affine, emitter, last_number};
    size_t next = 0;
    for (MemoryAccess *access : affine.accesses) {
        tree start = first.address(*access);
        tree stride = emitter.value(operate(MINUS_EXPR, second.address(*access), start));
        tree end = operate(PLUS_EXPR, start, operate(MULT_EXPR, stride, last_number));
        deviation = emitter.value(
            operate(BIT_IOR_EXPR, deviation, operate(BIT_XOR_EXPR, end, last.address(*access))));
        for (tree field : {site_of(affine.plan, *access), start, stride, word(access->size),
                           word(access->must_be_invariant)})
            emitter.store(build4(ARRAY_REF, type, ranges, size_int(next++), nullptr, nullptr),
                          field);
    }
    gcc_assert(next == count * words && count <= MAX_RANGES);
    Emitter if_linear = emitter.when(operate(EQ_EXPR, deviation, word(0)), true);
    return emitter.result_of(if_linear,
                             if_linear.hook("ranges",
                                            {loop_code(&affine.loop), affine.loop.frame, trips,
                                             address_of(ranges), word(count), stack_top()},
                                            true));
}

void add_range_version(Plan &plan, SourceLoop &loop)
{
    AffineAnalysis affine{plan, loop};
    CountedTest test;
    if (!is_eligible(affine, test))
        return;
    free_dominance_info(CDI_DOMINATORS);
    Emitter preheader = Emitter::on_edge(loop_preheader_edge(loop.loop));
    Iteration first{affine, preheader, word(0)};
    tree trips = count_trips(test, first);
    const uint64_t most_trips = UINT64_C(1) << 40;
    Emitter long_enough = preheader.when(
        operate(LT_EXPR, operate(MINUS_EXPR, trips, word(MIN_RANGE_TRIPS)), word(most_trips)),
        true);
    tree is_done = preheader.result_of(long_enough, describe_ranges(affine, long_enough, trips));
    split_edge(loop_preheader_edge(loop.loop));

    calculate_dominance_info(CDI_DOMINATORS);
    if (need_ssa_update_p(cfun))
        update_ssa(TODO_update_ssa);
    initialize_original_copy_tables();
    profile_probability seldom = profile_probability::unlikely();
    if (!loop_version(loop.loop, build2(EQ_EXPR, boolean_type_node, is_done, word(0)), nullptr,
                      seldom, seldom.invert(), seldom, seldom.invert(), true))
        gcc_unreachable();
    free_original_copy_tables();
    plan.by_number.resize(number_of_loops(cfun));
    update_ssa(TODO_update_ssa);
}

} // namespace deps
