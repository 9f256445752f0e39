/* Which counts are hot, as LLVM decides it: by the share of all counts that are at least as high.
 */
#pragma once

#include "compiler/profile/function_instance.h"

enum {
    SUMMARY_WHOLE = 1000000, /* shares are parts of this */
    SUMMARY_HOT = 990000,
};

typedef struct {
    GArray *counts; /* uint64_t */
    uint64_t total;
    bool is_sorted;
} CountSummary;

CountSummary count_summary_new(void);
void count_summary_clear(CountSummary *summary);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(CountSummary, count_summary_clear)

/* Adds each line of the tree, but not those of contexts, which their functions hold too. */
void count_summary_add(CountSummary *summary, const FunctionInstance *instance);

/* The highest counts that together make up a share. */
typedef struct {
    uint64_t least, number;
} CountCutoff;

CountCutoff count_summary_cutoff(CountSummary *summary, uint32_t share);
