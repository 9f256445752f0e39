#include "collector/interpreter/duration.h"

#include <math.h>
#include <stdbool.h>

#include "base/counter.h"

/* Only their ratios matter. They were fitted to the programs of the `survey` benchmark. */
#define STEP_NS 0.06
#define JUMP_NS (8 * STEP_NS)
#define MISPREDICTION_NS (140 * STEP_NS)
#define LINE_NS (24 * STEP_NS)
#define DIVISION_NS (50 * STEP_NS)

#define FIRST_USUAL_STEPS 10000
#define FIRST_USUAL_NS (25000 * STEP_NS)
#define LARGEST_SHORTFALL (15.0 / 16) /* so that no trace weighs without bound */

enum {
    BYTES_PER_START = 48, /* traces that begin this close together began at the same place */
};

static uint32_t count_mispredictions(DurationModel *model, const Trace *trace)
{
    /* The tables look back by 1, 4 and 16 jumps. */
    static const int ageing[DURATION_PREDICTORS] = {48, 12, 3};
    uint64_t histories[DURATION_PREDICTORS] = {0};
    uint32_t misses = 0;
    for (uint32_t i = 0; i < trace->jump_count; i++) {
        if (jump_is_note(trace->jumps[i]))
            continue;
        uint64_t jump = hash_bits(trace->jumps[i].from, 16);
        bool is_predicted = false;
        for (int table = 0; table < DURATION_PREDICTORS; table++) {
            uint16_t *prediction =
                &model->next_jump[table][hash_bits(histories[table], DURATION_PREDICTOR_BITS)];
            is_predicted |= *prediction == jump;
            *prediction = jump;
            histories[table] = histories[table] << ageing[table] ^ jump << 16;
        }
        misses += !is_predicted;
    }
    return misses;
}

double duration_estimate_ns(DurationModel *model, const Trace *trace)
{
    double ns = (trace->steps + 1.0) * STEP_NS + (trace->jump_count - trace->note_count) * JUMP_NS +
                trace->lines * LINE_NS + trace->divisions * DIVISION_NS +
                count_mispredictions(model, trace) * MISPREDICTION_NS;
    if (model->usual_ns == 0) {
        model->usual_steps = FIRST_USUAL_STEPS;
        model->usual_ns = FIRST_USUAL_NS;
    }
    double shortfall = 0;
    if (trace->end == COUNTER_ENDED_BUDGET) {
        model->usual_steps += (trace->steps + 1.0 - model->usual_steps) / 16;
        model->usual_ns += (ns - model->usual_ns) / 16;
    } else {
        shortfall = fmax(1 - trace->steps / model->usual_steps, 0);
    }
    float *expected =
        &model->shortfalls[hash_bits(trace->first / BYTES_PER_START, DURATION_START_BITS)];
    double usual_part = 1 - fmin(*expected, LARGEST_SHORTFALL);
    *expected += (float)(shortfall - *expected) / 3;
    return (ns + shortfall * model->usual_ns) * usual_part;
}
