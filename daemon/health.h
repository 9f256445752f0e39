/* How the daemon is doing, as `pathprof status` and Prometheus are told. */
#pragma once

#include "base/json/write.h"
#include "daemon/archive.h"
#include "daemon/finder.h"
#include "daemon/ledger.h"
#include "daemon/publisher.h"
#include "daemon/shift.h"

typedef struct {
    const Config *config;
    const Ledger *ledger;
    const Finder *finder;
    const ShiftState *shifts;
    const ArchiveState *archive;
    const PublisherState *publisher;
    const char *const *problems; /* others; each may be NULL */
    size_t problem_count;
} HealthParts;

/* The `daemon` object of schemas/status.schema.json, without `running`. */
json_object *health_document(const HealthParts *parts);

/* Replaces the Prometheus text file with the same figures. */
bool health_write_metrics(json_object *health, const char *path, GError **error);
