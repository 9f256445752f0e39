#include "compiler/profile/count_summary.h"

#include "base/compare.h"

CountSummary count_summary_new(void)
{
    return (CountSummary){.counts = g_array_new(FALSE, FALSE, sizeof(uint64_t))};
}

void count_summary_clear(CountSummary *summary)
{
    g_clear_pointer(&summary->counts, g_array_unref);
}

void count_summary_add(CountSummary *summary, const FunctionInstance *instance)
{
    if (instance->is_context)
        return;
    summary->is_sorted = false;
    for (guint i = 0; i < instance->lines->len; i++) {
        uint64_t count = g_array_index(instance->lines, LineCount, i).count;
        g_array_append_val(summary->counts, count);
        summary->total = count_add(summary->total, count);
    }
    for (guint i = 0; i < instance->inlined->len; i++)
        count_summary_add(summary, instance->inlined->pdata[i]);
}

CountCutoff count_summary_cutoff(CountSummary *summary, uint32_t share)
{
    if (!summary->is_sorted)
        g_array_sort(summary->counts, by_first_address);
    summary->is_sorted = true;
    uint64_t wanted = (unsigned __int128)summary->total * share / SUMMARY_WHOLE, sum = 0;
    CountCutoff cutoff = {0};
    for (guint i = summary->counts->len; i-- > 0; cutoff.number++) {
        uint64_t count = g_array_index(summary->counts, uint64_t, i);
        if (sum >= wanted && count != cutoff.least)
            break;
        cutoff.least = count;
        sum = count_add(sum, count);
    }
    return cutoff;
}
