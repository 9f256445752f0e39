/* Picks the subcommand. */
#include <errno.h>
#include <locale.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/log.h"
#include "base/version.h"
#include "cli/command.h"
#include "cli/rustc_wrapper.h"
#include "recorder/subprocess.h"

extern const Command *const __start_commands[] __attribute__((weak));
extern const Command *const __stop_commands[] __attribute__((weak));

static void print_usage(FILE *stream)
{
    fputs("Usage: pathprof COMMAND [OPTION...]\n\n"
          "Finds the hot paths of running programs.\n\nCommands:\n",
          stream);
    for (const Command *const *command = __start_commands; command != __stop_commands; command++)
        fprintf(stream, "  %-12s %s\n", (*command)->name, (*command)->summary);
    fputs("\nExample:\n  pathprof record -- xz -k big.tar\n  pathprof paths\n\n"
          "See 'pathprof COMMAND --help' and pathprof(1).\n",
          stream);
}

static int run_command(int argc, char **argv)
{
    for (const Command *const *command = __start_commands; command != __stop_commands; command++)
        if (strcmp(argv[0], (*command)->name) == 0)
            return command_run(*command, argc, argv);
    if (rustc_wrapper_is_meant(argv))
        return rustc_wrapper_run(argv, run_command);
    log_line("there is no command '%s'; see 'pathprof --help'", argv[0]);
    return EXIT_USAGE;
}

static int dispatch(int argc, char **argv)
{
    if (argc < 2) {
        print_usage(stderr);
        return EXIT_USAGE;
    }
    const char *name = argv[1];
    bool helps = g_strv_contains((const char *const[]){"--help", "-h", "help", NULL}, name);
    bool shows_version = strcmp(name, "--version") == 0;
    if ((helps && argc > 3) || (shows_version && argc > 2)) {
        log_line("unexpected argument '%s'; see 'pathprof --help'", argv[argc - 1]);
        return EXIT_USAGE;
    }
    if (helps) {
        if (argc > 2)
            return run_command(2, (char *[]){argv[2], "--help", NULL});
        print_usage(stdout);
        return EXIT_SUCCESS;
    }
    if (shows_version) {
        puts("pathprof " PATHPROF_VERSION);
        return EXIT_SUCCESS;
    }
    return run_command(argc - 1, argv + 1);
}

int main(int argc, char **argv)
{
    /* Numbers keep their decimal point in every locale, because programs read them. */
    setlocale(LC_CTYPE, "");
    subprocess_dispatch(argc, argv);

    log_catch_out_of_memory();
    int status = dispatch(argc, argv);
    if (fflush(stdout) != 0 || ferror(stdout)) {
        log_line("cannot write the output: %s", g_strerror(errno));
        return EXIT_FAILURE;
    }
    return status;
}
