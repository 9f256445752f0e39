#include "report/status/status.h"

#include <string.h>

#include "base/compare.h"
#include "base/counter_group.h"
#include "base/figure.h"

static void module_share_clear(void *share)
{
    module_free(((ModuleShare *)share)->module);
}

Status *status_new(const char *database, uint64_t bytes)
{
    Status *status = g_new(Status, 1);
    *status = (Status){database, bytes, g_array_new(FALSE, FALSE, sizeof(Recording)),
                       g_array_new(FALSE, FALSE, sizeof(ModuleShare)), .counters = {0}};
    g_array_set_clear_func(status->modules, module_share_clear);
    return status;
}

void status_free(Status *status)
{
    if (!status)
        return;
    g_array_unref(status->recordings);
    g_array_unref(status->modules);
    g_clear_pointer(&status->endings, g_array_unref);
    g_clear_pointer(&status->loop_runs, g_array_unref);
    g_free(status);
}

void status_add_recording(Status *status, const Recording *recording)
{
    g_array_append_vals(status->recordings, recording, 1);
    for (int counter = 0; counter < COUNTER_COUNT; counter++)
        status->counters[counter] += recording->counters[counter];
}

static int compare_shares(const void *left, const void *right)
{
    const ModuleShare *a = left, *b = right;
    return strcmp(a->weighting, b->weighting) ?: COMPARE(b->share, a->share);
}

void status_add_modules(Status *status, const Profile *profile, const char *weighting)
{
    g_autofree Tally *tallies = g_new0(Tally, profile->modules->len + 1);
    double total = 0;
    for (guint i = 0; i < profile->transfers->len; i++) {
        const Transfer *transfer = &g_array_index(profile->transfers, Transfer, i);
        const Tally *tally = &g_array_index(profile->transfer_tallies, Tally, i);
        if (!transfer_is_edge(transfer))
            continue;
        tallies[code_module(transfer->from)].count += tally->count;
        tallies[code_module(transfer->from)].weight += tally->weight;
        total += tally->weight;
    }
    for (guint i = 0; i < profile->modules->len; i++) {
        const Module *module = profile->modules->pdata[i];
        ModuleShare share = {module_copy(module), weighting, tallies[i].count,
                             total > 0 ? MIN(tallies[i].weight / total, 1) : 0};
        g_array_append_val(status->modules, share);
    }
    g_array_sort(status->modules, compare_shares);
}

static const char **distinct_values(const Status *status, size_t field_offset)
{
    const char **values = g_new0(const char *, status->recordings->len + 1);
    size_t count = 0;
    for (guint i = 0; i < status->recordings->len; i++) {
        const char *value = G_STRUCT_MEMBER(
            const char *, &g_array_index(status->recordings, Recording, i), field_offset);
        if (!g_strv_contains(values, value))
            values[count++] = value;
    }
    return values;
}

const char **status_sources(const Status *status)
{
    return distinct_values(status, offsetof(Recording, source));
}

const char **status_weightings(const Status *status)
{
    return distinct_values(status, offsetof(Recording, weighting));
}

char *counters_explain_emptiness(const uint64_t *counters)
{
    uint64_t kept = counters[COUNTER_SAMPLES], lost = counters_sum(counters, COUNTER_GROUP_LOST);
    if (counters[COUNTER_CUT_UNREAD_BRANCH] > 0)
        return g_strdup("the import lacked the binaries, or its stacks were filtered; import again "
                        "with --binary, from 'perf record -j any,u'");
    if (lost > kept) {
        Counter cause = counters_largest(counters, COUNTER_GROUP_LOST);
        return g_strdup_printf("%s sample%s lost (%s: %s)%s", figure_count(lost).text,
                               lost == 1 ? " was" : "s were", figure_count(counters[cause]).text,
                               counter_info[cause].description,
                               cause == COUNTER_LOST_NOT_DECODED ? "; record a longer run" : "");
    }
    if (kept > 0) {
        Counter cause = counters_largest(counters, COUNTER_GROUP_ENDED);
        return g_strdup_printf("every sample ended before its first edge (%s); record a longer run",
                               cause == COUNTER_COUNT ? "no cause was recorded"
                                                      : counter_info[cause].description);
    }
    return g_strdup_printf("the program used %s of CPU time, and no sample fell in its own code; "
                           "record a longer or busier run",
                           figure_duration(counters[COUNTER_CPU_NS]).text);
}
