/*
 * Variables in registers. SSA form shows what a loop does with most of them. One whose value only
 * may reach the next iteration gets a slot in memory, which is watched in its place.
 */
#include "depprof/plugin/deps.h"

namespace deps
{

void add_fact(SourceLoop &loop, const std::string &name, uint32_t uses, uint32_t operators,
              const std::string &operand, DependenceKind kind, location_t source, location_t sink)
{
    bool lacks_operand = operand == NO_OPERAND;
    loop.facts += "\n" + name + "\t" +
                  std::to_string(uses | (lacks_operand ? +USE_NO_OPERAND : 0)) + "\t" +
                  std::to_string(operators) + "\t" + (lacks_operand ? "" : operand) + "\t" +
                  std::to_string(kind) + "\t" + place_fields(source) + "\t" + place_fields(sink);
}

static bool is_used_after(const SourceLoop &loop, tree value)
{
    std::vector<gimple *> users = users_of(value);
    return std::any_of(users.begin(), users.end(),
                       [&](gimple *user) { return !is_inside(loop, user); });
}

/* Where the value with which an iteration begins can go without being assigned anew. */
struct Reach {
    bool next_iteration = false;
    gimple *reader = nullptr; /* one that is certain, if there is one */
    bool is_certain = false;
};

static Reach reach_of(const SourceLoop &loop, gphi *phi)
{
    Reach reach;
    std::vector<tree> pending{gimple_phi_result(phi)};
    std::set<gimple *> seen;
    while (!pending.empty()) {
        tree value = pending.back();
        pending.pop_back();
        for (gimple *user : users_of(value)) {
            if (!is_inside(loop, user) || !seen.insert(user).second)
                continue;
            if (user == phi) {
                reach.next_iteration = true;
            } else if (gimple_code(user) == GIMPLE_PHI) {
                pending.push_back(gimple_phi_result(user));
            } else if (!reach.is_certain) {
                reach.reader = user;
                reach.is_certain = value == gimple_phi_result(phi) && is_regular(&loop, user);
            }
        }
    }
    return reach;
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

static bool counts(const SourceLoop &loop, const Induction &induction)
{
    /* Fortran counts a DO loop with a step by a variable of its own. */
    return loop.counters.count(gimple_phi_result(induction.phi)) ||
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

static void explain_phi(Plan &plan, SourceLoop &loop, gphi *phi, bool is_live_after)
{
    tree value = gimple_phi_result(phi), variable = SSA_NAME_VAR(value);
    std::string name = name_of(variable);
    bool is_visible = is_users(variable) && !is_declared_inside(variable, loop);
    auto induction = loop.inductions.find(value);
    bool is_induction = induction != loop.inductions.end();
    if (is_induction && (counts(loop, induction->second) || !is_users(variable))) {
        add_fact(loop, name,
                 USE_STEPPED | USE_COUNTER | (is_live_after && is_visible ? +USE_COPY_OUT : 0));
    } else if (Accumulation found = scalar_reduction(plan, loop, phi); found.operation) {
        Naming naming;
        naming.name = name;
        naming.traits = SITE_NAMED;
        add_value_checks(plan, found, phi, naming, loop.keyword);
        add_fact(loop, name, USE_ACCUMULATED | (FLOAT_TYPE_P(TREE_TYPE(value)) ? +USE_FLOATING : 0),
                 found.operation, is_visible ? "" : NO_OPERAND, DEPENDENCE_FLOW,
                 writer_place(loop, phi), gimple_location(reach_of(loop, phi).reader ?: phi));
    } else if (is_induction) {
        add_fact(loop, name, USE_STEPPED, 0,
                 is_visible ? step_operand(name, TREE_TYPE(value), induction->second.step)
                            : NO_OPERAND);
    } else if (Reach reach = reach_of(loop, phi);
               (!reach.reader && !reach.next_iteration) || is_search_position(value)) {
        add_fact(loop, name, is_visible ? USE_REUSED | USE_COPY_OUT : 0);
    } else if (!variable || (reach.is_certain && !reach.next_iteration)) {
        loop.recurs = true;
        add_fact(loop, name, USE_CARRIES_VALUE, 0, "", DEPENDENCE_FLOW, writer_place(loop, phi),
                 reach.reader && gimple_has_location(reach.reader) ? gimple_location(reach.reader)
                                                                   : loop.keyword);
    } else {
        give_slot(plan, loop, variable);
    }
}

void explain_scalars(Plan &plan, SourceLoop &loop)
{
    std::vector<tree> assigned;
    std::map<tree, bool> is_live_after;
    auto note = [&](tree value) {
        tree variable = SSA_NAME_VAR(value);
        if (!variable || virtual_operand_p(value))
            return;
        if (!is_live_after.count(variable))
            assigned.push_back(variable);
        is_live_after[variable] |= is_used_after(loop, value);
    };
    basic_block *blocks = get_loop_body(loop.loop);
    for (unsigned i = 0; i < loop.loop->num_nodes; i++) {
        for (gphi_iterator at = gsi_start_phis(blocks[i]); !gsi_end_p(at); gsi_next(&at))
            note(gimple_phi_result(at.phi()));
        for (gimple_stmt_iterator at = gsi_start_bb(blocks[i]); !gsi_end_p(at); gsi_next(&at)) {
            ssa_op_iter iterator;
            tree value;
            FOR_EACH_SSA_TREE_OPERAND (value, gsi_stmt(at), iterator, SSA_OP_DEF)
                note(value);
        }
    }
    free(blocks);

    std::set<tree> explained;
    for (gphi_iterator at = gsi_start_phis(loop.loop->header); !gsi_end_p(at); gsi_next(&at)) {
        tree value = gimple_phi_result(at.phi());
        if (virtual_operand_p(value))
            continue;
        explain_phi(plan, loop, at.phi(), is_live_after[SSA_NAME_VAR(value)]);
        explained.insert(SSA_NAME_VAR(value));
    }
    for (tree variable : assigned) {
        if (explained.count(variable) || !is_users(variable))
            continue;
        if (!is_declared_inside(variable, loop))
            add_fact(loop, name_of(variable),
                     USE_REUSED | (is_live_after[variable] ? +USE_COPY_OUT : 0));
        else if (plan.slots.count(variable))
            add_fact(loop, name_of(variable), 0);
    }
    for (tree counter : loop.counters)
        if (!loop.inductions.count(counter))
            add_fact(loop, name_of(counter), USE_COUNTER);
}

} // namespace deps
