/*
 * In the Valgrind tool: where modules have been mapped. A program may put a copy of its text in
 * the same place, so the recorder goes on taking those addresses for the module's, and the tool
 * hides the code there that is not.
 */
#pragma once

#include <stdbool.h>

#include "collector/exact/protocol.h"

/* Whether to tell the recorder of it. `fd` is its file or -1, and stays the caller's. */
bool originals_note(const MappingPacket *mapping, const char *path, int fd);

/* Oldest first, for the recorder of a forked child. */
void originals_each(void (*visit)(const MappingPacket *mapping, const char *path));

/* Whether a module was at the address, and other code is now. */
bool originals_are_replaced_at(uint64_t address);

/* -1 if the name leads to another file by now. */
int open_mapped_file(const MappingPacket *mapping, const char *path);
