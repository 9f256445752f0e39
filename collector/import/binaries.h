/*
 * Finds the file for each recorded mapping. A build id must agree. Without one the recorded
 * branches must fit the code, and a file is known by its base name, or as the main program.
 */
#pragma once

#include "collector/perf/stack_resolver.h"

typedef struct Binaries Binaries;

/* Opens the files that the user named, a list that ends with NULL or is NULL. */
Binaries *binaries_new(char *const *paths, Pipeline *pipeline, AddressSpaces *spaces,
                       GError **error);
void binaries_free(Binaries *binaries);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Binaries, binaries_free)

/* A FileSupplier, whose context is the Binaries. */
bool binaries_supply(const FileUse *use, void *context, GError **error);

/* An OriginalFinder, whose context is the Binaries. */
bool binaries_find_original(const GArray *branches, uint64_t size, const Placement *guesses,
                            size_t guess_count, Placement *found, void *context, GError **error);

/* For a recording without mappings: makes them up, from where these Branches fit the files. */
bool binaries_place(Binaries *binaries, GArray *branches, EventVisitor visit, void *context,
                    GError **error);

/* At the end: fails if a file that the user named is not in the recording. */
bool binaries_check_used(const Binaries *binaries, GError **error);

/* A sentence for each file that was not found. */
const GPtrArray *binaries_missing(const Binaries *binaries);
