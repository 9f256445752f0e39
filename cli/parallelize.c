#include <stdio.h>
#include <stdlib.h>

#include "base/error.h"
#include "base/figure.h"
#include "base/log.h"
#include "base/output.h"
#include "base/path.h"
#include "base/signals.h"
#include "cli/loops_query.h"
#include "depprof/openmp/plan.h"
#include "depprof/openmp/verify/verifier.h"
#include "report/loops.h"

enum {
    MAX_TOLD_TIMINGS = 5,
};

static const Command command;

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
        "it won %u of %u rounds, with a best of %s against %s%s%s", trial->wins, trial->rounds,
        figure_duration(trial->after_ns).text, figure_duration(trial->before_ns).text,
        proposal->insertion.comment ? ". " : "", proposal->insertion.comment ?: "");
    if (trial->outcome == TRIAL_KEPT)
        tell(proposal, "kept, with the same results: ", times);
    else if (trial->outcome == TRIAL_NO_FASTER)
        tell(proposal, "dropped as not clearly faster: ", times);
    else if (trial->outcome == TRIAL_UNBUILT)
        tell(proposal, "dropped: the build fails: ", trial->detail);
    else if (trial->outcome == TRIAL_WITHOUT_THREADS)
        tell(proposal, "dropped: the build ignores it", NULL);
    else
        tell(proposal, "dropped: the results differ: ", trial->detail);
    if (trial->outcome == TRIAL_DIFFERENT && proposal->insertion.comment)
        tell(proposal, "it reorders floating-point sums; --tolerance allows for rounding", NULL);
}

static void tell_timings(const Verifier *verifier)
{
    g_autoptr(GPtrArray) timings = verifier_timings(verifier);
    for (guint i = 0; i < MIN(timings->len, MAX_TOLD_TIMINGS); i++)
        log_line("not comparing %s", (const char *)timings->pdata[i]);
    if (timings->len > MAX_TOLD_TIMINGS)
        log_line("nor %u more of the kind", timings->len - MAX_TOLD_TIMINGS);
}

/* The largest that has not been seen, or NULL. It tells of the refused ones on the way. */
static Proposal *next_to_try(Plan *plan, GHashTable *seen)
{
    g_autoptr(GPtrArray) chosen = plan_choose(plan);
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

static bool try_each(Verifier *verifier, Plan *plan, Proposal *proposal, GHashTable *seen,
                     GPtrArray *kept, GError **error)
{
    log_progress("building and running the unchanged program");
    if (!verifier_begin(verifier, error))
        return false;
    tell_timings(verifier);
    bool is_always_ignored = true;
    for (; proposal; proposal = next_to_try(plan, seen)) {
        log_progress("trying %s:%u", proposal->name, proposal->finding->loop->id.place.line);
        g_ptr_array_add(kept, proposal);
        g_autoptr(GString) text = proposals_apply(kept, proposal);
        Trial trial;
        if (!verifier_try(verifier, proposal->name, text, &trial, error))
            return false;
        log_progress_clear();
        tell_trial(proposal, &trial);
        g_free(trial.detail);
        proposal->refusal = trial.outcome == TRIAL_KEPT ? NULL : "it failed its trial";
        is_always_ignored &= trial.outcome == TRIAL_WITHOUT_THREADS;
    }
    return !is_always_ignored ||
           fail(error, "the --build command wrote no code for OpenMP; make it compile and link "
                       "with -fopenmp, and keep its files below the current folder");
}

/* Dies by a signal that came meanwhile, once the copies are removed. */
static GPtrArray *verify(Plan *plan, const VerifierOptions *options, GError **error)
{
    g_autoptr(GPtrArray) tried = g_ptr_array_new();
    g_autoptr(GHashTable) seen = g_hash_table_new(NULL, NULL);
    Proposal *first = next_to_try(plan, seen);
    if (!first)
        return g_steal_pointer(&tried);
    Verifier *verifier = verifier_open(options, error);
    bool is_done = verifier && try_each(verifier, plan, first, seen, tried, error);
    int signal = verifier ? verifier_signal(verifier) : 0;
    verifier_close(verifier);
    log_progress_clear();
    if (signal)
        exit(signals_die_by(signal));
    return is_done ? g_steal_pointer(&tried) : NULL;
}

static GPtrArray *choose(Plan *plan)
{
    GPtrArray *chosen = plan_choose(plan);
    for (guint i = 0; i < chosen->len; i++)
        tell_choice(chosen->pdata[i]);
    return chosen;
}

static GHashTable *find_wanted(const Findings *findings, const GArray *places)
{
    GHashTable *wanted = g_hash_table_new(NULL, NULL);
    for (guint i = 0; i < findings->ranked->len; i++) {
        const Finding *finding = finding_at(findings, i);
        if (!loop_is_named(finding->loop, places))
            continue;
        g_hash_table_add(wanted, (void *)finding);
        if (!finding_is_parallel(finding))
            tell(&(Proposal){.finding = finding}, "not parallel: ", finding->verdict->reason);
    }
    return wanted;
}

static bool parallelize(const QueryOptions *query, const GArray *places,
                        const VerifierOptions *verification, GError **error)
{
    g_autoptr(Findings) findings = query_findings(query, error);
    if (!findings || !loops_check_named(findings->loops, places, error))
        return false;
    g_autoptr(GHashTable) wanted = places->len > 0 ? find_wanted(findings, places) : NULL;
    g_autoptr(Plan) plan = plan_new(findings, wanted);
    g_autoptr(GPtrArray) proposals =
        verification ? verify(plan, verification, error) : choose(plan);
    if (!proposals)
        return false;
    g_autoptr(GBytes) patch = g_string_free_to_bytes(proposals_patch(proposals));
    if (!output_write("-", patch, INPUTS(query_database(query)), error))
        return false;
    if (g_bytes_get_size(patch) == 0)
        log_line("the patch is empty; 'pathprof loops' shows what stops each loop");
    else
        log_line("the directives are right for the inputs that were profiled: review them, apply "
                 "the patch with 'git apply', and build with -fopenmp");
    return true;
}

static const char *misuse_of(bool verifies, VerifierOptions *options, const char *tolerance)
{
    if (!verifies)
        return options->build || options->run || tolerance
                   ? "--build, --run and --tolerance go with --verify"
                   : NULL;
    if (!options->build || !*options->build || !options->run || !*options->run)
        return "--verify needs a --build command, with -fopenmp, and a --run command";
    char *end = NULL;
    options->tolerance = tolerance ? g_ascii_strtod(tolerance, &end) : 0;
    if (tolerance &&
        (end == tolerance || *end || !(options->tolerance >= 0 && options->tolerance < 1)))
        return "--tolerance takes a relative error below 1, such as 1e-9";
    return NULL;
}

static int run(int argc, char **argv)
{
    g_auto(QueryOptions) query = {0};
    g_auto(GStrv) named = NULL;
    g_autofree char *build = NULL, *run_command = NULL, *tolerance = NULL;
    gboolean verifies = FALSE;
    const GOptionEntry entries[] = {
        FLAG_OPTION("verify", &verifies, "Keep the directives that are right and faster on a copy"),
        TEXT_OPTION("build", &build, "With --verify: builds the program with OpenMP", "COMMAND"),
        TEXT_OPTION("run", &run_command, "With --verify: runs it", "COMMAND"),
        TEXT_OPTION("tolerance", &tolerance,
                    "With --verify: the relative error that numbers may have", "1e-9"),
        LOOP_OPTION(&named, "Take only this loop, however small; may be repeated"),
        QUERY_DATABASE_OPTION(query),
        G_OPTION_ENTRY_NULL,
    };
    if (!command_parse(&command, entries, &argc, &argv) || !query_options_check(&command, &query))
        return EXIT_USAGE;
    VerifierOptions verification = {path_here(), build, run_command, 0};
    const char *misuse = misuse_of(verifies, &verification, tolerance);
    if (misuse)
        return command_misused(&command, "%s", misuse);
    g_autoptr(GArray) places = loop_option_parse(&command, named);
    if (!places)
        return EXIT_USAGE;
    g_autoptr(GError) error = NULL;
    return parallelize(&query, places, verifies ? &verification : NULL, &error)
               ? EXIT_SUCCESS
               : command_failed(error);
}

static const Command command = {
    .name = "parallelize",
    .summary = "Print a patch that adds OpenMP directives to parallel loops",
    .example =
        "pathprof parallelize --verify --build 'make CFLAGS=\"-O2 -fopenmp\"' --run ./app >p.diff",
    .run = run,
};
REGISTER_COMMAND(command);
