#include "collector/decoder/batch_message.h"

#include <string.h>

enum {
    FIRST_ARRAY = 1,
    ARRAYS = 7,
    COUNTERS_CHILD = FIRST_ARRAY + ARRAYS,
    MAX_INSTRUCTION_LENGTH = 15,
};

/* Far above any real total, and low enough that sums of them do not overflow. */
#define MAX_AMOUNT (UINT64_C(1) << 52)

static GArray *array_at(const Batch *batch, int index)
{
    GArray *arrays[ARRAYS] = {
        batch->transfers, batch->transfer_tallies, batch->ranges, batch->steps,
        batch->paths,     batch->mispredicts,      batch->endings};
    return arrays[index];
}

static GVariant *bytes_variant(const void *bytes, size_t size)
{
    return g_variant_new_fixed_array(G_VARIANT_TYPE_BYTE, bytes, size, 1);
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
            bytes_variant(array->data, (size_t)array->len * g_array_get_element_size(array));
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

static bool is_weight(double weight)
{
    return weight > 0 && weight < MAX_AMOUNT;
}

static bool is_sound_pair(const Batch *batch, CodeAddress a, CodeAddress b, Tally tally)
{
    return code_module(a) < batch->modules->len && code_module(b) < batch->modules->len &&
           tally.count < MAX_AMOUNT && is_weight(tally.weight);
}

static bool is_sound_ending(const Batch *batch, const EarlyEnd *ending)
{
    return code_module(ending->address) < batch->modules->len && ending->count < MAX_AMOUNT &&
           ending->reason < COUNTER_COUNT &&
           memchr(ending->instruction, '\0', sizeof ending->instruction);
}

static bool is_sound(const Batch *batch)
{
    bool sound = batch->transfers->len == batch->transfer_tallies->len;
    for (guint i = 0; sound && i < batch->transfers->len; i++) {
        const Transfer *transfer = &g_array_index(batch->transfers, Transfer, i);
        sound = transfer->kind < TRANSFER_KINDS && transfer->length <= MAX_INSTRUCTION_LENGTH &&
                is_sound_pair(batch, transfer->from, transfer->to,
                              g_array_index(batch->transfer_tallies, Tally, i));
    }
    for (guint i = 0; sound && i < batch->ranges->len; i++) {
        const RangeTally *range = &g_array_index(batch->ranges, RangeTally, i);
        sound = is_sound_pair(batch, range->first, range->last, range->tally) &&
                range->first <= range->last &&
                code_module(range->first) == code_module(range->last);
    }
    for (guint i = 0; sound && i < batch->steps->len; i++)
        sound = g_array_index(batch->steps, uint32_t, i) < batch->transfers->len;
    for (guint i = 0; sound && i < batch->mispredicts->len; i++) {
        const Mispredicts *missed = &g_array_index(batch->mispredicts, Mispredicts, i);
        sound =
            missed->transfer < batch->transfers->len &&
            missed->count <= g_array_index(batch->transfer_tallies, Tally, missed->transfer).count;
    }
    for (guint i = 0; sound && i < batch->endings->len; i++)
        sound = is_sound_ending(batch, &g_array_index(batch->endings, EarlyEnd, i));
    uint64_t steps_used = 0;
    for (guint i = 0; sound && i < batch->paths->len; i++) {
        const PartialPath *path = &g_array_index(batch->paths, PartialPath, i);
        sound = path->first_step >= steps_used && is_weight(path->weight) && !path->thread;
        steps_used = (uint64_t)path->first_step + path->step_count;
    }
    for (int i = 0; sound && i < COUNTER_COUNT; i++)
        sound = batch->counters[i] < MAX_AMOUNT;
    return sound && steps_used <= batch->steps->len;
}

Batch *batch_from_variant(GVariant *variant)
{
    g_autoptr(Batch) batch = batch_new();
    if (!g_variant_is_of_type(variant, G_VARIANT_TYPE(BATCH_VARIANT_TYPE)) ||
        !read_modules(batch, variant) || !read_arrays(batch, variant) || !is_sound(batch))
        return NULL;
    return g_steal_pointer(&batch);
}
