/* schemas/probes.schema.json describes this member. */
#include "compiler/formats/json_sections.h"

#include "base/json/write.h"
#include "compiler/probes/probe_counts.h"

static void put_probe(json_object *item, const LineCount *probe)
{
    json_put_count(item, "id", probe->location.line);
    json_put_count(item, "count", probe->count);
    if (!probe->targets)
        return;
    json_object *callees = json_put_list(item, "callees");
    for (guint i = 0; i < probe->targets->len; i++) {
        json_object *callee = json_append_object(callees);
        json_put_text(callee, "name", g_array_index(probe->targets, CallTarget, i).name);
        json_put_count(callee, "count", g_array_index(probe->targets, CallTarget, i).count);
    }
}

static void put_tree(json_object *item, const FunctionInstance *tree)
{
    json_put_text(item, "name", tree->name);
    json_put_text(item, "file", tree->file);
    json_put_count(item, "checksum", tree->checksum);
    json_object *probes = json_put_list(item, "probes");
    for (guint i = 0; i < tree->lines->len; i++)
        put_probe(json_append_object(probes), &g_array_index(tree->lines, LineCount, i));
    json_object *calls = json_put_list(item, "calls");
    for (guint i = 0; i < tree->inlined->len; i++) {
        const FunctionInstance *callee = tree->inlined->pdata[i];
        json_object *call = json_append_object(calls);
        json_put_count(call, "id", callee->call.line);
        json_put_flag(call, "inlined", !callee->is_context);
        put_tree(call, callee);
    }
}

void json_probes_print(FILE *stream, const ModuleProfile *profile)
{
    if (!profile->probes)
        return;
    fprintf(stream, ",\n\"probes_in_order\":%s,\n\"probes\":[",
            profile->probes->is_in_order ? "true" : "false");
    const GArray *functions = profile->probes->functions;
    for (guint i = 0; i < functions->len; i++) {
        const ProfiledFunction *function = &g_array_index(functions, ProfiledFunction, i);
        g_autoptr(json_object) item = json_object_new_object();
        json_put_text(item, "unit", function->unit);
        put_tree(item, function->body);
        fputs(i ? ",\n" : "\n", stream);
        json_print_compact(item, stream);
    }
    fputc(']', stream);
}

static LineLocation read_id(const JsonNode *node)
{
    return (LineLocation){json_field_count(node, "id", UINT32_MAX), 0};
}

static void read_probe(const JsonNode *item, FunctionInstance *tree)
{
    LineCount *probe = instance_line(tree, read_id(item));
    if (probe != &g_array_index(tree->lines, LineCount, tree->lines->len - 1))
        json_field_reject(item, "id", "above those before it");
    uint64_t count = json_field_count(item, "count", UINT64_MAX);
    probe->count = count_add(probe->count, count);
    tree->bytes = count_add(tree->bytes, count);
    tree->head = probe->location.line == ENTRY_PROBE ? probe->count : tree->head;
    if (json_field_is_present(item, "callees"))
        FOR_EACH_ITEM (callee, item, "callees")
            line_add_target(probe,
                            (CallTarget){json_field_text(&callee, "name"),
                                         json_field_count(&callee, "count", UINT64_MAX), false});
}

static void read_tree(const JsonNode *node, FunctionInstance *tree)
{
    tree->checksum = json_field_count(node, "checksum", UINT64_MAX);
    FOR_EACH_ITEM (item, node, "probes")
        read_probe(&item, tree);
    FOR_EACH_ITEM (call, node, "calls") {
        FunctionInstance *callee =
            instance_inlined(tree, read_id(&call), json_field_text(&call, "name"),
                             json_field_text(&call, "file"), 0);
        if (callee != tree->inlined->pdata[tree->inlined->len - 1])
            json_field_reject(node, "calls", "sorted by id and name");
        callee->is_context = !json_field_flag(&call, "inlined");
        read_tree(&call, callee);
    }
}

void json_probes_read(const JsonNode *module, ModuleProfile *profile)
{
    if (!json_field_is_present(module, "probes"))
        return;
    ProbeCounts *counts = profile->probes = probe_counts_new();
    counts->is_in_order = json_field_flag(module, "probes_in_order");
    FOR_EACH_ITEM (item, module, "probes") {
        ProfiledFunction function = {
            .body = instance_new(json_field_text(&item, "name"), json_field_text(&item, "file"), 0),
            .unit = json_field_text(&item, "unit"),
            .producer = PRODUCER_OTHER};
        g_array_append_val(counts->functions, function);
        read_tree(&item, function.body);
    }
    probe_counts_sort(counts);
}
