/*
 * A build runs this once for each file, so all that is costly is done once and cached. One run
 *
 * 1. parses the command line (call.c), and asks the compiler what it is (toolchain.c);
 * 2. finds the profile's conversions in the cache, or makes them (cached_profile.c);
 * 3. finds each source among the profile's files (source_match.c), and for counts by line works out
 *    which functions must be renamed for it (remap.c);
 * 4. divides the command if its sources need different options (split.c);
 * 5. adds the options (flags.c), says what will get no counts (diagnostics.c), and runs the
 *    compiler.
 *
 * rustc has a command line of its own, and goes to rustc.c.
 */
#include "compiler/cc/cc.h"

#include <stdlib.h>

#include "base/error.h"
#include "base/exit_status.h"
#include "base/log.h"
#include "base/path.h"
#include "compiler/cc/deps.h"
#include "compiler/cc/diagnostics.h"
#include "compiler/cc/flags.h"
#include "compiler/cc/launch.h"
#include "compiler/cc/loops.h"
#include "compiler/cc/notice.h"
#include "compiler/cc/rustc.h"
#include "compiler/cc/split.h"

/* GCC 12.2 divides by zero as it vectorizes a loop with a branch that has no count. */
#define KNOWN_REMEDY "-fno-tree-loop-if-convert"

enum {
    GCC_CRASHED = 4,
};

const char *const cc_transformations[] = {"prefetch", "branch-free", NULL};

static int run_with(const CompilerCall *call, char **flags, bool must_return)
{
    g_auto(GStrv) words = compiler_call_with(call, (const char *const *)flags);
    return launch(words, must_return);
}

/*
 * Valid counts can crash GCC, and they change with every recording. That must not break a build, so
 * a compilation that crashes is repeated with fewer options.
 */
static int compiler_run(const CompilerCall *call, char **flags, bool must_return)
{
    if (!g_strv_contains((const char *const *)flags, GCC_REPORTS_CRASHES) ||
        !compiler_call_can_repeat(call))
        return run_with(call, flags, must_return);
    int status = run_with(call, flags, true);
    if (status != GCC_CRASHED)
        return status;

    const char *remedy = g_strv_contains((const char *const *)flags, PLUGIN_MARKS)
                             ? "-fplugin-arg-pathprof-growth=0"
                             : KNOWN_REMEDY;
    log_line("GCC crashed; compiling again with %s", remedy);
    g_autoptr(GStrvBuilder) builder = g_strv_builder_new();
    g_strv_builder_addv(builder, (const char **)flags);
    g_strv_builder_add(builder, remedy);
    g_auto(GStrv) careful = g_strv_builder_end(builder);
    status = run_with(call, careful, true);
    if (status != GCC_CRASHED)
        return status;

    log_line("GCC crashed again; compiling without the profile");
    return run_with(call, (char *[]){NULL}, must_return);
}

typedef struct {
    Compiler compiler;
    CachedProfile *profile;
    const CcOptions *options;
} Optimization;

static int report(const GError *error)
{
    log_line("%s", error->message);
    return EXIT_FAILURE;
}

static int run_with_profile(const CompilerCall *call, bool must_return, void *context)
{
    const Optimization *how = context;
    g_autoptr(GError) error = NULL;
    g_auto(GStrv) flags = flags_with_loops(call, how->compiler, how->profile,
                                           how->options->trusts_dependences, &error);
    if (!flags)
        return report(error);
    g_autoptr(GStrvBuilder) builder = g_strv_builder_new();
    g_strv_builder_addv(builder, (const char **)flags);
    if (g_strv_contains((const char *const *)flags, PLUGIN_MARKS))
        for (char **name = how->options->without; name && *name; name++)
            words_add(builder, "-fplugin-arg-pathprof-no-%s", *name);
    const char *const *without = (const char *const *)how->options->without;
    if (how->compiler.family == COMPILER_CLANG && *flags &&
        !(without && g_strv_contains(without, "branch-free")) &&
        !flags_keep_moves(builder, call, how->profile, &error))
        return report(error);
    g_auto(GStrv) all = g_strv_builder_end(builder);
    return compiler_run(call, all, must_return);
}

static int optimize(const CompilerCall *call, Compiler compiler, const CcOptions *options)
{
    g_autoptr(CachedProfile) profile = cached_profile_new(options->profiles);
    Optimization how = {compiler, profile, options};
    bool checks = compiler_call_links_program(call) && compiler_call_can_repeat(call) &&
                  !compiler_call_is_probe(call);
    int status = sources_need_own_flags(call, compiler, profile)
                     ? compiler_run_apart(call, compiler, run_with_profile, &how)
                     : run_with_profile(call, checks, &how);
    if (status == 0 && checks)
        diagnose_program(call, profile);
    return status;
}

/* Their command lines look like a link's, or like no work at all. */
static bool check_not_builder(const char *program, GError **error)
{
    if (path_ends_with(program, "cargo"))
        return fail(
            error,
            "Cargo takes pathprof as its wrapper; run RUSTC_WRAPPER=pathprof " CC_OPTIONS_VARIABLE
            "='--mark' cargo build, or the same with --profile");
    if (path_ends_with(program, "go"))
        return fail(error, "Go needs no wrapper; record a usual build, export it with --format "
                           "pprof, and give that file to go build -pgo");
    return true;
}

int cc_run(const CcOptions *options, char **argv)
{
    if (rustc_position(argv) >= 0)
        return rustc_run(options, argv);
    g_autoptr(GError) error = NULL;
    if (!check_not_builder(argv[0], &error))
        return report(error);
    g_autoptr(CompilerCall) call = compiler_call_new(argv);
    /* A nested run would wait for the plugin that it is helping to build. */
    if (!call->makes_code || toolchain_is_nested())
        return compiler_run(call, (char *[]){NULL}, false);
    Compiler compiler;
    if (!compiler_identify(compiler_call_program(call), &compiler, &error)) {
        int status = report(error);
        return g_error_matches(error, G_SPAWN_ERROR, G_SPAWN_ERROR_NOENT) ? EXIT_NOT_FOUND : status;
    }
    if (call->unsupported)
        notice_once(call,
                    "%s is compiled as without 'pathprof cc', which serves only C, C++ and "
                    "Fortran",
                    call->unsupported);
    if (options->profiles)
        return optimize(call, compiler, options);
    g_auto(GStrv) flags = options->deps ? flags_for_dependences(call, compiler, &error)
                                        : flags_to_mark(call, compiler);
    return flags ? compiler_run(call, flags, false) : report(error);
}
