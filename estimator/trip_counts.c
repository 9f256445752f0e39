/*
 * Let N be the number of times that a loop's test runs in one visit, and S(k) the probability that
 * N exceeds k. The hazard is the probability that the next test leaves, after k rounds that stayed.
 * If those were counted from the entry, it is (S(k) - S(k + 1)) / S(k). If the path began inside
 * the loop, it is as likely to have begun at any test as at any other, and the hazard is S(k) over
 * the sum of S(j) for all j from k on.
 *
 * The mean of N comes from the flows of the test's two outcomes. A loop is taken to be regular only
 * if that mean is within its error of a whole number, and the exits in the samples are much
 * likelier under an N near the mean than under a geometric N, which is what independent rounds
 * would give. Other loops are left to the context tree.
 *
 * The chain multiplies the tree's probability by a ratio: the hazard given all that the path knows,
 * over the hazard given only its context. So nothing is counted twice. Where the context holds all
 * the rounds that the path does, as with long samples, the ratio is 1 and a wrong fit does no harm.
 */
#include "estimator/trip_counts.h"

#include "estimator/simple_loops.h"

enum {
    MAX_ROUNDS = MAX_PATH_LENGTH,
};

/* Even a regular loop is allowed other counts now and then. */
#define REGULAR_SHARE 0.95
#define LEAST_SPREAD 0.15 /* in rounds */
#define LEAST_CHANCE 1e-6 /* of leaving, and of staying: the ratios divide by both */
#define MOST_ERRORS_FROM_WHOLE 3
#define LEAST_LOG_ODDS 3

/* By whether the rounds are counted from the entry, then by rounds. */
typedef float ByRounds[2][MAX_ROUNDS + 1];

typedef struct {
    ByRounds tested, left; /* in samples: how often the test ran, and how often it left */
} ExitCounts;

struct TripCounts {
    const SimpleLoop *loops;
    guint loop_count;
    StepLoops *effects;
    ByRounds *hazard; /* for each loop */
};

static LoopRounds progress_in(const TripProgress *progress, uint16_t loop)
{
    for (int i = 0; i < LOOPS_TRACKED; i++)
        if (progress->loops[i].loop == loop)
            return progress->loops[i];
    return (LoopRounds){loop, 0, false};
}

static void drop_loop(TripProgress *progress, uint16_t loop)
{
    TripProgress rest = {0};
    for (int i = 0, kept = 0; i < LOOPS_TRACKED; i++)
        if (progress->loops[i].loop != loop)
            rest.loops[kept++] = progress->loops[i];
    *progress = rest;
}

/* If there is no room, the outermost loop is dropped. */
static void make_innermost(TripProgress *progress, LoopRounds innermost)
{
    if (progress->loops[0].loop != innermost.loop) {
        drop_loop(progress, innermost.loop);
        memmove(progress->loops + 1, progress->loops, (LOOPS_TRACKED - 1) * sizeof innermost);
    }
    progress->loops[0] = innermost;
}

void trip_counts_advance(const TripCounts *trips, TripProgress *progress, uint32_t step)
{
    const StepLoops *effect = &trips->effects[step];
    if (effect->tests && trips->loops[effect->tests].leave == step) {
        drop_loop(progress, effect->tests);
    } else if (effect->tests) {
        LoopRounds next = progress_in(progress, effect->tests);
        if (next.rounds < MAX_ROUNDS)
            next.rounds++;
        else
            next.from_entry = false;
        make_innermost(progress, next);
    }
    for (int i = 0; i < LOOPS_ENTERED_AT_ONCE && effect->enters[i]; i++)
        make_innermost(progress, (LoopRounds){effect->enters[i], 0, true});
}

static ExitCounts *count_exits(const TripCounts *trips, const SampleSet *set)
{
    ExitCounts *all = g_new0(ExitCounts, trips->loop_count);
    for (guint i = 0; i < set->spans->len; i++) {
        const SampleSpan *span = &g_array_index(set->spans, SampleSpan, i);
        /* How many identical samples the span stands for. */
        float samples = span->weight * span->weight / (span->deviation * span->deviation);
        TripProgress progress = {0};
        for (uint32_t at = span->start; at < span->end; at++) {
            uint32_t step = set->steps[at];
            const StepLoops *effect = &trips->effects[step];
            if (effect->tests) {
                bool leaves = trips->loops[effect->tests].leave == step;
                LoopRounds now = progress_in(&progress, effect->tests);
                all[effect->tests].tested[now.from_entry][now.rounds] += samples;
                all[effect->tests].left[now.from_entry][now.rounds] += leaves ? samples : 0;
            }
            if (effect->tests || effect->enters[0])
                trip_counts_advance(trips, &progress, step);
        }
    }
    return all;
}

/* The distribution of N. With probability `regular` it is normal, and else it is geometric. */
typedef struct {
    double mean, spread, regular;
} TripDistribution;

static double mix(TripDistribution model, double normal, double geometric)
{
    return model.regular * normal + (1 - model.regular) * geometric;
}

/* S(tests). */
static double survival(TripDistribution model, int tests)
{
    double normal = tests < 1 ? 1 : erfc((tests + 0.5 - model.mean) / (model.spread * M_SQRT2)) / 2;
    return mix(model, normal, pow(1 - 1 / model.mean, tests));
}

/* The sum of S(j) from j = `tests` on, which is the mean number of tests after those. */
static double tail_sum(TripDistribution model, int tests)
{
    double z = (model.mean - tests) / model.spread;
    double normal = model.spread * (z * erfc(-z / M_SQRT2) / 2 + exp(-z * z / 2) / sqrt(2 * M_PI));
    return mix(model, normal, model.mean * pow(1 - 1 / model.mean, tests));
}

static float clamped_ratio(double part, double whole)
{
    return CLAMP(part / MAX(whole, DBL_MIN), LEAST_CHANCE, 1 - LEAST_CHANCE);
}

static void tabulate(ByRounds hazard, TripDistribution model)
{
    double longer = survival(model, MAX_ROUNDS + 1);
    double ahead = tail_sum(model, MAX_ROUNDS + 1);
    for (int rounds = MAX_ROUNDS; rounds >= 0; rounds--) {
        double reached = survival(model, rounds);
        ahead += reached;
        hazard[true][rounds] = clamped_ratio(reached - longer, reached);
        hazard[false][rounds] = clamped_ratio(reached, ahead);
        longer = reached;
    }
}

static double log_likelihood(const ExitCounts *seen, TripDistribution model)
{
    ByRounds hazard;
    tabulate(hazard, model);
    double sum = 0;
    for (int from_entry = 0; from_entry < 2; from_entry++) {
        for (int rounds = 0; rounds <= MAX_ROUNDS; rounds++) {
            double left = seen->left[from_entry][rounds], chance = hazard[from_entry][rounds];
            if (seen->tested[from_entry][rounds] > 0)
                sum +=
                    left * log(chance) + (seen->tested[from_entry][rounds] - left) * log1p(-chance);
        }
    }
    return sum;
}

/* Fills in the table and succeeds, if the samples show that the loop is regular. */
static bool fit(const FlowGraph *graph, SimpleLoop loop, const ExitCounts *seen, ByRounds hazard)
{
    double mean = 1 + graph->flow[loop.stay] / graph->flow[loop.leave];
    Sketch sketch = graph->sketch[loop.stay];
    sketch_add(&sketch, &graph->sketch[loop.leave], -1);
    double error = (mean - 1) * sketch_error(&sketch);
    if (round(mean) < 2 ||
        fabs(mean - round(mean)) > MOST_ERRORS_FROM_WHOLE * error + LEAST_SPREAD / 10)
        return false;
    double spread = hypot(error, LEAST_SPREAD);
    double log_odds = log_likelihood(seen, (TripDistribution){mean, spread, REGULAR_SHARE}) -
                      log_likelihood(seen, (TripDistribution){mean, spread, 0});
    if (log_odds < LEAST_LOG_ODDS)
        return false;
    tabulate(hazard, (TripDistribution){mean, spread, REGULAR_SHARE});
    return true;
}

TripCounts *trip_counts_new(const FlowGraph *graph)
{
    TripCounts *trips = sample_set_own(graph->set, g_new(TripCounts, 1));
    trips->effects = SAMPLE_SET_ALLOCATE(graph->set, StepLoops, graph->set->transfer_count);
    GArray *loops = simple_loops_find(graph, trips->effects);
    trips->loop_count = loops->len;
    trips->loops = sample_set_own(graph->set, g_array_free(loops, FALSE));
    trips->hazard = SAMPLE_SET_ALLOCATE(graph->set, ByRounds, trips->loop_count);
    g_autofree ExitCounts *exits = count_exits(trips, graph->set);
    g_autofree bool *regular = g_new0(bool, trips->loop_count);
    for (guint i = 1; i < trips->loop_count; i++)
        regular[i] = fit(graph, trips->loops[i], &exits[i], trips->hazard[i]);
    /* Only the regular loops are tracked from now on. */
    for (uint32_t step = 0; step < graph->set->transfer_count; step++) {
        StepLoops all = trips->effects[step], *kept = &trips->effects[step];
        *kept = (StepLoops){.tests = regular[all.tests] ? all.tests : 0};
        for (int i = 0, count = 0; i < LOOPS_ENTERED_AT_ONCE; i++)
            if (regular[all.enters[i]])
                kept->enters[count++] = all.enters[i];
    }
    return trips;
}

double trip_counts_factor(const TripCounts *trips, const TripProgress *path,
                          const TripProgress *context, uint32_t step)
{
    uint16_t loop = trips->effects[step].tests;
    if (!loop)
        return 1;
    LoopRounds more = progress_in(path, loop), less = progress_in(context, loop);
    double now = trips->hazard[loop][more.from_entry][more.rounds];
    double before = trips->hazard[loop][less.from_entry][less.rounds];
    return trips->loops[loop].leave == step ? now / before : (1 - now) / (1 - before);
}
