/*
 * How the daemon is doing, as `pathprof status` and Prometheus are told. Each part of the daemon
 * keeps its own fields up to date, and only the main thread touches any.
 */
#pragma once

#include "base/json/write.h"
#include "daemon/accounting.h"
#include "daemon/config.h"

/* In the order in which they are shown. */
typedef enum {
    PROBLEM_SAMPLING,
    PROBLEM_STORAGE,
    PROBLEM_EXPORT,
    PROBLEM_RELOAD,
    PROBLEM_METRICS,
    PROBLEM_LOCK_FILE,
    PROBLEM_KINDS,
} ProblemKind;

typedef struct {
    unsigned matches;    /* cgroups or processes, even if another rule has them sampled already */
    const char *problem; /* NULL, or why one is not sampled; it lasts until the next scan */
} RuleStatus;

typedef struct {
    int64_t started_ns, committed_ns; /* since the Unix epoch */
    const char *source;               /* NULL while nothing samples */
    Accounting accounting;
    uint64_t decoder_failures, skipped_files;
    uint64_t commits, failed_commits, waiting_flushes, unstored_samples, database_bytes;
    uint64_t profiles, failed_profiles;
    int64_t export_cpu_ns; /* of the exports that have ended */
    pid_t export_pid;      /* of the one that runs, or 0 */
    RuleStatus rules[MAX_ACCOUNTS];
    char *problems[PROBLEM_KINDS]; /* NULL for none */
} Health;

/*
 * Sets the problem to the error's message, after `context` unless that is NULL. Without an error it
 * clears the problem. Returns whether there is one now that differs from the last.
 */
bool health_set_problem(Health *health, ProblemKind kind, const char *context, const GError *error);

/* The `daemon` object of schemas/status.schema.json, without `running`. */
json_object *health_to_json(const Health *health, const Config *config);
