/* pathprof cc: a prefix for the compiler. */
#include "cli/command.h"
#include "compiler/cc/deps.h"
#include "compiler/cc/flags.h"
#include "compiler/cc/foreign.h"
#include "compiler/cc/loops.h"
#include "compiler/cc/notice.h"
#include "compiler/cc/run.h"
#include "compiler/cc/split.h"
#include "compiler/cc/tool.h"

typedef struct {
    Compiler compiler;
    CachedProfile *profile;
    bool trusts;
} Optimization;

static int run(int argc, char **argv);

static const Command command = {
    .name = "cc",
    .arguments = "(--mark | --deps | --profile FILE) COMPILER [ARGUMENT...]",
    .options_end_at_operand = true,
    .summary = "Run GCC or Clang with a profile",
    .example = "make CC=\"pathprof cc --profile $PWD/app.json gcc\"",
    .run = run,
};
REGISTER_COMMAND(command);

static int run_with_profile(const CompilerCall *call, bool must_return, void *context)
{
    const Optimization *how = context;
    g_autoptr(GError) error = NULL;
    g_auto(GStrv) flags = flags_with_loops(call, how->compiler, how->profile, how->trusts, &error);
    return flags ? compiler_run(call, flags, must_return) : command_failed(error);
}

static int optimize(const CompilerCall *call, Compiler compiler, const char *path, bool trusts)
{
    g_autoptr(CachedProfile) profile = profile_open(path);
    Optimization how = {compiler, profile, trusts};
    bool checks = compiler_call_links_program(call) && compiler_call_can_repeat(call) &&
                  !compiler_call_is_probe(call);
    int status = sources_need_own_flags(call, compiler, profile)
                     ? compiler_run_apart(call, compiler, run_with_profile, &how)
                     : run_with_profile(call, checks, &how);
    if (status == 0 && checks)
        foreign_check_program(call, profile);
    return status;
}

static int run(int argc, char **argv)
{
    gboolean mark = FALSE, deps = FALSE, trusts = FALSE;
    g_autofree char *profile = NULL;
    const GOptionEntry options[] = {
        FLAG_OPTION("mark", &mark, "Build a program that will be profiled"),
        FLAG_OPTION("deps", &deps, "Build a program for `pathprof deps`"),
        TEXT_OPTION("profile", &profile, "Optimize with this result of `export --format json`",
                    "FILE"),
        FLAG_OPTION("trust-dependences", &trusts,
                    "With --profile: vectorize the loops that it found independent"),
        G_OPTION_ENTRY_NULL,
    };
    if (!command_parse(&command, options, &argc, &argv))
        return EXIT_USAGE;
    if (mark + deps + (profile != NULL) != 1)
        return command_misused(&command, "give one of --mark, --deps and --profile");
    if (trusts && !profile)
        return command_misused(&command, "--trust-dependences goes with --profile");
    if (argc < 2)
        return command_misused(&command, "name the compiler to run");

    g_autoptr(GError) error = NULL;
    g_autoptr(CompilerCall) call = compiler_call_new(argv + 1);
    /* A nested run would wait for the plugin that it is helping to build. */
    if (!call->makes_code || is_inside_tool())
        return compiler_run(call, (char *[]){NULL}, false);
    Compiler compiler;
    if (!compiler_identify(compiler_call_program(call), &compiler, &error)) {
        int status = command_failed(error);
        return g_error_matches(error, G_SPAWN_ERROR, G_SPAWN_ERROR_NOENT) ? EXIT_NOT_FOUND : status;
    }
    if (call->unsupported)
        notice_once(call,
                    "%s is compiled as without 'pathprof cc', which serves only C, C++ and "
                    "Fortran",
                    call->unsupported);
    if (profile)
        return optimize(call, compiler, profile, trusts);
    g_auto(GStrv) flags =
        mark ? flags_to_mark(call, compiler) : flags_for_dependences(call, compiler, &error);
    return flags ? compiler_run(call, flags, false) : command_failed(error);
}
