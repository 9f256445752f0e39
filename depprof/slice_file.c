/* A plan of slices as JSON. The member `plan` is base 64 of a GVariant of PLAN_TYPE. */
#include "base/error.h"
#include "base/json/read.h"
#include "base/json/write.h"
#include "base/output.h"
#include "depprof/slices.h"

enum {
    JSON_VERSION = 1,
    MAX_WAIT_STATUS = 0xffff,
};

/* The magic number, the fingerprint, unused, the number of assignments, unused, and those. */
#define PLAN_TYPE "(ttuua(uutb)a(tt))"
#define PLAN_MAGIC UINT64_C(0x32737065897470b0)

bool slice_plan_save(const SlicePlan *plan, const char *path, GError **error)
{
    const RunOptions *options = &plan->options;
    g_autoptr(json_object) document = json_document_new("slices", JSON_VERSION);
    json_put_text(document, "id", plan->id);
    json_put_text(document, "tracker", tracker_names[options->tracker]);
    json_put_flag(document, "exhaustive", options->exhaustive);
    json_put_count(document, "wait_status", plan->wait_status);
    json_object *list = json_put_list(document, "loops");
    for (guint i = 0; i < options->only->len; i++) {
        const SourcePlace *place = &g_array_index(options->only, SourcePlace, i);
        g_autofree char *escaped = g_uri_escape_string(place->file, "/", FALSE);
        json_object *item = json_append_object(list);
        json_put_text(item, "file", escaped);
        json_put_count(item, "line", place->line);
    }
    list = json_put_list(document, "slices");
    for (guint i = 0; i < plan->slices->len; i++) {
        const Slice *slice = &g_array_index(plan->slices, Slice, i);
        json_object *item = json_append_object(list);
        json_put_count(item, "slice", i + 1);
        json_put_count(item, "classes", slice->classes);
        json_put_count(item, "accesses", slice->accesses);
        json_put_count(item, "checks", slice->checks);
        json_put_flag(item, "by_edges", slice->by_edges);
    }
    g_autoptr(GVariant) binary = g_variant_ref_sink(g_variant_new(
        "(ttuua(uutb)@a(tt))", PLAN_MAGIC, plan->fingerprint, 0, options->assignments->len, NULL,
        g_variant_new_fixed_array(G_VARIANT_TYPE("(tt)"), options->assignments->data,
                                  options->assignments->len, sizeof(SliceAssignment))));
    g_autofree char *encoded =
        g_base64_encode(g_variant_get_data(binary), g_variant_get_size(binary));
    json_put_text(document, "plan", encoded);

    int style = JSON_C_TO_STRING_PRETTY | JSON_C_TO_STRING_SPACED | JSON_C_TO_STRING_NOSLASHESCAPE;
    char *text = g_strconcat(json_object_to_json_string_ext(document, style), "\n", NULL);
    g_autoptr(GBytes) bytes = g_bytes_new_take(text, strlen(text));
    return output_write(path, bytes, NULL, error);
}

static bool read_assignments(SlicePlan *plan, const char *encoded)
{
    gsize size = 0;
    g_autofree guchar *bytes = g_base64_decode(encoded, &size);
    g_autoptr(GVariant) binary = g_variant_ref_sink(
        g_variant_new_from_data(G_VARIANT_TYPE(PLAN_TYPE), bytes, size, false, NULL, NULL));
    g_autoptr(GVariant) assignments = NULL;
    uint64_t magic = 0;
    uint32_t stated_count = 0;
    g_variant_get(binary, "(ttuua(uutb)@a(tt))", &magic, &plan->fingerprint, NULL, &stated_count,
                  NULL, &assignments);
    size_t count = 0;
    const SliceAssignment *items = g_variant_get_fixed_array(assignments, &count, sizeof *items);
    g_array_append_vals(plan->options.assignments, items, count);
    /* An access that no slice checked would leave its loops looking parallel. */
    for (size_t i = 0; i < count; i++)
        if (!items[i].slices || items[i].slices >> (plan->slices->len - 1) > 1 ||
            (i > 0 && items[i].site <= items[i - 1].site))
            return false;
    return magic == PLAN_MAGIC && count == stated_count;
}

static void read_document(SlicePlan *plan, const JsonNode *root)
{
    json_field_choice(root, "format", (const char *const[]){"pathprof-slices"}, 1);
    json_field_count(root, "version", JSON_VERSION);
    plan->id = json_field_text(root, "id");
    if (!g_uuid_string_is_valid(plan->id))
        json_field_reject(root, "id", "a UUID");
    plan->options.tracker =
        json_field_choice(root, "tracker", tracker_names, G_N_ELEMENTS(tracker_names));
    plan->options.exhaustive = json_field_flag(root, "exhaustive");
    plan->wait_status = (int)json_field_count(root, "wait_status", MAX_WAIT_STATUS);
    FOR_EACH_ITEM (item, root, "loops") {
        g_autofree char *file = g_uri_unescape_string(json_field_text(&item, "file"), NULL);
        SourcePlace place = {g_intern_string(file ?: ""),
                             json_field_count(&item, "line", UINT32_MAX), 0};
        g_array_append_val(plan->options.only, place);
    }
    FOR_EACH_ITEM (item, root, "slices") {
        Slice slice = {json_field_count(&item, "classes", UINT_MAX),
                       json_field_count(&item, "accesses", UINT_MAX),
                       json_field_count(&item, "checks", UINT64_MAX),
                       json_field_flag(&item, "by_edges")};
        g_array_append_val(plan->slices, slice);
    }
    if (plan->slices->len == 0 || plan->slices->len > MAX_SLICES)
        json_field_reject(root, "slices", "a list of 1 to 64 slices");
    else if (!read_assignments(plan, json_field_text(root, "plan")))
        json_field_reject(root, "plan", "as pathprof wrote it");
}

SlicePlan *slice_plan_load(const char *path, GError **error)
{
    g_autoptr(GBytes) bytes = json_file_read(path, error);
    if (!bytes)
        return NULL;
    g_autoptr(SlicePlan) plan = slice_plan_empty();
    g_autoptr(GError) problem = NULL;
    g_autoptr(JsonText) text = json_text_new(bytes, &problem);
    if (text) {
        JsonNode root = json_field_root(text, &problem);
        read_document(plan, &root);
    }
    if (!problem)
        return g_steal_pointer(&plan);
    fail(error,
         "%s is not a plan of slices (%s); make one with 'pathprof deps --plan FILE --slices N'",
         path, problem->message);
    return NULL;
}
