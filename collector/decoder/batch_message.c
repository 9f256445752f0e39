#include "collector/decoder/batch_message.h"

#include <string.h>

enum {
    FIRST_ARRAY = 1,
    ARRAYS = 8,
    COUNTERS_CHILD = FIRST_ARRAY + ARRAYS,
};

static GArray *array_at(const Batch *batch, int index)
{
    GArray *arrays[ARRAYS] = {
        batch->transfers, batch->transfer_tallies, batch->ranges,  batch->steps,
        batch->paths,     batch->mispredicts,      batch->endings, batch->instructions};
    return arrays[index];
}

GVariant *batch_to_variant(const Batch *batch)
{
    GVariantBuilder modules = G_VARIANT_BUILDER_INIT(G_VARIANT_TYPE("a(ayss)"));
    for (guint i = 0; i < batch->modules->len; i++) {
        const Module *module = batch->modules->pdata[i];
        g_variant_builder_add(&modules, "(^ayss)", module->path, module->build_id,
                              module->code_hash);
    }
    GVariant *children[COUNTERS_CHILD + 1] = {g_variant_builder_end(&modules)};
    for (int i = 0; i < ARRAYS; i++) {
        GArray *array = array_at(batch, i);
        children[FIRST_ARRAY + i] =
            g_variant_new_from_data(G_VARIANT_TYPE_BYTESTRING, array->data,
                                    (size_t)array->len * g_array_get_element_size(array), TRUE,
                                    (GDestroyNotify)g_array_unref, g_array_ref(array));
    }
    children[COUNTERS_CHILD] = bytes_variant(batch->counters, sizeof batch->counters);
    return g_variant_new_tuple(children, G_N_ELEMENTS(children));
}

static bool is_hex(const char *text)
{
    return text[strspn(text, "0123456789abcdef")] == '\0';
}

static bool read_modules(Batch *batch, GVariant *variant)
{
    g_autoptr(GVariant) modules = g_variant_get_child_value(variant, 0);
    if (g_variant_n_children(modules) > MAX_MODULES)
        return false;
    for (size_t i = 0; i < g_variant_n_children(modules); i++) {
        g_autofree char *path = NULL, *build_id = NULL, *code_hash = NULL;
        g_variant_get_child(modules, i, "(^ayss)", &path, &build_id, &code_hash);
        if (!is_hex(build_id) || !is_hex(code_hash))
            return false;
        g_ptr_array_add(batch->modules, module_new(path, build_id, code_hash));
    }
    return true;
}

static bool read_arrays(Batch *batch, GVariant *variant)
{
    for (int i = 0; i < ARRAYS; i++) {
        g_autoptr(GVariant) bytes = g_variant_get_child_value(variant, FIRST_ARRAY + i);
        GArray *array = array_at(batch, i);
        g_array_append_vals(array, g_variant_get_data(bytes),
                            g_variant_get_size(bytes) / g_array_get_element_size(array));
    }
    g_autoptr(GVariant) counters = g_variant_get_child_value(variant, COUNTERS_CHILD);
    if (g_variant_get_size(counters) != sizeof batch->counters)
        return false;
    g_variant_store(counters, batch->counters);
    return true;
}

Batch *batch_from_variant(GVariant *variant)
{
    g_autoptr(Batch) batch = batch_new();
    if (!g_variant_is_of_type(variant, G_VARIANT_TYPE(BATCH_VARIANT_TYPE)) ||
        !read_modules(batch, variant) || !read_arrays(batch, variant) || !batch_is_valid(batch))
        return NULL;
    /* Only the exact source, which bypasses the decoder, sees a thread's complete run. */
    for (guint i = 0; i < batch->paths->len; i++)
        if (g_array_index(batch->paths, PartialPath, i).thread)
            return NULL;
    for (int i = 0; i < COUNTER_COUNT; i++)
        if (batch->counters[i] >= MAX_BATCH_AMOUNT)
            return NULL;
    return g_steal_pointer(&batch);
}
