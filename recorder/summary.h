/* What the counters of a recording or an import come to, in a sentence. The caller frees each. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

char *summary_of_stored(const uint64_t *totals, const char *database);
/* "" if no branch was dropped. */
char *summary_of_dropped_branches(const uint64_t *totals);

typedef struct {
    bool was_attached; /* it was already running, so we know nothing of its end */
    int wait_status;
    bool is_exact; /* every branch was traced */
    double overhead;
    int64_t user_ns, system_ns; /* of a command and the children that it waited for, or 0 */
} RecordedProcess;

/* The likeliest reason why no edge was found, and what would help. */
char *summary_of_empty_recording(const uint64_t *totals, const RecordedProcess *process);
