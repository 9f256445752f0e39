/* What a module's file, or its separate debug file, adds to a profile of addresses. */
#pragma once

#include "binary/marks/llvm_blocks.h"
#include "compiler/probes/call_contexts.h"
#include "compiler/profile/module_profile.h"

typedef struct ModuleFile ModuleFile;

ModuleFile *module_file_open(const Module *module, const char *path, GError **error);
void module_file_free(ModuleFile *file);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(ModuleFile, module_file_free)

/* Fails, with the remedy, unless the file is that module or its separate debug file. */
bool module_file_check(const Module *module, const char *path, GError **error);

/* Adds Clang's blocks of the functions that ran. */
bool module_file_llvm_blocks(ModuleFile *file, const ModuleProfile *profile, LlvmBlocks *map,
                             GError **error);

/* Whether Clang put pseudo-probes in the code that ran. The file is of no more use afterwards. */
bool module_file_has_probes(ModuleFile *file, const ModuleProfile *profile);

/*
 * Replaces the functions, marks, probes and positions. Fails if that leaves no function. `contexts`
 * may be NULL.
 */
bool module_file_annotate(ModuleFile *file, const CallContexts *contexts, ModuleProfile *profile,
                          GError **error);

/* The ends of the paths' edges, as uint64_t, each once and in order. */
GArray *module_profile_path_addresses(const ModuleProfile *profile);
