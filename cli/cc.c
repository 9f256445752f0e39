/* pathprof cc: a prefix for the compiler. */
#include "cli/command.h"
#include "compiler/cc_deps.h"
#include "compiler/cc_flags.h"
#include "compiler/cc_loops.h"
#include "compiler/cc_run.h"
#include "compiler/cc_tool.h"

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
    /* It would wait for the plugin that it is helping to build. */
    if (is_inside_tool())
        return compiler_run(call, (char *[]){NULL});
    g_auto(GStrv) flags = mark   ? flags_to_mark(call, &error)
                          : deps ? flags_for_dependences(call, &error)
                                 : flags_with_loops(call, profile, trusts, &error);
    if (!flags) {
        int status = command_failed(error);
        return g_error_matches(error, G_SPAWN_ERROR, G_SPAWN_ERROR_NOENT) ? EXIT_NOT_FOUND : status;
    }
    return profile ? compiler_run_with_profile(call, flags, profile) : compiler_run(call, flags);
}
