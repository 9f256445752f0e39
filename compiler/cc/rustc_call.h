/* What one command line of rustc asks for. */
#pragma once

#include <glib.h>
#include <stdbool.h>

typedef struct {
    char **words;        /* the whole command; not owned */
    size_t program_size; /* how many of them name the compiler: more than 1 behind sccache */
    GStrv expanded; /* its arguments, with those of response files; the strings below are its */
    bool has_response_file;
    /* Each is NULL if it is not given. */
    const char *source, *crate, *output, *output_folder, *name_suffix;
    const char *metadata; /* the first value of -C metadata, which is Cargo's */
    const char *strip;
    const char *own_profile; /* an option by which it already reads or gathers a profile */
    char *dependency_file;   /* that it writes for make or Cargo */
    bool makes_code, optimizes, describes_functions;
    bool is_test, is_macro, is_shared_library;
    bool links_program;  /* or a shared library */
    bool has_odd_linker; /* not one for Linux, or one that no C compiler drives */
} RustcCall;

/* Of rustc among the words, after any other wrappers; or -1. */
int rustc_position(char **words);

/* For words that have such a position. Reads the response files that they name. */
RustcCall *rustc_call_new(char **words);
void rustc_call_free(RustcCall *call);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(RustcCall, rustc_call_free)

/* The program or shared library that it links. */
char *rustc_call_result(const RustcCall *call);
