/* Which events of Intel and AMD processors count retired branches. */
#include "collector/perf/pmu.h"

#include <string.h>

bool event_counts_branches(const struct perf_event_attr *attributes)
{
    enum {
        BRANCHES = 0xc4,         /* on Intel and AMD, whatever the unit mask */
        AMD_ALL_BRANCHES = 0xc2, /* Intel's 0xc2 counts micro-ops, and needs a unit mask */
    };
    if (attributes->type == PERF_TYPE_HARDWARE)
        return (uint32_t)attributes->config == PERF_COUNT_HW_BRANCH_INSTRUCTIONS;
    return (attributes->type == PERF_TYPE_RAW || attributes->type >= PERF_TYPE_MAX) &&
           ((uint8_t)attributes->config == BRANCHES || attributes->config == AMD_ALL_BRANCHES);
}

/* perf's and libpfm4's names for retired branches. Mispredicted or speculated ones are others. */
static bool names_branches(const char *term)
{
    static const char *const names[] = {"branches",
                                        "branch-instructions",
                                        "branch-brs",
                                        "taken-branches",
                                        "br_inst_retired",
                                        "branch_instructions_retired",
                                        "perf_count_hw_branch_instructions",
                                        "ex_ret_brn",
                                        "ex_ret_brn_tkn",
                                        "retired_branch_instructions",
                                        "retired_taken_branch_instructions",
                                        NULL};
    return g_strv_contains(names, term);
}

static bool read_value(const char *term, const char *prefix, unsigned base, uint64_t *value)
{
    if (!g_str_has_prefix(term, prefix))
        return false;
    char *end = NULL;
    *value = g_ascii_strtoull(term + strlen(prefix), &end, base);
    return !*end;
}

/* Such as branches:u, cpu_core/br_inst_retired.near_taken/, r20c4 or cpu/event=0xc4,umask=0x20/. */
bool event_name_counts_branches(const char *name, size_t length)
{
    enum {
        UNIT_MASK_SHIFT = 8,
    };
    g_autofree char *text = g_ascii_strdown(name, (gssize)length);
    struct perf_event_attr event = {.type = PERF_TYPE_RAW};
    for (char *rest = text, *term; (term = strsep(&rest, "/,:."));) {
        uint64_t value = 0;
        if (names_branches(term))
            return true;
        if (read_value(term, "r", 16, &value) || read_value(term, "0x", 16, &value) ||
            read_value(term, "config=", 0, &value) || read_value(term, "event=", 0, &value))
            event.config |= value;
        else if (read_value(term, "umask=", 0, &value))
            event.config |= value << UNIT_MASK_SHIFT;
    }
    return event_counts_branches(&event);
}
