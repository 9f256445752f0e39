/* Finds what the profile says of the instructions that a statement became in the profiled build. */
#pragma once

#include "compiler/plugin/blocks.h"

extern "C" {
#include "compiler/profile/hint.h"
}

/* Whether -fplugin-arg-pathprof-hints=FILE was given, and has any. */
bool has_hints();

/* The sum of those of that kind on the line; with no runs if there is none. */
InstructionProfile hint_at(location_t location, InstructionKind kind, unsigned size = 0);

/* Of the load, or else of the prefetch that the profiled build had for it. */
InstructionProfile hint_of_load(gimple *load, unsigned size = 0);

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
