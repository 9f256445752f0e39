/* pathprof status */
#include "cli/options.h"
#include "db/health_file.h"
#include "query/views.h"

static QueryArguments selection;

static bool run(char **operands G_GNUC_UNUSED, GError **error)
{
    QueryOptions options;
    if (!parse_query_options(&selection, &options, error))
        return false;
    g_autoptr(Query) query = query_open(&options, error);
    g_autoptr(Status) status = query ? query_status(query, error) : NULL;
    if (!status)
        return false;
    g_autoptr(json_object) health = health_file_read(query->path);
    status->daemon = health;
    Console console = console_for_stream(stdout);
    if (selection.json)
        status_print_json(status, stdout);
    else
        status_print_text(status, &console);
    return true;
}

static const GOptionEntry entries[] = {
    QUERY_OPTIONS(selection),
    G_OPTION_ENTRY_NULL,
};

static const Command command = {
    .name = "status",
    .summary = "Show what the database holds, and what was lost or cut short",
    .example = "pathprof status --db server.db",
    .options = entries,
    .execute = run,
};
REGISTER_COMMAND(command);
