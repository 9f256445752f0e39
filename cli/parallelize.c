/* pathprof parallelize */
#include "base/path.h"
#include "cli/options.h"
#include "query/loops.h"

static QueryArguments selection;
static char **named, *build, *run_command, *tolerance;
static gboolean verifies;

static bool parse_verification(VerifierOptions *options, GError **error)
{
    if (!verifies)
        return !(build || run_command || tolerance) ||
               fail_usage(error, "--build, --run and --tolerance go with --verify");
    if (!build || !run_command)
        return fail_usage(error,
                          "--verify needs a --build command, with -fopenmp, and a --run command");
    *options = (VerifierOptions){path_here(), build, run_command, .adds_threads = true};
    return option_tolerance(tolerance, &options->tolerance, error);
}

static bool run(char **operands G_GNUC_UNUSED, GError **error)
{
    VerifierOptions verification;
    if (!parse_verification(&verification, error))
        return false;
    g_autoptr(GArray) places = parse_loop_options(named, error);
    return places &&
           query_parallelize(selection.db, places, verifies ? &verification : NULL, error);
}

static const GOptionEntry entries[] = {
    FLAG_OPTION("verify", &verifies, "Keep the directives that are right and faster on a copy"),
    TEXT_OPTION("build", &build, "With --verify: builds the program with OpenMP", "COMMAND"),
    TEXT_OPTION("run", &run_command, "With --verify: runs it", "COMMAND"),
    TEXT_OPTION("tolerance", &tolerance, "With --verify: the relative error that numbers may have",
                "1e-9"),
    LOOP_OPTION(&named, "Take only this loop, however small; may be repeated"),
    DATABASE_OPTION(selection),
    G_OPTION_ENTRY_NULL,
};

static const Command command = {
    .name = "parallelize",
    .summary = "Print a patch that adds OpenMP directives to parallel loops",
    .example =
        "pathprof parallelize --verify --build 'make CFLAGS=\"-O2 -fopenmp\"' --run ./app >p.diff",
    .options = entries,
    .execute = run,
};
REGISTER_COMMAND(command);
