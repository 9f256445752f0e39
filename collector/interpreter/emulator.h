/* The look-ahead interpreter, built for user space. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

#include "collector/interpreter/registers.h"
#include "collector/interpreter/trace.h"

/* How to see the thread's address space. */
typedef struct {
    bool (*find_mapping)(void *context, uint64_t address, Mapping *mapping);
    /* Reads a small aligned piece of one page, from a readable mapping that is not a device. */
    bool (*read)(void *context, uint64_t address, void *bytes, size_t size);
    /* Reads code from the file that has that key, and returns how many bytes it got. */
    size_t (*read_file)(void *context, uint64_t file, uint64_t offset, void *bytes, size_t size);
    void *context;
} TargetAccess;

typedef struct Emulator Emulator;

Emulator *emulator_new(GError **error);
void emulator_free(Emulator *emulator);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Emulator, emulator_free)

/* For pipeline_share_code_tables(). */
int emulator_code_tables_fd(const Emulator *emulator);

/* Runs about `budget` micro-ops. `vectors` may be NULL. The trace lasts until the next run. */
const Trace *emulator_run(Emulator *emulator, const Registers *registers,
                          const SavedVectors *vectors, const TargetAccess *access, uint32_t budget,
                          bool is_watched);
