/* pathprof optimize */
#include "recorder/optimize/optimize.h"
#include "base/path.h"
#include "cli/options.h"

static char *build, *run_command, *tolerance, *output;

static bool run(char **operands G_GNUC_UNUSED, GError **error)
{
    if (!build || !run_command)
        return fail_usage(error, "give the command that builds the program with --build, and one "
                                 "that runs it on typical work with --run");
    /* The folder goes in PATH, and is looked for in each copy of the user's. */
    if (output && (!*output || strpbrk(output, "/:") || output[strspn(output, ".")] == '\0'))
        return fail_usage(error,
                          "-o takes the name of a folder in the current one, without / or :");
    VerifierOptions options = {path_here(), build, run_command, .adds_threads = false};
    return option_tolerance(tolerance, &options.tolerance, error) &&
           optimize_run(&options, output ?: DEFAULT_RECIPE_FOLDER, error);
}

static const GOptionEntry entries[] = {
    TEXT_OPTION("build", &build, "Builds the program, with optimization", "COMMAND"),
    TEXT_OPTION("run", &run_command, "Runs it on typical work, and prints a result", "COMMAND"),
    TEXT_OPTION("tolerance", &tolerance, "The relative error that numbers may have", "1e-9"),
    OPTION("output", 'o', FILENAME, &output, "The folder to leave (" DEFAULT_RECIPE_FOLDER ")",
           "NAME"),
    G_OPTION_ENTRY_NULL,
};

static const Command command = {
    .name = "optimize",
    .summary = "Profile a program, try ways to build it, and keep those that are faster",
    .example = "pathprof optimize --build 'make -j4' --run './app typical-input'",
    .options = entries,
    .execute = run,
};
REGISTER_COMMAND(command);
