#include "report/symbols/symbolized.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

struct SymbolizedProfile {
    const Profile *profile;
    LocationReader locate;
    void *context;
    GHashTable *locations; /* CodeAddress to Location */
    GPtrArray *labels;     /* for each module; NULL until it is shown */
    GStringChunk *texts;
    GError *error;
};

char *module_label(const Module *module, const GPtrArray *modules)
{
    const char *name = basename(module->path), *id = module_id(module);
    bool shares_name = false, shares_id = false;
    for (guint i = 0; i < modules->len; i++) {
        const Module *other = modules->pdata[i];
        if (strcmp(name, basename(other->path)) != 0 || module_equal(module, other))
            continue;
        shares_name = true;
        shares_id |= strncmp(id, module_id(other), SHOWN_ID_LENGTH) == 0;
    }
    /* Patched code keeps its build id, and the hashes of missing files all begin alike. */
    if (shares_id)
        id = module->code_hash + (module_is_missing(module) ? strlen(module->code_hash) / 2 : 0);
    return shares_name ? g_strdup_printf("%s@%.*s", name, SHOWN_ID_LENGTH, id) : g_strdup(name);
}

SymbolizedProfile *symbolized_profile_new(const Profile *profile, LocationReader locate,
                                          void *context)
{
    SymbolizedProfile *symbols = g_new(SymbolizedProfile, 1);
    GHashTable *locations =
        g_hash_table_new_full(g_int64_hash, g_int64_equal, NULL, (GDestroyNotify)location_free);
    GPtrArray *labels = g_ptr_array_new_with_free_func(g_free);
    g_ptr_array_set_size(labels, profile->modules->len);
    *symbols = (SymbolizedProfile){
        profile, locate, context, locations, labels, g_string_chunk_new(BUFSIZ), NULL};
    return symbols;
}

void symbolized_profile_free(SymbolizedProfile *symbols)
{
    if (!symbols)
        return;
    g_hash_table_unref(symbols->locations);
    g_ptr_array_unref(symbols->labels);
    g_string_chunk_free(symbols->texts);
    g_clear_error(&symbols->error);
    g_free(symbols);
}

bool symbolized_profile_check(const SymbolizedProfile *symbols, GError **error)
{
    if (symbols->error)
        g_propagate_error(error, g_error_copy(symbols->error));
    return !symbols->error;
}

const Profile *symbolized_profile(const SymbolizedProfile *symbols)
{
    return symbols->profile;
}

const Transfer *symbolized_transfer(const SymbolizedProfile *symbols, uint32_t index)
{
    return &g_array_index(symbols->profile->transfers, Transfer, index);
}

const Tally *symbolized_tally(const SymbolizedProfile *symbols, uint32_t index)
{
    return &g_array_index(symbols->profile->transfer_tallies, Tally, index);
}

const Module *symbolized_module(const SymbolizedProfile *symbols, CodeAddress address)
{
    return symbols->profile->modules->pdata[code_module(address)];
}

const char *symbolized_module_label(const SymbolizedProfile *symbols, CodeAddress address)
{
    void **label = &symbols->labels->pdata[code_module(address)];
    return *label
               ?: (*label = module_label(symbolized_module(symbols, address),
                                         symbols->profile->modules));
}

const Location *symbolized_location(SymbolizedProfile *symbols, CodeAddress address)
{
    Location *location = g_hash_table_lookup(symbols->locations, &address);
    if (location)
        return location;
    if (!symbols->error)
        location = symbols->locate(symbols->context, address, &symbols->error);
    if (!location)
        location = location_new(address);
    if (location->frames->len == 0)
        location_add_frame(location, "", "", 0, 0);
    location->address = address;
    g_hash_table_insert(symbols->locations, &location->address, location);
    return location;
}

const Frame *symbolized_innermost(SymbolizedProfile *symbols, CodeAddress address)
{
    return location_frame(symbolized_location(symbols, address), 0);
}

const Frame *symbolized_outermost(SymbolizedProfile *symbols, CodeAddress address)
{
    const Location *location = symbolized_location(symbols, address);
    return location_frame(location, location->frames->len - 1);
}

const char *symbolized_format(SymbolizedProfile *symbols, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *text = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    return g_string_chunk_insert_const(symbols->texts, text);
}

char *symbolized_function(SymbolizedProfile *symbols, CodeAddress address, guint frame)
{
    const Location *location = symbolized_location(symbols, address);
    const char *name = location_frame(location, frame)->function;
    if (*name)
        return g_strdup(name);
    const char *module = symbolized_module_label(symbols, address);
    if (!location->function_start)
        return g_strdup(module);
    return g_strdup_printf("%s+0x%" PRIx64, module, location->function_start);
}

bool symbolized_leaves_function(SymbolizedProfile *symbols, const Transfer *jump)
{
    if (code_module(jump->from) != code_module(jump->to))
        return true;
    uint64_t from = symbolized_location(symbols, jump->from)->function_start;
    uint64_t to = symbolized_location(symbols, jump->to)->function_start;
    return from && to && from != to;
}
