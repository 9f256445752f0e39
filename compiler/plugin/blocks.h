/*
 * What the passes for marks, counts and superblocks share. All three run where GCC's own profiles
 * are taken and read: after the early optimizations, and before the inlining that counts guide.
 */
#pragma once

#include "base/gcc/ssa_values.h"

/* GCC's headers must come in this order. */
/* clang-format off */
#include <tree-pass.h>
#include <context.h>
#include <cgraph.h>
#include <cfganal.h>
#include <tree-cfg.h>
#include <diagnostic-core.h>
/* clang-format on */

extern "C" {
#include "base/compare.h"
#include "binary/marks/name_hash.h"
#include "compiler/plugin/mark_routing.h"
#include "compiler/plugin/unit_hash.h"
}

struct MarkCountList : std::vector<MarkCount> {
    void sort_and_merge(); /* adds up the records that differ only in their counts */

    operator MarkCounts() const
    {
        return {data(), data() + size()};
    }
};

/* The current function, numbered in a way that is the same in each build of the same source. */
struct BlockNumbering {
    BlockNumbering();
    void list_edges(vec<FlowEdge> *edges) const; /* by number, and in the order of each block's */

    auto_vec<basic_block> blocks; /* by number */
    auto_vec<uint32_t> numbers;   /* by the block's index */
    auto_vec<gcall *> indirect_calls;
    FunctionKey key;
    FunctionKey profiled_key; /* the same, unless the source file was renamed or has a namesake */
    uint32_t shape;           /* a checksum that leaves out which functions it calls */
};

/* The hash of the source file of a static function; 0 for any other. */
uint32_t unit_of(tree function);

/* An inline function or a template. It may differ from file to file, by what was inlined into it.
 */
inline bool is_in_many_files(tree function)
{
    return DECL_COMDAT(function) || DECL_EXTERNAL(function);
}

/* The two hashes of SIGNATURE_NAMES. */
uint32_t bare_name_hash_of(tree function);
uint32_t file_name_hash_of(const char *path);

/* The name that the source had in the profiled build. */
const char *profiled_file_name();

/* By which the profile names it as the target of a call. */
uint32_t target_hash_of(tree function);

/* Of code that no sample showed. GCC would take a count of 0 for proof that it never runs. */
static const double UNSEEN_COUNT = OBSERVATION / 32.0;

/* By GCC's own rules, as one that aborts or calls a function declared cold. */
inline bool is_unlikely(basic_block block)
{
    return block->count == profile_count::zero();
}

double as_number(profile_count count);
profile_count as_count(double count);

/* What has any share at all is not rounded to "never". */
profile_probability as_probability(double share);
double share_of(edge way);

/* The file that -fplugin-arg-pathprof-OPTION names. A failure ends the compilation. */
const void *map_option_file(const char *option, size_t *size);

/* These read -fplugin-arg-pathprof-counts=FILE. */
uint64_t profile_peak();
double profile_weight();
MarkCounts all_mark_counts();
MarkCounts mark_counts_of_body(FunctionKey key);
MarkCounts mark_counts_of_name(tree function); /* whatever its body was */

/* Adds a pass that calls `visit` with each function that has a body as the current one. */
void add_pass_over_functions(const char *name, void (*visit)(), const char *neighbour,
                             pass_positioning_ops side, void (*finish)() = nullptr);
