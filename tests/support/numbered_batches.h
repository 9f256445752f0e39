/* Numbered batches, each with a branch of its own, which shows whether a database counts it. */
#pragma once

#include "base/clock.h"
#include "db/maintain.h"
#include "db/merge.h"
#include "tests/support/profiles.h"

#define HOUR_NS (3600 * NS_PER_SECOND)
#define DAY_NS (24 * HOUR_NS)
/* 4 January 2021, 00:00 UTC. */
#define MONDAY_NS (1609718400 * NS_PER_SECOND)

enum {
    MAX_BATCHES = 4096,
};

/* Adds one sample, range, location, ending and mispredict of this number, lasting a second. */
void add_numbered(Store *store, const char *id, const char *host, int64_t start_ns,
                  uint32_t number);

typedef struct {
    uint8_t counts[MAX_BATCHES];
    uint32_t segments, set_aside, total;
} BatchCounts;

/* Checks that totals, samples, ranges, mispredicts, endings, locations and counters all agree. */
BatchCounts read_batches(const char *path);

/* Everything that a query can see, as text. */
char *describe_database(const char *path);

Merged must_merge(const char *out, const char *in);
Maintenance must_maintain(Store *store, Retention retention, const char *open_id, int64_t now_ns);
