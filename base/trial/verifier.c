#include "base/trial/verifier.h"

#include "base/clock.h"
#include "base/error.h"
#include "base/log.h"

enum {
    SERIAL_RUNS = 3,
    /* These make timings differ, also those that are printed with few digits. */
    SLOWED_RUNS = 2,
    MAX_TOLD_TIMINGS = 5,
    /* A run that takes this many times as long as the unchanged one, and more, is taken to hang. */
    HANG_FACTOR = 10,
    HANG_SECONDS = 30,
};

void verifier_close(Verifier *verifier)
{
    if (!verifier)
        return;
    results_free(verifier->expected);
    scratch_tree_close(verifier->tree);
    g_free(verifier);
}

static Results *run(Verifier *verifier, TreeCopy copy, unsigned threads, bool is_slowed,
                    GError **error)
{
    TrialRun trial_run = {verifier->options->run, threads, verifier->limit_ns, is_slowed};
    return scratch_tree_run(verifier->tree, copy, &trial_run, error);
}

static bool run_unchanged(Verifier *verifier, GPtrArray *runs, GError **error)
{
    while (runs->len < SERIAL_RUNS + SLOWED_RUNS) {
        Results *results = run(verifier, COPY_BASELINE, 0, runs->len >= SERIAL_RUNS, error);
        if (!results)
            return false;
        g_ptr_array_add(runs, results);
        if (runs->len == 1 && results->wait_status != 0)
            return fail(error,
                        "the --run command fails before any change (%s); it runs in a copy of this "
                        "folder, with no standard input",
                        results->complaint);
        if (runs->len == SERIAL_RUNS)
            verifier->limit_ns = HANG_FACTOR * results->elapsed_ns + HANG_SECONDS * NS_PER_SECOND;
    }
    return true;
}

/* Only the unchanged program says what may vary: a data race makes a result vary too. */
static bool learn_results(Verifier *verifier, GError **error)
{
    g_autoptr(GPtrArray) runs = g_ptr_array_new_with_free_func((GDestroyNotify)results_free);
    if (!run_unchanged(verifier, runs, error))
        return false;
    results_learn_timings(runs);
    for (int i = 1; i < SERIAL_RUNS; i++) {
        g_autofree char *difference = results_difference(runs->pdata[0], runs->pdata[i], 0);
        if (difference)
            return fail(error,
                        "two runs of the unchanged program differ: %s; fix its seed, or filter "
                        "that out in the --run command",
                        difference);
    }
    verifier->expected = g_ptr_array_steal_index(runs, 0);
    return verifier->expected->has_more_than_timings ||
           fail(error, "the --run command prints and writes no result to compare; make it print "
                       "one, such as a checksum");
}

static bool build_unchanged(Verifier *verifier, GError **error)
{
    TrialBuild build;
    if (!scratch_tree_build(verifier->tree, COPY_BASELINE, verifier->options->build, &build, error))
        return false;
    g_autofree char *failure = build.failure;
    return !failure ||
           fail(error,
                "the --build command fails before any change (%s); it runs in a copy of this "
                "folder, which must hold all that it names by a relative path",
                failure);
}

Verifier *verifier_open(const VerifierOptions *options, GError **error)
{
    g_autoptr(Verifier) verifier = g_new(Verifier, 1);
    *verifier = (Verifier){options, scratch_tree_open(options->folder, error), .expected = NULL};
    return verifier->tree && build_unchanged(verifier, error) && learn_results(verifier, error)
               ? g_steal_pointer(&verifier)
               : NULL;
}

/* Sets the trial's detail if the results differ. */
static bool run_trial(Verifier *verifier, unsigned threads, Trial *trial, int64_t *elapsed_ns,
                      GError **error)
{
    g_autoptr(Results) results = run(verifier, COPY_TRIAL, threads, false, error);
    if (!results)
        return false;
    *elapsed_ns = results->elapsed_ns;
    trial->detail =
        *elapsed_ns >= verifier->limit_ns
            ? g_strdup("the run did not end")
            : results_difference(verifier->expected, results, verifier->options->tolerance);
    return true;
}

/* The trial and the baseline take turns, so that changes in the machine's load affect both. */
static bool compare_speed(Verifier *verifier, Trial *trial, GError **error)
{
    SpeedVerdict verdict = SPEED_UNDECIDED;
    while (verdict == SPEED_UNDECIDED) {
        int64_t after_ns = 0;
        if (!run_trial(verifier, 0, trial, &after_ns, error))
            return false;
        if (trial->detail)
            return true;
        g_autoptr(Results) results = run(verifier, COPY_BASELINE, 0, false, error);
        if (!results)
            return false;
        verdict = speed_test_add(&trial->speed, results->elapsed_ns, after_ns);
    }
    trial->outcome = verdict == SPEED_FASTER ? TRIAL_KEPT : TRIAL_NO_FASTER;
    return true;
}

bool verifier_build(Verifier *verifier, const char *command, Trial *trial, GError **error)
{
    TrialBuild build;
    if (!scratch_tree_build(verifier->tree, COPY_TRIAL, command, &build, error))
        return false;
    *trial = (Trial){build.failure ? TRIAL_UNBUILT : TRIAL_BUILT, .detail = build.failure};
    if (!build.failure && verifier->options->adds_threads && !build.uses_openmp)
        trial->outcome = TRIAL_UNCHANGED;
    return true;
}

bool verifier_judge(Verifier *verifier, Trial *trial, GError **error)
{
    if (trial->outcome != TRIAL_BUILT)
        return true;
    trial->outcome = TRIAL_DIFFERENT;
    bool adds_threads = verifier->options->adds_threads;
    /*
     * The first run is not timed, since it fills the caches. With more threads than cores, the
     * iterations are split differently, and races show more.
     */
    int64_t elapsed_ns = 0;
    if (!run_trial(verifier, adds_threads ? g_get_num_processors() + 3 : 0, trial, &elapsed_ns,
                   error) ||
        (!trial->detail && !compare_speed(verifier, trial, error)))
        return false;
    return trial->outcome != TRIAL_KEPT || scratch_tree_keep_trial(verifier->tree, error);
}

void verifier_tell_timings(const Verifier *verifier)
{
    const GPtrArray *timings = verifier->expected->timings;
    for (guint i = 0; i < MIN(timings->len, MAX_TOLD_TIMINGS); i++)
        log_line("not comparing %s", (const char *)timings->pdata[i]);
    if (timings->len > MAX_TOLD_TIMINGS)
        log_line("nor %u more of the kind", timings->len - MAX_TOLD_TIMINGS);
}
