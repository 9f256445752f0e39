#include "cli/command.h"

#include <string.h>

#include "base/log.h"

static bool parse(const Command *command, int argc, char **argv, char ***operands, GError **error)
{
    g_autofree char *program = g_strconcat("pathprof ", command->name, NULL);
    g_set_prgname(program);
    g_autofree char *footer =
        g_strdup_printf("Example:\n  %s\n\nSee pathprof-%s(1).", command->example, command->name);

    g_autoptr(GOptionContext) context = g_option_context_new(command->arguments);
    g_option_context_set_summary(context, command->summary);
    g_option_context_set_description(context, footer);
    g_option_context_set_strict_posix(context, command->options_end_at_operand);

    g_autoptr(GError) problem = NULL;
    if (command->respell)
        command->respell(argv);
    if (!options_parse(context, command->options, command->conflicts, &argc, &argv, &problem))
        return fail_usage(error, "%s", problem->message);
    /* GLib leaves the separator in when an operand looks like an option. */
    *operands = argv + 1 + (g_strcmp0(argv[1], "--") == 0);
    return command->arguments || !**operands ||
           fail_usage(error, "unexpected argument '%s'", **operands);
}

int command_run(const Command *command, int argc, char **argv)
{
    g_autoptr(GError) error = NULL;
    char **operands = NULL;
    int status = EXIT_FAILURE;
    if (!parse(command, argc, argv, &operands, &error))
        status = EXIT_USAGE;
    else if (command->execute_for_status)
        status = command->execute_for_status(operands, &error);
    else if (command->execute(operands, &error))
        status = EXIT_SUCCESS;
    if (g_error_matches(error, PATHPROF_ERROR, ERROR_USAGE)) {
        log_line("%s; see 'pathprof %s --help'", error->message, command->name);
        return EXIT_USAGE;
    }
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
