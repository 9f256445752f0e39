#include "compiler/cc/coin_tosses.h"

#include <string.h>

#define LEAST_SHARE_OF_MISSES 0.05

static double misses_of(const PlacedInstruction *instruction)
{
    return instruction->profile.missed * (double)instruction->profile.runs;
}

/* That of the function into which it was inlined, or NULL. */
static const char *unit_of(const PlacedInstruction *instruction, GHashTable *units)
{
    const char *unit = NULL;
    for (int depth = 0; depth < HINT_PLACES && instruction->places[depth].function; depth++)
        unit = g_hash_table_lookup(units, instruction->places[depth].function) ?: unit;
    return unit;
}

GBytes *coin_tosses_list_units(const ModuleProfile *profile)
{
    g_autoptr(GHashTable) units = g_hash_table_new(NULL, NULL), done = g_hash_table_new(NULL, NULL);
    FOR_EACH_PROFILED_FUNCTION (function, profile)
        g_hash_table_insert(units, (void *)function->body->name, (void *)function->unit);
    const PlacedInstruction *all = (const PlacedInstruction *)profile->instructions->data;
    double misses = 0;
    for (guint i = 0; i < profile->instructions->len; i++) {
        misses += misses_of(&all[i]);
        if (instruction_stalls(&all[i].profile))
            g_hash_table_add(done, (void *)unit_of(&all[i], units));
    }
    GString *list = g_string_new_len("", 1);
    for (guint i = 0; i < profile->instructions->len; i++) {
        const char *unit = unit_of(&all[i], units);
        if (unit && instruction_is_unpredictable(&all[i].profile) &&
            misses_of(&all[i]) >= LEAST_SHARE_OF_MISSES * misses &&
            g_hash_table_add(done, (void *)unit))
            g_string_append_len(list, unit, (gssize)strlen(unit) + 1);
    }
    return g_string_free_to_bytes(list);
}

bool coin_tosses_has_unit(GBytes *list, const char *unit)
{
    g_autoptr(GString) wanted = g_string_append(g_string_new_len("", 1), unit);
    size_t size = 0;
    const char *names = g_bytes_get_data(list, &size);
    return size > 0 && memmem(names, size, wanted->str, wanted->len + 1);
}
