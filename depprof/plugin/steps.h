/* What each file of the pass offers. A file calls only emit.h and the files listed above it. */
#pragma once

#include "depprof/plugin/emit.h"

namespace deps
{

const unsigned NAMING_EFFORT = 24; /* statements that are followed back from an access */
/* Of the variables with which gfortran rewrites the source, as to inline MATMUL. */
inline const char *const FRONT_END_PREFIX = "__var_";

/* variables.cc: which variables the user declared, where, and under what names. */
std::string name_of(tree variable);
bool is_user_variable(tree variable);
bool is_user_value(tree value);
bool is_standard(tree declaration, const char *name); /* whether it is std::name */
bool is_declared_inside(tree variable, const SourceLoop &loop);
tree identity_of(tree variable); /* the same for each mention of a Naming's variable */
tree type_of_variable(tree variable);
/* The call that makes room for a variable-length array, or for an automatic one in Fortran. */
gimple *allocation_of(tree pointer);

/* fortran.cc: what gfortran makes of allocatable arrays and of array syntax. */
bool is_allocatable(tree variable);
tree descriptor_around(tree memory);
tree elements_of(tree allocatable);
bool only_checks_status(gimple *load);
bool is_search_position(tree value);
bool is_implied(const SourceLoop &loop);

/* descriptions.cc: the static data that tells the run-time about loops, sites and files. */
void add_fact(SourceLoop &loop, const std::string &name, uint32_t uses, uint32_t operators = 0,
              const std::string &operand = "", DependenceKind kind = DEPENDENCE_FLOW,
              location_t source = UNKNOWN_LOCATION, location_t sink = UNKNOWN_LOCATION);
tree loop_code(SourceLoop *loop);
tree new_site(Plan &plan, const Naming &naming, uint32_t traits, SourceLoop *home, location_t place,
              location_t read_place, const std::string &step = "");
tree site_of(Plan &plan, MemoryAccess &access);
void note_instance(tree function, location_t keyword, bool is_for);
void describe_sources(void *, void *);

/* loops.cc: the loops, and their keywords. */
void add_keyword_hints(void *function, void *);
void find_loops(Plan &plan);
/* The innermost loop that holds both, and its depth. */
SourceLoop *common_loop(SourceLoop *left, SourceLoop *right);
unsigned common_depth(const Plan &plan, const gimple *statement, SourceLoop *loop);
/* Whether it runs once in every iteration. */
bool is_regular(const SourceLoop *loop, const gimple *statement);

/* operands.cc: "a[i]" for a reduction clause, and "j:2" for a linear one. */
void write_element(const Plan &plan, Naming &naming, tree reference, SourceLoop *home);
std::string step_operand(const std::string &name, tree type, tree step);

/* names.cc: from memory to its Naming. */
Naming name_memory(const Plan &plan, tree reference, SourceLoop *home);
Naming name_pointee(const Plan &plan, tree pointer, SourceLoop *home);
void name_elements(Naming &naming);

/* calls.cc: what a call may do. */
std::string linker_name(tree function);
bool is_defined_here(tree function);
bool is_from_library(tree function);
bool is_library_wrapper(tree function);
bool is_numeric(gcall *call);
Call classify_call(const Plan &plan, gcall *statement);
bool uses_thread_state(const Plan &plan, gcall *call);
void find_pointers(const Plan &plan, Call &call);

/* exits.cc: how a loop counts and ends. */
struct ExitTest {
    tree_code code; /* the loop goes on while `left code right`; CALL_EXPR if a call decides */
    tree left, right;
};
ExitTest exit_test(edge exit);
void find_exits(const Plan &plan, SourceLoop &loop);

/* accesses.cc: the list of accesses, and static filtering. */
void find_locals(Plan &plan);
void find_accesses(Plan &plan);
tree touched_memory(tree operand);
MemoryAccess *access_of(Plan &plan, gimple *statement, AccessKind kind);

/* classes.cc: values that are equal, and accesses that share one check. */
bool same_value(Plan &plan, tree left, tree right, unsigned effort = 12);
bool same_place(Plan &plan, const MemoryAccess &left, const MemoryAccess &right);
bool is_unchanged_between(const MemoryAccess *first, const MemoryAccess *second);
tree without_copies(tree value);
void make_update(MemoryAccess &load, MemoryAccess &store, bool drops_load);
void find_classes(Plan &plan);

/* min_max_calls.cc and reductions.cc: accumulators. */
void expand_min_max_calls();
struct Reduction {
    uint32_t operation = 0; /* a ReductionOperator, or 0 if it is no reduction */
    gimple *store = nullptr;
    bool stores_conditionally = false;
    std::vector<gimple *> other_loads; /* of the same value as the first */
    std::vector<gimple *> steps;       /* those that yield a new value of the accumulator */
};
Reduction scalar_reduction(Plan &plan, const SourceLoop &loop, gphi *phi);
Reduction memory_reduction(Plan &plan, gimple *load);

/* updates.cc and scalars.cc: what loops do with each variable in memory, and in registers. */
void add_value_checks(Plan &plan, const Reduction &found, gimple *origin, const Naming &naming,
                      location_t place);
void find_updates(Plan &plan);
void classify_scalars(Plan &plan, SourceLoop &loop);

/* ranges.cc, call_hooks.cc and hooks.cc: the instrumentation. */
void add_range_version(Plan &plan, SourceLoop &loop);
void instrument_call(Plan &plan, const Call &call);
void instrument_descriptor_store(Plan &plan, const DescriptorStore &store);
void sign_returns();
void instrument(Plan &plan);

} // namespace deps
