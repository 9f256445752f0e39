#include "recorder/import.h"
#include "cli/command.h"

static const Command command;

static int run(int argc, char **argv)
{
    g_autofree char *database = NULL;
    g_auto(GStrv) binaries = NULL;
    const GOptionEntry entries[] = {
        ADD_TO_DATABASE_OPTION(&database),
        {"binary", 0, 0, G_OPTION_ARG_FILENAME_ARRAY, &binaries,
         "A recorded program or library that is now elsewhere; may be repeated", "ELF"},
        G_OPTION_ENTRY_NULL,
    };
    if (!command_parse(&command, entries, &argc, &argv))
        return EXIT_USAGE;
    if (argc != 2)
        return command_misused(&command, "give one file, or - for standard input");

    ImportOptions options = {database ? database : DEFAULT_DATABASE, argv[1], binaries};
    g_autoptr(GError) error = NULL;
    return import_run(&options, &error) ? EXIT_SUCCESS : command_failed(error);
}

static const Command command = {
    .name = "import",
    .arguments = "(FILE | -)",
    .summary = "Add the branch stacks of perf.data or of perf script's text",
    .example = "perf record -j any,u -- ./server\n  pathprof import perf.data",
    .run = run,
};
REGISTER_COMMAND(command);
