/* What one command line of a C or C++ compiler asks for. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

typedef struct {
    char **words;        /* the whole command; not owned */
    size_t program_size; /* how many of them name the compiler: more than 1 behind ccache */
    GPtrArray *sources;  /* the C and C++ files that it turns into code */
    bool makes_code;     /* from any language, or by linking */
    bool links;
    char *output; /* the value of -o, or "a.out" */
    bool optimizes;
    bool uses_lto;
    char *own_profile; /* an option by which it already reads or gathers a profile, or NULL */
} CompilerCall;

/* `words` has at least one. Reads the response files that it names. */
CompilerCall *compiler_call_new(char **words);
void compiler_call_free(CompilerCall *call);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(CompilerCall, compiler_call_free)

/* The command with `flags` in front of its own options, which can so overrule them. */
GStrv compiler_call_with(const CompilerCall *call, const char *const *flags);

/* The compiler itself, without any launcher. */
const char *compiler_call_program(const CompilerCall *call);

/* Whether it is a test by a build system, which may take any message for a failure. */
bool compiler_call_is_probe(const CompilerCall *call);

typedef struct {
    enum {
        COMPILER_GCC,
        COMPILER_CLANG
    } family;
    unsigned version; /* major */
    /* Of GCC's full version and configuration, which a plugin must share with it. */
    uint64_t build_hash;
    bool has_plugins_disabled;
    bool has_sysroot; /* and so a C library of its own */
} Compiler;

/* Asks the compiler itself, because `cc` and wrapper scripts may be anything. */
bool compiler_identify(const CompilerCall *call, Compiler *compiler, GError **error);
