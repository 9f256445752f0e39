/*
 * Finds the source positions of addresses. Symbols and DWARF are parsed in a worker; this side
 * only opens separate debug files for it.
 */
#pragma once

#include "base/module.h"
#include "base/worker/worker.h"
#include "binary/dwarf/source_map.h"
#include "binary/marks/llvm_blocks.h"
#include "binary/probes/probe_records.h"

#define SYMBOLIZER_ROLE "symbolizer"
#define SYSTEM_DEBUG_FOLDER "/usr/lib/debug"

typedef struct Symbolizer Symbolizer;

Symbolizer *symbolizer_new(const char *debug_folder);
void symbolizer_free(Symbolizer *symbolizer);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Symbolizer, symbolizer_free)

/*
 * Appends a Location for each address, all of which lie in the module that `fd` holds, in the same
 * order. Each has at least one frame. If the debug information is damaged it appends what symbols
 * alone can tell, and fails, once a module. `fd` stays the caller's.
 */
bool symbolizer_locate(Symbolizer *symbolizer, const Module *module, int fd,
                       const CodeAddress *addresses, size_t count, GPtrArray *locations,
                       GError **error);

/*
 * The functions that hold the ELF addresses, which are uint64_t in rising order. `fd` may also be
 * the module's separate debug file. Fails on any damage. Ask once for a module.
 */
SourceMap *symbolizer_map(Symbolizer *symbolizer, const Module *module, int fd,
                          const GArray *vaddrs, GError **error);

/* The tables of BlockMark of the functions that begin at these addresses; none if not marked. */
GArray *symbolizer_block_marks(Symbolizer *symbolizer, const Module *module, int fd,
                               const GArray *entries, GError **error);

/* Adds Clang's blocks of the functions that hold the addresses, if the file lists them. */
bool symbolizer_llvm_blocks(Symbolizer *symbolizer, const Module *module, int fd,
                            const GArray *vaddrs, LlvmBlocks *map, GError **error);

/* The same for its pseudo-probes. Ask once for a module. */
bool symbolizer_probes(Symbolizer *symbolizer, const Module *module, int fd, const GArray *vaddrs,
                       ProbeMap *map, GError **error);

/* The worker's side. */
void symbolizer_serve(Channel *channel);
