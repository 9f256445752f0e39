/* The members of a JSON profile that hold MarkCount. */
#include "compiler/formats/json_sections.h"

#include "base/json/write.h"

/* The key of the list of each kind of mark count, and those of the members that it uses. */
typedef struct {
    const char *list, *from, *to, *block;
} MarkCountKeys;

static const MarkCountKeys mark_count_keys[NAME_UNSAMPLED] = {
    [COUNT_OF_BLOCK] = {"blocks", "block", NULL, NULL},
    [COUNT_OF_TRANSITION] = {"passages", "from", "to", NULL},
    [COUNT_OF_CALL] = {"calls", "call", "target", NULL},
    [COUNT_OF_STEP] = {"steps", "superblock", "step", "block"},
    [SIGNATURE_NAMES] = {"names", "function", "file", NULL},
    [SIGNATURE_BLOCK] = {"hashes", "block", "contents", "control"},
    [SIGNATURE_EDGE] = {"edges", "from", "to", "true"},
    [SIGNATURE_CALL] = {"call_sites", "call", "block", NULL},
};

static void put_mark_count(json_object *object, const MarkCount *counted)
{
    const MarkCountKeys *keys = &mark_count_keys[counted->kind];
    json_put_count(object, keys->from, counted->from);
    if (keys->to)
        json_put_count(object, keys->to, counted->to);
    if (keys->block)
        json_put_count(object, keys->block, counted->block);
    if (counted->kind < SIGNATURE_NAMES)
        json_put_count(object, "count", counted->count);
}

void json_marks_print(FILE *stream, const ModuleProfile *profile)
{
    g_autoptr(json_object) marked_by = json_object_new_array();
    for (uint32_t major = 0; major <= HIGHEST_GCC_IN_SET; major++)
        if (profile->marked_by & gcc_versions_of(major))
            json_put_count(json_append_object(marked_by), "gcc", major);
    fputs(",\n\"marked_by\":", stream);
    json_print_compact(marked_by, stream);

    fputs(",\n\"marks\":[", stream);
    MarkCounts all = mark_counts_in(profile->mark_counts);
    size_t printed = 0;
    FOR_EACH_BODY (body, all) {
        if (body.begin->kind == NAME_UNSAMPLED)
            continue;
        g_autoptr(json_object) item = json_object_new_object();
        json_put_count(item, "name_hash", key_name_hash(body.begin->function));
        json_put_count(item, "checksum", (uint32_t)body.begin->function);
        for (uint32_t kind = 0; kind < NAME_UNSAMPLED; kind++) {
            json_object *list = json_put_list(item, mark_count_keys[kind].list);
            FOR_EACH_COUNT (each, body, kind)
                put_mark_count(json_append_object(list), each);
        }
        fputs(printed++ ? ",\n" : "\n", stream);
        json_print_compact(item, stream);
    }
    fputs("],\n\"unsampled\":[", stream);
    printed = 0;
    for (const MarkCount *each = all.begin; each < all.end; each++)
        if (each->kind == NAME_UNSAMPLED)
            fprintf(stream, "%s{\"name_hash\":%u}", printed++ ? ",\n" : "\n",
                    key_name_hash(each->function));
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
        for (uint32_t kind = 0; kind < NAME_UNSAMPLED; kind++) {
            const MarkCountKeys *keys = &mark_count_keys[kind];
            bool has_counts = kind < SIGNATURE_NAMES;
            if (!has_counts && !json_field_is_present(&item, keys->list))
                continue;
            FOR_EACH_ITEM (each, &item, keys->list) {
                MarkCount counted = {function,
                                     kind,
                                     read_number(&each, keys->from),
                                     read_number(&each, keys->to),
                                     read_number(&each, keys->block),
                                     has_counts ? json_field_count(&each, "count", UINT64_MAX) : 0};
                g_array_append_val(profile->mark_counts, counted);
            }
        }
    }
    if (json_field_is_present(module, "unsampled")) {
        FOR_EACH_ITEM (item, module, "unsampled") {
            MarkCount name = {.function = function_key(read_number(&item, "name_hash"), 0),
                              .kind = NAME_UNSAMPLED};
            g_array_append_val(profile->mark_counts, name);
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
