/*
 * The way from a source to the decoder, the worker that parses modules and builds partial paths.
 * A source's calls never wait for it. All calls are thread-safe.
 */
#pragma once

#include <glib.h>
#include <stdbool.h>

#include "base/batch.h"
#include "collector/fit.h"
#include "collector/interpreter/trace.h"
#include "collector/interpreter/uop.h"
#include "collector/process/procfs.h"

typedef struct Pipeline Pipeline;

Pipeline *pipeline_new(GError **error);
void pipeline_free(Pipeline *pipeline);

/* Has the decoder keep its micro-ops in `fd`, a CodeCache that it can map. `fd` stays yours. */
void pipeline_share_code_cache(Pipeline *pipeline, int fd);

/*
 * For a caller that outlives decoders. Files whose identities are keys of `skipped`, which must not
 * change while the pipeline lives, are taken to be damaged, and are never read.
 */
void pipeline_skip_files(Pipeline *pipeline, GHashTable *skipped);
/* After a failure: the identity and path of the file that the decoder was reading, or NULL. */
char *pipeline_failed_file(Pipeline *pipeline, char **path);
/* After a failure: a batch that holds only counters, in which the decoder's samples are lost. */
Batch *pipeline_salvage(Pipeline *pipeline);
unsigned pipeline_file_count(Pipeline *pipeline);

/* Beyond so many steps, a batch holds a fair selection of its paths. */
void pipeline_limit_paths(Pipeline *pipeline, uint32_t steps);

/* The part of its overhead, at first 1, that a source should use, so that samples cost us less. */
void pipeline_set_rate_scale(Pipeline *pipeline, double rate_scale);
double pipeline_rate_scale(Pipeline *pipeline);

/* A file's key is any number but 0 that the source picks for one version of one file. */
bool pipeline_has_file(Pipeline *pipeline, uint64_t key);
/* Takes over `fd`, which is -1 for a file that can never be opened. */
void pipeline_add_file(Pipeline *pipeline, uint64_t key, int fd, const char *path);
/* It stays the pipeline's. -1 if there is none. */
int pipeline_file_fd(Pipeline *pipeline, uint64_t key);

/* How the source would key a file that it has not offered. Without this, it may get a second key.
 */
typedef uint64_t (*FileKeyer)(void *context, int fd);
void pipeline_key_files(Pipeline *pipeline, FileKeyer keyer, void *context);

/* Whether a file, which is mapped there, only holds moved text. Then it is not to be offered. */
bool pipeline_is_copy(Pipeline *pipeline, uint64_t key, TaskId task, uint64_t address);
/* Offers the file that a mapping is a copy of, takes over `fd`, and returns the file's key. */
uint64_t pipeline_add_copy(Pipeline *pipeline, CopiedText copy, int fd, const char *path);

/*
 * Queues one look-ahead and counts why it ended.
 * If it ended at code in trace->wanted_file, offer that file first.
 * If it met moved text, this reads the process's memory, so call it soon after the sample.
 */
void pipeline_add_trace(Pipeline *pipeline, const Trace *trace, TraceWorth worth);

/* In place of pipeline_add_file(), for a file whose taken branches are kept without its code. */
void pipeline_add_missing_file(Pipeline *pipeline, uint64_t key, const char *path,
                               const char *build_id);

/* Queues `count` PackedStacks, and takes over their bytes. Offer the files in them first. */
void pipeline_add_stacks(Pipeline *pipeline, GBytes *stacks, size_t count);

void pipeline_count(Pipeline *pipeline, Counter counter, uint64_t amount);

/*
 * For a source that sees every transfer, and so builds its batches itself. pipeline_take() then
 * calls `produce`, which also appends the descriptor of each of the batch's modules to
 * `module_fds`.
 */
typedef Batch *(*BatchProducer)(void *context, GArray *module_fds, GError **error);
void pipeline_bypass_decoder(Pipeline *pipeline, BatchProducer produce, void *context);

/* Waits for the decoder, and returns all that was added since the last call. */
Batch *pipeline_take(Pipeline *pipeline, GError **error);

/* The open file of a module of that batch, or -1 if it is missing. It stays the pipeline's. */
int pipeline_module_fd(Pipeline *pipeline, uint32_t module);

typedef struct {
    char *build_id;
    GArray *segments; /* CodeSegment */
    Fit fit;
} FileFacts;

void file_facts_free(FileFacts *facts);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(FileFacts, file_facts_free)

/*
 * Waits for the decoder to read a file, which stays the caller's, and to try `branches` on it,
 * which may be NULL. Only the thread that calls pipeline_take() may call it.
 */
FileFacts *pipeline_examine(Pipeline *pipeline, int fd, const char *path, FitMode mode,
                            const GArray *branches, GError **error);
