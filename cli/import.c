/* pathprof import */
#include "recorder/import.h"
#include "cli/command.h"

static char *database, **binaries;

static const GOptionEntry entries[] = {
    ADD_TO_DATABASE_OPTION(&database),
    {"binary", 0, 0, G_OPTION_ARG_FILENAME_ARRAY, &binaries,
     "A recorded program or library that is now elsewhere; may be repeated", "ELF"},
    G_OPTION_ENTRY_NULL,
};

static bool execute(char **operands, GError **error)
{
    if (!operands[0] || operands[1])
        return fail_usage(error, "give one file, or - for standard input");
    return import_run(&(ImportOptions){database ?: DEFAULT_DATABASE, operands[0], binaries}, error);
}

static const Command command = {
    .name = "import",
    .arguments = "(FILE | -)",
    .options = entries,
    .summary = "Add the branch stacks of perf.data or of perf script's text",
    .example = "perf record -j any,u -- ./server\n  pathprof import perf.data",
    .execute = execute,
};
REGISTER_COMMAND(command);
