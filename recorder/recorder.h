/* The loop from a source to the store: one thread samples, and another commits what it found. */
#pragma once

#include "collector/source.h"
#include "recorder/dump.h"
#include "recorder/harvest.h"

typedef struct Recorder Recorder;

/* The sources that `auto` tries, best first, and then the others. It ends with NULL. */
extern const SourceType *const recorder_sources[];
enum {
    AUTOMATIC_SOURCES = 3,
};

/*
 * With `type` NULL it takes the first automatic source that works. The store and the dump, which
 * may be NULL, stay the caller's.
 */
Recorder *recorder_open(const SourceType *type, const Target *target, Store *store, Dump *dump,
                        GError **error);

/* In place of a store, for an owner that outlives its recorders. */
typedef struct {
    int flush_ms;
    GHashTable *skipped_files; /* as pipeline_skip_files() takes them */
    /* Takes over the harvest of each flush, on any thread. */
    void (*deliver)(Harvest *harvest, void *context);
    void *context;
} Outlet;

/* With `type` NULL it takes the first automatic source that works and never stops a thread. */
Recorder *recorder_open_outlet(const SourceType *type, const Target *target, const Outlet *outlet,
                               GError **error);
/* The next batch describes its addresses again, as the store may have dropped them. */
void recorder_forget_locations(Recorder *recorder);
/* As the pipeline's functions of these names. */
void recorder_set_appetite(Recorder *recorder, double appetite);
unsigned recorder_file_count(const Recorder *recorder);
char *recorder_culprit(const Recorder *recorder, char **path);

void recorder_free(Recorder *recorder);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Recorder, recorder_free)

const char *recorder_source_name(const Recorder *recorder);
/* Why the better sources were passed over; "" if none was. */
const char *recorder_passed_over(const Recorder *recorder);
/* What to run in place of `command`. The caller frees it. */
char **recorder_wrap_command(Recorder *recorder, char *const *command);

void recorder_start(Recorder *recorder);

/* Readable once it has stopped, because it was told to or because it cannot store any more. */
int recorder_stopped_fd(const Recorder *recorder);
/* Copies COUNTER_COUNT totals of what was found so far. */
void recorder_totals(Recorder *recorder, uint64_t *totals);

/* Stops sampling, and stores the rest. A recording without one edge stores nothing. */
bool recorder_finish(Recorder *recorder, GError **error);
