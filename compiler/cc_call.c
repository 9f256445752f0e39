#include "compiler/cc_call.h"

#include <libiberty.h>
#include <stdlib.h>
#include <string.h>
#include <xxhash.h>

#include "base/error.h"
#include "compiler/cc_tool.h"

static const char *const launchers[] = {"buildcache", "ccache", "distcc", "icecc", "sccache", NULL};

/* Options whose value is the next word, and might look like a source file or another option. */
static const char *const options_with_value[] = {"--param",
                                                 "-D",
                                                 "-I",
                                                 "-L",
                                                 "-MF",
                                                 "-MJ",
                                                 "-MQ",
                                                 "-MT",
                                                 "-T",
                                                 "-U",
                                                 "-Xassembler",
                                                 "-Xclang",
                                                 "-Xlinker",
                                                 "-Xpreprocessor",
                                                 "-aux-info",
                                                 "-dumpbase",
                                                 "-dumpbase-ext",
                                                 "-dumpdir",
                                                 "-idirafter",
                                                 "-imacros",
                                                 "-include",
                                                 "-include-pch",
                                                 "-iquote",
                                                 "-isysroot",
                                                 "-isystem",
                                                 "-mllvm",
                                                 "-target",
                                                 "-z",
                                                 NULL};

static const char *const source_suffixes[] = {
    ".c",    ".i",   ".cc", ".cp", ".cxx", ".cpp", ".CPP", ".c++", ".C", ".ii",
    ".cppm", ".ixx", ".m",  ".mm", ".h",   ".hh",  ".hpp", ".hxx", ".H", NULL};

static const char *const profile_options[] = {"-fauto-profile",
                                              "-fprofile-generate",
                                              "-fprofile-instr-generate",
                                              "-fprofile-instr-use",
                                              "-fprofile-sample-use",
                                              "-fprofile-use",
                                              "-fprofile-arcs",
                                              "--coverage",
                                              "-coverage",
                                              "-ftest-coverage",
                                              "-fbranch-probabilities",
                                              "-fcs-profile-generate",
                                              NULL};

/* `language` is that of the last -x. */
static bool is_source(const char *file, const char *language)
{
    if (strcmp(language, "none") != 0)
        return language[0] == 'c' || g_str_has_prefix(language, "objective-c");
    const char *suffix = strrchr(file, '.');
    return suffix && g_strv_contains(source_suffixes, suffix);
}

static void read_option(CompilerCall *call, const char *option)
{
    g_autofree char *name = g_strndup(option, strcspn(option, "="));
    if (g_str_has_prefix(option, "-O"))
        call->optimizes = strcmp(option, "-O0") != 0;
    else if (g_strv_contains(WORDS("-flto", "-fno-lto"), name))
        call->uses_lto = strcmp(name, "-flto") == 0;
    else if (!call->own_profile && g_strv_contains(profile_options, name))
        call->own_profile = g_strdup(option);
}

static void read_arguments(CompilerCall *call, char **arguments)
{
    const char *language = "none";
    bool makes_code = true, stops_early = false, has_input = false;
    for (char **at = arguments; *at; at++) {
        const char *word = *at;
        if (word[0] != '-' || word[1] == '\0') {
            has_input = true;
            if (is_source(word, language))
                g_ptr_array_add(call->sources, g_strdup(word));
        } else if (g_str_has_prefix(word, "-x")) {
            language = word[2] || !at[1] ? word + 2 : *++at;
        } else if (g_str_has_prefix(word, "-o")) {
            g_free(call->output);
            call->output = g_strdup(word[2] || !at[1] ? word + 2 : *++at);
        } else if (g_strv_contains(options_with_value, word)) {
            at += at[1] != NULL;
        } else if (g_strv_contains(WORDS("-E", "-M", "-MM", "-fsyntax-only"), word)) {
            makes_code = false;
        } else if (g_strv_contains(WORDS("-c", "-S"), word)) {
            stops_early = true;
        } else {
            read_option(call, word);
        }
    }
    call->makes_code = has_input && makes_code;
    call->links = call->makes_code && !stops_early;
    if (!makes_code)
        g_ptr_array_set_size(call->sources, 0);
}

static bool is_launcher(const char *program)
{
    g_autofree char *name = g_path_get_basename(program);
    return g_strv_contains(launchers, name);
}

CompilerCall *compiler_call_new(char **words)
{
    CompilerCall *call = g_new(CompilerCall, 1);
    *call = (CompilerCall){
        .words = words,
        .program_size = 1,
        .output = g_strdup("a.out"),
        .sources = g_ptr_array_new_with_free_func(g_free),
    };
    while (is_launcher(words[call->program_size - 1]) && words[call->program_size] &&
           words[call->program_size][0] != '-')
        call->program_size++;

    /* This is the code with which GCC reads @FILE. It copies the words only if there is one. */
    char **given = words + call->program_size - 1, **expanded = given;
    int count = (int)g_strv_length(given);
    expandargv(&count, &expanded);
    read_arguments(call, expanded + 1);
    if (expanded != given)
        freeargv(expanded);
    return call;
}

void compiler_call_free(CompilerCall *call)
{
    if (!call)
        return;
    g_ptr_array_unref(call->sources);
    g_free(call->own_profile);
    g_free(call->output);
    g_free(call);
}

static GStrvBuilder *program_with(const CompilerCall *call, const char *const *flags)
{
    GStrvBuilder *builder = g_strv_builder_new();
    for (size_t i = 0; i < call->program_size; i++)
        g_strv_builder_add(builder, call->words[i]);
    g_strv_builder_addv(builder, (const char **)flags);
    return builder;
}

GStrv compiler_call_with(const CompilerCall *call, const char *const *flags)
{
    g_autoptr(GStrvBuilder) builder = program_with(call, flags);
    g_strv_builder_addv(builder, (const char **)call->words + call->program_size);
    return g_strv_builder_end(builder);
}

const char *compiler_call_program(const CompilerCall *call)
{
    return call->words[call->program_size - 1];
}

/* The names are those of Autoconf, CMake and Meson. */
static bool is_file_of_probe(const char *path)
{
    g_autofree char *name = g_path_get_basename(path);
    return g_str_has_prefix(name, "conftest") || strstr(path, "cmTC_") ||
           strstr(name, "CompilerId.") || strstr(path, "meson-private/");
}

bool compiler_call_is_probe(const CompilerCall *call)
{
    const char *source = call->sources->len == 1 ? call->sources->pdata[0] : "";
    return is_file_of_probe(call->output) || is_file_of_probe(source) ||
           strcmp(source, "/dev/null") == 0;
}

/* 0 if it is not defined. */
static unsigned macro_value(const char *macros, const char *name)
{
    g_autofree char *start = g_strdup_printf("#define %s ", name);
    const char *found = strstr(macros, start);
    return found ? (unsigned)strtoul(found + strlen(start), NULL, 10) : 0;
}

/* `report` is the output of -v. Its other lines depend on the driver's name and place. */
static void read_gcc_build(const char *report, Compiler *gcc)
{
    g_auto(GStrv) lines = g_strsplit(report, "\n", -1);
    for (char **line = lines; *line; line++) {
        bool is_configuration = g_str_has_prefix(*line, "Configured with:");
        if (is_configuration || g_str_has_prefix(*line, "gcc version "))
            gcc->build_hash = XXH3_64bits_withSeed(*line, strlen(*line), gcc->build_hash);
        gcc->has_plugins_disabled |= is_configuration && strstr(*line, " --disable-plugin");
        gcc->has_sysroot |= is_configuration && strstr(*line, " --with-sysroot=");
    }
}

bool compiler_identify(const CompilerCall *call, Compiler *compiler, GError **error)
{
    const char *program = compiler_call_program(call);
    g_auto(ToolResult) answer = {0};
    if (!tool_run(WORDS(program, "-dM", "-v", "-E", "-xc", "/dev/null"), &answer, error))
        return false;

    /* Clang defines GCC's macros too. */
    unsigned clang = macro_value(answer.output, "__clang_major__");
    unsigned gcc = macro_value(answer.output, "__GNUC__");
    if (!clang && !gcc)
        return fail(error, "%s is neither GCC nor Clang; name the compiler first, then its options",
                    program);
    *compiler = (Compiler){clang ? COMPILER_CLANG : COMPILER_GCC, .version = clang ?: gcc};
    if (!clang)
        read_gcc_build(answer.messages, compiler);
    return true;
}
