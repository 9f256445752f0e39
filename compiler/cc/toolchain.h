/* Runs a compiler for pathprof's own purposes, apart from the user's build, and asks what it is. */
#pragma once

#include <stdint.h>

#include "base/spawn.h"

typedef struct {
    enum {
        COMPILER_GCC,
        COMPILER_CLANG
    } family;
    unsigned version; /* major */
    bool optimizes_by_default;
    /* Of GCC's full version and configuration, which a plugin must share with it. */
    uint64_t build_hash;
    bool has_plugins_disabled;
    bool has_sysroot; /* and so a C library of its own */
} Compiler;

/* Asks the compiler itself, because `cc` and wrapper scripts may be anything. */
bool compiler_identify(const char *program, Compiler *compiler, GError **error);

/* The messages are in English. Fails only if the program cannot be started. */
bool toolchain_run(const char *const *words, SpawnResult *result, GError **error);

/* The same, but cached until the compiler changes, or the file `input` if that is not NULL. */
bool toolchain_ask(const char *const *words, const char *input, SpawnResult *result,
                   GError **error);

/* Whether this process is part of such a run, because the compiler is a wrapper that calls us. */
bool toolchain_is_nested(void);
