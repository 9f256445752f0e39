/* `pathprof paths` as JSON. */
#include "report/format/json.h"
#include "report/paths/paths.h"

typedef struct {
    const PathsView *view;
    GHashTable *edges; /* from a transfer's index to its json_object */
} Lister;

static void release(void *object)
{
    json_object_put(object);
}

/* The same few edges fill every path, so each is serialised once. */
static json_object *edge_to_json(Lister *lister, uint32_t index)
{
    json_object *edge = g_hash_table_lookup(lister->edges, GUINT_TO_POINTER(index));
    if (!edge) {
        edge = transfer_to_json(lister->view->symbols, index);
        char *text = g_strdup(json_object_to_json_string_ext(edge, JSON_C_TO_STRING_NOSLASHESCAPE));
        json_object_set_serializer(edge, json_object_userdata_to_json_string, text,
                                   json_object_free_userdata);
        g_hash_table_insert(lister->edges, GUINT_TO_POINTER(index), edge);
    }
    return json_object_get(edge);
}

static json_object *path_to_json(void *context, size_t rank)
{
    Lister *lister = context;
    const HotPaths *hot = lister->view->hot;
    const HotPath *path = &g_array_index(hot->paths, HotPath, rank);
    json_object *object = json_object_new_object();
    json_put_number(object, "count", path->count);
    json_put_number(object, "share", MIN(path->count / hot->total, 1));
    json_put_number(object, "error", path->error);
    json_object *edges = json_put_list(object, "edges");
    for (uint32_t i = 0; i < lister->view->length; i++)
        json_object_array_add(edges, edge_to_json(lister, path->edges[i]));
    return object;
}

void paths_print_json(const PathsView *view, FILE *stream)
{
    g_autoptr(json_object) document = json_document_new("paths", 1);
    json_put_text(document, "method", view->method ?: "exact");
    json_put_text(document, "scope", scope_name(view->scope));
    json_put_count(document, "length", view->length);
    json_put_text(document, "weighting", view->weighting);
    json_put_number(document, "total", view->hot->total);
    json_put_count(document, "samples", view->hot->samples);
    json_put_flag(document, "too_few_samples", view->hot->too_few);
    json_put_flag(document, "cut_short", view->hot->cut_short);
    json_put_modules(document, symbolized_profile(view->symbols));

    g_autoptr(GHashTable) edges = g_hash_table_new_full(NULL, NULL, NULL, release);
    Lister lister = {view, edges};
    json_print_with_list(document, "paths", view->hot->paths->len, path_to_json, &lister, stream);
}
