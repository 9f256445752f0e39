/* What one command line of a compiler asks for. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

typedef struct {
    enum {
        ARGUMENT_OPTION,
        ARGUMENT_SOURCE,
        ARGUMENT_OTHER_INPUT,
    } kind;
    const char *word;
    const char *language; /* of an input: that of the last -x, or "none" */
} Argument;

typedef struct {
    char **words;        /* the whole command; not owned */
    size_t program_size; /* how many of them name the compiler: more than 1 behind ccache */
    GStrv expanded; /* its arguments, with those of response files; the strings below are its */
    bool has_response_file;
    GArray *arguments;       /* Argument, of all of those but -o, -x and -MJ */
    GPtrArray *sources;      /* the C, C++ and Fortran files that it turns into code */
    const char *unsupported; /* a file in any other language but assembly, or NULL */
    bool makes_code;         /* from any language, or by linking */
    bool links;
    bool precompiles_header;
    const char *output;     /* the value of -o, or NULL */
    const char *database;   /* the value of -MJ, where Clang describes each compilation, or NULL */
    const char *save_temps; /* the value of -save-temps, which may be "", or NULL */
    const char *level;      /* the last -O option, or NULL */
    bool uses_lto;          /* for its sources, or in a link */
    bool is_thin_backend;   /* it compiles bitcode for a distributed ThinLTO link */
    bool may_have_coroutines;
    bool has_openmp, has_probes;
    const char *unique_names; /* the last option for or against Clang's unique names, or NULL */
    GPtrArray *prefix_maps;   /* OLD=NEW, of those that apply to __FILE__ */
    const char *own_profile; /* an option by which it already reads or gathers a profile, or NULL */
} CompilerCall;

/* `words` has at least one. Reads the response files that it names. */
CompilerCall *compiler_call_new(char **words);
void compiler_call_free(CompilerCall *call);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(CompilerCall, compiler_call_free)

/* The command's beginning, up to the compiler. */
GStrvBuilder *compiler_call_begin(const CompilerCall *call);

/* The command with `flags` in front of its own options, which can so overrule them. */
GStrv compiler_call_with(const CompilerCall *call, const char *const *flags);

/* The compiler itself, without any launcher. */
const char *compiler_call_program(const CompilerCall *call);

/* Appends one word to a command. */
void words_add(GStrvBuilder *words, const char *format, ...) G_GNUC_PRINTF(2, 3);

bool compiler_call_has(const CompilerCall *call, const char *option);

/* A program or a shared library, as opposed to the object of a partial link. */
bool compiler_call_links_program(const CompilerCall *call);

/* What a link writes. */
const char *compiler_call_result(const CompilerCall *call);

/* Standard input and pipes can be read only once. */
bool compiler_call_can_repeat(const CompilerCall *call);

/* Whether it is a test by a build system, which may take any message for a failure. */
bool compiler_call_is_probe(const CompilerCall *call);
