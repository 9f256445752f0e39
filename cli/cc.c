/* pathprof cc */
#include "compiler/cc/cc.h"
#include "cli/options.h"

static gboolean mark, deps, trusts;
static char **profiles, **without;

static bool check(char **operands, GError **error)
{
    if (mark + deps + (profiles != NULL) != 1)
        return fail_usage(error, "give one of --mark, --deps and --profile");
    if (trusts && !profiles)
        return fail_usage(error, "--trust-dependences goes with --profile");
    if (without && !profiles)
        return fail_usage(error, "--without goes with --profile");
    uint32_t known = g_strv_length((char **)cc_transformations), which = 0;
    for (char **name = without; name && *name; name++)
        if (!option_choice("without", *name, cc_transformations, known, &which, error))
            return false;
    return *operands || fail_usage(error, "name the compiler to run");
}

static int run(char **operands, GError **error)
{
    return check(operands, error) ? cc_run(&(CcOptions){deps, profiles, trusts, without}, operands)
                                  : EXIT_USAGE;
}

static const GOptionEntry entries[] = {
    FLAG_OPTION("mark", &mark, "Build a program that will be profiled"),
    FLAG_OPTION("deps", &deps, "Build a program for `pathprof deps`"),
    LIST_OPTION("profile", &profiles,
                "Optimize with this JSON profile, or folder of them; may be repeated",
                "[WEIGHT,]FILE"),
    FLAG_OPTION("trust-dependences", &trusts,
                "With --profile: vectorize the loops that it found independent"),
    LIST_OPTION("without", &without, "With --profile: leave this out; may be repeated",
                "prefetch|branch-free"),
    G_OPTION_ENTRY_NULL,
};

static const Command command = {
    .name = "cc",
    .arguments = "(--mark | --deps | --profile FILE...) COMPILER [ARGUMENT...]",
    .options_end_at_operand = true,
    .summary = "Run GCC, Clang or rustc with a profile",
    .example = "make CC=\"pathprof cc --profile $PWD/app.json gcc\"",
    .options = entries,
    .execute_for_status = run,
};
REGISTER_COMMAND(command);
