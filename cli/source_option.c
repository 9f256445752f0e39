#include "cli/source_option.h"

#include "recorder/recorder.h"

bool option_source(const Command *command, const char *name, char **event,
                   const SourceType **source)
{
    *source = NULL;
    if (*event && g_ascii_strcasecmp(*event, "auto") == 0)
        g_clear_pointer(event, g_free);
    g_autoptr(GString) known = g_string_new("auto");
    for (const SourceType *const *type = recorder_sources; name && *type; type++) {
        if (g_ascii_strcasecmp(name, (*type)->name) == 0)
            *source = *type;
        g_string_append_printf(known, ", %s", (*type)->name);
    }
    if (name && !*source && g_ascii_strcasecmp(name, "auto") != 0)
        command_misused(command, "there is no source '%s'; the choices are %s", name, known->str);
    else if (*event && !(*source && (*source)->takes_event))
        command_misused(command, "--event goes with --source lbr or --source lookahead");
    else
        return true;
    return false;
}
