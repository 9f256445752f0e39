#include "report/adequacy.h"

#include "base/clock.h"
#include "base/figure.h"

static char *describe_remedy(Adequacy adequacy)
{
    g_autofree char *factor =
        g_strdup_printf("%s %.*f times as long", adequacy.is_useful ? "about" : "at least",
                        adequacy.factor < 3 ? 1 : 0, adequacy.factor);
    if (adequacy.more_cpu_seconds <= 0)
        return g_strdup_printf("Record %s in all.", factor);
    uint64_t ns = (uint64_t)(adequacy.more_cpu_seconds * NS_PER_SECOND);
    return g_strdup_printf("Record %s in all: another %s of CPU time, at the same overhead.",
                           factor, figure_duration(ns).text);
}

char *adequacy_describe(Adequacy adequacy)
{
    if (adequacy.is_empty)
        return g_strdup("The profile has no samples. Record the program under its usual load.");
    if (adequacy.is_exact)
        return g_strdup("The profile is good enough for a compiler: it is exact.");
    g_autofree char *remedy = adequacy.is_enough ? NULL : describe_remedy(adequacy);
    return g_strdup_printf(
        "The profile is %s a compiler. An estimated %s of the branches that ran were seen fewer "
        "than %d times, and up to %.0f%% is good.%s%s",
        adequacy.is_enough   ? "good enough for"
        : adequacy.is_useful ? "not yet good enough for"
                             : "too thin to help",
        figure_share(adequacy.thin_share).text, TRUSTED_OBSERVATIONS, 100 * MOST_THIN_SHARE,
        remedy ? " " : "", remedy ?: "");
}

void adequacy_put_json(json_object *object, Adequacy adequacy)
{
    g_autofree char *text = adequacy_describe(adequacy);
    json_put_flag(object, "enough", adequacy.is_enough);
    json_put_flag(object, "useful", adequacy.is_useful);
    json_put_flag(object, "exact", adequacy.is_exact);
    json_put_count(object, "samples", adequacy.samples);
    json_put_number(object, "thin_share", adequacy.thin_share);
    if (!adequacy.is_enough && !adequacy.is_empty) {
        json_put_number(object, "record_factor", adequacy.factor);
        if (adequacy.more_cpu_seconds > 0)
            json_put_number(object, "more_cpu_seconds", adequacy.more_cpu_seconds);
    }
    json_put_text(object, "verdict", text);
}
