#include "binary/dwarf/source_map.h"

#include "base/text.h"

SourceMap *source_map_new(void)
{
    SourceMap *map = g_new(SourceMap, 1);
    *map = (SourceMap){
        .names = g_ptr_array_new(),
        .scopes = g_array_new(FALSE, FALSE, sizeof(SourceScope)),
        .spans = g_array_new(FALSE, FALSE, sizeof(SourceSpan)),
        .statements = g_array_new(FALSE, FALSE, sizeof(SourceStatement)),
        .name_indices = g_hash_table_new(g_str_hash, g_str_equal),
    };
    source_map_name(map, "");
    return map;
}

void source_map_free(SourceMap *map)
{
    if (!map)
        return;
    g_ptr_array_unref(map->names);
    g_array_unref(map->scopes);
    g_array_unref(map->spans);
    g_array_unref(map->statements);
    g_hash_table_unref(map->name_indices);
    g_free(map);
}

uint32_t source_map_name(SourceMap *map, const char *name)
{
    void *index = NULL;
    if (g_hash_table_lookup_extended(map->name_indices, name, NULL, &index))
        return GPOINTER_TO_UINT(index);
    g_autofree char *printable = text_printable(name);
    g_hash_table_insert(map->name_indices, (void *)g_intern_string(name),
                        GUINT_TO_POINTER(map->names->len));
    g_ptr_array_add(map->names, (void *)g_intern_string(printable));
    return map->names->len - 1;
}
