#include "compiler/cc/call.h"

#include <libiberty.h>
#include <string.h>

#include "base/spawn.h"
#include "base/syntax.h"

static const char *const launchers[] = {"buildcache", "ccache", "distcc", "icecc", "sccache", NULL};

/* Options whose value is the next word, and might look like a source file or another option. */
static const char *const options_with_value[] = {"--config",
                                                 "--define-macro",
                                                 "--include",
                                                 "--include-directory",
                                                 "--library-directory",
                                                 "--param",
                                                 "--serialize-diagnostics",
                                                 "--sysroot",
                                                 "--undefine-macro",
                                                 "-A",
                                                 "-B",
                                                 "-D",
                                                 "-F",
                                                 "-I",
                                                 "-J",
                                                 "-L",
                                                 "-MF",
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
                                                 "-e",
                                                 "-gcc-toolchain",
                                                 "-idirafter",
                                                 "-imacros",
                                                 "-include",
                                                 "-include-pch",
                                                 "-imultilib",
                                                 "-iprefix",
                                                 "-iquote",
                                                 "-isysroot",
                                                 "-isystem",
                                                 "-ivfsoverlay",
                                                 "-iwithprefix",
                                                 "-iwithprefixbefore",
                                                 "-l",
                                                 "-mllvm",
                                                 "-resource-dir",
                                                 "-rpath",
                                                 "-specs",
                                                 "-target",
                                                 "-u",
                                                 "-wrapper",
                                                 "-z",
                                                 NULL};

static const char *const options_without_code[] = {
    "--analyze", "--preprocess", "--version",     "-E", "-M",
    "-MM",       "-emit-ast",    "-fsyntax-only", NULL};

static const char *const options_without_link[] = {"--assemble", "--compile", "--precompile",
                                                   "-S",         "-c",        NULL};

static const char *const header_suffixes[] = {".H",  ".HPP", ".h",   ".h++", ".hh",
                                              ".hp", ".hpp", ".hxx", ".tcc", NULL};

/* The drivers hand any file whose suffix they do not know to the linker. */
static const char *const unsupported_suffixes[] = {".adb", ".ads", ".ast", ".bc",  ".cbl", ".cob",
                                                   ".d",   ".go",  ".ll",  ".mod", ".rs",  NULL};

#define SOURCE_LANGUAGES "^(c$|c-|c\\+\\+|cl|cpp-|cu|f77|f95|hip|obj|pcm|precompiled)"
#define OTHER_LANGUAGES "^(ada|ast$|cobol$|d$|go$|ir$|modula-2$|rust$)"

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

static bool matches(const char *pattern, const char *text)
{
    return g_regex_match_simple(pattern, text, G_REGEX_RAW, 0);
}

static bool has_suffix(const char *path, const char *const *suffixes)
{
    return g_strv_contains(suffixes, strrchr(path, '.') ?: "");
}

/* Intel's compilers name processors so too, as in -xHost. */
static bool names_language(const char *option)
{
    return g_str_has_prefix(option, "-x") &&
           (matches("^($|none$|assembler|lto$)", option + 2) ||
            matches(SOURCE_LANGUAGES, option + 2) || matches(OTHER_LANGUAGES, option + 2));
}

static void add_input(CompilerCall *call, const char *path, const char *language)
{
    bool by_suffix = strcmp(language, "none") == 0;
    bool is_source = by_suffix ? source_is_compiled_alone(path) || has_suffix(path, header_suffixes)
                               : matches(SOURCE_LANGUAGES, language);
    if (is_source)
        g_ptr_array_add(call->sources, (void *)path);
    else if (by_suffix ? has_suffix(path, unsupported_suffixes)
                       : matches(OTHER_LANGUAGES, language))
        call->unsupported = path;
    bool is_header =
        by_suffix ? has_suffix(path, header_suffixes) : g_str_has_suffix(language, "-header");
    call->precompiles_header |= is_header;
    call->links |= !is_header;
    call->may_have_coroutines |= g_str_has_suffix(path, ".pcm");
    Argument input = {is_source ? ARGUMENT_SOURCE : ARGUMENT_OTHER_INPUT, path, language};
    g_array_append_val(call->arguments, input);
}

static void add_option(CompilerCall *call, const char *word)
{
    Argument option = {ARGUMENT_OPTION, word, NULL};
    g_array_append_val(call->arguments, option);
}

static void read_option(CompilerCall *call, const char *option)
{
    g_autofree char *name = g_strndup(option, strcspn(option, "="));
    const char *value = option + strlen(name) + (option[strlen(name)] == '=');
    if (g_str_has_prefix(option, "-O") || strcmp(name, "--optimize") == 0)
        call->level = option;
    else if (g_strv_contains(WORDS("-flto", "-fno-lto"), name))
        call->uses_lto = strcmp(name, "-flto") == 0;
    else if (g_strv_contains(WORDS("-save-temps", "--save-temps"), name))
        call->save_temps = value;
    else if (strcmp(name, "-fthinlto-index") == 0)
        call->is_thin_backend = true;
    else if (g_strv_contains(WORDS("-std", "--std", "-fcoroutines"), name))
        call->may_have_coroutines |= !*value || strstr(value, "++2");
    else if (g_str_has_suffix(name, "unique-internal-linkage-names"))
        call->unique_names = option;
    else if (g_strv_contains(WORDS("-fopenmp", "-fno-openmp"), name))
        call->has_openmp = strcmp(name, "-fopenmp") == 0;
    else if (g_str_has_suffix(name, "pseudo-probe-for-profiling"))
        call->has_probes = !g_str_has_prefix(name, "-fno-");
    else if (g_strv_contains(WORDS("-ffile-prefix-map", "-fmacro-prefix-map"), name))
        g_ptr_array_add(call->prefix_maps, (void *)value);
    else if (!call->own_profile && g_strv_contains(profile_options, name))
        call->own_profile = option;
}

static bool is_long_option(const char *word, const char *name)
{
    return g_str_has_prefix(word, name) && strcspn(word, "=") == strlen(name);
}

/* Of an option such as -o, or its long form. If it is the next word, `*at` moves on to that. */
static const char *take_value(char ***at, const char *option)
{
    const char *word = **at, *equals = strchr(word, '=');
    const char *joined = word[1] != '-' ? word + strlen(option) : equals ? equals + 1 : "";
    return *joined || !(*at)[1] ? joined : *++*at;
}

static void read_arguments(CompilerCall *call)
{
    const char *language = "none";
    bool makes_code = true, stops_early = false, has_input = false;
    for (char **at = call->expanded; *at; at++) {
        const char *word = *at;
        if (word[0] != '-' || word[1] == '\0') {
            has_input = true;
            add_input(call, word, language);
        } else if (names_language(word) || is_long_option(word, "--language")) {
            language = take_value(&at, "-x");
        } else if (g_str_has_prefix(word, "-o") || is_long_option(word, "--output")) {
            call->output = take_value(&at, "-o");
        } else if (g_str_has_prefix(word, "-MJ")) {
            call->database = take_value(&at, "-MJ");
        } else {
            add_option(call, word);
            if (at[1] && g_strv_contains(options_with_value, word))
                add_option(call, *++at);
            makes_code &= !g_strv_contains(options_without_code, word);
            stops_early |= g_strv_contains(options_without_link, word);
            read_option(call, word);
        }
    }
    call->makes_code = has_input && makes_code;
    call->links &= makes_code && !stops_early;
    if (!makes_code)
        g_ptr_array_set_size(call->sources, 0);
    if (call->is_thin_backend)
        call->unsupported = NULL;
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
        .arguments = g_array_new(FALSE, FALSE, sizeof(Argument)),
        .sources = g_ptr_array_new(),
        .prefix_maps = g_ptr_array_new(),
    };
    while (is_launcher(words[call->program_size - 1]) && words[call->program_size] &&
           words[call->program_size][0] != '-')
        call->program_size++;

    /* This is the code with which GCC reads @FILE. It copies the words only if there is one. */
    char **given = words + call->program_size - 1, **expanded = given;
    int count = (int)g_strv_length(given);
    expandargv(&count, &expanded);
    call->expanded = g_strdupv(expanded + 1);
    call->has_response_file = expanded != given;
    if (call->has_response_file)
        freeargv(expanded);
    read_arguments(call);
    return call;
}

void compiler_call_free(CompilerCall *call)
{
    if (!call)
        return;
    g_ptr_array_unref(call->sources);
    g_ptr_array_unref(call->prefix_maps);
    g_array_unref(call->arguments);
    g_strfreev(call->expanded);
    g_free(call);
}

GStrvBuilder *compiler_call_begin(const CompilerCall *call)
{
    GStrvBuilder *builder = g_strv_builder_new();
    for (size_t i = 0; i < call->program_size; i++)
        g_strv_builder_add(builder, call->words[i]);
    return builder;
}

GStrv compiler_call_with(const CompilerCall *call, const char *const *flags)
{
    g_autoptr(GStrvBuilder) builder = compiler_call_begin(call);
    g_strv_builder_addv(builder, (const char **)flags);
    g_strv_builder_addv(builder, (const char **)call->words + call->program_size);
    return g_strv_builder_end(builder);
}

void words_add(GStrvBuilder *words, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *word = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    g_strv_builder_add(words, word);
}

const char *compiler_call_program(const CompilerCall *call)
{
    return call->words[call->program_size - 1];
}

bool compiler_call_has(const CompilerCall *call, const char *option)
{
    return g_strv_contains((const char *const *)call->expanded, option);
}

bool compiler_call_links_program(const CompilerCall *call)
{
    for (char **word = call->expanded; call->links && *word; word++)
        if (matches("^(-Wl,(.*,)?)?(-r|--relocatable)(,|$)", *word))
            return false;
    return call->links;
}

const char *compiler_call_result(const CompilerCall *call)
{
    return call->output ?: "a.out";
}

bool compiler_call_can_repeat(const CompilerCall *call)
{
    for (guint i = 0; i < call->sources->len; i++)
        if (!g_file_test(call->sources->pdata[i], G_FILE_TEST_IS_REGULAR))
            return false;
    /* Clang reads options from a pipe too, which GCC's code leaves unread. */
    for (char **word = call->expanded; *word; word++)
        if (g_str_has_prefix(*word, "@/"))
            return false;
    return true;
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
    return is_file_of_probe(compiler_call_result(call)) || is_file_of_probe(source) ||
           strcmp(compiler_call_result(call), "/dev/null") == 0 || strcmp(source, "/dev/null") == 0;
}
