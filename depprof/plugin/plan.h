/*
 * The pass behind `cc --deps`, and its data. Start here, and go on with steps.h.
 *
 * The pass runs as soon as a function is in SSA form: at every -O level and before inlining, while
 * loops and names are still those of the source. It has two phases, both listed in pass.cc.
 *
 * The analysis reads the function into a Plan. It decides what SSA form can show: how each loop
 * counts and ends, and what it does with scalars in registers. Those results are the loop's
 * "facts". For the rest it lists the memory accesses and calls that the run-time must see, each
 * with its name in the source. The instrumentation then adds the hooks of depprof/runtime/abi.h.
 * It splits blocks and copies loops, which is why all analysis is done before it begins.
 *
 * The invariant on which verdicts rest: each value that can pass from one iteration to another is
 * covered by a fact, by a checked access, or by a hazard, which makes the verdict `unknown`. An
 * access goes unchecked only if it can carry nothing (accesses.cc) or another stands for it
 * (classes.cc). Where an analysis does not understand the code, it falls back on a check.
 */
#pragma once

#include "base/gcc/ssa_values.h"

/* clang-format off */
#include <cfghooks.h>
#include <fold-const.h>
#include <attribs.h>
#include <cfganal.h>
#include <cfgloopmanip.h>
#include <cgraph.h>
#include <gimple-predict.h>
#include <gimple-walk.h>
#include <gimplify.h>
#include <gimplify-me.h>
#include <tree-cfgcleanup.h>
#include <tree-into-ssa.h>
#include <tree-iterator.h>
#include <tree-pass.h>
#include <varasm.h>
/* clang-format on */

extern "C" {
#include "depprof/description.h"
#include "depprof/routines.h"
}

namespace deps
{

/* A scalar that grows by the same step in every iteration. */
struct Induction {
    gphi *phi;
    tree step; /* a constant or an invariant, in bytes for a pointer; null if it is several */
};

struct SourceLoop {
    class loop *loop;
    SourceLoop *outer;
    unsigned depth; /* 1 for an outermost loop */
    location_t keyword = UNKNOWN_LOCATION;
    basic_block body = nullptr; /* where its body begins; null without a C or C++ keyword */
    bool is_for = false, tests_at_top = false;
    std::vector<edge> tests; /* the exits of its own condition */
    std::map<edge, LoopExit> exits;
    std::map<tree, Induction> inductions; /* by the PHI's result */
    tree counter = nullptr;               /* the SSA name or the variable that its tests follow */
    uint32_t hazards = 0;                 /* LoopHazard */
    uint64_t weight = 0, slots = 0;       /* as in LoopCode */
    bool is_counted_for = false, has_recurrence = false, calls = false;
    bool has_only_accesses = true; /* its own statements need hooks for nothing else */
    std::vector<struct MemoryAccess *> accesses; /* those whose home it is */
    std::string facts;                           /* lines of FactField */
    tree code = nullptr, frame = nullptr;        /* the addresses of its LoopCode and LoopFrame */
};

/* What the source calls some memory. SiteField describes the strings and the depths. */
struct Naming {
    std::string name = "(memory)", element, whole = NO_OPERAND;
    tree variable =
        nullptr; /* a declaration, a field that was one, or an SSA name pointing to one */
    uint32_t traits = 0;
    unsigned scope = 0, reach = MAX_LEXICAL_DEPTH, varies = MAX_LEXICAL_DEPTH;
};

struct MemoryAccess {
    gimple *statement;
    tree *operand; /* in the statement, whose SSA names may yet be replaced */
    tree slot;     /* instead: the memory of a Slot */
    uint64_t size;
    uint32_t traits;  /* SiteTraits */
    SourceLoop *home; /* the innermost loop around it, or null */
    unsigned region;  /* no call, and no loop's entry or back edge, lies between those of one */
    location_t place, read_place;
    Naming naming;
    std::string step;                       /* the operand of a linear clause */
    MemoryAccess *representative = nullptr; /* which stands for it, and may have one in turn */
    bool is_filtered = false, must_be_invariant = false;
    tree site = nullptr;

    unsigned kind() const
    {
        return traits & SITE_ACCESS;
    }

    bool is_checked() const
    {
        return !representative && !is_filtered;
    }
};

/* A variable in the function's frame. */
struct Local {
    tree variable;
    SourceLoop *declared_in; /* null for the function itself */
    unsigned deepest_write = 0;
    bool escapes = false, is_filtered = false;
};

/* Memory that is watched in place of a scalar: see scalars.cc. */
struct Slot {
    tree memory;
    uint32_t number; /* see SITE_SLOT_SHIFT */
};

enum class CallKind {
    ignored, /* it touches no memory of the program's */
    library, /* see library_function() */
    instrumented,
    external, /* only the signature that it leaves shows whether it is instrumented */
};

struct PointerArgument {
    unsigned index; /* the number of arguments stands for the result */
    Naming naming;  /* of what it points to */
};

struct Call {
    gcall *statement;
    SourceLoop *home;
    bool is_regular;
    CallKind kind = CallKind::library;
    LibraryFunction library = {ROUTINE_NONE, HAZARD_UNINSTRUMENTED, 0, 0};
    std::vector<PointerArgument> pointers = {};
};

/* Fortran hands an array to its library, as for PRINT, by storing its address in a descriptor. */
struct DescriptorStore {
    gimple *statement;
    Naming naming;
};

/* A check that an accumulator holds what a reduction would keep: see updates.cc. */
struct ValueCheck {
    gimple *statement; /* it follows this, or for a loop's PHI precedes the loop */
    tree condition;
    Naming naming;
    location_t place;
};

/* Each makes profiling cheaper, and changes no verdict. The option deps-without turns them off. */
struct Techniques {
    bool filter, classes, strides, inlining;
};

struct Plan {
    Techniques techniques;
    std::list<SourceLoop> loops;         /* outer ones first */
    std::vector<SourceLoop *> by_number; /* by GCC's number of the loop */
    std::vector<basic_block> blocks;     /* in reverse postorder, so dominators come first */
    uint64_t weight = 0;                 /* of the statements outside loops */

    std::map<tree, Slot> slots; /* by the scalar's declaration */
    std::vector<Local> locals;
    std::map<tree, size_t> local_numbers;
    /* The loops that write each scalar in memory, and those that copy a variable's address. */
    std::set<std::pair<tree, const SourceLoop *>> stored;
    std::multimap<tree, SourceLoop *> address_copies;
    bool uses_errno = false;

    std::vector<MemoryAccess> accesses;      /* in the order of `blocks` */
    std::map<gimple *, size_t> first_access; /* a statement's others follow it */
    std::vector<Call> calls;
    std::vector<DescriptorStore> descriptor_stores;
    std::vector<ValueCheck> value_checks;
    std::vector<std::pair<gimple *, LoopHazard>> hazards; /* apart from those of calls */

    unsigned serial = 0;                         /* numbers the regions and the sites */
    tree base_frame = nullptr, ranges = nullptr; /* variables of the instrumentation */

    SourceLoop *home_of(const gimple *statement) const
    {
        return gimple_bb(statement) ? by_number[gimple_bb(statement)->loop_father->num] : nullptr;
    }
};

inline bool is_inside(const SourceLoop &loop, const gimple *statement)
{
    return gimple_bb(statement) && flow_bb_inside_loop_p(loop.loop, gimple_bb(statement));
}

inline unsigned depth_of(const SourceLoop *loop)
{
    return loop ? loop->depth : 0;
}

} // namespace deps
