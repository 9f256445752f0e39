/*
 * The files that the traced processes map. They are parsed here, not in a worker: this source only
 * runs a command with the recorder's own rights, so the files come from no other party.
 */
#pragma once

#include "binary/code/image.h"

typedef struct ExactModules ExactModules;

ExactModules *exact_modules_new(void);
void exact_modules_free(ExactModules *modules);

/*
 * The image of a mapped file and its module index, or NULL if it is not a sound ELF file. Takes
 * over `fd`. With -1 it finds the file only if it was offered before.
 */
const Image *exact_modules_find(ExactModules *modules, uint64_t device, uint64_t inode, int fd,
                                uint32_t *index);

/* Appends a Module and a descriptor for each index. The descriptors stay open. */
void exact_modules_list(const ExactModules *modules, GPtrArray *list, GArray *fds);
