#include "cli/command.h"

#include <stdlib.h>
#include <string.h>

#include "base/log.h"

bool command_parse(const Command *command, const GOptionEntry *options, int *argc, char ***argv)
{
    g_autofree char *program = g_strconcat("pathprof ", command->name, NULL);
    g_set_prgname(program);
    g_autofree char *footer =
        g_strdup_printf("Example:\n  %s\n\nSee pathprof-%s(1).", command->example, command->name);

    g_autoptr(GOptionContext) context = g_option_context_new(command->arguments);
    g_option_context_set_summary(context, command->summary);
    g_option_context_set_description(context, footer);
    g_option_context_set_strict_posix(context, command->options_end_at_operand);

    g_autoptr(GError) error = NULL;
    if (!options_parse(context, options, command->conflicts, argc, argv, &error)) {
        command_misused(command, "%s", error->message);
        return false;
    }
    /* GLib leaves the separator in when an operand looks like an option. */
    if (*argc > 1 && strcmp((*argv)[1], "--") == 0) {
        ++*argv;
        --*argc;
    }
    if (*argc > 1 && !command->arguments) {
        command_misused(command, "unexpected argument '%s'", (*argv)[1]);
        return false;
    }
    return true;
}

int command_misused(const Command *command, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *mistake = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    log_line("%s; see 'pathprof %s --help'", mistake, command->name);
    return EXIT_USAGE;
}

int command_failed(const GError *error)
{
    log_line("%s", error->message);
    return EXIT_FAILURE;
}

int command_run(const Command *command, int argc, char **argv)
{
    if (command->run)
        return command->run(argc, argv);
    if (command->respell)
        command->respell(argv);
    if (!command_parse(command, command->options, &argc, &argv))
        return EXIT_USAGE;
    g_autoptr(GError) error = NULL;
    int status = command->execute_for_status ? command->execute_for_status(argv + 1, &error)
                 : command->execute(argv + 1, &error) ? EXIT_SUCCESS
                                                      : EXIT_FAILURE;
    if (g_error_matches(error, PATHPROF_ERROR, ERROR_USAGE))
        return command_misused(command, "%s", error->message);
    if (error)
        log_line("%s", error->message);
    return status;
}

bool option_number(const char *name, const char *text, uint32_t most, uint32_t *value,
                   GError **error)
{
    guint64 number = *value;
    if (text && !g_ascii_string_to_unsigned(text, 10, 1, most, &number, NULL))
        return fail_usage(error, "--%s takes a whole number from 1 to %u, not '%s'", name, most,
                          text);
    *value = number;
    return true;
}

bool option_choice(const char *name, const char *text, const char *const *choices, uint32_t count,
                   uint32_t *value, GError **error)
{
    if (!text)
        return true;
    g_autoptr(GString) list = g_string_new(NULL);
    for (uint32_t i = 0; i < count; i++) {
        if (strcmp(text, choices[i]) == 0) {
            *value = i;
            return true;
        }
        g_string_append_printf(list, "%s%s", !i ? "" : i + 1 < count ? ", " : " or ", choices[i]);
    }
    return fail_usage(error, "--%s takes %s, not '%s'", name, list->str, text);
}
