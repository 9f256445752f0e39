/* What a database holds, and what its recordings lost. */
#pragma once

#include "base/json/write.h"
#include "base/profile.h"
#include "report/format/table.h"

/* The strings of these are borrowed. */
typedef struct {
    const char *id, *host, *source, *weighting;
    int64_t start_ns, end_ns;
    const uint64_t *counters;
    bool thinned;       /* it outgrew the store's bound, so some partial paths stand for others */
    bool complete;      /* it holds whole runs */
    uint64_t rolled_up; /* how many recordings it is the sum of, or 0 */
} Recording;

typedef struct {
    Module *module;
    const char *weighting;
    uint64_t edges;
    double share; /* of the edges of this weighting, by weight */
} ModuleShare;

typedef struct {
    const char *database;
    uint64_t bytes;
    GArray *recordings; /* Recording, oldest first */
    GArray *modules;    /* ModuleShare, by weighting and then by share */
    GArray *endings;    /* EndingPlace, the commonest first; may be NULL */
    GArray *loop_runs;  /* LoopRun; may be NULL */
    uint64_t counters[COUNTER_COUNT];
    json_object *daemon; /* borrowed; NULL if no daemon has used the database */
} Status;

Status *status_new(const char *database, uint64_t bytes);
void status_free(Status *status);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Status, status_free)

void status_add_recording(Status *status, const Recording *recording);
void status_add_modules(Status *status, const Profile *profile, const char *weighting);

/* Each source or weighting once, followed by NULL. The caller frees only the list. */
const char **status_sources(const Status *status);
const char **status_weightings(const Status *status);

/* Why recordings with these counters hold no edge, and the remedy. The caller frees it. */
char *counters_explain_emptiness(const uint64_t *counters);

void status_print_text(const Status *status, const Console *console);
void status_print_json(const Status *status, FILE *stream);

/* Parts of those two. Keys that `health` lacks read as 0. `slices` holds LoopRun. */
void health_print_text(json_object *health, const Console *console);
void loop_runs_print_text(const GArray *slices, const Console *console);
void loop_runs_put_json(const GArray *slices, json_object *list);
