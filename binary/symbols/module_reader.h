/* All that is known of one module's source: its DWARF, its symbols, its stubs and unwind tables. */
#pragma once

#include "binary/dwarf/split_unit.h"
#include "binary/marks/llvm_blocks.h"
#include "binary/symbols/protocol.h"

typedef struct ModuleReader ModuleReader;

typedef struct {
    WantKind kind;
    char *name, *build_id; /* as the link to the file gives them, or "" */
} WantedFile;

/*
 * Never fails: a reader of a bad file knows nothing, and has a problem. Descriptors stay the
 * caller's. Unless `module` is NULL, the file must be that module, or its separate debug file.
 */
ModuleReader *module_reader_new(int fd, const Module *module, bool with_dwarf, SplitOpener opener);
void module_reader_free(ModuleReader *reader);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(ModuleReader, module_reader_free)

/* Before the first look-up: the file that it lacks, and a candidate, which it checks. */
const WantedFile *module_reader_want(const ModuleReader *reader);
void module_reader_offer(ModuleReader *reader, int fd);

/* Appends a Location, with at least one frame, for each ELF address. */
void module_reader_locate(ModuleReader *reader, const uint64_t *addresses, size_t count,
                          GPtrArray *locations);

/* Adds the functions that hold the ELF addresses, unless an earlier call has. */
void module_reader_map(ModuleReader *reader, const uint64_t *addresses, size_t count,
                       SourceMap *map);

/* Appends the BlockMark of the functions that begin at the entries, which are in rising order. */
void module_reader_block_marks(ModuleReader *reader, const uint64_t *entries, size_t count,
                               GArray *marks);

/* Adds the functions that hold the addresses, which rise from call to call. */
void module_reader_llvm_blocks(ModuleReader *reader, const uint64_t *addresses, size_t count,
                               LlvmBlocks *map);
void module_reader_probes(ModuleReader *reader, const uint64_t *addresses, size_t count,
                          ProbeMap *map);

/* The first thing that went wrong, or "". */
const char *module_reader_problem(const ModuleReader *reader);
size_t module_reader_bytes(const ModuleReader *reader);

/* The caller frees it. NULL if the file is no separate debug file, and "" if it has no build id. */
char *debug_file_build_id(int fd);
