/*
 * Where the hardware told of mispredicts, its word is taken. Elsewhere a model of a predictor runs
 * over the partial paths. It judges only the steps that have enough history before them, so short
 * samples give no verdict.
 */
#include "estimator/mispredictions.h"

#include "base/predictor.h"

enum {
    LEAST_HISTORY = 32,
    MOST_STEPS = 8 << 20, /* beyond these, only some of the samples are judged */
};

struct Mispredictions {
    const Profile *profile;
    Prediction *by_model; /* of each transfer */
    uint64_t samples, samples_per_judged;
    Predictor predictor;
};

Mispredictions *mispredictions_new(const Profile *profile, uint64_t steps)
{
    Mispredictions *mispredictions = g_new0(Mispredictions, 1);
    mispredictions->profile = profile;
    mispredictions->by_model = g_new0(Prediction, profile->transfers->len + 1);
    mispredictions->samples_per_judged = steps / MOST_STEPS + 1;
    return mispredictions;
}

void mispredictions_free(Mispredictions *mispredictions)
{
    if (mispredictions)
        g_free(mispredictions->by_model);
    g_free(mispredictions);
}

void mispredictions_add(const Sample *sample, void *mispredictions)
{
    Mispredictions *own = mispredictions;
    if (own->samples++ % own->samples_per_judged != 0)
        return;
    for (uint32_t i = 0; i < sample->step_count; i++) {
        uint32_t step = sample->steps[i];
        const Transfer *transfer = &g_array_index(own->profile->transfers, Transfer, step);
        if (transfer->kind <= TRANSFER_TAKEN && i >= LEAST_HISTORY) {
            bool misses =
                predictor_misses(&own->predictor, transfer->from, transfer->kind == TRANSFER_TAKEN);
            own->by_model[step].judged += sample->count;
            own->by_model[step].missed += misses ? sample->count : 0;
        }
        if (transfer_is_edge(transfer))
            predictor_pass(&own->predictor, step);
    }
}

/* Hardware tells only of taken branches. The others are taken to be missed as many times. */
static InstructionTally judge(const Mispredictions *mispredictions, uint32_t first, uint32_t end)
{
    const Profile *profile = mispredictions->profile;
    InstructionTally model = {g_array_index(profile->transfers, Transfer, first).from,
                              .kind = INSTRUCTION_BRANCH};
    InstructionTally hardware = model;
    bool is_told = false;
    for (uint32_t i = first; i < end; i++) {
        bool is_taken = g_array_index(profile->transfers, Transfer, i).kind == TRANSFER_TAKEN;
        model.runs += mispredictions->by_model[i].judged;
        model.held += is_taken ? mispredictions->by_model[i].judged : 0;
        model.missed += mispredictions->by_model[i].missed;

        uint64_t count = g_array_index(profile->transfer_tallies, Tally, i).count;
        Prediction told = profile_prediction(profile, i);
        hardware.runs += count;
        hardware.held += is_taken ? count : 0;
        if (!is_taken || told.judged == 0)
            continue;
        is_told = true;
        hardware.missed +=
            (uint64_t)(2.0 * (double)count * MIN((double)told.missed / (double)told.judged, 1));
    }
    return is_told ? hardware : model;
}

void mispredictions_list(const Mispredictions *mispredictions, GArray *tallies)
{
    const GArray *all = mispredictions->profile->transfers;
    const Transfer *transfers = (const Transfer *)all->data;
    for (uint32_t first = 0, end = 0; first < all->len; first = end) {
        while (end < all->len && transfers[end].from == transfers[first].from)
            end++;
        InstructionTally tally = judge(mispredictions, first, end);
        if (transfers[first].kind <= TRANSFER_TAKEN && tally.runs > 0)
            g_array_append_val(tallies, tally);
    }
}
