/*
 * From perf's events to the pipeline: it follows the mappings, cleans each stack, turns addresses
 * into offsets in files, and counts all that it drops.
 */
#pragma once

#include "collector/perf/anonymous_code.h"
#include "collector/pipeline.h"

typedef struct StackResolver StackResolver;

/* Where a branch first lay in a file. */
typedef struct {
    MappedFile *file;
    uint32_t tid;
    uint64_t start, end;
    GArray *branches; /* some different Branches within the file, as offsets */
    int original_fd;  /* the file, if it was opened as the origin of moved text; lent, or -1 */
} FileUse;

/*
 * Gives the pipeline the file under its key, before the first stack that needs it. If it then sets
 * the key to 0, it is asked again at the next use.
 */
typedef bool (*FileSupplier)(const FileUse *use, void *context, GError **error);

/*
 * `spaces` and `pipeline` stay the caller's. Moved text is recognized by `find` in a recording.
 * With `find` NULL the processes are live, and their memory is compared with the files.
 */
StackResolver *stack_resolver_new(AddressSpaces *spaces, Pipeline *pipeline, FileSupplier supply,
                                  OriginalFinder find, void *context);
void stack_resolver_free(StackResolver *resolver);

bool stack_resolver_add(StackResolver *resolver, const PerfEvent *event, GError **error);

/* How many bytes wait for stack_resolver_flush(). */
size_t stack_resolver_pending(const StackResolver *resolver);
bool stack_resolver_flush(StackResolver *resolver, GError **error);
