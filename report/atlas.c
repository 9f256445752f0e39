#include "report/atlas.h"

#include <inttypes.h>
#include <string.h>

struct Atlas {
    const Profile *profile;
    Locator locate;
    void *context;
    GHashTable *locations; /* CodeAddress to Location */
    GPtrArray *labels;     /* for each module; NULL until it is shown */
    GError *error;
};

char *module_label(const Module *module, const GPtrArray *modules)
{
    const char *name = path_tail(module->path), *id = module_id(module);
    bool shares_name = false, shares_id = false;
    for (guint i = 0; i < modules->len; i++) {
        const Module *other = modules->pdata[i];
        if (strcmp(name, path_tail(other->path)) != 0 || module_equal(module, other))
            continue;
        shares_name = true;
        shares_id |= strncmp(id, module_id(other), SHOWN_ID_LENGTH) == 0;
    }
    /* Patched code keeps its build id, and the hashes of missing files all begin alike. */
    if (shares_id)
        id = module->code_hash + (module_is_missing(module) ? strlen(module->code_hash) / 2 : 0);
    return shares_name ? g_strdup_printf("%s@%.*s", name, SHOWN_ID_LENGTH, id) : g_strdup(name);
}

Atlas *atlas_new(const Profile *profile, Locator locate, void *context)
{
    Atlas *atlas = g_new(Atlas, 1);
    GHashTable *locations =
        g_hash_table_new_full(g_int64_hash, g_int64_equal, NULL, (GDestroyNotify)location_free);
    GPtrArray *labels = g_ptr_array_new_with_free_func(g_free);
    g_ptr_array_set_size(labels, profile->modules->len);
    *atlas = (Atlas){profile, locate, context, locations, labels, NULL};
    return atlas;
}

void atlas_free(Atlas *atlas)
{
    if (!atlas)
        return;
    g_hash_table_unref(atlas->locations);
    g_ptr_array_unref(atlas->labels);
    g_clear_error(&atlas->error);
    g_free(atlas);
}

bool atlas_check(const Atlas *atlas, GError **error)
{
    if (atlas->error)
        g_propagate_error(error, g_error_copy(atlas->error));
    return !atlas->error;
}

const Profile *atlas_profile(const Atlas *atlas)
{
    return atlas->profile;
}

const Transfer *atlas_transfer(const Atlas *atlas, uint32_t index)
{
    return &g_array_index(atlas->profile->transfers, Transfer, index);
}

const Module *atlas_module(const Atlas *atlas, CodeAddress address)
{
    return atlas->profile->modules->pdata[code_module(address)];
}

const char *atlas_module_label(const Atlas *atlas, CodeAddress address)
{
    void **label = &atlas->labels->pdata[code_module(address)];
    return *label ?: (*label = module_label(atlas_module(atlas, address), atlas->profile->modules));
}

bool atlas_has_namesake(const Atlas *atlas, CodeAddress address)
{
    const char *name = path_tail(atlas_module(atlas, address)->path);
    return strcmp(atlas_module_label(atlas, address), name) != 0;
}

const Location *atlas_location(Atlas *atlas, CodeAddress address)
{
    Location *location = g_hash_table_lookup(atlas->locations, &address);
    if (location)
        return location;
    if (!atlas->error)
        location = atlas->locate(atlas->context, address, &atlas->error);
    if (!location)
        location = location_new(address);
    if (location->frames->len == 0)
        location_add_frame(location, "", "", 0, 0);
    location->address = address;
    g_hash_table_insert(atlas->locations, &location->address, location);
    return location;
}

char *atlas_function(Atlas *atlas, CodeAddress address, guint frame)
{
    const Location *location = atlas_location(atlas, address);
    const char *name = location_frame(location, frame)->function;
    if (*name)
        return g_strdup(name);
    const char *module = atlas_module_label(atlas, address);
    if (!location->function_start)
        return g_strdup(module);
    return g_strdup_printf("%s+0x%" PRIx64, module, location->function_start);
}

bool atlas_leaves_function(Atlas *atlas, const Transfer *jump)
{
    if (code_module(jump->from) != code_module(jump->to))
        return true;
    uint64_t from = atlas_location(atlas, jump->from)->function_start;
    uint64_t to = atlas_location(atlas, jump->to)->function_start;
    return from && to && from != to;
}

const char *path_tail(const char *path)
{
    const char *slash = strrchr(path, '/');
    return slash ? slash + 1 : path;
}
