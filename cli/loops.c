#include <stdlib.h>

#include "base/output.h"
#include "cli/loops_query.h"
#include "report/dot_loops.h"
#include "report/loops.h"

enum {
    DEFAULT_TOP = 20,
};

static const Command command;

static bool show(const QueryOptions *options, const GArray *places, uint32_t top, bool dot,
                 GError **error)
{
    g_autoptr(Findings) findings = query_findings(options, error);
    if (!findings || !loops_check_named(findings->loops, places, error))
        return false;
    g_autoptr(GPtrArray) shown = g_ptr_array_new();
    for (guint i = 0; i < findings->ranked->len && shown->len < top; i++)
        if (places->len == 0 || loop_is_named(finding_at(findings, i)->loop, places))
            g_ptr_array_add(shown, (void *)finding_at(findings, i));

    output_narrow_stdout(INPUTS(query_database(options)));
    Output output = output_for_stream(stdout);
    if (options->json)
        loops_print_json(findings, shown, stdout);
    else if (dot)
        loops_print_dot(shown, stdout);
    else if (places->len > 0)
        loops_print_details(shown, &output);
    else
        loops_print_table(findings, shown, &output);
    return true;
}

static int run(int argc, char **argv)
{
    g_auto(QueryOptions) options = {0};
    g_auto(GStrv) named = NULL;
    g_autofree char *top_text = NULL;
    gboolean dot = FALSE;
    const GOptionEntry entries[] = {
        LOOP_OPTION(&named, "Show all that is known of this loop; may be repeated"),
        TEXT_OPTION("top", &top_text, "How many loops to show (default: 20; in JSON, all)", "N"),
        QUERY_DATABASE_OPTION(options),
        FLAG_OPTION("json", &options.json, "Print JSON"),
        FLAG_OPTION("dot", &dot, "Print the dependence graphs for Graphviz"),
        G_OPTION_ENTRY_NULL,
    };
    if (!command_parse(&command, entries, &argc, &argv) || !query_options_check(&command, &options))
        return EXIT_USAGE;
    if (dot && options.json)
        return command_misused(&command, "--dot and --json exclude each other");
    uint32_t top = options.json || named ? UINT32_MAX : DEFAULT_TOP;
    g_autoptr(GArray) places = loop_option_parse(&command, named);
    if (!places || !option_number(&command, "top", top_text, UINT32_MAX, &top))
        return EXIT_USAGE;
    g_autoptr(GError) error = NULL;
    return show(&options, places, top, dot, &error) ? EXIT_SUCCESS : command_failed(error);
}

static const Command command = {
    .name = "loops",
    .summary = "Show which loops could run in parallel, and what stops the others",
    .example = "pathprof loops --loop solver.c:120",
    .run = run,
};
REGISTER_COMMAND(command);
