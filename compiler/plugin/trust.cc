/*
 * What `cc --profile` does with loops that the profile found independent. It finds them early,
 * while loops are those of the source, and watches what the vectorizer makes of them. Only with the
 * option `trust` does it change anything: it then sets their safelen, as `#pragma GCC ivdep` would.
 */
#include "base/gcc/add_pass.h"
#include "base/gcc/ssa_values.h"

#include <tree-data-ref.h>

extern "C" {
#include "compiler/independent.h"
}

namespace
{

/* Of all copies of one source loop. */
struct LoopOutcome {
    bool is_hot, is_trusted;
    bool reached_vectorizer, was_undecided, was_vectorized;
};

IndependentSet *independent;
bool trusts;
std::map<location_t, LoopOutcome> outcomes; /* by the place of the loop's test */
std::map<int, LoopOutcome *> candidates;    /* the current function's, by the loop's number */

template <typename Test> bool any_statement(class loop *loop, Test test)
{
    calculate_dominance_info(CDI_DOMINATORS);
    for (basic_block block : blocks_of(loop))
        for (gimple *statement : statements_of(block))
            if (test(statement))
                return true;
    return false;
}

std::vector<location_t> places_of_tests(class loop *loop)
{
    std::vector<location_t> places;
    any_statement(loop, [&](gimple *statement) {
        basic_block block = gimple_bb(statement);
        if (is_a<gcond *>(statement) && block->loop_father == loop &&
            loop_exits_from_bb_p(loop, block))
            places.push_back(LOCATION_LOCUS(gimple_location(statement)));
        return false;
    });
    return places;
}

const char *name_of(tree variable)
{
    return variable && DECL_NAME(variable) ? IDENTIFIER_POINTER(DECL_NAME(variable)) : "";
}

/* The vectorizer deals with private scalars and reductions itself, but only in registers. */
bool keeps_in_registers(class loop *loop, char **names)
{
    if (!*names)
        return true;
    std::set<std::string> in_registers;
    any_statement(loop, [&](gimple *statement) {
        tree result = gimple_get_lhs(statement);
        if (result && TREE_CODE(result) == SSA_NAME)
            in_registers.insert(name_of(SSA_NAME_VAR(result)));
        return false;
    });
    unsigned index = 0;
    tree variable = NULL_TREE;
    while (vec_safe_iterate(cfun->local_decls, index++, &variable))
        if (!is_gimple_reg(variable))
            in_registers.erase(name_of(variable));
    while (*names && in_registers.count(*names))
        names++;
    return !*names;
}

/* A variable that each iteration has for itself is, to the vectorizer, one place that all share. */
bool ends_a_lifetime(gimple *statement)
{
    return gimple_clobber_p(statement);
}

/* Under -flto nobody looks again after inlining has brought in the callees' variables. */
bool can_trust(class loop *loop)
{
    return loop->safelen == 0 && flag_stack_reuse == SR_ALL &&
           !(flag_lto && any_statement(loop, [](gimple *statement) {
                 return is_gimple_call(statement) || ends_a_lifetime(statement);
             }));
}

void find_loops()
{
    if (number_of_loops(cfun) < 2 || loops_state_satisfies_p(LOOPS_NEED_FIXUP))
        return;
    for (class loop *loop : loops_list(cfun, 0)) {
        if (!loop->latch)
            continue;
        for (location_t test : places_of_tests(loop)) {
            expanded_location place = expand_location(test);
            const IndependentLoop *found =
                place.file ? independent_set_find(independent, place.file, unit_syntax(),
                                                  place.line, place.column)
                           : nullptr;
            if (!found || !keeps_in_registers(loop, found->variables))
                continue;
            LoopOutcome &outcome = outcomes[test];
            outcome.is_hot = found->is_hot;
            if (trusts && found->allows_ivdep && can_trust(loop)) {
                loop->safelen = INT_MAX;
                outcome.is_trusted = true;
            }
            break;
        }
    }
    free_dominance_info(CDI_DOMINATORS);
}

bool has_undecided_dependence(class loop *loop)
{
    auto_vec<loop_p> nest;
    vec<data_reference_p> references = vNULL;
    vec<ddr_p> relations = vNULL;
    bool is_undecided = false;
    if (compute_data_dependences_for_loop(loop, false, &nest, &references, &relations))
        for (ddr_p relation : relations)
            is_undecided |= DDR_ARE_DEPENDENT(relation) == chrec_dont_know;
    free_dependence_relations(relations);
    free_data_refs(references);
    return is_undecided;
}

void look_before_vectorizer()
{
    candidates.clear();
    for (class loop *loop : loops_list(cfun, 0)) {
        std::vector<location_t> tests = places_of_tests(loop);
        auto known = tests.empty() ? outcomes.end() : outcomes.find(tests.front());
        /* Inlining may have added such a variable. To drop a user's own ivdep costs only speed. */
        bool may_be_ours = known == outcomes.end() ? !outcomes.empty() : known->second.is_trusted;
        if (trusts && may_be_ours && !loop->simduid && any_statement(loop, ends_a_lifetime))
            loop->safelen = 0;
        if (known == outcomes.end() || loop->inner || !flag_tree_loop_vectorize)
            continue;
        LoopOutcome &outcome = known->second;
        outcome.reached_vectorizer = true;
        outcome.was_undecided |= loop->safelen == 0 && has_undecided_dependence(loop);
        candidates[loop->num] = &outcome;
    }
}

bool makes_a_vector(gimple *statement)
{
    tree result = gimple_get_lhs(statement);
    return result && VECTOR_TYPE_P(TREE_TYPE(result));
}

void look_after_vectorizer()
{
    for (auto [number, outcome] : candidates)
        if (class loop *loop = get_loop(cfun, number))
            outcome->was_vectorized |= any_statement(loop, makes_a_vector);
    candidates.clear();
}

void report(void *, void *)
{
    for (const auto &[test, outcome] : outcomes) {
        location_t place =
            linemap_resolve_location(line_table, test, LRK_MACRO_EXPANSION_POINT, nullptr);
        if (!outcome.reached_vectorizer || outcome.was_vectorized)
            continue;
        if (outcome.was_undecided && !trusts)
            inform(place, "loop not vectorized: the compiler cannot rule out a dependence, but its "
                          "iterations were independent for the inputs profiled; see "
                          "%<pathprof cc --trust-dependences%>");
        else if (outcome.is_hot)
            inform(place, "loop not vectorized, though its iterations were independent for the "
                          "inputs profiled; %<-fopt-info-vec-missed%> says why");
    }
}

} // namespace

void install_trust()
{
    const char *path = plugin_option("loops");
    if (!path)
        return;
    independent = independent_set_load(path);
    if (!independent)
        fatal_error(UNKNOWN_LOCATION, "cannot read the profiled loops in %qs", path);
    trusts = plugin_option("trust") != nullptr;
    add_pass<gimple_opt_pass>(GIMPLE_PASS, find_loops, "nothrow", PASS_POS_INSERT_AFTER);
    /* The vectorizer must follow if-conversion at once. */
    add_pass<gimple_opt_pass>(GIMPLE_PASS, look_before_vectorizer, "ifcvt", PASS_POS_INSERT_BEFORE);
    add_pass<gimple_opt_pass>(GIMPLE_PASS, look_after_vectorizer, "vect", PASS_POS_INSERT_AFTER);
    register_callback(PLUGIN_NAME, PLUGIN_FINISH_UNIT, report, nullptr);
}
