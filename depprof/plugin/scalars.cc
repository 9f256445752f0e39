/*
 * Classifies the scalars in registers, which no hook would see. In SSA form a value can pass from
 * one iteration to the next only through a PHI of the loop's header, so looking at those misses
 * nothing. Each is the loop's counter, a reduction, another induction (linear), a value that only
 * the code after the loop reads (lastprivate), or a recurrence that every iteration reads. A scalar
 * that the loop assigns and that has no such PHI is private.
 *
 * What remains may or may not carry a value, depending on the branches taken. Such a scalar gets a
 * slot: a word of memory that is never really touched, but whose address the hooks report wherever
 * the scalar is read or written. The run-time then judges it like any other memory.
 */
#include "depprof/plugin/steps.h"

namespace deps
{

/* Where the value with which an iteration begins can go without being assigned anew. */
struct IncomingUses {
    bool next_iteration = false;
    gimple *reader = nullptr;
    bool is_certain = false; /* the reader runs in every iteration, and always gets that value */
};

static IncomingUses incoming_uses(const SourceLoop &loop, gphi *phi)
{
    IncomingUses uses;
    std::vector<tree> pending{gimple_phi_result(phi)};
    std::set<gimple *> seen;
    while (!pending.empty()) {
        tree value = pending.back();
        pending.pop_back();
        for (gimple *user : users_of(value)) {
            if (!is_inside(loop, user) || !seen.insert(user).second)
                continue;
            if (user == phi) {
                uses.next_iteration = true;
            } else if (gimple_code(user) == GIMPLE_PHI) {
                pending.push_back(gimple_phi_result(user));
            } else if (!uses.is_certain) {
                uses.reader = user;
                uses.is_certain = value == gimple_phi_result(phi) && is_regular(&loop, user);
            }
        }
    }
    return uses;
}

static location_t writer_place(const SourceLoop &loop, gphi *phi)
{
    tree next = PHI_ARG_DEF_FROM_EDGE(phi, loop_latch_edge(loop.loop));
    for (unsigned effort = 0; effort < 16 && TREE_CODE(next) == SSA_NAME; effort++) {
        gimple *definition = SSA_NAME_DEF_STMT(next);
        if (gimple_code(definition) != GIMPLE_PHI)
            return gimple_has_location(definition) ? gimple_location(definition) : loop.keyword;
        next = gimple_phi_arg_def(definition, gimple_phi_num_args(definition) - 1);
    }
    return loop.keyword;
}

static bool is_loop_counter(const SourceLoop &loop, const Induction &induction)
{
    /* Fortran counts a DO loop with a step by a variable of its own. */
    return loop.counter == gimple_phi_result(induction.phi) ||
           (lang_GNU_Fortran() &&
            LOCATION_LINE(writer_place(loop, induction.phi)) == LOCATION_LINE(loop.keyword));
}

static void give_slot(Plan &plan, SourceLoop &loop, tree variable)
{
    Slot &slot = plan.slots[variable];
    if (!slot.memory) {
        slot.memory = create_tmp_var(long_unsigned_type_node, "pathprof_slot");
        TREE_ADDRESSABLE(slot.memory) = true;
        slot.number = plan.slots.size() < 64 ? plan.slots.size() : 0;
        plan.locals.push_back({slot.memory, nullptr});
    }
    if (slot.number)
        loop.slots |= UINT64_C(1) << slot.number;
}

static void classify_phi(Plan &plan, SourceLoop &loop, gphi *phi, bool is_live_after)
{
    tree value = gimple_phi_result(phi), variable = SSA_NAME_VAR(value);
    std::string name = name_of(variable);
    bool is_visible = is_user_variable(variable) && !is_declared_inside(variable, loop);
    auto induction = loop.inductions.find(value);
    bool is_induction = induction != loop.inductions.end();
    if (is_induction && (is_loop_counter(loop, induction->second) || !is_user_variable(variable))) {
        add_fact(loop, name,
                 USE_STEPPED | USE_COUNTER | (is_live_after && is_visible ? +USE_COPY_OUT : 0));
    } else if (Reduction found = scalar_reduction(plan, loop, phi); found.operation) {
        Naming naming;
        naming.name = name;
        naming.traits = SITE_NAMED;
        add_value_checks(plan, found, phi, naming, loop.keyword);
        add_fact(loop, name, USE_ACCUMULATED | (FLOAT_TYPE_P(TREE_TYPE(value)) ? +USE_FLOATING : 0),
                 found.operation, is_visible ? "" : NO_OPERAND, DEPENDENCE_FLOW,
                 writer_place(loop, phi), gimple_location(incoming_uses(loop, phi).reader ?: phi));
    } else if (is_induction) {
        add_fact(loop, name, USE_STEPPED, 0,
                 is_visible ? step_operand(name, TREE_TYPE(value), induction->second.step)
                            : NO_OPERAND);
    } else if (IncomingUses uses = incoming_uses(loop, phi);
               (!uses.reader && !uses.next_iteration) || is_search_position(value)) {
        add_fact(loop, name, is_visible ? USE_REUSED | USE_COPY_OUT : 0);
    } else if (!variable || (uses.is_certain && !uses.next_iteration)) {
        loop.has_recurrence = true;
        add_fact(loop, name, USE_CARRIES_VALUE, 0, "", DEPENDENCE_FLOW, writer_place(loop, phi),
                 uses.reader && gimple_has_location(uses.reader) ? gimple_location(uses.reader)
                                                                 : loop.keyword);
    } else {
        give_slot(plan, loop, variable);
    }
}

void classify_scalars(Plan &plan, SourceLoop &loop)
{
    std::vector<tree> assigned;
    std::map<tree, bool> is_live_after;
    auto note = [&](tree value) {
        tree variable = SSA_NAME_VAR(value);
        if (!variable || virtual_operand_p(value))
            return;
        if (is_live_after.insert({variable, false}).second)
            assigned.push_back(variable);
        for (gimple *user : users_of(value))
            is_live_after[variable] |= !is_inside(loop, user);
    };
    for (basic_block block : blocks_of(loop.loop)) {
        for (gphi *phi : phis_of(block))
            note(gimple_phi_result(phi));
        for (gimple *statement : statements_of(block))
            for (tree value : operands_of(statement, SSA_OP_DEF))
                note(value);
    }

    std::set<tree> classified;
    for (gphi *phi : phis_of(loop.loop->header)) {
        tree value = gimple_phi_result(phi);
        if (virtual_operand_p(value))
            continue;
        classify_phi(plan, loop, phi, is_live_after[SSA_NAME_VAR(value)]);
        classified.insert(SSA_NAME_VAR(value));
    }
    for (tree variable : assigned) {
        if (classified.count(variable) || !is_user_variable(variable))
            continue;
        if (!is_declared_inside(variable, loop))
            add_fact(loop, name_of(variable),
                     USE_REUSED | (is_live_after[variable] ? +USE_COPY_OUT : 0));
        else if (plan.slots.count(variable))
            add_fact(loop, name_of(variable), 0);
    }
    if (loop.counter && !loop.inductions.count(loop.counter))
        add_fact(loop, name_of(loop.counter), USE_COUNTER);
}

} // namespace deps
