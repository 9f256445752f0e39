/* pathprof check */
#include "query/check.h"
#include "base/figure.h"
#include "base/log.h"
#include "base/quantity.h"
#include "cli/command.h"

static char **profiles, *min_applied;
static gboolean json;

static bool parse_least(double *percent, GError **error)
{
    const char *unit = min_applied ? quantity_read_number(min_applied, percent) : "";
    if (!unit || (*unit && !g_str_equal(unit, "%")) || *percent > 100)
        return fail_usage(error, "--min-applied takes a percentage from 0 to 100, not '%s'",
                          min_applied);
    if (!*unit && *percent > 0 && *percent < 1)
        log_line("--min-applied is in percent, so %s asks for next to nothing; did you mean %g?",
                 min_applied, 100 * *percent);
    return true;
}

static bool run(char **operands, GError **error)
{
    double least = 0;
    if (!profiles)
        return fail_usage(error, "name the JSON profile with --profile");
    if (min_applied && !*operands)
        return fail_usage(error, "--min-applied needs the programs or libraries that were built");
    g_autoptr(Check) check =
        parse_least(&least, error) ? check_new(profiles, operands, error) : NULL;
    if (!check)
        return false;
    Console console = console_for_stream(stdout);
    if (json)
        check_print_json(check, stdout);
    else
        check_print_text(check, &console);
    fflush(stdout);
    return 100 * check_applied(check) >= least ||
           fail(error, "only %s of the profile was applied, and --min-applied asks for %g%%",
                figure_share(check_applied(check)).text, least);
}

static const GOptionEntry entries[] = {
    OPTION("profile", 0, FILENAME_ARRAY, &profiles,
           "A JSON profile, or a folder of them; may be repeated", "FILE"),
    TEXT_OPTION("min-applied", &min_applied, "Fail if the builds received less of its weight",
                "PERCENT"),
    FLAG_OPTION("json", &json, "Print JSON"),
    G_OPTION_ENTRY_NULL,
};

static const Command command = {
    .name = "check",
    .arguments = "--profile FILE [ELF...]",
    .summary = "Show whether a profile is good enough, and what a build received of it",
    .example = "pathprof check --profile app.json --min-applied 90 ./app",
    .options = entries,
    .execute = run,
};
REGISTER_COMMAND(command);
