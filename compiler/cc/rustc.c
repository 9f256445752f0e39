/*
 * Both builds get the same options for names and debug information, so that the second finds the
 * functions and lines of the first. Ours come last, because Cargo passes its defaults as options.
 */
#include "compiler/cc/rustc.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/error.h"
#include "base/exit_status.h"
#include "base/log.h"
#include "base/scratch.h"
#include "compiler/cc/cached_profile.h"
#include "compiler/cc/cargo.h"
#include "compiler/cc/clang_flags.h"
#include "compiler/cc/launch.h"
#include "compiler/cc/notice.h"
#include "compiler/cc/receipt.h"
#include "compiler/cc/rust_names.h"

#define BOOTSTRAP "RUSTC_BOOTSTRAP"
#define LLVM_VERSION "\nLLVM version: "

typedef struct {
    Compiler llvm;
    bool is_nightly;
    /* As this version spells them. */
    char *discriminators, *sample_profile;
} Rustc;

static void rustc_clear(Rustc *rustc)
{
    g_free(rustc->discriminators);
    g_free(rustc->sample_profile);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Rustc, rustc_clear)

/* Options are renamed, and move from -Z to -C as they become stable. NULL if rustc lists none. */
static char *find_option(const char *program, const char *pattern)
{
    g_autofree char *line = g_strdup_printf("^ +(-[CZ]) +(%s)=", pattern);
    g_autoptr(GRegex) regex = g_regex_new(line, G_REGEX_MULTILINE | G_REGEX_RAW, 0, NULL);
    for (const char *const *question = WORDS("-Chelp", "-Zhelp"); *question; question++) {
        g_auto(SpawnResult) help = {0};
        g_autoptr(GMatchInfo) match = NULL;
        if (toolchain_ask(WORDS(program, *question), NULL, &help, NULL) &&
            g_regex_match(regex, help.output, 0, &match))
            return g_match_info_expand_references(match, "\\1\\2", NULL);
    }
    return NULL;
}

static bool identify(const RustcCall *call, Rustc *rustc, GError **error)
{
    const char *program = call->words[call->program_size - 1];
    g_auto(SpawnResult) answer = {0};
    if (!toolchain_ask(WORDS(program, "-vV"), NULL, &answer, error))
        return false;
    const char *llvm = strstr(answer.output, LLVM_VERSION);
    *rustc = (Rustc){
        {COMPILER_CLANG, .version = llvm ? strtoul(llvm + strlen(LLVM_VERSION), NULL, 10) : 0},
        g_regex_match_simple("\nrelease: .*-(nightly|dev)", answer.output, G_REGEX_RAW, 0),
        find_option(program, "debug-?info-for-profiling"),
        find_option(program, "profile-sample-use"),
    };
    return (llvm && rustc->discriminators && rustc->sample_profile) ||
           fail(error, "%s has no options for sampled profiles; use rustc 1.63 or later, with LLVM",
                program);
}

static bool allows_unstable(const RustcCall *call, const Rustc *rustc)
{
    const char *value = g_getenv(BOOTSTRAP) ?: "";
    g_auto(GStrv) crates = g_strsplit(value, ",", -1);
    return (rustc->is_nightly && strcmp(value, "-1") != 0) || strcmp(value, "1") == 0 ||
           (call->crate && g_strv_contains((const char *const *)crates, call->crate));
}

/* Only this run of rustc sees the variable, and the crate still cannot use unstable features. */
static void allow_unstable(GStrvBuilder *flags, const RustcCall *call, const Rustc *rustc)
{
    g_autoptr(GString) unstable = g_string_new(NULL);
    for (const char *const *option = WORDS(rustc->discriminators, rustc->sample_profile); *option;
         option++)
        if (g_str_has_prefix(*option, "-Z"))
            g_string_append_printf(unstable, "%s%s", unstable->len ? " and " : "", *option);
    if (unstable->len == 0)
        return;
    bool is_allowed = allows_unstable(call, rustc);
    notice_once(NULL, "profiles rely on unstable options of rustc, %s%s", unstable->str,
                is_allowed ? ""
                           : "; " BOOTSTRAP " is set for them, but enables no language feature");
    if (is_allowed)
        return;
    g_setenv(BOOTSTRAP, call->crate ?: "1", TRUE);
    g_strv_builder_add(flags, "-Zallow-features=");
}

static void add_common_flags(GStrvBuilder *flags, const RustcCall *call, const Rustc *rustc)
{
    allow_unstable(flags, call, rustc);
    g_strv_builder_add(flags, rustc->discriminators);
    /* LLVM ends a name at its first dot, and the older mangling gives trait methods several. */
    g_strv_builder_add(flags, "-Csymbol-mangling-version=v0");
    if (!call->describes_functions)
        g_strv_builder_add(flags, "-Cdebuginfo=1");
}

static void add_flags_to_mark(GStrvBuilder *flags, const RustcCall *call)
{
    if (!call->links_program)
        return;
    /* Cargo's default is to strip only the debug information. */
    if (g_strcmp0(call->strip, "symbols") == 0)
        notice_once(NULL,
                    "%s is not stripped, because exporting needs its debug information; strip "
                    "a copy to deploy",
                    call->crate ?: call->source);
    if (call->strip)
        g_strv_builder_add(flags, "-Cstrip=none");
}

static void add_flags_to_optimize(GStrvBuilder *flags, const Rustc *rustc, const char *counts)
{
    words_add(flags, "%s=%s", rustc->sample_profile, counts);
    g_auto(GStrv) options = llvm_options_of(rustc->llvm.version);
    for (char **option = options; *option; option++)
        words_add(flags, "-Cllvm-args=%s", *option);
}

static GStrv arguments_with(const RustcCall *call, char **flags)
{
    g_autofree char *metadata = cargo_lasting_metadata(call);
    g_autoptr(GStrvBuilder) arguments = g_strv_builder_new();
    for (char **word = call->expanded; *word; word++) {
        const char *equals = strrchr(*word, '=');
        if (metadata && equals && equals + 1 == call->metadata)
            words_add(arguments, "%.*s=%s", (int)(equals - *word), *word, metadata);
        else
            g_strv_builder_add(arguments, *word);
    }
    g_strv_builder_addv(arguments, (const char **)flags);
    return g_strv_builder_end(arguments);
}

/* The arguments of a response file may not fit on a command line, so they go into another. */
static bool run_with(const RustcCall *call, char **flags, int *status, GError **error)
{
    g_auto(GStrv) arguments = arguments_with(call, flags);
    g_autoptr(GStrvBuilder) builder = g_strv_builder_new();
    for (size_t i = 0; i < call->program_size; i++)
        g_strv_builder_add(builder, call->words[i]);
    g_autoptr(Scratch) spare = NULL;
    if (call->has_response_file) {
        if (!(spare = scratch_new(error)))
            return false;
        g_autofree char *word = g_strconcat("@", spare, "/arguments", NULL);
        g_autofree char *text = g_strjoinv("\n", arguments);
        if (!g_file_set_contents(word + 1, text, -1, error))
            return false;
        g_strv_builder_add(builder, word);
    } else {
        g_strv_builder_addv(builder, (const char **)arguments);
    }
    g_auto(GStrv) words = g_strv_builder_end(builder);
    *status = launch(words, true);
    return true;
}

static bool compile(const CcOptions *options, const RustcCall *call, int *status, GError **error)
{
    if (options->profiles && call->own_profile)
        return fail(error, "%s cannot be combined with --profile; leave one of them out",
                    call->own_profile);
    g_auto(Rustc) rustc = {0};
    if (!identify(call, &rustc, error))
        return false;
    g_autoptr(CachedProfile) profile =
        options->profiles ? cached_profile_new(options->profiles) : NULL;
    g_autofree char *counts =
        profile
            ? cached_profile_by_line(profile, rustc.llvm, &(NameRemap){.is_by_line = true}, error)
            : NULL;
    if (profile && !counts)
        return false;

    g_autoptr(GStrvBuilder) builder = g_strv_builder_new();
    add_common_flags(builder, call, &rustc);
    if (profile)
        add_flags_to_optimize(builder, &rustc, counts);
    else
        add_flags_to_mark(builder, call);
    if (profile && call->links_program && !call->has_odd_linker &&
        !receipt_add_rustc_flags(builder, profile, error))
        return false;
    g_auto(GStrv) flags = g_strv_builder_end(builder);
    if (!run_with(call, flags, status, error))
        return false;
    if (*status != 0)
        return true;
    if (profile && call->links_program && !call->is_test)
        rust_names_diagnose(call, profile);
    return !call->dependency_file || cargo_add_dependencies(call, options, counts, error);
}

int rustc_run(const CcOptions *options, char **words)
{
    if (options->deps || options->trusts_dependences) {
        log_line("dependences need GCC's plugin, so rustc takes only --mark and --profile");
        return EXIT_USAGE;
    }
    g_autoptr(RustcCall) call = rustc_call_new(words);
    if (cargo_asks_version(call)) {
        int status = launch(words, true);
        puts(CARGO_VERSION_LINE);
        return status;
    }
    if (!call->makes_code || cargo_builds_for_itself(call) || toolchain_is_nested())
        return launch(words, false);
    if (!call->optimizes) {
        /* Even a release has libraries without optimization: those of its build scripts. */
        if (call->links_program)
            notice_once(
                NULL,
                "%s is compiled as without 'pathprof cc', because it is not optimized; give "
                "Cargo --release, or rustc -O",
                call->crate ?: call->source);
        return launch(words, false);
    }
    g_autoptr(GError) error = NULL;
    int status = EXIT_FAILURE;
    if (compile(options, call, &status, &error))
        return status;
    log_line("%s", error->message);
    return g_error_matches(error, G_SPAWN_ERROR, G_SPAWN_ERROR_NOENT) ? EXIT_NOT_FOUND
                                                                      : EXIT_FAILURE;
}
