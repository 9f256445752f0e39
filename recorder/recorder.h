/*
 * The loop from a source to a sink. One thread runs the source, which feeds the pipeline. Another
 * flushes: at intervals it takes a batch from the pipeline and gives it to the sink. The sink of
 * `pathprof record` writes the database, and that of the daemon queues the batch for its main
 * thread.
 */
#pragma once

#include "collector/source.h"
#include "db/store.h"

typedef struct Recorder Recorder;

/* The sources that `auto` tries, best first, and then the others. It ends with NULL. */
extern const SourceType *const recorder_sources[];
enum {
    AUTOMATIC_SOURCES = 3,
};

/*
 * Takes over a batch. `segment` describes that batch alone, and has no id. Calls never overlap, and
 * during one the pipeline can give the files of the batch's modules. A failure ends the recording.
 */
typedef bool (*RecorderSink)(void *context, Batch *batch, Segment segment, GError **error);

typedef struct {
    const SourceType *source; /* NULL for the first automatic source that works */
    bool may_stop_threads;    /* whether `stop` is among the automatic sources */
    Target target;
    int first_flush_ms, flush_ms;
    RecorderSink sink;
    void *sink_context;
} RecorderOptions;

/* Takes over the pipeline, even if it fails. The caller may use it while the recorder lives. */
Recorder *recorder_open(const RecorderOptions *options, Pipeline *pipeline, GError **error);
void recorder_free(Recorder *recorder);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Recorder, recorder_free)

const char *recorder_source_name(const Recorder *recorder);
/* Why the better sources were passed over; "" if none was. */
const char *recorder_passed_over(const Recorder *recorder);
/* What to run in place of `command`. The caller frees it. */
char **recorder_wrap_command(Recorder *recorder, char *const *command);

void recorder_start(Recorder *recorder);
/* Readable once it has stopped, because it was told to or because a flush has failed. */
int recorder_stopped_fd(const Recorder *recorder);

/*
 * Stops sampling, and flushes the rest. Fails if any flush has failed. If it was the decoder that
 * failed, the sink gets a last batch that only counts the samples which were lost with it.
 */
bool recorder_finish(Recorder *recorder, GError **error);
