/* Finds what the profile says of the instructions that a statement became in the profiled build. */
#pragma once

#include "compiler/plugin/blocks.h"

extern "C" {
#include "compiler/profile/hint.h"
}

/* Whether -fplugin-arg-pathprof-hints=FILE was given, and has any. */
bool has_hints();

/*
 * These give the sum of the hints that fit, which has no runs if there is none. The first is for
 * the test that ends a block, whether the profiled build had a branch or moves for it.
 */
InstructionProfile hint_of_test(basic_block block);

/* Of the prefetches that the profiled build had for the load, or else of the load. */
InstructionProfile hint_of_scattered(gimple *load);

/* In bytes, or 0 if it has none. */
int stride_of(gimple *load);

/* False for a statement that reads no memory, or is a call. */
bool load_stalls(gimple *statement);

/* Of the moves of that kind that may have taken the place of the block's branch. */
InstructionProfile hint_of_moves(basic_block block, InstructionKind kind);

/* For -fopt-info. */
template <typename... Values>
static void report_at(gimple *statement, bool is_done, const char *format, Values... values)
{
    if (dump_enabled_p())
        dump_printf_loc(is_done ? MSG_OPTIMIZED_LOCATIONS : MSG_MISSED_OPTIMIZATION, statement,
                        format, values...);
}

inline int as_percent(double share)
{
    return (int)__builtin_round(100 * share);
}
