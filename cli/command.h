/*
 * A command of pathprof. Its file lists its options, checks them, and calls one of the layers
 * below. Wrong use is an error with the code ERROR_USAGE, which command_run() turns into exit
 * status 2.
 */
#pragma once

#include <stdint.h>

#include "base/error.h"
#include "base/exit_status.h"
#include "base/options.h"
#include "db/store.h"

#define OPTION(name, letter, kind, target, help, placeholder)                                      \
    {                                                                                              \
        name, letter, 0, G_OPTION_ARG_##kind, target, help, placeholder                            \
    }
#define FLAG_OPTION(name, target, help) OPTION(name, 0, NONE, target, help, NULL)
/* Values are read as file names, because GLib refuses other text that the locale cannot spell. */
#define TEXT_OPTION(name, target, help, value) OPTION(name, 0, FILENAME, target, help, value)
#define OUTPUT_OPTION(target, help) OPTION("output", 'o', FILENAME, target, help, "FILE")
#define QUIET_OPTION(target) OPTION("quiet", 'q', NONE, target, "Print only problems", NULL)
#define ADD_TO_DATABASE_OPTION(target)                                                             \
    TEXT_OPTION("db", target, "The database to add to (" DEFAULT_DATABASE ")", "FILE")

typedef struct {
    const char *name;
    const char *arguments; /* what follows the options in the usage line, or NULL if nothing may */
    bool options_end_at_operand; /* the operands are a command, with options of its own */
    const GOptionEntry *options; /* they store their values in variables of the command's file */
    const OptionConflict *conflicts;
    void (*respell)(char **argv); /* may be NULL; it replaces words that GLib cannot parse */
    const char *summary;
    const char *example;
    /*
     * One of these is called once the options are parsed, and its error is printed. The second
     * is for a command that chooses its own exit status, unless the error is ERROR_USAGE.
     */
    bool (*execute)(char **operands, GError **error);
    int (*execute_for_status)(char **operands, GError **error);
} Command;

/* argv[0] is the command's name. Returns the exit status, or exits after --help. */
int command_run(const Command *command, int argc, char **argv);

#define fail_usage(error, ...) fail_code(error, ERROR_USAGE, __VA_ARGS__)

/* For an option that was not given, `text` is NULL, and these leave `*value` as it is. */
bool option_number(const char *name, const char *text, uint32_t most, uint32_t *value,
                   GError **error);
bool option_choice(const char *name, const char *text, const char *const *choices, uint32_t count,
                   uint32_t *value, GError **error);

/* Each subcommand's file ends with this; the linker gathers them into one list. */
#define REGISTER_COMMAND(command)                                                                  \
    static const Command *const registered __attribute__((used, section("commands"))) = &(command)
