/* Prints a patch of OpenMP directives for a database's parallel loops, and logs each choice. */
#include "query/loops.h"

#include "base/error.h"
#include "base/figure.h"
#include "base/log.h"
#include "base/output.h"
#include "depprof/openmp/plan.h"
#include "report/loops/loops.h"

static void tell(const Proposal *proposal, const char *outcome, const char *detail)
{
    g_autofree char *label = finding_label(proposal->finding);
    log_line("%s (%s): %s%s", label, figure_percent(proposal->finding->share, 1).text, outcome,
             detail ?: "");
}

static void tell_choice(const Proposal *proposal)
{
    if (proposal->refusal)
        tell(proposal, "parallel, but left alone: ", proposal->refusal);
    else
        tell(proposal, proposal->insertion.comment ? "gets a directive. " : "gets a directive",
             proposal->insertion.comment);
}

static void tell_trial(const Proposal *proposal, const Trial *trial)
{
    g_autofree char *times = g_strdup_printf(
        "it won %u of %u rounds, with a best of %s against %s%s%s", trial->speed.wins,
        trial->speed.rounds, figure_duration(trial->speed.after_ns).text,
        figure_duration(trial->speed.before_ns).text, proposal->insertion.comment ? ". " : "",
        proposal->insertion.comment ?: "");
    if (trial->outcome == TRIAL_KEPT)
        tell(proposal, "kept, with the same results: ", times);
    else if (trial->outcome == TRIAL_NO_FASTER)
        tell(proposal, "dropped as not clearly faster: ", times);
    else if (trial->outcome == TRIAL_UNBUILT)
        tell(proposal, "dropped: the build fails: ", trial->detail);
    else if (trial->outcome == TRIAL_UNCHANGED)
        tell(proposal, "dropped: the build ignores it", NULL);
    else
        tell(proposal, "dropped: the results differ: ", trial->detail);
    if (trial->outcome == TRIAL_DIFFERENT && proposal->insertion.comment)
        tell(proposal, "it reorders floating-point sums; --tolerance allows for rounding", NULL);
}

/* The largest that has not been seen, or NULL. It tells of the refused ones on the way. */
static Proposal *next_to_try(DirectivePlan *plan, GHashTable *seen)
{
    g_autoptr(GPtrArray) chosen = directive_plan_choose(plan);
    for (guint i = 0; i < chosen->len; i++) {
        Proposal *proposal = chosen->pdata[i];
        if (!g_hash_table_add(seen, proposal))
            continue;
        if (!proposal->refusal)
            return proposal;
        tell_choice(proposal);
    }
    return NULL;
}

/* The proposals that were tried; those that failed have a refusal. */
static GPtrArray *verify(DirectivePlan *plan, const VerifierOptions *options, GError **error)
{
    g_autoptr(GPtrArray) tried = g_ptr_array_new();
    g_autoptr(GHashTable) seen = g_hash_table_new(NULL, NULL);
    Proposal *proposal = next_to_try(plan, seen);
    if (!proposal)
        return g_steal_pointer(&tried);
    log_progress("building and running the unchanged program");
    g_autoptr(Verifier) verifier = verifier_open(options, error);
    if (!verifier)
        return NULL;
    verifier_tell_timings(verifier);
    bool is_always_ignored = true;
    for (; proposal; proposal = next_to_try(plan, seen)) {
        log_progress("trying %s:%u", proposal->name, proposal->finding->loop->id.place.line);
        g_ptr_array_add(tried, proposal);
        g_autoptr(GString) text = proposals_apply(tried, proposal);
        Trial trial;
        if (!scratch_tree_begin_trial(verifier->tree, proposal->name, text, error) ||
            !verifier_build(verifier, options->build, &trial, error) ||
            !verifier_judge(verifier, &trial, error))
            return NULL;
        tell_trial(proposal, &trial);
        g_free(trial.detail);
        proposal->refusal = trial.outcome == TRIAL_KEPT ? NULL : "it failed its trial";
        is_always_ignored &= trial.outcome == TRIAL_UNCHANGED;
    }
    if (!is_always_ignored)
        return g_steal_pointer(&tried);
    fail(error, "the --build command wrote no code for OpenMP; make it compile and link with "
                "-fopenmp, and keep its files below the current folder");
    return NULL;
}

static GPtrArray *choose(DirectivePlan *plan)
{
    GPtrArray *chosen = directive_plan_choose(plan);
    for (guint i = 0; i < chosen->len; i++)
        tell_choice(chosen->pdata[i]);
    return chosen;
}

static GHashTable *find_wanted(const Findings *findings, const GArray *places)
{
    GHashTable *wanted = g_hash_table_new(NULL, NULL);
    g_autoptr(GPtrArray) named = findings_named(findings, places, UINT32_MAX);
    for (guint i = 0; i < named->len; i++) {
        const Finding *finding = named->pdata[i];
        g_hash_table_add(wanted, (void *)finding);
        if (!finding_is_parallel(finding))
            tell(&(Proposal){.finding = finding}, "not parallel: ", finding->verdict->reason);
    }
    return wanted;
}

bool query_parallelize(const char *db, const GArray *places, const VerifierOptions *verification,
                       GError **error)
{
    g_autoptr(Findings) findings = query_load_findings(db, places, error);
    if (!findings)
        return false;
    g_autoptr(GHashTable) wanted = places->len > 0 ? find_wanted(findings, places) : NULL;
    g_autoptr(DirectivePlan) plan = directive_plan_new(findings, wanted);
    g_autoptr(GPtrArray) proposals =
        verification ? verify(plan, verification, error) : choose(plan);
    if (!proposals)
        return false;
    g_autoptr(GBytes) patch = g_string_free_to_bytes(proposals_patch(proposals));
    if (!output_write("-", patch, INPUTS(query_database(db)), error))
        return false;
    if (g_bytes_get_size(patch) == 0)
        log_line("the patch is empty; 'pathprof loops' shows what stops each loop");
    else
        log_line("the directives are right for the inputs that were profiled: review them, apply "
                 "the patch with 'git apply', and build with -fopenmp");
    return true;
}
