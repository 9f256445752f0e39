#include "compiler/cc/rustc_call.h"

#include <string.h>

#include "base/spawn.h"

static const char *const flags_without_value[] = {"--help", "--test", "--verbose", "--version",
                                                  NULL};
#define LETTERS_WITH_VALUE "ACDFLWZlo"

static const char *const profile_options[] = {"instrument-coverage", "profile-generate",
                                              "profile-sample-use", "profile-use", NULL};

int rustc_position(char **words)
{
    for (int i = 0; words[i] && words[i][0] != '-'; i++) {
        /* Only a program comes before it, so `gcc rustc-1.o` is not taken for one. */
        if (g_regex_match_simple("(^|/)rustc(-[0-9.]+|-[a-z]+|\\.sh)?$", words[i], G_REGEX_RAW, 0))
            return i;
        g_autofree char *wrapper = g_find_program_in_path(words[i]);
        if (!wrapper)
            break;
    }
    return -1;
}

/* A response file has one argument on each line. rustc reports one that cannot be read. */
static void expand(RustcCall *call)
{
    g_autoptr(GStrvBuilder) expanded = g_strv_builder_new();
    for (char **word = call->words + call->program_size; *word; word++) {
        g_autofree char *text = NULL;
        if (**word != '@' || !g_file_test(*word + 1, G_FILE_TEST_IS_REGULAR) ||
            !g_file_get_contents(*word + 1, &text, NULL, NULL)) {
            g_strv_builder_add(expanded, *word);
            continue;
        }
        call->has_response_file = true;
        for (char *rest = text; rest && *rest;) {
            char *line = strsep(&rest, "\n");
            if (g_str_has_suffix(line, "\r"))
                line[strlen(line) - 1] = '\0';
            g_strv_builder_add(expanded, line);
        }
    }
    call->expanded = g_strv_builder_end(expanded);
}

/* Of -C or -Z. */
static void read_setting(RustcCall *call, const char *setting)
{
    size_t length = strcspn(setting, "=");
    g_autofree char *name = g_strdelimit(g_strndup(setting, length), "_", '-');
    const char *value = setting + length + (setting[length] == '=');
    if (strcmp(name, "opt-level") == 0)
        call->optimizes = strcmp(value, "0") != 0;
    else if (strcmp(name, "debuginfo") == 0)
        call->describes_functions = g_strv_contains(WORDS("1", "2", "limited", "full"), value);
    else if (strcmp(name, "metadata") == 0)
        call->metadata = call->metadata ?: value;
    else if (strcmp(name, "extra-filename") == 0)
        call->name_suffix = value;
    else if (strcmp(name, "strip") == 0)
        call->strip = value;
    else if (g_strv_contains(WORDS("linker", "linker-flavor"), name))
        call->has_odd_linker |=
            g_regex_match_simple("(^|[-/])(l?ld|mold)(\\.\\w+)?$", value, G_REGEX_RAW, 0);
    else if (g_strv_contains(profile_options, name))
        call->own_profile = setting;
}

/* The lists that may be given in several options, each with commas. */
typedef struct {
    GString *types, *emits;
    bool only_asks;
} Requests;

static void read_option(RustcCall *call, Requests *requests, const char *name, const char *value)
{
    if (g_strv_contains(WORDS("-C", "--codegen", "-Z"), name))
        read_setting(call, value);
    else if (strcmp(name, "--crate-name") == 0)
        call->crate = value;
    else if (strcmp(name, "--crate-type") == 0)
        g_string_append_printf(requests->types, "%s,", value);
    else if (strcmp(name, "--emit") == 0)
        g_string_append_printf(requests->emits, "%s,", value);
    else if (strcmp(name, "--out-dir") == 0)
        call->output_folder = value;
    else if (strcmp(name, "-o") == 0)
        call->output = value;
    else if (strcmp(name, "--target") == 0)
        call->has_odd_linker |= !strstr(value, "-linux-");
    else if (strcmp(name, "--print") == 0)
        requests->only_asks |=
            !g_regex_match_simple("^(link-args|native-static-libs)", value, G_REGEX_RAW, 0);
    call->optimizes |= strcmp(name, "-O") == 0;
    call->describes_functions |= strcmp(name, "-g") == 0;
    call->is_test |= strcmp(name, "--test") == 0;
    requests->only_asks |= g_strv_contains(WORDS("-V", "--version", "-h", "--help"), name);
}

/* These return the last word that they used. */
static char **read_long_option(RustcCall *call, Requests *requests, char **at)
{
    g_autofree char *name = g_strndup(*at, strcspn(*at, "="));
    const char *value = *at + strlen(name);
    if (*value)
        value++;
    else if (at[1] && !g_strv_contains(flags_without_value, name))
        value = *++at;
    read_option(call, requests, name, value);
    return at;
}

static char **read_letters(RustcCall *call, Requests *requests, char **at)
{
    const char *letter = *at + 1;
    for (; *letter && !strchr(LETTERS_WITH_VALUE, *letter); letter++)
        read_option(call, requests, (char[]){'-', *letter, '\0'}, "");
    if (*letter)
        read_option(call, requests, (char[]){'-', *letter, '\0'},
                    letter[1] || !at[1] ? letter + 1 : *++at);
    return at;
}

static bool lists(const GString *list, const char *pattern)
{
    g_autofree char *whole = g_strdup_printf("(^|,)(%s)[,=]", pattern);
    return g_regex_match_simple(whole, list->str, G_REGEX_RAW, 0);
}

static char *output_path(const RustcCall *call, const char *prefix, const char *suffix)
{
    g_autofree char *file = g_path_get_basename(call->source);
    g_autofree char *stem = g_strndup(file, strcspn(file, "."));
    return g_strconcat(call->output_folder ?: ".", "/", prefix, call->crate ?: stem,
                       call->name_suffix ?: "", suffix, NULL);
}

static char *find_dependency_file(const RustcCall *call, const GString *emits)
{
    const char *named = strstr(emits->str, "dep-info=");
    if (named) {
        named += strlen("dep-info=");
        return g_str_has_prefix(named, "-,") ? NULL : g_strndup(named, strcspn(named, ","));
    }
    return lists(emits, "dep-info") && !call->output ? output_path(call, "", ".d") : NULL;
}

RustcCall *rustc_call_new(char **words)
{
    RustcCall *call = g_new(RustcCall, 1);
    *call = (RustcCall){.words = words, .program_size = rustc_position(words) + 1};
    expand(call);
    g_autoptr(GString) types = g_string_new(NULL), emits = g_string_new(NULL);
    Requests requests = {types, emits, false};
    for (char **at = call->expanded; *at; at++) {
        if ((*at)[0] != '-' || (*at)[1] == '\0')
            call->source = *at;
        else if ((*at)[1] != '-')
            at = read_letters(call, &requests, at);
        else if ((*at)[2])
            at = read_long_option(call, &requests, at);
    }
    if (!call->source || requests.only_asks)
        return call;
    bool links = emits->len == 0 || lists(emits, "link");
    call->makes_code = links || lists(emits, "asm|obj|llvm-ir|llvm-bc");
    call->is_macro = lists(types, "proc-macro");
    call->is_shared_library = lists(types, "cdylib|dylib");
    call->links_program =
        links && (types->len == 0 || lists(types, "bin") || call->is_shared_library);
    call->dependency_file = find_dependency_file(call, emits);
    return call;
}

void rustc_call_free(RustcCall *call)
{
    if (!call)
        return;
    g_strfreev(call->expanded);
    g_free(call->dependency_file);
    g_free(call);
}

char *rustc_call_result(const RustcCall *call)
{
    if (call->output)
        return g_strdup(call->output);
    return call->is_shared_library ? output_path(call, "lib", ".so") : output_path(call, "", "");
}
