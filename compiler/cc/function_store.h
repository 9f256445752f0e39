/*
 * The counts by line and by probe of a large profile, in a form from which one source's part can be
 * read in a time that does not grow with the rest.
 */
#pragma once

#include "compiler/cc/source_match.h"

GBytes *function_store_write(const ModuleProfile *profile, Producer reader);

/* Changes whenever the source's part would. */
uint64_t function_store_hash_part(const SourceMatch *source, uint64_t seed);

/*
 * The functions that the source has or now defines, and those from headers that they call. It has
 * probes only if LLVM is to use them. A made-up function stands for the highest count of the rest.
 */
ModuleProfile *function_store_read_part(GBytes *store, const SourceMatch *source);
