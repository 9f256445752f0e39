/* pathprof loops */
#include "query/loops.h"
#include "base/output.h"
#include "cli/options.h"
#include "report/loops/loops.h"

enum {
    DEFAULT_TOP = 20,
};

static QueryArguments selection;
static char **named, *top_text;
static gboolean dot;

static bool run(char **operands G_GNUC_UNUSED, GError **error)
{
    if (dot && selection.json)
        return fail_usage(error, "--dot and --json exclude each other");
    uint32_t top = selection.json || named ? UINT32_MAX : DEFAULT_TOP;
    g_autoptr(GArray) places = parse_loop_options(named, error);
    if (!places || !option_number("top", top_text, UINT32_MAX, &top, error))
        return false;
    g_autoptr(Findings) findings = query_load_findings(selection.db, places, error);
    if (!findings)
        return false;
    g_autoptr(GPtrArray) shown = findings_named(findings, places, top);

    output_narrow_stdout(INPUTS(query_database(selection.db)));
    Console console = console_for_stream(stdout);
    if (selection.json)
        loops_print_json(findings, shown, stdout);
    else if (dot)
        loops_print_dot(shown, stdout);
    else if (places->len > 0)
        loops_print_details(shown, &console);
    else
        loops_print_table(findings, shown, &console);
    return true;
}

static const GOptionEntry entries[] = {
    LOOP_OPTION(&named, "Show all that is known of this loop; may be repeated"),
    TEXT_OPTION("top", &top_text, "How many loops to show (default: 20; in JSON, all)", "N"),
    DATABASE_OPTION(selection),
    JSON_OPTION(selection),
    FLAG_OPTION("dot", &dot, "Print the dependence graphs for Graphviz"),
    G_OPTION_ENTRY_NULL,
};

static const Command command = {
    .name = "loops",
    .summary = "Show which loops could run in parallel, and what stops the others",
    .example = "pathprof loops --loop solver.c:120",
    .options = entries,
    .execute = run,
};
REGISTER_COMMAND(command);
