#include "compiler/formats/go_wrappers.h"

#include <string.h>

#include "binary/dwarf/source_map.h"

#define BOUND_METHOD "-fm"

/* A wrapper may also call the run-time, but only the method shares the end of its name. */
static const char *find_wrapped(const FunctionInstance *wrapper)
{
    g_autofree char *ending = g_strdup(strrchr(wrapper->name, '.') ?: wrapper->name);
    if (g_str_has_suffix(ending, BOUND_METHOD))
        ending[strlen(ending) - strlen(BOUND_METHOD)] = '\0';
    for (guint i = 0; i < wrapper->inlined->len; i++) {
        const FunctionInstance *callee = wrapper->inlined->pdata[i];
        if (g_str_has_suffix(callee->name, ending))
            return callee->name;
    }
    for (guint i = 0; i < wrapper->lines->len; i++) {
        const GArray *targets = g_array_index(wrapper->lines, LineCount, i).targets;
        for (guint j = 0; targets && j < targets->len; j++) {
            const CallTarget *target = &g_array_index(targets, CallTarget, j);
            if (!target->indirect && g_str_has_suffix(target->name, ending))
                return target->name;
        }
    }
    return NULL;
}

GHashTable *go_wrappers_of(const ModuleProfile *profile)
{
    GHashTable *wrappers = g_hash_table_new(NULL, NULL);
    for (guint i = 0; i < profile->functions->len; i++) {
        const FunctionInstance *body = g_array_index(profile->functions, ProfiledFunction, i).body;
        const char *wrapped = strcmp(body->file, GO_WRAPPER_FILE) == 0 ? find_wrapped(body) : NULL;
        if (wrapped)
            g_hash_table_insert(wrappers, (void *)body->name, (void *)wrapped);
    }
    return wrappers;
}
