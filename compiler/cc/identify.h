/* What a compiler is. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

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
