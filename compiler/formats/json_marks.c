#include "compiler/formats/json_sections.h"

#include "base/json/write.h"

/* The key of the list of each kind of mark count, and those of the members that it uses. */
typedef struct {
    const char *list, *from, *to, *block;
} MarkCountKeys;

static const MarkCountKeys mark_count_keys[MARK_COUNT_KINDS] = {
    [COUNT_OF_BLOCK] = {"blocks", "block", NULL, NULL},
    [COUNT_OF_TRANSITION] = {"passages", "from", "to", NULL},
    [COUNT_OF_CALL] = {"calls", "call", "target", NULL},
    [COUNT_OF_STEP] = {"steps", "superblock", "step", "block"},
};

static void put_mark_count(json_object *object, const MarkCount *counted)
{
    const MarkCountKeys *keys = &mark_count_keys[counted->kind];
    json_put_count(object, keys->from, counted->from);
    if (keys->to)
        json_put_count(object, keys->to, counted->to);
    if (keys->block)
        json_put_count(object, keys->block, counted->block);
    json_put_count(object, "count", counted->count);
}

void json_marks_print(FILE *stream, const ModuleProfile *profile)
{
    const GArray *counts = profile->mark_counts;
    g_autoptr(json_object) marked_by = json_object_new_array();
    for (uint32_t major = 0; major <= HIGHEST_GCC_IN_SET; major++)
        if (profile->marked_by & gcc_versions_of(major))
            json_put_count(json_append_object(marked_by), "gcc", major);
    fputs(",\n\"marked_by\":", stream);
    json_print_compact(marked_by, stream);

    fputs(",\n\"marks\":[", stream);
    const MarkCount *all = (const MarkCount *)counts->data;
    for (guint i = 0, printed = 0; i < counts->len;) {
        FunctionKey function = all[i].function;
        g_autoptr(json_object) item = json_object_new_object();
        json_put_count(item, "name_hash", key_name_hash(function));
        json_put_count(item, "checksum", (uint32_t)function);
        for (uint32_t kind = 0; kind < MARK_COUNT_KINDS; kind++) {
            json_object *list = json_put_list(item, mark_count_keys[kind].list);
            for (; i < counts->len && all[i].function == function && all[i].kind == kind; i++)
                put_mark_count(json_append_object(list), &all[i]);
        }
        fputs(printed++ ? ",\n" : "\n", stream);
        json_print_compact(item, stream);
    }
    fputc(']', stream);
}

static uint32_t read_number(const JsonNode *node, const char *key)
{
    return key ? json_field_count(node, key, UINT32_MAX) : 0;
}

void json_marks_read(const JsonNode *module, ModuleProfile *profile)
{
    if (!json_field_is_present(module, "marks"))
        return;
    FOR_EACH_ITEM (item, module, "marks") {
        uint32_t name_hash = read_number(&item, "name_hash");
        FunctionKey function = function_key(name_hash, read_number(&item, "checksum"));
        for (uint32_t kind = 0; kind < MARK_COUNT_KINDS; kind++) {
            const MarkCountKeys *keys = &mark_count_keys[kind];
            FOR_EACH_ITEM (each, &item, keys->list) {
                MarkCount counted = {function,
                                     kind,
                                     read_number(&each, keys->from),
                                     read_number(&each, keys->to),
                                     read_number(&each, keys->block),
                                     json_field_count(&each, "count", UINT64_MAX)};
                g_array_append_val(profile->mark_counts, counted);
            }
        }
    }
    if (json_field_is_present(module, "marked_by")) {
        FOR_EACH_ITEM (item, module, "marked_by")
            profile->marked_by |=
                gcc_versions_of(json_field_count(&item, "gcc", HIGHEST_GCC_IN_SET));
    }
    /* Release 0.1.0 did not say which GCC had made the marks. */
    if (profile->mark_counts->len > 0 && !profile->marked_by)
        profile->marked_by = gcc_versions_of(OLDEST_GCC);
}
