/* GLib keeps only an option's last value, and drops that of a flag. So all are gathered first. */
#include "base/options.h"

#include <string.h>

#include "base/error.h"

static bool take_values(const GOptionEntry *entry, char ***values, GError **error)
{
    if (g_strv_contains((const char *const *)*values, ""))
        return fail(error, "--%s was given an empty value", entry->long_name);
    if (entry->arg == G_OPTION_ARG_FILENAME_ARRAY) {
        *(char ***)entry->arg_data = g_steal_pointer(values);
        return true;
    }
    if ((*values)[1])
        return fail(error, "--%s takes one value, and was given both '%s' and '%s'",
                    entry->long_name, (*values)[0], (*values)[1]);
    *(char **)entry->arg_data = g_strdup(**values);
    return true;
}

static bool has_word(char **words, int count, const char *word)
{
    for (int i = 0; i < count; i++)
        if (words[i] == word)
            return true;
    return false;
}

/* `before` is the command line as it was given, and `operands` what GLib has left of it. */
static bool check_flag(const GOptionEntry *flag, char **before, char **operands, int count,
                       GError **error)
{
    g_autofree char *start = g_strconcat("--", flag->long_name, "=", NULL);
    for (char **word = before; *word; word++)
        if (g_str_has_prefix(*word, start) && !has_word(operands, count, *word))
            return fail(error, "--%s takes no value; give it alone, or leave it out",
                        flag->long_name);
    return true;
}

static bool is_given(const GOptionEntry *entries, const char *name)
{
    for (const GOptionEntry *entry = entries; entry->long_name; entry++)
        if (strcmp(entry->long_name, name) == 0)
            return entry->arg == G_OPTION_ARG_NONE ? *(gboolean *)entry->arg_data
                                                   : *(void **)entry->arg_data != NULL;
    return false;
}

bool options_parse(GOptionContext *context, const GOptionEntry *entries,
                   const OptionConflict *conflicts, int *argc, char ***argv, GError **error)
{
    size_t count = 0;
    while (entries[count].long_name)
        count++;
    g_autofree GOptionEntry *gathering = g_memdup2(entries, (count + 1) * sizeof *entries);
    g_autofree char ***values = g_new0(char **, count + 1);
    for (size_t i = 0; i < count; i++) {
        if (entries[i].arg != G_OPTION_ARG_NONE) {
            gathering[i].arg = G_OPTION_ARG_FILENAME_ARRAY;
            gathering[i].arg_data = &values[i];
        }
    }
    g_option_context_add_main_entries(context, gathering, NULL);
    g_autofree char **before = g_memdup2(*argv, (*argc + 1) * sizeof **argv);
    bool is_sound = g_option_context_parse(context, argc, argv, error);
    for (size_t i = 0; i < count; i++) {
        if (is_sound && values[i])
            is_sound = take_values(&entries[i], &values[i], error);
        else if (is_sound && entries[i].arg == G_OPTION_ARG_NONE)
            is_sound = check_flag(&entries[i], before, *argv, *argc, error);
        g_strfreev(values[i]);
    }
    for (; is_sound && conflicts && conflicts->ignored; conflicts++)
        if (is_given(entries, conflicts->ignored) && is_given(entries, conflicts->beside))
            return fail(error, "--%s does nothing with --%s; leave one of them out",
                        conflicts->ignored, conflicts->beside);
    return is_sound;
}
