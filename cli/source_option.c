#include "cli/source_option.h"

#include "recorder/recorder.h"

bool option_source(const char *name, const SourceType **source, const char **event, GError **error)
{
    *source = NULL;
    if (*event && g_ascii_strcasecmp(*event, "auto") == 0)
        *event = NULL;
    g_autoptr(GString) known = g_string_new("auto");
    for (const SourceType *const *type = recorder_sources; name && *type; type++) {
        if (g_ascii_strcasecmp(name, (*type)->name) == 0)
            *source = *type;
        g_string_append_printf(known, ", %s", (*type)->name);
    }
    if (name && !*source && g_ascii_strcasecmp(name, "auto") != 0)
        return fail_usage(error, "there is no source '%s'; the choices are %s", name, known->str);
    return !*event || (*source && (*source)->takes_event) ||
           fail_usage(error, "--event goes with --source lbr or --source lookahead");
}
