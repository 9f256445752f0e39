/*
 * Takes perf's events to the pipeline, whether they come from live rings or from a recording.
 *
 * It follows each process's mappings, and turns the addresses in each branch stack into a file's
 * key and an offset in that file. Stacks are collected until a flush. The flush first asks the
 * supplier for each file that is new to the pipeline, and shows it branches by which to recognize
 * the file.
 *
 * An end of a branch that lies in no file becomes NO_CODE_ADDRESS. The branch stays in its stack,
 * so that no path is joined across it, and is counted under the reason.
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
