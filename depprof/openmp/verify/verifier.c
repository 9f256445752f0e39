#include "depprof/openmp/verify/verifier.h"

#include "base/clock.h"
#include "base/error.h"
#include "base/exit_status.h"
#include "depprof/openmp/verify/workshop.h"

/* A change must win by this much, and a clear win ends its trial early. */
#define LEAST_GAIN 1.02
#define CLEAR_GAIN 1.10

enum {
    SERIAL_RUNS = 3,
    /* These make timings differ, also those that are printed with few digits. */
    SLOWED_RUNS = 2,
    LEAST_ROUNDS = 3,
    MOST_ROUNDS = 9,
    MOST_LOSSES = 2,
    /* A run that takes this many times as long as the unchanged one, and more, is taken to hang. */
    PATIENCE = 10,
    PATIENCE_SECONDS = 30,
};

struct Verifier {
    const VerifierOptions *options;
    Workshop *workshop;
    Results *expected;
    int64_t limit_ns;
};

Verifier *verifier_open(const VerifierOptions *options, GError **error)
{
    Workshop *workshop = workshop_open(options->folder, error);
    if (!workshop)
        return NULL;
    Verifier *verifier = g_new(Verifier, 1);
    *verifier = (Verifier){options, workshop, .expected = NULL};
    return verifier;
}

void verifier_close(Verifier *verifier)
{
    if (!verifier)
        return;
    results_free(verifier->expected);
    workshop_close(verifier->workshop);
    g_free(verifier);
}

int verifier_signal(const Verifier *verifier)
{
    return workshop_signal(verifier->workshop);
}

GPtrArray *verifier_timings(const Verifier *verifier)
{
    return results_describe_timings(verifier->expected);
}

static Results *run(Verifier *verifier, Copy copy, unsigned threads, bool is_slowed, GError **error)
{
    RunOrder order = {verifier->options->run, threads, verifier->limit_ns, is_slowed};
    return workshop_run(verifier->workshop, copy, &order, error);
}

static bool run_unchanged(Verifier *verifier, GPtrArray *runs, GError **error)
{
    while (runs->len < SERIAL_RUNS + SLOWED_RUNS) {
        Results *results = run(verifier, COPY_KEPT, 0, runs->len >= SERIAL_RUNS, error);
        if (!results)
            return false;
        g_ptr_array_add(runs, results);
        if (runs->len == 1 && results_wait_status(results) != 0) {
            g_autofree char *ending = wait_status_describe(results_wait_status(results));
            return fail(error,
                        "the --run command fails before any change (%s); it runs in a copy of this "
                        "folder, with no standard input",
                        ending);
        }
        if (runs->len == SERIAL_RUNS)
            verifier->limit_ns =
                PATIENCE * results_elapsed_ns(results) + PATIENCE_SECONDS * NS_PER_SECOND;
    }
    return true;
}

/* Only the unchanged program says what may vary: a race makes a result vary too. */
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
    return !results_are_empty(verifier->expected) ||
           fail(error, "the --run command prints and writes no result to compare; make it print "
                       "one, such as a checksum");
}

bool verifier_begin(Verifier *verifier, GError **error)
{
    Build build;
    if (!workshop_build(verifier->workshop, COPY_KEPT, verifier->options->build, &build, error))
        return false;
    g_autofree char *complaint = build.complaint;
    if (complaint)
        return fail(error,
                    "the --build command fails before any change (%s); it runs in a copy of this "
                    "folder, which must hold all that it names by a relative path",
                    complaint);
    return learn_results(verifier, error);
}

/* Sets the trial's detail if the results differ. */
static bool run_trial(Verifier *verifier, unsigned threads, Trial *trial, int64_t *elapsed_ns,
                      GError **error)
{
    g_autoptr(Results) results = run(verifier, COPY_TRIAL, threads, false, error);
    if (!results)
        return false;
    *elapsed_ns = results_elapsed_ns(results);
    trial->detail =
        *elapsed_ns >= verifier->limit_ns
            ? g_strdup("the run did not end")
            : results_difference(verifier->expected, results, verifier->options->tolerance);
    return true;
}

/* The two take turns, so that a machine's moods fall on both. */
static bool race(Verifier *verifier, Trial *trial, GError **error)
{
    trial->before_ns = trial->after_ns = INT64_MAX;
    unsigned losses = 0;
    double gain = 0;
    for (unsigned round = 1; round <= MOST_ROUNDS && losses <= MOST_LOSSES; round++) {
        int64_t after_ns = 0;
        if (!run_trial(verifier, 0, trial, &after_ns, error))
            return false;
        if (trial->detail)
            return true;
        g_autoptr(Results) results = run(verifier, COPY_KEPT, 0, false, error);
        if (!results)
            return false;
        int64_t before_ns = results_elapsed_ns(results);
        losses += after_ns >= before_ns;
        trial->rounds = round;
        trial->wins = round - losses;
        trial->before_ns = MIN(trial->before_ns, before_ns);
        trial->after_ns = MIN(trial->after_ns, after_ns);
        gain = (double)trial->before_ns / (double)trial->after_ns;
        if (round >= LEAST_ROUNDS && losses == 0 && gain >= CLEAR_GAIN)
            break;
    }
    trial->outcome = losses <= MOST_LOSSES && gain >= LEAST_GAIN ? TRIAL_KEPT : TRIAL_NO_FASTER;
    return true;
}

bool verifier_try(Verifier *verifier, const char *name, const GString *text, Trial *trial,
                  GError **error)
{
    *trial = (Trial){.outcome = TRIAL_DIFFERENT};
    Build build;
    if (!workshop_begin_trial(verifier->workshop, name, text, error) ||
        !workshop_build(verifier->workshop, COPY_TRIAL, verifier->options->build, &build, error))
        return false;
    if (build.complaint || !build.made_threads) {
        trial->outcome = build.complaint ? TRIAL_UNBUILT : TRIAL_WITHOUT_THREADS;
        trial->detail = build.complaint;
        return true;
    }
    /* More threads than cores cut the iterations elsewhere, and interrupt each other. */
    int64_t elapsed_ns = 0;
    if (!run_trial(verifier, g_get_num_processors() + 3, trial, &elapsed_ns, error) ||
        (!trial->detail && !race(verifier, trial, error)))
        return false;
    return trial->outcome != TRIAL_KEPT || workshop_keep_trial(verifier->workshop, error);
}
