/*
 * From perf's events to the pipeline: it follows the mappings, cleans each stack, turns addresses
 * into offsets in files, and counts all that it drops.
 */
#pragma once

#include "collector/perf/unfiled.h"
#include "collector/pipeline.h"

typedef struct Feed Feed;

/* Where a branch first lay in a file. */
typedef struct {
    MappedFile *file;
    uint32_t tid;
    uint64_t start, end;
    GArray *branches; /* some different Branches within the file, as offsets */
} FileUse;

/*
 * Gives the pipeline the file under its key, before the first stack that needs it. If it then sets
 * the key to 0, it is asked again at the next use.
 */
typedef bool (*FileSupplier)(const FileUse *use, void *context, GError **error);

/* `spaces` and `pipeline` stay the caller's. */
Feed *feed_new(Spaces *spaces, Pipeline *pipeline, FileSupplier supply, void *context);
void feed_free(Feed *feed);

/* Whether a page of a mapping that `is_copy` is the file's. Branches in others are foreign. */
typedef bool (*CopyChecker)(void *context, uint32_t pid, uint32_t tid, const FileMapping *mapping,
                            uint64_t page);
void feed_check_copies(Feed *feed, CopyChecker check, void *context);

/* Where the processes' memory cannot be read. `find` gets the supplier's context. */
void feed_find_originals(Feed *feed, OriginalFinder find);

bool feed_add(Feed *feed, const PerfEvent *event, GError **error);

/* How many bytes wait for feed_flush(). */
size_t feed_pending(const Feed *feed);
bool feed_flush(Feed *feed, GError **error);
