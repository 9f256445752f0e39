/* The page's data about how far the profile can be trusted. */
#include "report/html/page.h"

static void put_counters(json_object *list, const uint64_t *counters, CounterGroup group)
{
    for (int counter = 0; counter < COUNTER_COUNT; counter++) {
        if (counter_info[counter].group != group || counters[counter] == 0)
            continue;
        json_object *object = append_object(list);
        put_text(object, "what", counter_info[counter].description);
        put_count(object, "count", counters[counter]);
    }
}

static double weight_with_lines(const CodeMap *map)
{
    double weight = 0;
    for (guint i = 0; i < atlas_profile(map->atlas)->transfers->len; i++) {
        const Transfer *transfer = atlas_transfer(map->atlas, i);
        if (transfer_is_edge(transfer) &&
            location_frame(atlas_location(map->atlas, transfer->from), 0)->line)
            weight += code_map_transfer_weight(map, i);
    }
    return weight;
}

static void put_module_shares(json_object *list, const CodeMap *map)
{
    const GPtrArray *modules = atlas_profile(map->atlas)->modules;
    g_autofree double *weights = g_new0(double, modules->len + 1);
    for (guint i = 0; i < map->functions->len; i++)
        weights[code_module(code_function(map, i)->address)] += code_function(map, i)->weight;
    for (guint i = 0; i < modules->len; i++) {
        const Module *module = modules->pdata[i];
        json_object *object = append_object(list);
        put_printable(object, "name", atlas_module_label(map->atlas, code_address(i, 0)));
        put_printable(object, "build", module->build_id);
        put_number(object, "share", weights[i] / map->weight);
    }
}

void page_add_quality(Page *page, const PathsView *view, const CodeMap *map,
                      const Provenance *provenance)
{
    const uint64_t *counters = provenance->counters;
    json_object *quality = put_object(page_data(page), "quality");
    put_printable(quality, "sources", provenance->sources);
    put_text(quality, "span", provenance->span);
    put_count(quality, "recordings", provenance->recordings);
    put_text(quality, "weighting", view->weighting);
    if (view->method)
        put_text(quality, "method", view->method);
    if (view->binary)
        put_printable(quality, "binary", path_tail(view->binary));
    put_count(quality, "samples", counters[COUNTER_SAMPLES]);
    put_count(quality, "edges", counters[COUNTER_EDGES]);
    put_number(quality, "sampleEdges", view->sample_edges);
    put_number(quality, "overhead",
               (double)counters[COUNTER_OVERHEAD_NS] / (double)counters[COUNTER_CPU_NS]);
    put_number(quality, "withLines", weight_with_lines(map) / map->weight);
    put_flag(quality, "tooFew", view->hot->too_few);
    put_flag(quality, "cutShort", view->hot->cut_short);
    put_counters(put_list(quality, "ended"), counters, COUNTER_GROUP_ENDED);
    put_counters(put_list(quality, "lost"), counters, COUNTER_GROUP_LOST);
    put_counters(put_list(quality, "cut"), counters, COUNTER_GROUP_CUT);
    put_module_shares(put_list(quality, "modules"), map);
}
