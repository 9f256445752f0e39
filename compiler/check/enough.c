#include "compiler/check/enough.h"

#include "base/error.h"
#include "base/figure.h"

static Evidence evidence_of(const ModuleProfile *profile)
{
    Evidence evidence = {profile->samples, profile->is_exact, profile->cpu_seconds, 0, {0}};
    for (guint i = 0; i < profile->transfers->len; i++) {
        const TransferCount *counted = &g_array_index(profile->transfers, TransferCount, i);
        if (counted->transfer.from != OUTSIDE_MODULE)
            evidence_add(&evidence, (double)counted->count, profile->scale);
    }
    return evidence;
}

Adequacy profile_adequacy(const GPtrArray *modules)
{
    g_autofree Evidence *evidence = g_new(Evidence, modules->len);
    for (guint i = 0; i < modules->len; i++)
        evidence[i] = evidence_of(modules->pdata[i]);
    return adequacy_of(evidence, modules->len);
}

bool profile_require_enough(const GPtrArray *modules, GError **error)
{
    Adequacy adequacy = profile_adequacy(modules);
    /* A profile of loops alone has no counts to judge. */
    if (adequacy.is_useful || adequacy.is_empty)
        return true;
    return fail_code(error, ERROR_NOT_SAMPLED,
                     "a profile of %s is too thin to help a compiler; record at least %.0f times "
                     "as long, under the usual load, or give --force",
                     figure_counted(adequacy.samples, "sample").text, adequacy.factor);
}
