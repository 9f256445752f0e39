#include "recorder/summary.h"

#include <glib.h>
#include <sys/wait.h>

#include "base/counter_group.h"
#include "base/figure.h"

#define ONLY_64_BIT "only x86-64 code can be profiled, so build it with -m64"

enum {
    ENOUGH_SAMPLES = 20,      /* the first few only find code that has not been decoded yet */
    USUAL_SAMPLE_NS = 200000, /* what a sample costs the program, at worst */
};

char *summary_of_stored(const uint64_t *totals, const char *database)
{
    GString *text = g_string_new(NULL);
    g_string_printf(
        text, "stored %s edges from %s sample%s in %s", figure_count(totals[COUNTER_EDGES]).text,
        figure_count(totals[COUNTER_SAMPLES]).text, plural(totals[COUNTER_SAMPLES]), database);
    if (totals[COUNTER_OVERHEAD_NS])
        g_string_append_printf(
            text, " (%s of CPU time, %s overhead)", figure_duration(totals[COUNTER_CPU_NS]).text,
            figure_percent(totals[COUNTER_OVERHEAD_NS], totals[COUNTER_CPU_NS]).text);
    Counter cause = counters_largest(totals, COUNTER_GROUP_LOST);
    uint64_t lost = counters_sum(totals, COUNTER_GROUP_LOST);
    if (lost)
        g_string_append_printf(text, "; %s lost", figure_count(lost).text);
    if (lost * 20 > totals[COUNTER_SAMPLES])
        g_string_append_printf(text, " (%s %s)", figure_count(totals[cause]).text,
                               counter_info[cause].description);
    return g_string_free(text, FALSE);
}

char *summary_of_dropped_branches(const uint64_t *totals)
{
    GString *text = g_string_new(NULL);
    for (Counter cause = COUNTER_CUT_EMPTY_BRANCH; cause <= COUNTER_CUT_MISFIT_BRANCH; cause++)
        if (totals[cause])
            g_string_append_printf(text, "%s%s %s", text->len ? "; " : "",
                                   figure_count(totals[cause]).text,
                                   counter_info[cause].description);
    return g_string_free(text, FALSE);
}

/* Each explain_ function says why no edge was found. This one is NULL unless the counters tell. */
static char *explain_samples(const uint64_t *totals)
{
    uint64_t lost = counters_sum(totals, COUNTER_GROUP_LOST), kept = totals[COUNTER_SAMPLES];
    g_autofree char *dropped = summary_of_dropped_branches(totals);
    if (kept > lost && *dropped)
        return g_strdup_printf("%s samples showed no path (%s)", figure_count(kept).text, dropped);
    Counter cause =
        counters_largest(totals, kept > lost ? COUNTER_GROUP_ENDED : COUNTER_GROUP_LOST);
    if (cause == COUNTER_COUNT || cause == COUNTER_ENDED_NOT_DECODED ||
        cause == COUNTER_LOST_NOT_DECODED)
        return NULL;
    if (kept > lost)
        return g_strdup_printf("no sample reached a branch that decides anything (%s of %s: %s)",
                               figure_count(totals[cause]).text, figure_count(kept).text,
                               counter_info[cause].description);
    return g_strdup_printf("%s of %s samples were lost (%s)%s", figure_count(totals[cause]).text,
                           figure_count(kept + lost).text, counter_info[cause].description,
                           cause == COUNTER_LOST_NOT_64_BIT ? "; " ONLY_64_BIT : "");
}

static char *explain_exact_trace(const uint64_t *totals, int wait_status)
{
    if (totals[COUNTER_LOST_NOT_64_BIT])
        return g_strdup("the program is 32-bit code, so it ran untraced; " ONLY_64_BIT);
    if (totals[COUNTER_LOST_UNTRACEABLE])
        return g_strdup("the program is set-id, has capabilities or cannot be read, so it ran "
                        "untraced; record a plain copy of it");
    if (!totals[COUNTER_SAMPLES] && wait_status != 0)
        return g_strdup("the program, or Valgrind, failed before the first branch");
    return g_strdup("the program ran no branch that decides anything, in code that has a file");
}

/* For a program that ran for long enough to be sampled. */
static char *explain_long_run(const uint64_t *totals, const RecordedProcess *process)
{
    int64_t seen_ns = totals[COUNTER_CPU_NS],
            used_ns = MAX(process->user_ns + process->system_ns, seen_ns);
    uint64_t samples = totals[COUNTER_SAMPLES] + counters_sum(totals, COUNTER_GROUP_LOST);
    if (seen_ns < used_ns / 4)
        return g_strdup_printf("the source saw only %s of the program's %s of CPU time, as happens "
                               "with lbr or stop when a program gains rights at exec, or runs in "
                               "many brief processes; use --source lookahead, or --pid",
                               figure_duration(seen_ns).text, figure_duration(used_ns).text);
    if (process->system_ns > 3 * process->user_ns)
        return g_strdup_printf("the program spent %s of its %s of CPU time in the kernel, which is "
                               "not sampled; give it more work of its own, or raise --overhead",
                               figure_duration(process->system_ns).text,
                               figure_duration(used_ns).text);
    if (samples >= ENOUGH_SAMPLES)
        return g_strdup_printf("none of %s samples came after its code was decoded, and reached a "
                               "branch that decides anything; give each process more work",
                               figure_count(samples).text);
    return g_strdup_printf("the program's %s of CPU time went to the kernel, or to threads and "
                           "processes that each ended before a sample was due; raise --overhead",
                           figure_duration(used_ns).text);
}

static char *explain_short_run(int64_t cpu_ns, const RecordedProcess *process)
{
    if (process->wait_status != 0)
        return g_strdup_printf("%s after %s of CPU time, which is too short to sample",
                               WIFSIGNALED(process->wait_status) ? "a signal ended the program"
                                                                 : "the program failed",
                               figure_duration(cpu_ns).text);
    if (process->was_attached)
        return g_strdup_printf("the process used only %s of CPU time, which is too short to "
                               "sample; record it while it is busy, or for longer",
                               figure_duration(cpu_ns).text);
    return g_strdup_printf(
        "the program was too short to sample, with %s of CPU time; give it more "
        "work, or raise --overhead. If it starts a daemon, record that with --pid",
        figure_duration(cpu_ns).text);
}

char *summary_of_empty_recording(const uint64_t *totals, const RecordedProcess *process)
{
    int64_t cpu_ns = MAX(process->user_ns + process->system_ns, (int64_t)totals[COUNTER_CPU_NS]);
    g_autofree char *cause = process->is_exact ? explain_exact_trace(totals, process->wait_status)
                                               : explain_samples(totals);
    if (!cause)
        cause = cpu_ns * process->overhead >= ENOUGH_SAMPLES * USUAL_SAMPLE_NS
                    ? explain_long_run(totals, process)
                    : explain_short_run(cpu_ns, process);
    return g_strconcat("nothing was recorded: ", cause, NULL);
}
