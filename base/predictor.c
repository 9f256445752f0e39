#include "base/predictor.h"

#include "base/hash.h"

enum {
    TAG_MASK = (1 << 14) - 1,
    LEAST_THAT_HOLDS = 2,
    MOST_CERTAIN = 3,
};

static uint64_t mix(uint64_t number)
{
    number *= HASH_MULTIPLIER;
    return (number ^ number >> 32) * HASH_MULTIPLIER;
}

void predictor_pass(Predictor *predictor, uint64_t event)
{
    /* An event stays in a history until it has been shifted out. */
    uint64_t hash = mix(event + 1) >> 32;
    for (int table = 1; table < PREDICTOR_TABLES; table++)
        predictor->histories[table] = predictor->histories[table] << (32 >> table) ^ hash;
}

bool predictor_misses(Predictor *predictor, uint64_t place, bool holds)
{
    bool expected = false;
    place = mix(place);
    for (int table = 0; table < PREDICTOR_TABLES; table++) {
        uint64_t hash = mix(predictor->histories[table] ^ place);
        PredictorEntry *entry = &predictor->tables[table][hash >> (64 - PREDICTOR_BITS)];
        unsigned tag = hash >> 32 & TAG_MASK;
        if (entry->tag != tag) {
            *entry = (PredictorEntry){tag, LEAST_THAT_HOLDS - !holds};
            continue;
        }
        expected = entry->counter >= LEAST_THAT_HOLDS;
        entry->counter += holds ? entry->counter < MOST_CERTAIN : -(entry->counter > 0);
    }
    return expected != holds;
}
