/*
 * The way from a source to the decoder, the sandboxed worker that parses modules and builds partial
 * paths. The source adds files, and samples whose addresses refer to those files by key. Its calls
 * only queue them, and never wait. The recorder takes a Batch from the other end now and then.
 *
 * A key is any number but 0 that the source picks for one version of one file. The pipeline keeps
 * each file open, so that no other file can get its inode, and so that it can still be symbolized
 * after it has been deleted.
 *
 * Every sample is accounted for. It is in a batch, or counted as lost because the queue was full or
 * the decoder died. The decoder's replies are not trusted.
 *
 * Calls are thread-safe, but those under "Setting up" come before sampling starts, and those under
 * "Taking batches" are for one thread.
 */
#pragma once

#include <glib.h>
#include <stdbool.h>

#include "base/batch.h"
#include "collector/decoder/branch_fit.h"
#include "collector/interpreter/trace.h"

typedef struct Pipeline Pipeline;

Pipeline *pipeline_new(GError **error);
void pipeline_free(Pipeline *pipeline);

/* Setting up */

/* The key that the source gives to an open file, or 0. */
typedef uint64_t (*FileKeyer)(void *context, int fd);

/* For look-ahead: has the decoder write the CodeTables in `fd`, which stays the caller's. */
void pipeline_share_code_tables(Pipeline *pipeline, int fd, FileKeyer keyer, void *context);

/*
 * For a source that sees every transfer, and so builds its batches itself. pipeline_take() then
 * calls `produce`, which also appends a descriptor for each module of the batch to `module_fds`.
 */
typedef Batch *(*BatchProducer)(void *context, GArray *module_fds, GError **error);
void pipeline_bypass_decoder(Pipeline *pipeline, BatchProducer produce, void *context);

/*
 * The decoder never gets a file whose identity, as pipeline_failed_file() gave it, is a key of
 * `skipped`. The table must not change while the pipeline lives.
 */
void pipeline_skip_files(Pipeline *pipeline, GHashTable *skipped);

/* Beyond so many steps, a batch holds a fair selection of its paths. */
void pipeline_limit_paths(Pipeline *pipeline, uint32_t steps);

/* Files */

/* Takes over `fd`, which is -1 for a file that can never be opened. */
void pipeline_add_file(Pipeline *pipeline, uint64_t key, int fd, const char *path);
/* In place of that, for a file whose taken branches are kept without its code. */
void pipeline_add_missing_file(Pipeline *pipeline, uint64_t key, const char *path,
                               const char *build_id);
/* Adds the file that a mapping is a copy of, takes over `fd`, and returns the file's key. */
uint64_t pipeline_add_copy(Pipeline *pipeline, CopiedText copy, int fd, const char *path);

bool pipeline_has_file(Pipeline *pipeline, uint64_t key);
/* It stays the pipeline's. -1 if there is none. */
int pipeline_file_fd(Pipeline *pipeline, uint64_t key);
/* What the FileKeyer says. */
uint64_t pipeline_file_key(Pipeline *pipeline, int fd);
unsigned pipeline_file_count(Pipeline *pipeline);

/* Samples. Add the files that they refer to first. */

void pipeline_add_trace(Pipeline *pipeline, const Trace *trace, TraceWorth worth);
/* Queues `count` PackedStacks, and takes over their bytes. */
void pipeline_add_stacks(Pipeline *pipeline, GBytes *stacks, size_t count);
void pipeline_count(Pipeline *pipeline, Counter counter, uint64_t amount);

/* The part of its overhead, at first 1, that a source should use. The daemon may lower it. */
void pipeline_set_rate_scale(Pipeline *pipeline, double rate_scale);
double pipeline_rate_scale(Pipeline *pipeline);

/* Taking batches */

/* Waits for the decoder, and returns all that was added since the last call. */
Batch *pipeline_take(Pipeline *pipeline, GError **error);
/* The open file of a module of that batch, or -1 if it is missing. It stays the pipeline's. */
int pipeline_module_fd(Pipeline *pipeline, uint32_t module);

/* After a failure: the identity and path of the file that the decoder was reading, or NULL. */
char *pipeline_failed_file(Pipeline *pipeline, char **path);
/* After a failure: a batch that holds only counters, in which the decoder's samples are lost. */
Batch *pipeline_salvage(Pipeline *pipeline);

typedef struct {
    char *build_id;
    GArray *segments; /* CodeSegment */
    BranchFit fit;
} FileFacts;

void file_facts_free(FileFacts *facts);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(FileFacts, file_facts_free)

/* Has the decoder read a file, which stays the caller's, and try any `branches` on its code. */
FileFacts *pipeline_examine(Pipeline *pipeline, int fd, const char *path, FitMode mode,
                            const GArray *branches, GError **error);
