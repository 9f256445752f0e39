/* What a recording's counters come to, in a sentence. The caller frees each. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

char *outcome_progress(const uint64_t *totals, int64_t elapsed_ns);
char *outcome_summary(const uint64_t *totals, const char *database);

typedef enum {
    ENDING_EXITED,
    ENDING_FAILED,
    ENDING_KILLED,
    ENDING_DETACHED, /* from a process that was already running */
} Ending;

typedef struct {
    Ending ending;
    bool is_complete; /* the source takes every branch, not samples */
    double overhead;
    int64_t user_ns, system_ns; /* of a command and the children that it waited for, or 0 */
} Circumstances;

char *outcome_why_empty(const uint64_t *totals, const Circumstances *run);
/* "" if none was. */
char *outcome_dropped_branches(const uint64_t *totals);
