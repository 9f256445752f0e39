/*
 * The pass behind `cc --deps`. It runs as soon as a function is in SSA form: at every -O level,
 * before inlining, while loops and names are those of the source. It first only reads the function,
 * into a Plan, and then adds the hooks of depprof/runtime/abi.h.
 */
#pragma once

#include "base/gcc/plugin.h"

// clang-format off
#include <tree.h>
#include <gimple.h>
#include <ssa.h>
#include <cfgloop.h>
#include <cfghooks.h>
#include <fold-const.h>
#include <gimple-iterator.h>
#include <langhooks.h>
#include <tree-cfg.h>
#include <attribs.h>
#include <cfganal.h>
#include <cfgloopmanip.h>
#include <cgraph.h>
#include <context.h>
#include <diagnostic-core.h>
#include <gimple-predict.h>
#include <gimple-walk.h>
#include <gimplify.h>
#include <gimplify-me.h>
#include <tree-cfgcleanup.h>
#include <tree-into-ssa.h>
#include <tree-iterator.h>
#include <tree-pass.h>
#include <varasm.h>
// clang-format on

#include "base/gcc/ssa_values.h"

extern "C" {
#include "depprof/description.h"
#include "depprof/routines.h"
}

namespace deps
{

enum {
    NAMING_EFFORT = 24 /* statements that are followed back from an access */
};

/* Of the variables with which gfortran rewrites the source, as to inline MATMUL. */
inline const char *const FRONT_END_PREFIX = "__var_";

/* Each makes profiling cheaper, and changes no verdict. */
struct Techniques {
    bool filter, classes, strides, inlining;
};

struct Induction {
    gphi *phi;
    tree step; /* a constant or an invariant, in bytes for a pointer; null if it is several */
};

struct SourceLoop {
    class loop *loop;
    SourceLoop *outer;
    unsigned depth;
    location_t keyword = UNKNOWN_LOCATION;
    basic_block body = nullptr; /* null without a C or C++ keyword */
    bool is_for = false;
    std::vector<edge> tests; /* the exits of its own condition */
    bool tests_at_top = false;
    std::map<edge, LoopExit> exits;
    std::map<tree, Induction> inductions; /* by the PHI's result */
    std::set<tree> counters;              /* SSA names and variables that its tests follow */
    uint32_t hazards = 0, obstacles = 0;
    uint64_t weight = 0, slots = 0;
    bool recurs = false, calls = false;
    std::vector<struct MemoryAccess *> accesses; /* whose home it is */
    bool is_straight = true;                     /* it has no call or hazard of its own */
    std::string facts;
    tree code = nullptr, frame = nullptr;
};

/* What the source calls some memory. See SiteField. */
struct Naming {
    std::string name = "(memory)", element, whole = NO_OPERAND;
    tree variable = nullptr; /* the whole of what it names */
    uint32_t traits = 0;
    unsigned scope = 0, reach = MAX_LEXICAL_DEPTH, varies = MAX_LEXICAL_DEPTH;
};

struct MemoryAccess {
    gimple *statement;
    tree *operand; /* in the statement, whose SSA names may yet be replaced */
    tree slot;     /* instead: the variable that stands in for a scalar */
    uint64_t size;
    uint32_t traits;
    SourceLoop *home;
    unsigned epoch; /* no call or loop lies between the accesses of one */
    location_t place, read_place;
    Naming naming;
    std::string step;
    MemoryAccess *representative = nullptr; /* which is checked instead */
    bool is_filtered = false, must_be_invariant = false;
    tree site = nullptr;

    bool is_checked() const
    {
        return !representative && !is_filtered;
    }
};

/* A variable in the function's frame. */
struct Local {
    tree variable;
    SourceLoop *born_in; /* null for the function itself */
    unsigned deepest_write = 0;
    bool escapes = false, is_filtered = false;
};

enum class CallKind {
    harmless,
    library, /* see library_function() */
    instrumented,
    doubtful, /* it shows as it returns whether it is instrumented */
};

struct Argument {
    unsigned index; /* the number of arguments stands for the result */
    Naming naming;
};

/* Fortran hands an array to its library, as for PRINT, by storing its address in a descriptor. */
struct Described {
    gimple *statement;
    Naming naming;
};

struct Call {
    gcall *statement;
    SourceLoop *home;
    CallKind kind;
    LibraryFunction library;
    bool is_regular;
    std::vector<Argument> pointers;
};

/* Memory that is watched in place of a scalar. */
struct Slot {
    tree memory;
    uint32_t number; /* see SITE_SLOT_SHIFT */
};

/* A check that an accumulator holds what a reduction would keep: see pathprof_unsafe_value(). */
struct ValueCheck {
    gimple *statement; /* it follows this, or for a loop's PHI precedes the loop */
    tree condition;
    Naming naming;
    location_t place;
};

struct Plan {
    Techniques techniques;
    std::list<SourceLoop> loops; /* outer ones first */
    std::vector<SourceLoop *> by_number;
    std::vector<basic_block> blocks; /* in reverse postorder */
    std::map<tree, Slot> slots;      /* by the scalar's declaration */
    std::vector<Local> locals;
    std::map<tree, size_t> local_numbers;
    std::set<std::pair<tree, const SourceLoop *>>
        stored;                         /* scalars in memory, by each loop around */
    std::vector<MemoryAccess> accesses; /* in the order of `blocks` */
    std::map<gimple *, size_t> first_access;
    std::multimap<tree, SourceLoop *> leaks; /* where a variable's address is put aside */
    bool uses_errno = false;
    std::vector<Call> calls;
    std::vector<Described> described;
    std::vector<ValueCheck> value_checks;
    std::vector<std::pair<gimple *, LoopHazard>> hazards; /* apart from calls */
    uint64_t weight = 0;
    unsigned serial = 0;
    tree base_frame = nullptr, ranges = nullptr;

    SourceLoop *home_of(const gimple *statement) const;
};

inline bool is_inside(const SourceLoop &loop, const gimple *statement)
{
    return gimple_bb(statement) && flow_bb_inside_loop_p(loop.loop, gimple_bb(statement));
}

inline unsigned depth_of(const SourceLoop *loop)
{
    return loop ? loop->depth : 0;
}

inline std::vector<gimple *> users_of(tree value)
{
    std::vector<gimple *> users;
    imm_use_iterator iterator;
    use_operand_p use;
    FOR_EACH_IMM_USE_FAST(use, iterator, value)
    if (!is_gimple_debug(USE_STMT(use)))
        users.push_back(USE_STMT(use));
    return users;
}

/* deps_loops.cc */
void mark_keywords(void *function, void *);
void find_loops(Plan &plan);
SourceLoop *common_loop(SourceLoop *left, SourceLoop *right);
/* Whether it runs once in every iteration. */
bool is_regular(const SourceLoop *loop, const gimple *statement);
bool is_declared_inside(tree variable, const SourceLoop &loop);

/* deps_exits.cc */
void find_inductions(const Plan &plan, SourceLoop &loop);
/* The statement that decides the exit, past any truth values; and whether these negate it. */
gimple *decision_of(edge exit, bool *is_negated);
void find_exits(const Plan &plan, SourceLoop &loop);

/* deps_scalars.cc */
void explain_scalars(Plan &plan, SourceLoop &loop);
void add_fact(SourceLoop &loop, const std::string &name, uint32_t uses, uint32_t operators = 0,
              const std::string &operand = "", DependenceKind kind = DEPENDENCE_FLOW,
              location_t source = UNKNOWN_LOCATION, location_t sink = UNKNOWN_LOCATION);

/* deps_reductions.cc */
struct Accumulation {
    uint32_t operation = 0; /* 0 if it is none */
    gimple *store = nullptr;
    std::vector<gimple *> other_loads;
    std::vector<gimple *> steps; /* those that yield a new value of the accumulator */
    bool is_conditional = false;
};
/* Of values or of places in memory. It looks through loads that nothing comes between. */
bool same_value(const Plan &plan, tree left, tree right, unsigned effort = 12);
Accumulation scalar_reduction(const Plan &plan, const SourceLoop &loop, gphi *phi);
Accumulation memory_reduction(const Plan &plan, gimple *load);

/* value_checks.cc */
/* `origin` is the PHI of a scalar, or the load from memory. */
void add_value_checks(Plan &plan, const Accumulation &found, gimple *origin, const Naming &naming,
                      location_t place);
/* Whether OpenMP's && and || would change some values of the type. */
bool is_wider_than_truth(const Accumulation &found, tree type);
void instrument_value_checks(Plan &plan);

/* deps_fortran.cc */
/* Whether a Naming's variable is an allocatable array of numbers. */
bool is_allocatable(tree variable);
/* The descriptor, if the memory is the field of one that points to the elements. */
tree descriptor_around(tree memory);
tree elements_of(tree allocatable);
/* A load by which ALLOCATE or DEALLOCATE only decides whether to end the program. */
bool only_checks_status(gimple *load);
/* Where the first loop of an inlined MINLOC or MAXLOC stopped, and the second goes on. */
bool is_search_position(tree value);
bool is_implied(const SourceLoop &loop);

/* deps_sources.cc */
void note_instance(tree function, location_t keyword, bool is_for);
/* Tells instances apart, and is the same before and after a constructor is cloned. */
std::string instance_name(tree function);
void announce_sources(void *, void *);
tree file_of(location_t place);
std::string place_fields(location_t place);
/* Those of a loop's keyword. It may find an obstacle on the way. */
std::string keyword_fields(SourceLoop &loop);

/* deps_names.cc */
std::string name_of(tree variable);
bool is_users(tree variable);
bool is_users_value(tree value);
/* The call that makes room for a variable-length array, or for an automatic one in Fortran. */
gimple *allocation_of(tree pointer);
/* Whether it is std::name. */
bool is_standard(tree declaration, const char *name);
/* The same for each mention of a Naming's variable. */
tree identity_of(tree variable);
tree type_of_variable(tree variable);
Naming name_memory(const Plan &plan, tree reference, SourceLoop *home);
Naming name_target(const Plan &plan, tree pointer, SourceLoop *home);
/* Turns the naming of an allocatable array's descriptor into that of its elements. */
void name_elements(Naming &naming);
struct Extent {
    tree start, size;
};
/* Of the whole variable. The size is null if it is not known. */
Extent extent_of(const Naming &naming);

/* deps_operands.cc */
/* Sets the naming's `element` and `varies`. */
void write_element(const Plan &plan, Naming &naming, tree reference, SourceLoop *home);
/* "j:2", for a linear clause. */
std::string step_operand(const std::string &name, tree type, tree step);

/* deps_accesses.cc */
void find_locals(Plan &plan);
void find_accesses(Plan &plan);
/* What is really touched: all of a bit-field's unit. */
tree touched_memory(tree operand);

/* deps_classes.cc */
bool is_unchanged_between(const Plan &plan, gimple *load, gimple *later);
void find_updates(Plan &plan);
void find_classes(Plan &plan);

/* deps_selections.cc */
void open_selections();

/* deps_calls.cc */
std::string linker_name(tree function);
bool is_defined_here(tree function);
bool is_from_library(tree function);
bool is_library_wrapper(tree function);
bool is_numeric(gcall *call);
Call classify_call(const Plan &plan, gcall *statement);
uint32_t hazards_of_threading(const Plan &plan, gcall *call);
void find_pointers(const Plan &plan, Call &call);

/* deps_call_hooks.cc */
void instrument_call(Plan &plan, const Call &call);
void instrument_described(Plan &plan, const Described &described);
void sign_returns();

/* deps_ranges.cc */
void add_range_version(Plan &plan, SourceLoop &loop);

/* deps_emit.cc */
void register_roots();
tree word(uint64_t value);
tree as_word(tree value);
tree address_of(tree reference);
/* Above all of the function's variables. */
tree stack_top();
tree thread_variable(const char *name);
tree text_constant(const std::string &text);
/* The call of a hook that takes a word, as an expression. */
tree hook_call(const char *name, tree argument, bool returns);
tree loop_code(SourceLoop *loop);
tree new_site(Plan &plan, const Naming &naming, uint32_t traits, SourceLoop *home, location_t place,
              location_t read_place, const std::string &step = "");
tree site_of(Plan &plan, MemoryAccess &access);

/* Adds statements at a point of the function, in order. Its operands may be any expressions. */
class Emitter
{
  public:
    static Emitter before(gimple *statement);
    static Emitter after(gimple *statement);
    static Emitter at_start(basic_block block);
    static Emitter on_edge(edge path);

    tree value(tree expression);
    void store(tree target, tree expression);
    tree hook(const std::string &name, std::initializer_list<tree> arguments, bool returns = false);
    /* Emits into a block that runs only if the condition holds. */
    Emitter when(tree condition, bool is_likely = false, Emitter *otherwise = nullptr);
    /* Just after when(): what `branch` has computed if it ran, and else 0. */
    tree result_of(const Emitter &branch, tree result);
    /* The hooks of memory are for addresses outside the quiet range. */
    Emitter unless_quiet(const Plan &plan, tree address);

  private:
    void add(gimple *statement);

    gimple_stmt_iterator at; /* statements go before it */
    location_t place;
};

} // namespace deps
