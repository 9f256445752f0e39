/*
 * The address of a load is followed back through its arithmetic to what moves: the counters of a
 * loop, or a load whose stride the profile knows. That is moved ahead, and the arithmetic repeated.
 *
 * The result feeds only a prefetch, which cannot fault. So it may be a mere guess: that today's
 * value of something still holds, that a branch will go as it does now, that an inner loop is in
 * its first round. But what is repeated on the way must be unable to fault, whatever the profile
 * says. Arithmetic wraps round, and a division keeps the divisor that it has just had. A load is
 * one of:
 *
 * - In the page of a load that the program has just made. Its value may be rubbish.
 * - In a constant table, with its offset clamped to that table's size.
 * - One that a later round is sure to make (counted_loop.h), from an exact address. Where the loop
 *   has too few rounds left, all counters keep today's values, so it repeats a load of today.
 */
#include "compiler/plugin/stalls/future.h"

/* clang-format off */
#include <tree-ssa-loop.h>
#include <tree-scalar-evolution.h>
/* clang-format on */

#include "compiler/plugin/hints.h"
#include "compiler/plugin/stalls/counted_loop.h"

enum {
    SMALLEST_PAGE_BYTES = 4096,
    MOST_BYTES_AHEAD =
        SMALLEST_PAGE_BYTES / 4, /* the loads in this much of each page gain nothing */
    MAX_VALUES = 200,
    MAX_RECURRENCE_STATEMENTS = 24,
};

static HOST_WIDE_INT size_of_load(const gimple *load)
{
    return int_size_in_bytes(TREE_TYPE(gimple_assign_rhs1(load)));
}

Foresight::Foresight(AheadMethod its_method, class loop *its_loop, unsigned its_distance,
                     gimple *load, bool it_emits)
    : method(its_method), loop(its_loop), distance(its_distance), location(gimple_location(load)),
      emits(it_emits)
{
    basic_block block = gimple_bb(load);
    if (method != AHEAD_IN_BOUNDS)
        return;
    /* The load itself need not be certain. The first block above it that is gives the bound. */
    for (; !exit && flow_bb_inside_loop_p(loop, block);
         block = get_immediate_dominator(CDI_DOMINATORS, block))
        exit = LaterRounds(loop, block).exit();
}

HOST_WIDE_INT step_of(class loop *loop, gimple *load)
{
    affine_iv address;
    tree expression = address_expression(gimple_assign_rhs1(load));
    return gimple_bb(load)->loop_father == loop &&
                   simple_iv(loop, loop, expression, &address, false) &&
                   cst_and_fits_in_hwi(address.step)
               ? int_cst_value(address.step)
               : 0;
}

Future Foresight::fail(const char *reason)
{
    obstacle = obstacle ?: reason;
    return {};
}

Future Foresight::today(tree name)
{
    gimple *definition = SSA_NAME_DEF_STMT(name);
    if (SSA_NAME_OCCURS_IN_ABNORMAL_PHI(name) ||
        (gimple_bb(definition) && closes_block(definition)))
        return fail("its address needs the result of a call");
    return {name, gimple_bb(definition), false, is_invariant_in(loop, name)};
}

/* What is computed from both. Each block dominates the load, so one of them dominates the other. */
Future Foresight::join(Future first, Future second)
{
    if (!first.value || !second.value)
        return {};
    bool is_later =
        !first.block || (second.block && dominated_by_p(CDI_DOMINATORS, second.block, first.block));
    return {first.value, is_later ? second.block : first.block, first.moves || second.moves,
            first.is_exact && second.is_exact};
}

/* `block` is null, or one that must have run first. If nothing moves, the value is left open. */
Future Foresight::of_operation(tree_code code, tree type, const std::vector<tree> &operands,
                               basic_block block)
{
    Future result = {error_mark_node, block, false, true};
    tree values[3] = {};
    for (size_t i = 0; i < operands.size(); i++) {
        Future operand = of(operands[i]);
        values[i] = operand.value;
        result = join(result, operand);
    }
    if (!result.value || !emits)
        return result;
    result.block = result.block ?: single_succ(ENTRY_BLOCK_PTR_FOR_FN(cfun));
    CodeBuilder builder(location);
    result.value = builder.compute(code, type, values[0], values[1], values[2]);
    builder.append_to(result.block);
    return result;
}

Future Foresight::of(tree expression)
{
    if (TREE_CODE(expression) == SSA_NAME) {
        auto found = known.find(expression);
        if (found != known.end())
            return found->second;
        /* This also stands in if the search comes round to the name again. */
        if (!(known[expression] = today(expression)).value)
            return {};
        if (known.size() > MAX_VALUES)
            return known[expression] = fail("its address takes too long to compute");
        return known[expression] = of_name(expression);
    }
    if (is_gimple_val(expression))
        return {unshare_expr(expression), nullptr, false, true};
    if (TREE_CODE(expression) == ADDR_EXPR)
        return of_operation(NOP_EXPR, TREE_TYPE(expression),
                            {address_expression(TREE_OPERAND(expression, 0))}, nullptr);
    std::vector<tree> operands(TREE_OPERAND_LENGTH(expression));
    for (size_t i = 0; i < operands.size(); i++)
        operands[i] = TREE_OPERAND(expression, i);
    return of_operation(TREE_CODE(expression), TREE_TYPE(expression), operands, nullptr);
}

static bool is_unsigned_division(const gimple *statement)
{
    return (rhs_code(statement) == TRUNC_DIV_EXPR || rhs_code(statement) == TRUNC_MOD_EXPR) &&
           is_word(TREE_TYPE(gimple_assign_lhs(statement))) &&
           TYPE_UNSIGNED(TREE_TYPE(gimple_assign_lhs(statement)));
}

Future Foresight::of_name(tree name)
{
    if (is_invariant_in(loop, name))
        return today(name);
    gimple *statement = SSA_NAME_DEF_STMT(name);
    Future result = {name, nullptr, false, false};
    std::vector<tree> operands;
    for (unsigned i = 1; is_gimple_assign(statement) && i < gimple_num_ops(statement); i++)
        operands.push_back(gimple_op(statement, i));
    if (gphi *phi = dyn_cast<gphi *>(statement))
        result = of_phi(phi);
    else if (gcall *call = dyn_cast<gcall *>(statement))
        result = of_call(call);
    else if (hidden_by(statement))
        result = of(hidden_by(statement));
    else if (gimple_assign_load_p(statement))
        result = of_load(statement);
    else if (is_total_arithmetic(statement) ||
             (rhs_code(statement) == ADDR_EXPR && has_plain_address(TREE_OPERAND(operands[0], 0))))
        result = of_operation(rhs_code(statement), TREE_TYPE(name), operands, nullptr);
    else if (is_unsigned_division(statement) && !of(operands[1]).moves)
        result = of_operation(rhs_code(statement), TREE_TYPE(name), operands, gimple_bb(statement));
    else
        for (tree operand : operands_of(statement, SSA_OP_USE))
            if (Future each = of(operand); each.moves || !each.value)
                return fail(
                    "its address comes from floating point, or from something else that may trap");
    if (!result.value || result.moves)
        return result;
    Future unmoved = today(name);
    unmoved.is_exact = result.is_exact;
    return unmoved;
}

/* The value that a PHI of the header has one round after the values in `state`. */
static tree after_round(const class loop *loop, tree name, std::map<tree, tree> *state,
                        CodeBuilder *code)
{
    if (TREE_CODE(name) != SSA_NAME || is_invariant_in(loop, name))
        return code->expand(name);
    if (!state->count(name)) {
        gimple *statement = SSA_NAME_DEF_STMT(name);
        tree operands[3] = {};
        for (unsigned i = 1; i < gimple_num_ops(statement); i++)
            operands[i - 1] = after_round(loop, gimple_op(statement, i), state, code);
        (*state)[name] = code->compute(rhs_code(statement), TREE_TYPE(name), operands[0],
                                       operands[1], operands[2]);
    }
    return state->at(name);
}

/* The PHIs of the header on which this one depends; none unless only arithmetic connects them. */
static std::vector<gphi *> recurrence_of(class loop *loop, gphi *first)
{
    std::vector<gphi *> phis;
    std::vector<tree> names = {gimple_phi_result(first)};
    for (size_t i = 0; i < names.size(); i++) {
        gimple *statement = SSA_NAME_DEF_STMT(names[i]);
        std::vector<tree> inputs;
        if (is_a<gphi *>(statement) && gimple_bb(statement) == loop->header) {
            phis.push_back(as_a<gphi *>(statement));
            inputs = {PHI_ARG_DEF_FROM_EDGE(statement, loop_latch_edge(loop))};
        } else if (is_total_arithmetic(statement) && rhs_code(statement) != COND_EXPR) {
            inputs = operands_of(statement, SSA_OP_USE);
        }
        if (inputs.empty() || !is_word(TREE_TYPE(names[i])) ||
            names.size() > MAX_RECURRENCE_STATEMENTS)
            return {};
        for (tree input : inputs)
            if (!is_invariant_in(loop, input) &&
                std::find(names.begin(), names.end(), input) == names.end())
                names.push_back(input);
    }
    return phis;
}

/* Gives each PHI a twin that runs `distance` rounds ahead, and returns that of the first. */
static tree run_ahead(class loop *loop, const std::vector<gphi *> &phis, unsigned distance,
                      location_t location)
{
    edge entry = loop_preheader_edge(loop), latch = loop_latch_edge(loop);
    CodeBuilder code(location);
    auto advance = [&](std::vector<tree> values) {
        std::map<tree, tree> state;
        for (size_t i = 0; i < phis.size(); i++)
            state[gimple_phi_result(phis[i])] = values[i];
        for (size_t i = 0; i < phis.size(); i++)
            values[i] = after_round(loop, PHI_ARG_DEF_FROM_EDGE(phis[i], latch), &state, &code);
        return values;
    };
    std::vector<tree> firsts, twins;
    for (gphi *phi : phis) {
        firsts.push_back(unshare_expr(PHI_ARG_DEF_FROM_EDGE(phi, entry)));
        twins.push_back(make_ssa_name(TREE_TYPE(gimple_phi_result(phi))));
        create_phi_node(twins.back(), loop->header);
    }
    for (unsigned round = 0; round < distance; round++)
        firsts = advance(firsts);
    code.append_to(entry->src);
    std::vector<tree> nexts = advance(twins);
    code.append_to(latch->src);
    for (size_t i = 0; i < phis.size(); i++) {
        gphi *twin = as_a<gphi *>(SSA_NAME_DEF_STMT(twins[i]));
        add_phi_arg(twin, firsts[i], entry, UNKNOWN_LOCATION);
        add_phi_arg(twin, nexts[i], latch, UNKNOWN_LOCATION);
    }
    return twins[0];
}

/* Whether more than `distance` rounds are left. */
tree Foresight::within_bounds(CodeBuilder *code)
{
    if (!rounds_left) {
        edge entry = loop_preheader_edge(loop);
        CodeBuilder counting(location);
        tree all = counting.expand(rounds_after_first(loop, exit));
        counting.append_to(entry->src);
        gphi *phi = create_phi_node(rounds_left = make_ssa_name(sizetype), loop->header);
        add_phi_arg(phi, all, entry, UNKNOWN_LOCATION);
        add_phi_arg(phi, counting.compute(MINUS_EXPR, sizetype, rounds_left, size_one_node),
                    loop_latch_edge(loop), UNKNOWN_LOCATION);
        counting.append_to(loop->latch);
    }
    return code->compute(GT_EXPR, boolean_type_node, rounds_left, size_int(distance));
}

Future Foresight::of_counter(gphi *phi)
{
    tree name = gimple_phi_result(phi), type = TREE_TYPE(name);
    std::vector<gphi *> phis = recurrence_of(loop, phi);
    if (phis.empty())
        return today(name);
    Future result = {name, loop->header, true, true};
    if (!emits)
        return result;
    CodeBuilder code(location);
    affine_iv counter;
    if (simple_iv(loop, loop, name, &counter, false) && TREE_CODE(counter.step) == INTEGER_CST) {
        tree wide = unsigned_type_for(type);
        tree ahead = build_int_cst(wide, TREE_INT_CST_LOW(counter.step) * distance);
        result.value = code.compute(PLUS_EXPR, type, name, ahead);
    } else {
        result.value = run_ahead(loop, phis, distance, location);
    }
    if (exit)
        result.value = code.select(within_bounds(&code), result.value, name);
    code.append_to(loop->header);
    return result;
}

Future Foresight::of_phi(gphi *phi)
{
    basic_block block = gimple_bb(phi);
    if (bb_has_abnormal_pred(block))
        return today(gimple_phi_result(phi));
    if (block == loop->header)
        return of_counter(phi);
    if (block == block->loop_father->header) {
        Future first = of(PHI_ARG_DEF_FROM_EDGE(phi, loop_preheader_edge(block->loop_father)));
        first.is_exact = false;
        return first;
    }
    Future result = {gimple_phi_result(phi), block, false, false};
    std::vector<tree> choices;
    for (unsigned i = 0; i < gimple_phi_num_args(phi); i++) {
        Future choice = of(gimple_phi_arg_def(phi, i));
        choices.push_back(choice.value ?: gimple_phi_arg_def(phi, i));
        result.moves |= choice.moves;
    }
    if (!result.moves || !emits)
        return result;
    gphi *twin = create_phi_node(result.value = make_ssa_name(TREE_TYPE(result.value)), block);
    for (unsigned i = 0; i < choices.size(); i++)
        add_phi_arg(twin, unshare_expr(choices[i]), gimple_phi_arg_edge(phi, i), UNKNOWN_LOCATION);
    return result;
}

/* Whether a later round will run the statement on these operands. */
bool Foresight::is_certain(gimple *statement, Future operands)
{
    if (method != AHEAD_IN_BOUNDS)
        return false;
    if (!operands.is_exact)
        return fail("the loop may change what its address is read from").value;
    if (!exit || LaterRounds(loop, gimple_bb(statement)).exit() != exit)
        return fail("later rounds may not make the loads that lead to its address").value;
    return true;
}

Future Foresight::of_call(gcall *call)
{
    Future result = {gimple_call_lhs(call), gimple_bb(call), false, true};
    auto_vec<tree> arguments;
    bool is_plain = gimple_call_fndecl(call) && !gimple_vuse(call) &&
                    !gimple_has_side_effects(call) && !stmt_ends_bb_p(call) &&
                    !gimple_call_chain(call);
    if (!is_plain)
        return today(result.value);
    for (unsigned i = 0; i < gimple_call_num_args(call); i++) {
        if (!is_word(TREE_TYPE(gimple_call_arg(call, i))))
            return today(gimple_call_lhs(call));
        Future argument = of(gimple_call_arg(call, i));
        arguments.safe_push(argument.value);
        result = join(result, argument);
    }
    if (!result.value || !result.moves)
        return result;
    bool swaps_bytes = gimple_call_builtin_p(call, BUILT_IN_BSWAP32) ||
                       gimple_call_builtin_p(call, BUILT_IN_BSWAP64);
    if (!swaps_bytes && !is_certain(call, result))
        return fail("its address needs the result of a call");
    if (!emits)
        return result;
    gcall *copy = as_a<gcall *>(gimple_copy(call));
    for (unsigned i = 0; i < arguments.length(); i++)
        gimple_call_set_arg(copy, i, arguments[i]);
    gimple_call_set_lhs(copy, result.value = make_ssa_name(TREE_TYPE(result.value)));
    CodeBuilder code(location);
    code.add(copy);
    code.append_to(result.block);
    return result;
}

/* As plain bits, since rubbish need not be a value of the load's type. */
static tree read_at(CodeBuilder *code, tree address, const gimple *load)
{
    tree bits = build_nonstandard_integer_type(size_of_load(load) * BITS_PER_UNIT, true);
    return code->convert(TREE_TYPE(gimple_assign_lhs(load)),
                         code->load(reference_at(code, address, bits, ptr_type_node)));
}

/* It follows the program's own load at once, so that nothing can unmap the page in between. */
Future Foresight::in_page(gimple *load, HOST_WIDE_INT step)
{
    Future result = {gimple_assign_lhs(load), gimple_bb(load), true, false};
    if (!emits)
        return result;
    CodeBuilder code(location);
    tree now = code.address_of(gimple_assign_rhs1(load));
    tree ahead = code.compute(PLUS_EXPR, sizetype, now, size_int(step * distance));
    tree farthest =
        code.compute(PLUS_EXPR, sizetype, ahead, size_int(step > 0 ? size_of_load(load) - 1 : 0));
    tree is_in_page = code.compute(LT_EXPR, boolean_type_node,
                                   code.compute(BIT_XOR_EXPR, sizetype, farthest, now),
                                   size_int(SMALLEST_PAGE_BYTES));
    result.value = read_at(&code, code.select(is_in_page, ahead, now), load);
    code.insert_after(load);
    return result;
}

/* The highest offset at which the load lies in its constant table, or -1 if it reads none. */
static HOST_WIDE_INT last_offset_in_table(const gimple *load)
{
    tree table = get_base_address(gimple_assign_rhs1(load));
    if (!VAR_P(table) || !is_global_var(table) || !TREE_READONLY(table) || DECL_WEAK(table))
        return -1;
    return MAX(int_size_in_bytes(TREE_TYPE(table)) - size_of_load(load), -1);
}

Future Foresight::in_table(gimple *load, Future address)
{
    address.is_exact = false;
    if (!emits)
        return address;
    CodeBuilder code(location);
    tree start = code.address_of(get_base_address(gimple_assign_rhs1(load)));
    tree offset =
        code.compute(MIN_EXPR, sizetype, code.compute(MINUS_EXPR, sizetype, address.value, start),
                     size_int(last_offset_in_table(load)));
    address.value = read_at(&code, code.compute(PLUS_EXPR, sizetype, start, offset), load);
    code.append_to(address.block);
    return address;
}

Future Foresight::of_load(gimple *load)
{
    tree reference = gimple_assign_rhs1(load), name = gimple_assign_lhs(load);
    if (!is_word(TREE_TYPE(name)) || !has_plain_address(reference) ||
        gimple_has_volatile_ops(load) || stmt_ends_bb_p(load))
        return today(name);
    HOST_WIDE_INT step = method == AHEAD_IN_PAGE     ? step_of(loop, load)
                         : method == AHEAD_BY_STRIDE ? stride_of(load)
                                                     : 0;
    if (step != 0 && absu_hwi(step) <= MOST_BYTES_AHEAD / distance)
        return in_page(load, step);

    Future address = of(address_expression(reference));
    bool stays = address.value && address.is_exact && exit &&
                 !LaterRounds(loop, gimple_bb(load)).may_write(reference);
    if (address.value && !address.moves)
        return {name, nullptr, false, stays};
    if (!address.value || step_of(loop, load) == 0)
        chained_loads.push_back(load);
    if (!address.value)
        return address;
    if (!is_certain(load, address))
        return last_offset_in_table(load) >= 0 && !load_stalls(load)
                   ? in_table(load, address)
                   : fail("its address comes from a load that cannot be made early");
    Future result = join(address, {name, gimple_bb(load), true, stays});
    if (!emits)
        return result;
    CodeBuilder code(location);
    /* What this round has read may since have been overwritten as another type. */
    tree early = read_at(&code, address.value, load);
    result.value = code.select(within_bounds(&code), early, name);
    code.append_to(result.block);
    return result;
}
